"""A lazy table gives the results of the same table in memory."""

import numpy as np
import polars as pl
import pytest
import scipy.stats

import shrinkwise as sw

pytestmark = pytest.mark.xdist_group("engines")

NORMAL = sw.Normal("y", "se")
FAMILIES = {
    "normal": NORMAL,
    "estimated variances": sw.Normal("y", "se", n="trials", df="df"),
    "ratio": sw.Ratio("ratio", "low", "high"),
    "binomial": sw.Binomial("hits", "trials"),
    "poisson": sw.Poisson("hits", "trials"),
    "negative binomial": sw.NegativeBinomial("hits", "trials", dispersion=0.1),
    "gamma": sw.Gamma("ratio", "trials", shape=2),
    "location-scale": sw.LocationScale("y", "trials", noise=scipy.stats.laplace()),
    "quadratic": sw.Quadratic("ratio", "trials", coefficients=(0.1, 0.5, 0.2)),
}
FEATURES = {
    "auto": {},
    "covariates": {"method": "ure", "covariates": ["x", "kind"], "categories": ["code"]},
    "by": {"method": "ure", "by": "kind"},
    "within": {"method": "reml", "within": "school"},
    "combine": {"method": "ure", "biased": "biased"},
}
MORE_FEATURES = {
    "auto with covariates": {"covariates": ["x", "kind"]},
    "auto by": {"by": "kind"},
    "auto within": {"within": "school"},
    "auto combine": {"biased": ["biased", "x"]},
    "by two columns": {"method": "moments", "by": ["kind", "code"]},
    "a given target": {"method": "james-stein", "toward": "x", "max_move": 1},
    "regress": {"method": "regress", "covariates": ["x", "kind"]},
    **{method: {"method": method} for method in ("npmle", "ure-monotone", "ml", "pooled", "naive")},
}


def make_table(size):
    rng = np.random.default_rng(8)
    x, school, trials = rng.normal(size=size), rng.integers(40, size=size), rng.integers(2, 60, size)
    truth = 0.5 * x + rng.normal(size=40)[school] / 2 + rng.standard_t(5, size) / 2
    se = np.exp(rng.normal(size=size) / 2)
    y = rng.normal(truth, se)
    table = pl.DataFrame(
        {
            "id": np.arange(size),
            "y": y,
            "se": se,
            "x": x,
            "school": school,
            "trials": trials,
            "df": trials - 1,
            "hits": rng.binomial(trials, 1 / (1 + np.exp(1 - truth / 2))),
            "ratio": np.exp(y / 4),
            "low": np.exp(y / 4 - se / 2),
            "high": np.exp(y / 4 + se / 2),
            "biased": truth + rng.normal(0.3, 0.5, size),
            "kind": rng.choice(["a", "b", "c"], size),
            "code": rng.integers(3, size=size),
        }
    )
    gaps = {"y": 37, "hits": 41, "x": 43, "kind": 47, "code": 53, "school": 59}
    return table.with_columns(pl.when(pl.col("id") % every > 0).then(name) for name, every in gaps.items())


TABLE = make_table(6000)


def assert_alike(found, expected, method):
    assert found.columns == expected.columns
    assert found["shrunk_status"].to_list() == expected["shrunk_status"].to_list()
    # In standard errors. A long piece's quantiles are interpolated, and a short one's are not.
    for name, allowed in {
        "shrunk": 1e-4,
        "shrunk_se": 1e-4,
        "shrunk_lower": 2e-3,
        "shrunk_upper": 2e-3,
    }.items():
        gap = (found[name] - expected[name]).abs() / expected["shrunk_se"]
        assert gap.null_count() == expected["shrunk_se"].null_count()
        assert gap.max() < (0.01 if method in ("auto", "npmle") else allowed), name


def check(engine, observed, options, table=TABLE, pieces=2):
    lazy = engine.lazy(table, pieces)
    shrunk = sw.fit_model(observed, lazy, **options).transform(observed, lazy)
    assert type(shrunk) is type(lazy)
    expected = sw.fit_model(observed, table, **options).transform(observed, table)
    assert_alike(engine.collect(shrunk).sort("id"), expected, options.get("method", "auto"))


@pytest.mark.parametrize("options", FEATURES.values(), ids=FEATURES)
def test_each_engine_matches_memory(engine, options):
    check(engine, NORMAL, options)


def test_each_engine_matches_memory_on_counts(engine):
    check(engine, FAMILIES["binomial"], {"method": "ure", "per": 100})


# Dask's workers are other processes, so these also show that every pass can be pickled.
@pytest.mark.parametrize("method", ["auto", "ure"])
@pytest.mark.parametrize("observed", FAMILIES.values(), ids=FAMILIES)
def test_every_family_matches_memory(dask_engine, observed, method):
    check(dask_engine, observed, {"method": method})


@pytest.mark.parametrize("options", MORE_FEATURES.values(), ids=MORE_FEATURES)
def test_every_method_and_option_matches_memory(dask_engine, options):
    check(dask_engine, NORMAL, options)


@pytest.mark.parametrize("method", ["auto", "ure"])
def test_sorted_rows_in_many_pieces_match_memory(dask_engine, method):
    table = TABLE.sort("se").with_columns(id=pl.int_range(pl.len()))
    check(dask_engine, NORMAL, {"method": method}, table, pieces=18)


def test_small_groups_are_fitted_in_partitions_beside_large_ones(engine):
    # One large group, 300 small ones that fill two partitions, and rows with no group.
    table = TABLE.with_columns(store=pl.when(pl.col("id") % 61 > 0).then((pl.col("id") % 400).clip(0, 300)))
    check(engine, FAMILIES["estimated variances"], {"method": "moments", "by": "store"}, table)


def test_more_partitions_than_rows_match_memory(engine):
    check(engine, NORMAL, {"method": "naive"}, TABLE[1:6], pieces=8)


def test_grouped_rows_give_a_sorted_row_for_each_unit(engine):
    observed, options = sw.Grouped("y", unit=["school", "kind"]), {"method": "reml", "covariates": ["x"]}
    lazy = engine.lazy(TABLE)
    shrunk = sw.fit_model(observed, lazy, **options).transform(observed, lazy)
    assert type(shrunk) is type(lazy)
    expected = sw.shrink(observed, TABLE, **options).to_frame().sort("school", "kind")
    found = engine.collect(shrunk)
    assert found["school", "kind", "shrunk_n"].equals(expected["school", "kind", "shrunk_n"])
    assert_alike(found, expected, "reml")


def test_the_table_of_units_may_be_lazy_too(engine):
    schools = pl.DataFrame({"school": np.arange(45), "size": np.arange(45.0) % 7})
    lazy, options = engine.lazy(TABLE), {"method": "reml", "covariates": ["size"]}
    observed = sw.Grouped("y", unit="school", units=engine.lazy(schools))
    shrunk = sw.fit_model(observed, lazy, **options).transform(observed, lazy)
    expected = sw.shrink(sw.Grouped("y", unit="school", units=schools), TABLE, **options).to_frame()
    assert_alike(engine.collect(shrunk).sort("school"), expected, "reml")
