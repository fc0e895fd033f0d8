import numpy as np
import pytest

import shrinkwise as sw
from tests.drawn import FAMILIES, awkward, draw


def covers(total, truth):
    return total.lower <= truth <= total.upper


@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_cover_the_whole_table_and_its_apparent_winners(family, rng):
    hits = []
    for _ in range(60):
        truth, observed = draw(family, 300, rng)
        fit = sw.shrink(observed, method="moments")
        true_mean = (lambda x: np.exp(np.log(x).mean())) if family == "ratio" else np.mean
        top = np.argsort(-fit.raw)[:30]
        hits.append([covers(fit.mean(), true_mean(truth)), covers(fit.mean(top), true_mean(truth[top]))])
    assert np.mean(hits, axis=0).min() > 0.8
    assert np.mean(hits) > 0.86


def test_the_default_method_lifts_the_winners_curse_when_few_effects_are_real(rng):
    hits = []
    for _ in range(20):
        truth = rng.normal(0, 3, 500) * (rng.random(500) < 0.1)
        y = rng.normal(truth)
        total = sw.shrink(sw.Normal(y, 1)).total(y > 1.96)
        hits.append([covers(total, truth[y > 1.96].sum()), covers(total, total.raw)])
    assert np.mean(hits, axis=0)[0] >= 0.85
    assert np.mean(hits, axis=0)[1] <= 0.2


def test_the_total_of_equally_precise_rows_is_no_surer_than_the_raw_one(rng):
    # Shrinking moves error between rows. Adding up their own errors alone would give a third of this.
    y = rng.normal(0, 1.05, 2000)
    total = sw.shrink(sw.Normal(y, 1), method="reml").total()
    assert (total.estimate, total.se) == pytest.approx((y.sum(), 2000**0.5), rel=0.02)


def test_an_interval_allows_for_a_target_that_is_off_for_every_row(rng):
    truth = rng.normal(size=400)
    total = sw.combine(sw.Normal(rng.normal(truth), 1), truth + 1, method="james-stein").total()
    assert total.estimate - truth.sum() > 150
    assert covers(total, truth.sum())


@pytest.mark.parametrize("mean", [0.5, 3])
def test_the_default_allows_for_a_given_target_that_is_off(mean, rng):
    truth, se = rng.normal(mean, 0.5, 400), rng.uniform(0.3, 3, 400)
    total = sw.shrink(sw.Normal(rng.normal(truth, se), se), toward=0).total()
    assert total.lower < truth.sum() < total.upper


@pytest.mark.parametrize("skew", [1, 1.4])
def test_an_interval_allows_for_the_lean_of_many_skewed_samples(skew, rng):
    truth = 50 * np.exp(rng.normal(0, 0.2, 20_000))
    unit = np.repeat(np.arange(len(truth)), rng.integers(6, 30, len(truth)))
    amounts = truth[unit] * rng.lognormal(-(skew**2) / 2, skew, len(unit))
    mean = sw.shrink(sw.Grouped(amounts, unit=unit)).mean()
    assert covers(mean, truth.mean())
    assert mean.se < 0.04 * truth.mean()


def test_rows_of_one_group_share_its_error(rng):
    group, hits = np.repeat(np.arange(40), 8), []
    for _ in range(60):
        truth = rng.normal(size=40)[group] + rng.normal(0, 0.3, 320)
        fit = sw.shrink(sw.Normal(rng.normal(truth), 1), within=group, method="reml")
        hits.append([covers(fit.total(rows), truth[rows].sum()) for rows in (group == 0, group < 30)])
    assert np.mean(hits, axis=0).min() > 0.86


def test_separate_fits_have_separate_errors(rng):
    fit = awkward(rng, method="ure")
    a, b = (np.arange(start, 60, 2) for start in (6, 7))
    widths = [each.upper - each.lower for each in (fit.total(a), fit.total(b), fit.total(np.append(a, b)))]
    assert widths[2] == pytest.approx(np.hypot(*widths[:2]), rel=1e-6)


def test_new_rows_share_the_error_of_the_fit_that_was_saved(rng):
    model = sw.shrink(sw.Normal(rng.normal(0, 1.05, 100), 1), method="reml").model
    total = model.apply(sw.Normal(rng.normal(0, 1.05, 10_000), 1)).mean()
    assert 0.06 < total.se < 0.12


def test_rows_may_be_marks_a_column_or_positions():
    table = {"y": [1.0, 2, 4], "area": [10, 20, 30], "shipped": [True, False, True]}
    fit = sw.shrink(sw.Normal("y", 1), table, method="naive")
    for rows in ("shipped", [True, False, True], [0, -1], slice(0, 3, 2)):
        total = fit.total(rows, weights="area")
        assert (total.estimate, total.se, total.count) == pytest.approx((130, 1000**0.5, 2))
    assert repr(fit.mean("shipped", weights="area")) == (
        "Mean over 2 rows: 3.25 (95% interval 1.70 to 4.80). The raw values give 3.25."
    )
    assert fit.total(weights=[1, -1, 0]).lower == pytest.approx(-1 - 1.96 * 2**0.5, abs=1e-3)
    assert (fit.total([]).estimate, fit.total([]).upper) == (0, 0)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_totals_scale_with_the_data(factor, rng):
    y, se = rng.normal(0, 2, 50), rng.uniform(0.5, 2, 50)
    plain, scaled = (sw.shrink(sw.Normal(y * c, se * c), method="ure").total(y > 0) for c in (1, factor))
    assert (scaled.lower / factor, scaled.upper / factor) == pytest.approx(
        (plain.lower, plain.upper), rel=1e-5
    )


def test_a_total_of_rare_events_stays_in_range_and_in_the_users_units():
    fit = sw.shrink(sw.Poisson([0, 0, 0, 1, 0, 0], 50), per=1000)
    total = fit.total([0, 1])
    assert 0 <= total.lower < total.estimate < total.upper
    assert total.estimate == pytest.approx(fit.estimate[:2].sum())


def test_a_unit_whose_values_are_all_equal_has_an_error_like_the_rest(rng):
    unit = np.repeat(np.arange(30), 4)
    total = sw.shrink(sw.Grouped(rng.gamma(2, 1, 120) * (unit > 0), unit=unit)).total()
    assert total.lower < total.estimate < total.upper


def test_an_exact_row_adds_no_error(rng):
    total = awkward(rng).total([0])
    assert total.lower == total.estimate == total.upper


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([60], "no position 60"),
        ([1, 0, 1], "more than once"),
        ([0.5], "whole positions"),
        ([True], "lengths"),
        ("y", "neither true nor false"),
        ([3, 4], "row 5 has no estimate"),
    ],
)
def test_a_senseless_choice_of_rows_is_refused(rows, message, rng):
    with pytest.raises(sw.InputError, match=message):
        awkward(rng, method="ure").total(rows)
