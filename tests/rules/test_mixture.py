from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.families import (
    BinomialFamily,
    GammaFamily,
    NegativeBinomialFamily,
    NormalFamily,
    PoissonFamily,
)
from shrinkwise.rules.centre import Centre, Terms
from shrinkwise.rules.lookup import LookupRule
from shrinkwise.rules.mixture import MixtureRule
from shrinkwise.rules.moments import MomentsRule
from shrinkwise.rules.shape import Shape

SHAPE = Shape.of([0.6, 0.3, 0.1], [-0.3, 0.6, 0], [0.1, 0.5, 9])


def rule_for(family, shape=SHAPE):
    terms = Terms(family, 1e-9, Design(), None, False, 0.0, np.zeros(0), np.zeros(0))
    return MixtureRule((Centre.at_offset(terms, 1.0),), (shape,))


def test_the_posterior_is_that_of_numerical_integration():
    rows, grid = Rows(np.array([-4.0, 0.2, 1.5]), np.array([1, 0.1, 2])), np.linspace(-15, 15, 60_001)
    prior = stats.norm.pdf(grid[:, None], SHAPE.means, SHAPE.variances**0.5) @ SHAPE.weights
    density = prior * stats.norm.pdf(rows.value[:, None], grid, rows.noise[:, None] ** 0.5)
    density /= density.sum(axis=1, keepdims=True)
    rule, mean = rule_for(NormalFamily()), density @ grid
    np.testing.assert_allclose(rule.estimate(rows), mean, atol=1e-5)
    np.testing.assert_allclose(rule.describe(rows).se ** 2, density @ grid**2 - mean**2, atol=1e-5)
    upper = grid[(density.cumsum(axis=1) < 0.95).sum(axis=1)]
    np.testing.assert_allclose(rule.interval(rows, 0.9)[1], upper, atol=1e-3)


def test_the_slope_is_the_derivative_of_the_estimate():
    rule, rows = rule_for(NormalFamily()), Rows(np.linspace(-5, 5, 11), np.full(11, 0.7))
    moved = rule.estimate(replace(rows, value=rows.value + 1e-6)) - rule.estimate(rows)
    np.testing.assert_allclose(rule.describe(rows).slope, moved / 1e-6, rtol=1e-4)


def test_tables_agree_with_the_sum_over_parts_near_far_and_beyond_them(rng):
    exact = rule_for(NormalFamily(), Shape.mix([SHAPE, Shape.of(1, 0, 1e8)], [0.99, 0.01]))
    tabled = LookupRule(**vars(exact), ratios=(-6, 12), residuals=(-7, 7))
    noise = np.exp(rng.uniform(-8, 14, 3000))
    rows = Rows(np.sinh(rng.normal(0, 3, 3000)) * np.sqrt(noise), noise)
    se = exact.describe(rows).se
    assert np.abs((tabled.estimate(rows) - exact.estimate(rows)) / se).max() < 0.05
    np.testing.assert_allclose(tabled.describe(rows).se, se, rtol=0.05)
    gaps = np.subtract(tabled.interval(rows, 0.95), exact.interval(rows, 0.95)) / se
    assert np.quantile(np.abs(gaps), 0.99) < 0.03


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
@pytest.mark.parametrize(
    "family", [BinomialFamily(), PoissonFamily(), NegativeBinomialFamily(0.5), GammaFamily(2)]
)
def test_intervals_from_moments_agree_with_the_search(rng, family, level):
    exact, size = rule_for(family), rng.integers(2, 200, 400)
    rows = Rows(rng.integers(1, size) / size, 1 / size)
    quick = MomentsRule(**vars(exact))
    np.testing.assert_allclose(quick.estimate(rows), exact.estimate(rows))
    gaps = np.subtract(quick.interval(rows, level), exact.interval(rows, level)) / exact.describe(rows).se
    assert np.quantile(np.abs(gaps), 0.95) < 0.1
    assert np.abs(gaps).mean() < 0.02


def test_thinning_merges_like_parts_and_keeps_the_moments():
    shape = Shape.of([0.2, 0.3, 0.5], [0, 0.1, 3], [1, 1.1, 1])
    thin = shape.thinned()
    assert len(thin.weights) == 2
    for moment in (lambda each: each.means, lambda each: each.means**2 + each.variances):
        assert thin.weights @ moment(thin) == pytest.approx(shape.weights @ moment(shape))
