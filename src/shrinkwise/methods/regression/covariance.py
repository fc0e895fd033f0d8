"""How far the shrunken coefficients may be from the true ones."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.regression.rotation import Rotation

_POINTS = 400


def coefficient_covariance(rotation: Rotation, shrinkage: Array, sampling: Array) -> Array:
    """Average the squared error over the prior's spread, as Morris (1983) does for means.

    `sampling` is the sampling covariance along `rotation.directions`. The fitted shrinkage may be 1, so the
    posterior at the fitted spread would claim no error at all.
    """
    free, scores, directions = rotation.free.shape[1], rotation.scores, rotation.directions
    if not len(scores):
        return directions @ sampling @ directions.T
    variance = np.abs(sampling.diagonal()[free:])
    noise = rotation.noise * variance / variance[0]
    spreads, weights = _plausible_spreads(noise, scores**2 / variance)
    plausible = noise / (noise + spreads[:, None])

    kept = np.sqrt(np.pad(1 - plausible, ((0, 0), (free, 0)), constant_values=1))
    bias = np.pad((plausible - shrinkage) * scores, ((0, 0), (free, 0)))
    error = sampling * ((kept.T * weights) @ kept) + (bias.T * weights) @ bias
    median_spread = spreads[np.searchsorted(np.cumsum(weights), 0.5)]
    unseen = rotation.unseen * np.sqrt(median_spread * variance[0])
    return directions @ error @ directions.T + unseen @ unseen.T


def _plausible_spreads(noise: Array, squares: Array) -> tuple[Array, Array]:
    """The spread's posterior on a grid, from the prior density 1/(median noise + spread)."""
    spreads = np.geomspace(1e-4 * noise.min(), 1e4 * (noise * (1 + squares)).max(), _POINTS)
    shrinkage = noise / (noise + spreads[:, None])
    log_mass = (np.log(shrinkage).sum(axis=1) - shrinkage @ squares) / 2 - np.log1p(
        np.median(noise) / spreads
    )
    mass = np.exp(log_mass - log_mass.max())
    return spreads, mass / mass.sum()
