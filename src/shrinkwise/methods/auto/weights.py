"""Weigh the parts in a table of likelihoods, and score the result on each row as if it were left out.

`likelihood` is parts × rows. Each row may be on its own scale, and its density comes back on that scale.
"""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations
from shrinkwise.core.parallel import one_blas_thread


def from_logs(logs: Array) -> Array:
    """Probabilities in proportion to exp(logs)."""
    probabilities = np.exp(logs - logs.max())
    return probabilities / probabilities.sum()


def column_weights(likelihood: Array, count: Array, log_prior: Array) -> tuple[Array, Array]:
    """Every row comes from the same part: its posterior, and each row's exact leave-one-out density."""
    probabilities = from_logs(np.log(likelihood) @ count + log_prior)
    return probabilities, 1 / (probabilities @ (1 / likelihood))


@one_blas_thread()
def mixture_weights(likelihood: Array, count: Array, pseudo_counts: Array) -> tuple[Array, Array, Array]:
    """Each row comes from its own part: the mixture's weights, and each row's density and influence.

    The weights maximise Σ count·log(weights·likelihood) + Σ pseudo_counts·log(weights). That is concave,
    and the pseudo-counts are the barrier of a primal-dual interior point method. Steps are relative.
    """
    total, root_count, parts = count.sum() + pseudo_counts.sum(), np.sqrt(count), len(pseudo_counts)
    weights = np.full(parts, 1 / parts)
    for _ in range(3):
        weights = (weights * (likelihood @ (count / (weights @ likelihood))) + pseudo_counts) / total
    slack, mean_pseudo_count = np.full(parts, 0.1 * total), pseudo_counts.mean()
    scaled = np.empty(likelihood.shape)
    for _ in iterations(200, "the weights of the prior's parts"):
        density, products = weights @ likelihood, slack * weights
        barrier = np.maximum(pseudo_counts, 0.1 * products.sum() / parts - mean_pseudo_count)
        np.multiply(likelihood, root_count / density, out=scaled)
        curvature = scaled @ scaled.T * weights * weights[:, None]
        curvature.flat[:: parts + 1] += products
        gradient = weights * (scaled @ root_count - total) + barrier
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-4 and (barrier == pseudo_counts).all():
            break
        slack_step = barrier / products - 1 - step
        weights = weights * (1 + step / max(1, -step.min() / 0.95))
        slack = slack * (1 + slack_step / max(1, -slack_step.min() / 0.95))
    # By one Newton step, leaving a row out multiplies its density by 1 − influence.
    inverse = np.linalg.inv(curvature) * weights * weights[:, None]
    influence = np.einsum("ji,ji->i", np.matmul(inverse, likelihood, out=scaled), likelihood) / density**2
    return weights / weights.sum(), density / weights.sum(), influence.clip(0, 1 - 1e-6)
