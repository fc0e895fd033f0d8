import numpy as np
import pytest

from shrinkwise.methods.auto.weights import column_weights, mixture_weights


@pytest.fixture
def likelihood(rng):
    return np.exp(-0.5 * (rng.normal(0, 1.5, (40, 1)) - np.linspace(-3, 3, 7)) ** 2)


def test_column_weights_leaves_each_row_out_exactly(likelihood):
    _, held_out = column_weights(likelihood.T, np.ones(40), np.zeros(7))
    joint = likelihood.prod(axis=0)
    np.testing.assert_allclose(held_out, joint.sum() / (joint / likelihood).sum(axis=1))


def test_mixture_weights_matches_em(rng, likelihood):
    count, pseudo_counts, slow = rng.integers(1, 50, 40).astype(float), np.full(7, 0.1), np.ones(7)
    for _ in range(3000):
        slow = slow * (count / (likelihood @ slow) @ likelihood) + pseudo_counts
        slow /= slow.sum()
    np.testing.assert_allclose(mixture_weights(likelihood.T, count, pseudo_counts)[0], slow, atol=2e-3)


def test_influence_comes_close_to_refitting_without_each_row(likelihood):
    pseudo_counts = np.full(7, 0.3)
    _, density, influence = mixture_weights(likelihood.T, np.ones(40), pseudo_counts)
    refitted = [
        likelihood[i] @ mixture_weights(likelihood.T, 1 - np.eye(40)[i], pseudo_counts)[0] for i in range(40)
    ]
    assert 0.9 < np.log1p(-influence).sum() / np.log(refitted / density).sum() < 1.6
