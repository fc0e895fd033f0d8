import gc
import json
import re
import weakref
from unittest.mock import patch

import numpy as np
import pytest

import shrinkwise as sw
from shrinkwise.diagnostics.review import Review
from tests.drawn import FAMILIES, draw
from tests.present.test_plots import AWKWARD


def centre(fit):
    return float(re.search(r"The centre is ([\d,.]+) ", str(fit))[1].replace(",", ""))


def test_a_lone_centre_is_given_in_the_users_units(rng):
    ratio, size = np.exp(rng.normal(1, 0.5, 50)), rng.integers(50, 500, 50)
    counts = rng.binomial(size, rng.beta(4, 12, 50))
    for fit in (
        sw.shrink(sw.Ratio(ratio, ratio / 1.5, ratio * 1.5), method="ml"),
        sw.shrink(sw.Binomial(counts, size), method="ml", per=1000),
        sw.shrink(sw.Poisson(counts, size), method="ure", per=100_000),
    ):
        assert centre(fit) == pytest.approx(fit.target[0], rel=1e-3)
        assert "intercept" not in str(fit)
        assert "e+0" not in str(fit)


def test_a_stray_unit_is_called_by_its_id(rng):
    plots = {"stand": np.repeat([f"s{each}" for each in range(60)], 8), "volume": rng.normal(0, 1, 480)}
    plots["volume"] += np.repeat(np.append(rng.normal(0, 1, 59), 40), 8)
    assert 'mistakes: "s59".' in str(sw.shrink(sw.Grouped("volume", unit="stand"), plots))


@pytest.mark.parametrize(("values", "method"), [([1], "auto"), (range(20), "naive")])
def test_where_no_row_moves_no_gain_is_put_at_anything(values, method):
    assert "No gain: nothing was shrunk." in str(sw.shrink(sw.Normal(values, 1), method=method))


def test_a_gain_that_a_few_noisy_rows_dominate_is_given_for_a_typical_row(rng):
    truth = rng.normal(0, 1, 500)
    for se, is_lopsided in ((np.ones(500), False), (np.repeat([1, 30], [480, 20]), True)):
        text = str(sw.shrink(sw.Normal(rng.normal(truth, se), se), method="reml"))
        assert "lower than the raw" in text
        assert ("the 20 noisiest rows" in text) == is_lopsided
        assert int(re.search(r"about (\d+)% lower", text)[1]) == pytest.approx(50, abs=8)


def test_where_no_row_has_an_event_no_centre_and_no_gain_is_claimed(rng):
    for method in ("auto", "ml", "ure"):
        fit = sw.shrink(sw.Binomial([0] * 10, rng.integers(30, 100, 10)), method=method)
        assert not re.search("centre is|lower than|vary about", str(fit))
        assert fit.summary()["gain"] is None


def test_targets_that_follow_size_are_given_as_a_range_and_not_as_one_centre(rng):
    n = rng.integers(5, 500, 400)
    fit = sw.shrink(sw.Binomial(rng.binomial(n, 0.05 * np.log(n)), n), sizes="fixed")
    ends = re.search(r"Targets run from (\S+) to (\S+)\.", str(fit)).groups()
    assert list(map(float, ends)) == pytest.approx([fit.target.min(), fit.target.max()], rel=1e-3)
    assert "centre is" not in str(fit)


def test_the_priors_parameters_give_the_estimates_in_the_usual_formulas(rng):
    n = rng.integers(20, 500, 80)
    k = rng.binomial(n, rng.beta(4, 12, 80))
    for observed, words, formula in (
        (sw.Binomial(k, n), r"beta, with alpha (\S+), beta (\S+)\.", lambda a, b: (k + a) / (n + a + b)),
        (sw.Poisson(k, n), r"gamma, with shape (\S+), rate (\S+)\.", lambda a, b: (k + a) / (n + b)),
    ):
        fit = sw.shrink(observed, method="ml", per=1000)
        parameters = map(float, re.search(f"The prior of the rate per 1 is {words}", str(fit)).groups())
        np.testing.assert_allclose(1000 * formula(*parameters), fit.estimate, rtol=1e-4)
        assert fit.summary()["fit"]["prior"]["exact"]


def test_the_default_gives_the_nearest_conjugate_prior(rng):
    fit = sw.shrink(sw.Binomial(rng.binomial(100, rng.beta(4, 12, 3000)), 100))
    assert "The nearest conjugate prior is beta" in str(fit)
    prior = fit.summary()["fit"]["prior"]
    assert (prior["alpha"], prior["beta"], prior["exact"]) == pytest.approx((4, 12, False), rel=0.12)


def test_a_meta_analysis_gives_its_heterogeneity():
    fit = sw.shrink(sw.Normal([0, 2, 4], 1), method="dersimonian-laird")
    assert "Q 8.000 on 2 df (p 0.018), I^2 75.0%, tau^2 3.000 (95% interval 0.08434 to 157.0)" in str(fit)
    assert fit.summary()["fit"]["heterogeneity"]["q"] == pytest.approx(8)


def test_the_true_values_sd_is_a_median_with_a_range(rng):
    fit = sw.shrink(sw.Normal(rng.normal(0, np.hypot(0.5, 1), 300), 1), method="ure")
    median, low, high = map(float, re.search(r"sd (\S+) \(95% range (\S+) to (\S+)\)", str(fit)).groups())
    assert low < median < high
    assert low < 0.5 < high < 0.9


@pytest.mark.parametrize("case", [*FAMILIES, *AWKWARD])
def test_the_dict_is_strict_json_for_every_table(case, rng):
    fit = AWKWARD[case](rng) if case in AWKWARD else sw.shrink(draw(case, 30, rng)[1])
    found = fit.summary()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert sum(found["statuses"].values()) == found["rows"] == len(fit)


def test_each_term_is_given_its_share(rng):
    a, b = rng.integers(0, 150, (2, 3000))
    truth = rng.normal(0, 6**0.5, 150)[a] + rng.normal(0, 3**0.5, 150)[b] + rng.normal(0, 1, 3000)
    fit = sw.shrink(
        sw.Normal("y", 1), {"y": rng.normal(truth), "a": a, "b": b}, factors=["a", "b"], method="reml"
    )
    assert fit.summary()["fit"]["explained"] == pytest.approx({"a": 0.6, "b": 0.3}, abs=0.08)
    assert re.search(r"variance: a \d+%, b \d+%, each row's own \d+%", str(fit))
    assert "plus effects of a, b" in str(fit)


def test_a_table_in_which_no_row_has_a_group_has_a_summary():
    assert sw.shrink(sw.Normal([0.4], [2.9]), by=[None], method="naive").summary()["groups"] == {}


def test_a_result_is_reviewed_once_and_not_kept_alive_by_that(rng):
    fit = sw.shrink(sw.Normal(rng.normal(0, 2, 40), 1), by=np.arange(40) % 2, method="reml")
    with patch.object(Review, "of", wraps=Review.of) as review:
        assert str(fit) == fit.summary()["text"]
    assert review.call_count == 1
    estimates = weakref.ref(fit._estimates)
    del fit, review
    gc.collect()
    assert estimates() is None
