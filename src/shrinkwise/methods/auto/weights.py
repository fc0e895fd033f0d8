"""Weigh the columns of a table of likelihoods, and score the result on each row as if it were left out.

Each row of `likelihood` may be on its own scale, and the densities that come back are on that scale.
"""

import numpy as np

from shrinkwise.core.arrays import Array

_MOST_STEPS = 60


def from_logs(logs: Array) -> Array:
    """Chances in proportion to exp(logs)."""
    chances = np.exp(logs - logs.max())
    return chances / chances.sum()


def one_for_all(likelihood: Array, count: Array, log_prior: Array) -> tuple[Array, Array]:
    """Every row comes from the same column: its posterior, and each row's exact leave-one-out density."""
    chances = from_logs(count @ np.log(likelihood) + log_prior)
    return chances, 1 / (1 / likelihood @ chances)


def one_for_each(likelihood: Array, count: Array, pseudo_counts: Array) -> tuple[Array, Array, Array]:
    """Each row comes from its own column: the mixture's weights, and each row's density and influence.

    The weights maximise Σ count·log(likelihood·weights) + Σ pseudo_counts·log(weights). That is concave,
    and the pseudo-counts are the barrier of a primal-dual interior point method. Steps are relative.
    """
    total, root_count = count.sum() + pseudo_counts.sum(), np.sqrt(count)
    weights = np.full(len(pseudo_counts), 1 / len(pseudo_counts))
    for _ in range(3):
        weights = (weights * (count / (likelihood @ weights) @ likelihood) + pseudo_counts) / total
    slack, mean_pseudo_count = np.full(len(weights), 0.1 * total), pseudo_counts.mean()
    for _ in range(_MOST_STEPS):
        density, products = likelihood @ weights, slack * weights
        barrier = np.maximum(pseudo_counts, 0.1 * products.mean() - mean_pseudo_count)
        scaled = likelihood * (root_count / density)[:, None]
        curvature = scaled.T @ scaled * np.outer(weights, weights) + np.diag(products)
        gradient = weights * (root_count @ scaled - total) + barrier
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-4 and (barrier == pseudo_counts).all():
            break
        slack_step = barrier / products - 1 - step
        weights = weights * (1 + step / max(1, -step.min() / 0.95))
        slack = slack * (1 + slack_step / max(1, -slack_step.min() / 0.95))
    # By one Newton step, leaving a row out multiplies its density by 1 − influence.
    inverse = np.linalg.inv(curvature) * np.outer(weights, weights)
    influence = (np.vecdot(likelihood @ inverse, likelihood) / density**2).clip(0, 1 - 1e-6)
    return weights / weights.sum(), density / weights.sum(), influence
