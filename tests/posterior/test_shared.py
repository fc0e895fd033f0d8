import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from shrinkwise.core.matrix import Matrix
from shrinkwise.posterior import Loadings, RegressionError, Scaled, Summed
from shrinkwise.posterior.shared import Separate


def regression(rng):
    matrix = Matrix(rng.normal(size=(2, 6)), (rng.integers(2, 5, 6),), 4)
    covariance = np.cov(rng.normal(size=(4, 9)))
    return RegressionError(matrix, covariance), matrix.dense() @ covariance @ matrix.dense().T


def scaled_sum(rng):
    (error, dense), loadings, factor = regression(rng), rng.normal(size=(6, 2)), rng.normal(size=6)
    return Scaled(Summed((error, Loadings(loadings))), factor), np.outer(factor, factor) * (
        dense + loadings @ loadings.T
    )


def separate(rng):
    (first, one), (second, other), order = regression(rng), scaled_sum(rng), rng.permutation(13)
    dense = np.empty((13, 13))
    dense[np.ix_(order, order)] = block_diag(one, other, 0)
    return Separate([(first, order[:6]), (second, order[6:12])], 13), dense


@pytest.mark.parametrize("build", [regression, scaled_sum, separate])
def test_pairs_sums_and_draws_are_those_of_the_dense_covariance(build, rng):
    error, dense = build(rng)
    first, second = np.indices(dense.shape).reshape(2, -1)
    weights = rng.normal(size=len(dense))
    assert_allclose(error.covariance(first, second), dense.ravel(), atol=1e-12)
    assert error.variance_of_sum(weights) == pytest.approx(weights @ dense @ weights)
    assert_allclose(np.cov(error.draw(rng, 100_000).T), dense, atol=0.02 * dense.max())
