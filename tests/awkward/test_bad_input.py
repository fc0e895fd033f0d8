"""Bad input gets one clear error, and columns that we don't use come out untouched."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import shrinkwise as sw
from tests.awkward.cases import FAMILIES, INTERFACES, Case

FRAMES = [name for name in INTERFACES if name != "arrays"]
GOOD = sw.Normal([1.0, 2, 4, 3, 7], 1)


@pytest.mark.parametrize("interface", FRAMES)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("column", "value", "words"), [("n", -0.3, "-0.3 is negative"), ("y", np.inf, "inf is")]
)
def test_a_bad_number_is_named_by_column_row_and_value(interface, family, column, value, words):
    case = Case(family, "ure")
    table = case.table(0)
    table[column][13] = value
    with pytest.raises(sw.InputError, match=f'column "{column}", row 14: {words}'):
        case.shrink(table, interface)


@pytest.mark.parametrize("interface", FRAMES)
def test_text_among_numbers_is_named(interface):
    table = INTERFACES[interface]({"y": ["1.5", None, "about 3"], "se": [1, 1, 1]})
    with pytest.raises(sw.InputError, match='column "y", row 3: "about 3" is not a number'):
        sw.shrink(sw.Normal("y", "se"), table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.shrink(sw.Binomial([1, 5], [3, 4])), "successes, row 2: 5 is more than its trials"),
        (lambda: sw.shrink(sw.Poisson([1, -2])), "count, row 2: -2 is negative"),
        (lambda: sw.shrink(sw.Gamma([1, 0], shape=1)), "mean, row 2: 0 is not positive"),
        (lambda: sw.shrink(sw.Binomial(rate=[0.2, 35], trials=9)), "row 2: 35 is not a rate from 0 to 1"),
        (
            lambda: sw.shrink(sw.Normal([1, 2], lower=[0, 3], upper=[2, 1])),
            "row 2: 3 is above its upper limit",
        ),
        (lambda: sw.shrink(sw.Ratio([1.2, -1], 0.5, 2)), "row 2: -1 is not positive"),
        (
            lambda: sw.shrink(sw.Normal([1, 2, 3], [1, 1])),
            "unequal lengths: se has 2 rows, but estimate has 3",
        ),
        (lambda: sw.shrink(sw.Normal([], [])), "no rows"),
        (lambda: sw.shrink(sw.Normal(np.ones((3, 2)), 1)), "one value for each row"),
        (lambda: sw.shrink(sw.Normal("y", "se")), "no table was passed"),
        (
            lambda: sw.shrink(sw.Normal("scor", 1), {"score": [1.0]}),
            'unknown column "scor"; did you mean "score"',
        ),
        (lambda: sw.shrink(GOOD, method="REML"), 'did you mean "reml"'),
        (lambda: sw.shrink(GOOD, toward="ol"), 'unknown target "ol"; did you mean "ols"'),
        (lambda: sw.shrink(GOOD, method="reml", toward="ols"), '"reml" can\'t be used toward="ols"'),
        (lambda: sw.shrink(GOOD, method="minimax"), "toward a number or a column"),
        (lambda: sw.shrink(GOOD, toward=0, covariates=np.arange(5)), "nothing for covariates to fit"),
        (
            lambda: sw.shrink(GOOD, {"ols": np.ones(5)}, method="ure", toward="ols"),
            "both a keyword and a column",
        ),
        (lambda: sw.shrink(sw.Poisson([1, 2]), method="reml"), "not defined for Poisson data"),
        (lambda: sw.shrink(sw.Binomial([1, 2], 5), toward=1.5), "outside the range"),
        (lambda: sw.shrink(GOOD, level=95), "level must be a number between 0 and 1"),
        (lambda: sw.shrink(GOOD, bounds=(1, 0)), "lower bound first"),
        (lambda: sw.shrink(GOOD, per=1000), "per is for counts"),
        (lambda: sw.shrink(GOOD, loss_weights=[1, 1, -1, 1, 1]), "loss_weights, row 3: -1 is negative"),
        (lambda: sw.shrink(GOOD, {"id": list("abcde")}, covariates=["id"]), '"id" .* looks like an id'),
        (lambda: sw.shrink([1, 2, 3]), "first argument says what was observed"),
        (lambda: sw.shrink(GOOD, "table.csv"), "data must be a pandas, Polars or Arrow table"),
        (lambda: sw.combine(GOOD, np.ones(5), method="inverse-variance"), "biased_se"),
        (lambda: sw.Normal([1], 1, variance=1), "exactly one of"),
        (lambda: sw.Normal([1], sd=1), "needs n"),
        (lambda: sw.LocationScale([1], noise=stats.t(2)), "finite variance"),
        (lambda: sw.Quadratic([1], 1, coefficients=(-1, 0, 0)), "never positive"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


def test_a_huge_id_column_is_refused_before_any_matrix_is_built(rng):
    table = pl.DataFrame({"y": rng.normal(size=100_000), "id": np.arange(100_000)})
    with pytest.raises(sw.InputError, match='limit is 2,000; "id" alone has'):
        sw.shrink(sw.Normal("y", 1), table, categories=["id"])


def test_a_column_called_fitted_does_not_upset_the_default():
    assert set(sw.shrink(GOOD, {"fitted": np.ones(5)}, method="ure").status) == {"ok"}


@pytest.mark.parametrize("interface", FRAMES)
def test_a_taken_name_is_an_error_that_points_to_the_option(interface):
    fit = sw.shrink(GOOD, INTERFACES[interface]({"shrunk_se": np.zeros(5)}), method="ure")
    with pytest.raises(sw.InputError, match=r'"shrunk_se".*"name" option'):
        fit.to_frame()
    assert pl.DataFrame(fit.to_frame("better"))["better"].to_list() == fit.estimate.tolist()


IDS = {"code": ["007", "1E5", "007", None, "=1+1"], "long": [2**63 - 1 - i for i in range(5)]}


def test_a_pandas_table_keeps_its_index_types_and_ids():
    table = pd.DataFrame(IDS, index=[9, 3, 3, 1, 0]).assign(y=pd.array([1, 2, None, 3, 7], "Int64"))
    fit = sw.shrink(sw.Normal("y", 1), table, method="ure")
    before = table.copy()
    table["code"], table.index = "changed", range(5)
    out = fit.to_frame()
    pd.testing.assert_frame_equal(out[before.columns], before)
    assert out["shrunk"].tolist() == fit.estimate.tolist()
    assert out["shrunk_status"].tolist() == ["ok", "ok", "predicted", "ok", "ok"]


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_other_tables_come_back_in_their_own_library_with_their_ids(make):
    table = make(IDS)
    out = sw.shrink(GOOD, table, method="ure").to_frame()
    assert type(out) is type(table)
    assert out.select(list(IDS)).equals(table)


def test_a_result_is_frozen():
    fit = sw.shrink(GOOD, method="ure")
    with pytest.raises(AttributeError):
        fit.estimate = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.se[0] = 0


@pytest.mark.parametrize("ask", [lambda fit: fit.se, lambda fit: fit.total([17]), sw.Result.heterogeneity])
def test_huge_arrays_that_change_after_the_fit_are_noticed(ask, rng):
    y = rng.normal(0, 2, 2_200_000)
    fit = sw.shrink(sw.Normal(y, 1), method="ure")
    y[17] += 1
    with pytest.raises(sw.InputError, match="changed after the fit"):
        ask(fit)
