"""Regress an effect on those of its nearest neighbours, for many points at once."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.core.arrays import Array, Codes

# Keeps the correlation of points that almost coincide positive definite.
JITTER = 1e-9
# The pairs of this many points stay in a core's cache.
BLOCK = 1024


def blocks(start: int, stop: int) -> Iterator[slice]:
    return (slice(at, min(at + BLOCK, stop)) for at in range(start, stop, BLOCK))


def pair_distances(points: Array, parents: Codes) -> Array:
    """Between each two of each row of `parents`, in the order of `numpy.tril_indices`."""
    later, earlier = np.tril_indices(parents.shape[1], -1)
    near = points.T[:, parents.T]
    return np.sqrt(np.square(near[:, later] - near[:, earlier]).sum(axis=0)).T


def kriging(among: Array, to: Array) -> tuple[Array, Array]:
    """Regress on neighbours, given the correlations of their pairs and with the point. And what is left."""
    count = to.shape[1]
    index = np.full((count, count), among.shape[1])
    index[np.tril_indices(count, -1)] = np.arange(among.shape[1])
    matrices = np.pad(among, ((0, 0), (0, 1)), constant_values=1 + JITTER)[:, np.minimum(index, index.T)]
    slopes = np.asarray(np.linalg.solve(matrices, to[..., None])[..., 0], float)
    return slopes, np.maximum(1 + JITTER - np.vecdot(slopes, to), JITTER)


def likely_covariance(first: Array, second: Array, distance: Array) -> Array:
    """Of two effects with these posterior variances, `distance` ranges apart.

    Close up, the data leave the variance of a difference as it was in the prior. With no data this is exact.
    """
    both = np.sqrt(first * second)
    return both * np.exp(-distance / (both + 1e-100))
