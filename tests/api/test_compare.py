import numpy as np
import pandas as pd
import pytest

import shrinkwise as sw
from tests.drawn import FAMILIES, draw


def by_method(table, column):
    return dict(zip(table["method"], table[column], strict=True))


@pytest.mark.parametrize("family", FAMILIES)
def test_estimated_risks_match_the_true_errors(family, rng):
    truth, observed = draw(family, 5000, rng)
    methods = ["naive", "pooled", "ure", "auto"]
    estimated, true = (sw.compare(observed, methods=methods, holdout=each) for each in (None, truth))
    assert by_method(estimated, "risk") == pytest.approx(by_method(true, "risk"), rel=0.15)
    assert estimated["risk"].is_sorted()
    assert list(estimated["verdict"][[0, 2, 3]]) == ["best", "worse", "worse"]


def test_a_method_gains_nothing_by_fitting_the_noise(rng):
    # In its own sample, Stein's estimate is below 0 here on average.
    risks = []
    for _ in range(20):
        se, x = rng.uniform(0.5, 2, 40), rng.normal(size=(40, 10))
        table = sw.compare(sw.Normal(rng.normal(0, se), se), covariates=x, methods=["ure"])
        risks.append(table["relative_risk"][0])
    assert 0.25 < np.mean(risks) < 0.7


def test_methods_that_are_as_good_as_each_other_are_seldom_told_apart(rng):
    tables = [sw.compare(draw("normal", 200, rng)[1], methods=["ml", "moments"]) for _ in range(30)]
    assert sum(table["verdict"][1] == "can't tell" for table in tables) >= 24


def test_a_holdout_is_scored_less_its_own_noise_with_paired_errors(rng):
    y, later = rng.normal(0, 2, (2, 30))
    later[0] = np.nan
    table = sw.compare(sw.Normal(y, 1), methods=["naive", "pooled"], holdout=sw.Normal(later, 0.5))
    raw, pooled = (later - y)[1:] ** 2, (later - y.mean())[1:] ** 2
    assert by_method(table, "risk") == pytest.approx(
        {"naive": raw.mean() - 0.25, "pooled": pooled.mean() - 0.25}
    )
    assert table["difference_se"][1] == pytest.approx((raw - pooled).std(ddof=1) / 29**0.5)


def test_errors_shared_with_a_biased_estimate_are_allowed_for(rng):
    truth, shared, own, bias = rng.normal(0, 0.7, (4, 4000))
    options = {
        "biased": truth + shared + bias,
        "error_covariance": 0.49,
        "methods": ["ure", "pooled", "naive"],
    }
    observed = sw.Normal(truth + shared + own, variance=0.98)
    estimated, true = (sw.compare(observed, holdout=each, **options) for each in (None, truth))
    assert by_method(estimated, "risk") == pytest.approx(by_method(true, "risk"), rel=0.08)


def test_by_default_every_method_that_suits_the_options_is_scored(rng):
    table = pd.DataFrame({"y": rng.normal(size=12), "map": rng.normal(size=12), "plot": list("abc") * 4})
    observed = sw.Normal("y", 1)
    plain = sw.compare(observed, table)
    assert isinstance(plain, pd.DataFrame)
    assert {"auto", "reml", "naive"} <= set(plain["method"])
    assert "inverse-variance" not in set(sw.compare(observed, table, biased="map")["method"])
    assert "inverse-variance" in set(sw.compare(observed, table, biased="map", biased_se=1)["method"])
    assert "james-stein" not in set(sw.compare(observed, table, within="plot")["method"])


def test_raw_rows_may_have_a_holdout_of_their_own(rng):
    unit = np.repeat(np.arange(200), 5)
    truth = rng.normal(0, 0.45, 200)[unit]
    table = {"unit": unit, "now": rng.normal(truth), "later": rng.normal(truth)}
    now, later = (sw.Grouped(name, unit="unit") for name in ("now", "later"))
    found = sw.compare(now, table, holdout=later, methods=["auto", "naive"])
    assert by_method(found, "risk") == pytest.approx({"auto": 0.1, "naive": 0.2}, abs=0.06)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_the_verdict_depends_on_neither_units_nor_order(factor, rng):
    y, se = rng.normal(0, 2, 40), rng.uniform(0.5, 2, 40)
    methods = ["ure", "ml", "naive"]
    plain = sw.compare(sw.Normal(y, se), methods=methods)
    other = sw.compare(sw.Normal(y[::-1] * factor, se[::-1] * factor), methods=methods)
    np.testing.assert_allclose(other["difference_se"] / factor**2, plain["difference_se"], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["urr"]}, 'did you mean "ure"'),
        ({"methods": ["reml"]}, "not defined for binomial"),
        ({"methods": []}, "empty"),
        ({"holdout": sw.Poisson([1, 2, 3, 4])}, "must be binomial data too"),
        ({"methods": ["ure"]}, "fewer than 2 rows can be scored"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.compare(sw.Binomial([0, 1, 1, 0], 1), **options)


def test_a_single_row_is_too_few_to_compare_methods_on():
    with pytest.raises(sw.InputError, match="fewer than 2 rows can be scored"):
        sw.compare(sw.Normal([1.0], se=1))
