import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from tests.drawn import FAMILIES, awkward, draw


@pytest.mark.parametrize("method", ["auto", "ure"])
@pytest.mark.parametrize("family", FAMILIES)
def test_events_happen_as_often_as_their_probabilities_say(family, method, rng):
    truth, observed = draw(family, 4000, rng)
    threshold = np.quantile(truth, 0.6)
    chance = sw.shrink(observed, method=method).probability(above=threshold)
    for rows in np.array_split(np.argsort(chance), 5):
        assert (truth[rows] > threshold).mean() == pytest.approx(chance[rows].mean(), abs=0.07)


def test_the_ends_of_an_interval_hold_its_level(rng):
    fit = sw.shrink(draw("poisson", 200, rng)[1], per=1000, level=0.8)
    np.testing.assert_allclose(fit.probability(above=fit.lower, below=fit.upper), 0.8, atol=1e-3)
    np.testing.assert_allclose(fit.probability(below=fit.lower), 0.1, atol=1e-3)


def test_a_threshold_may_be_a_column_with_gaps():
    table = {"y": [1.0, 2, 3], "goal": [0, 3, None]}
    chance = sw.shrink(sw.Normal("y", 2), table, method="naive").probability(above="goal")
    np.testing.assert_allclose(chance, [*stats.norm.cdf([0.5, -0.5]), np.nan])


def test_repeated_counts_keep_their_own_thresholds(rng):
    fit = sw.shrink(sw.Poisson(rng.poisson(rng.gamma(2, 1, 9000))), method="ml")
    threshold = rng.choice([1.0, 3.0], 9000)
    first = fit.model.apply(sw.Poisson(fit.raw[:50])).probability(above=threshold[:50])
    np.testing.assert_allclose(fit.probability(above=threshold)[:50], first)


def test_bounds_truncate_the_belief():
    fit = sw.shrink(sw.Normal([0.5, -60, 3], 1), method="naive", bounds=(0, None))
    expected = stats.truncnorm(-0.5, np.inf, 0.5).sf(1)
    np.testing.assert_allclose(fit.probability(above=1)[:2], [expected, 0])
    np.testing.assert_array_equal(fit.probability(above=-1), 1)


def test_an_exact_row_is_certain_and_only_a_row_without_an_estimate_has_no_chance(rng):
    fit = awkward(rng)
    value = fit.estimate[0]
    assert [fit.probability(above=value + step)[0] for step in (-1e-9, 0, 1e-9)] == [1, 0, 0]
    assert fit.probability(below=value)[0] == 0
    np.testing.assert_array_equal(np.isnan(fit.probability(above=0)), np.isnan(fit.estimate))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a threshold"),
        ({"above": 2, "below": 1}, "more than below"),
        ({"above": [1, 2]}, "lengths"),
    ],
)
def test_a_senseless_threshold_is_refused(arguments, message, rng):
    with pytest.raises(sw.InputError, match=message):
        awkward(rng, method="ure").probability(**arguments)


@pytest.mark.parametrize(
    ("coefficients", "sign"), [((0, 1, 0), 1), ((0, -1, 0), -1), ((0, 1, -0.2), 1), ((0, 1, 0.5), 1)]
)
def test_a_quadratic_family_holds_its_level_near_the_end_of_its_range(coefficients, sign, rng):
    size = rng.integers(2, 20, 100)
    values = sign * rng.poisson(size * rng.gamma(1, 0.2, 100)) / size
    fit = sw.shrink(sw.Quadratic(values, size, coefficients=coefficients))
    np.testing.assert_allclose(fit.probability(above=fit.lower, below=fit.upper), 0.95, atol=0.005)
