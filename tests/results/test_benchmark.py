import numpy as np
import pytest

import shrinkwise as sw
from tests.drawn import FAMILIES, awkward, draw


@pytest.mark.parametrize("factor", [0.05, 1.02, 4])
@pytest.mark.parametrize("family", FAMILIES)
def test_weighted_estimates_add_up_and_stay_in_range(family, factor, rng):
    free, weights = sw.shrink(draw(family, 40, rng)[1]), rng.uniform(1, 9, 40)
    total = factor * weights @ free.estimate
    fit = free.adding_up_to(total, weights=weights)
    assert weights @ fit.estimate == pytest.approx(total, rel=1e-11)
    low, high = fit._estimates.settings.family.range
    assert np.all(
        np.diff([low + 0 * weights, fit.lower, fit.estimate, fit.upper, high + 0 * weights], axis=0) >= 0
    )


def test_normal_rows_move_by_weight_times_squared_error_and_take_their_intervals_along(rng):
    observed, weights = draw("normal", 30, rng)[1], rng.uniform(1, 9, 30)
    free, fit = sw.shrink(observed), sw.shrink(observed, total=50, total_weights=weights)
    give = weights * free.se**2
    move = give * (50 - weights @ free.estimate) / (weights @ give)
    for name in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(getattr(fit, name) - getattr(free, name), move)
    np.testing.assert_allclose(fit.probability(above=move), free.probability(above=0))
    assert "Adjusted 30 rows to add up to the known total." in str(fit)


@pytest.mark.parametrize("total", ["known", {1: 50, 2: 60}, "raw"])
def test_each_group_meets_its_own_total(total):
    table = {
        "k": [1, 9, 40, 2, 30, 28, 5],
        "n": [10, 50, 90, 5, 99, 80, 30],
        "region": [1, 1, 1, 2, 2, 2, None],
        "known": [50, 50, 50, 60, 60, 60, None],
    }
    free = sw.shrink(sw.Binomial("k", "n"), table)
    events = free.adding_up_to(total, weights="n", by="region").estimate * table["n"]
    np.testing.assert_allclose(
        [events[:3].sum(), events[3:6].sum(), events[6]], [50, 60, 30 * free.estimate[6]]
    )


def test_exact_rows_stay_and_predicted_rows_move(rng):
    free = awkward(rng, method="ure")
    weights = np.isfinite(free.estimate) * 1.0
    fit = free.adding_up_to(40, weights=weights)
    assert np.nansum(fit.estimate) == pytest.approx(40)
    assert (fit.estimate[0], fit.se[0]) == (free.estimate[0], 0)
    assert fit.estimate[1] > free.estimate[1]
    np.testing.assert_array_equal(fit.status, free.status)


def test_bounds_and_the_cap_on_moves_still_hold(rng):
    y = rng.gamma(1, 2, 50)
    fit = sw.combine(
        sw.Normal(y, 1), y + rng.normal(size=50), bounds=(0, None), max_move=1, total=y.sum() - 30
    )
    assert fit.estimate.sum() == pytest.approx(y.sum() - 30)
    assert fit.estimate.min() == fit.lower.min() == 0
    assert np.abs(fit.estimate - y).max() == pytest.approx(1)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_row_moves_past_the_cap_and_the_others_are_untouched(family, rng):
    observed = draw(family, 80, rng)[1]
    free, capped, raw = (
        sw.shrink(observed),
        sw.shrink(observed, max_move=0.5),
        sw.shrink(observed, method="naive"),
    )
    scale = np.log if family == "ratio" else np.asarray
    reach = 0.5 * raw.se / (raw.estimate if family == "ratio" else 1)
    moves = [np.abs(scale(each.estimate) - scale(raw.estimate)) for each in (free, capped)]
    assert (moves[0] > reach).any()
    np.testing.assert_allclose(moves[1], np.minimum(moves[0], reach), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total": 5}, "can add up to only 0 to 4"),
        ({"total": {"a": 1}, "total_by": list("aabb")}, 'no entry for group "b"'),
        ({"total": {"a": 1, "c": 1}, "total_by": list("aabb")}, 'unknown group "c"'),
        ({"total": [1, 2, 1, 1], "total_by": list("aabb")}, "row 2: 2 differs"),
        ({"total": 1, "total_weights": [1, -1, 1, 1]}, "row 2: -1 is negative"),
        ({"total_weights": 2}, "need the total itself"),
    ],
)
def test_a_total_that_cannot_be_met_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.shrink(sw.Binomial([1, 2, 5, 9], 10), method="ure", **options)
