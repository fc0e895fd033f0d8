"""Shrink a regression's rotated coefficients by the least estimated risk: Model II of Kou & Yang (2017).

Each score's shrinkage b is chosen to minimise bᵀ·curvature·b − 2·pull·b.
Both the unbiased estimate of risk and the true loss have that form. The rotated columns are orthogonal
only under the weights, so `curvature` is not diagonal.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.search import minimise

Choose: TypeAlias = Callable[[Array, Array, Array], Array]
"""From the scores' rising noises, the curvature and the pull, to the shrinkage."""


def conjugate(noise: Array, curvature: Array, pull: Array) -> Array:
    """b = noise/(noise + spread)."""

    def risk(spreads: Array) -> Array:
        shrinkage = noise / (noise + spreads[:, None])
        return np.vecdot(shrinkage @ curvature - 2 * pull, shrinkage)

    # A lone score is best shrunk by pull/curvature, and a spread past this one shrinks by far less.
    widest = 1e6 * noise[-1] * max(1, curvature.trace() / (np.abs(pull).sum() or 1))
    spread = minimise(risk, noise[0], widest)
    return noise / (noise + spread) if risk(np.array([spread]))[0] <= 0 else np.zeros(len(noise))


def monotone(noise: Array, curvature: Array, pull: Array) -> Array:
    """Any b in [0, 1] that rises with the noise. Equal noises share one b.

    Such a b is an average of steps from 0 to 1, so this is the point of a polytope nearest the free
    minimum, which non-negative least squares finds exactly.
    """
    from scipy.optimize import nnls

    starts = np.flatnonzero(np.append(True, noise[1:] > noise[:-1] * (1 + 1e-8)))
    steps = (np.arange(len(noise))[:, None] >= np.append(starts, len(noise))).astype(float)
    # The ridge keeps the free minimum finite when a score is 0.
    ridge = 1e-12 * (curvature.diagonal() + (np.abs(pull).max() or 1))
    lower = np.linalg.cholesky(curvature + np.diag(ridge))
    corners = lower.T @ steps - np.linalg.solve(lower, pull)[:, None]
    corners /= np.linalg.norm(corners[:, -1]) or 1
    sums_to_one = np.append(np.zeros(len(noise)), 1)
    shares, _ = nnls(np.vstack([corners, np.ones(len(starts) + 1)]), sums_to_one, maxiter=100 * len(noise))
    return np.minimum(steps @ shares / shares.sum(), 1)
