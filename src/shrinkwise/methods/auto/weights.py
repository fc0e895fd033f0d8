"""Weigh the parts in a table of likelihoods, and score the result on each row as if it were left out.

`likelihood` is parts × rows. Each row may be on its own scale, and its density comes back on that scale.
"""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations

_EM_STEPS = 3
# A Newton step that promises this little log likelihood is the last.
_SETTLED = 1e-2


def from_logs(logs: Array) -> Array:
    """Probabilities in proportion to exp(logs)."""
    probabilities = np.exp(logs - logs.max())
    return probabilities / probabilities.sum()


def column_weights(likelihood: Array, count: Array, log_prior: Array) -> tuple[Array, Array]:
    """Every row comes from the same part: its posterior, and each row's exact leave-one-out density."""
    probabilities = from_logs(np.log(likelihood) @ count + log_prior)
    return probabilities, 1 / (probabilities @ (1 / likelihood))


def mixture_weights(likelihood: Array, count: Array, pseudo_counts: Array) -> tuple[Array, Array, Array]:
    """Each row comes from its own part: the mixture's weights, and each row's density and influence.

    The weights maximise Σ count·log(weights·likelihood) + Σ pseudo_counts·log(weights). That is concave,
    and the pseudo-counts are the barrier of a primal-dual interior point method. Steps are relative.
    """
    parts, root_count = len(pseudo_counts), np.sqrt(count)
    total, mean_pseudo_count = count.sum() + pseudo_counts.sum(), pseudo_counts.sum() / parts
    weights = np.full(parts, 1 / parts)
    for _ in range(_EM_STEPS):
        weights = (weights * (likelihood @ (count / (weights @ likelihood))) + pseudo_counts) / total
    slack, scaled = 0.1 * total, np.empty(likelihood.shape)
    for _ in iterations(200, "the weights of the prior's parts"):
        density, products = weights @ likelihood, slack * weights
        excess = 0.1 * products.sum() / parts - mean_pseudo_count
        barrier = np.maximum(pseudo_counts, excess)
        np.multiply(likelihood, root_count / density, out=scaled)
        outer = weights * weights[:, None]
        curvature = scaled @ scaled.T * outer
        curvature.flat[:: parts + 1] += products
        gradient = weights * (scaled @ root_count - total) + barrier
        step = np.linalg.solve(curvature, gradient)
        weights = weights * (1 + step / max(1, -step.min() / 0.95))
        if step @ gradient < _SETTLED and excess <= pseudo_counts.min():
            break
        slack_step = barrier / products - 1 - step
        slack = slack * (1 + slack_step / max(1, -slack_step.min() / 0.95))
    # By one Newton step, leaving a row out multiplies its density by 1 − influence.
    inverse = np.linalg.inv(curvature) * outer
    influence = np.einsum("ji,ji->i", np.matmul(inverse, likelihood, out=scaled), likelihood) / density**2
    weights /= weights.sum()
    return weights, weights @ likelihood, np.minimum(influence, 1 - 1e-6)
