import numpy as np
import pytest
from scipy.special import logsumexp

from shrinkwise.methods.auto.weights import one_for_all, one_for_each


@pytest.fixture
def fit(rng):
    return -0.5 * (rng.normal(0, 1.5, (40, 1)) - np.linspace(-3, 3, 7)) ** 2


def slow_weights(fit, count, pseudo_counts):
    likelihood, weights = np.exp(fit), np.ones(fit.shape[1])
    for _ in range(3000):
        weights = weights * (count / (likelihood @ weights) @ likelihood) + pseudo_counts
        weights /= weights.sum()
    return weights


def test_one_for_all_leaves_each_row_out_exactly(fit):
    _, held_out = one_for_all(fit, np.ones(40), np.zeros(7))
    total = fit.sum(axis=0)
    np.testing.assert_allclose(held_out, logsumexp(total) - logsumexp(total - fit, axis=1))


def test_one_for_each_matches_em(rng, fit):
    count, pseudo_counts = rng.integers(1, 50, 40).astype(float), np.full(7, 0.1)
    weights, _, _ = one_for_each(fit, count, pseudo_counts)
    np.testing.assert_allclose(weights, slow_weights(fit, count, pseudo_counts), atol=2e-3)


def test_influence_comes_close_to_refitting_without_each_row(fit):
    pseudo_counts = np.full(7, 0.3)
    _, density, influence = one_for_each(fit, np.ones(40), pseudo_counts)
    refitted = [np.exp(fit[i]) @ one_for_each(fit, 1 - np.eye(40)[i], pseudo_counts)[0] for i in range(40)]
    assert 0.9 < -np.log1p(-influence).sum() / (density - np.log(refitted)).sum() < 1.6
