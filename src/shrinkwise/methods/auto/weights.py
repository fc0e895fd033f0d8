"""Weigh the columns of a table of likelihoods, and score the result on each row as if it were left out."""

import numpy as np

from shrinkwise.core.arrays import Array

_MOST_STEPS = 60


def log_sum_exp(logs: Array) -> Array:
    top = logs.max(axis=-1)
    return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))


def one_for_all(fit: Array, count: Array, log_prior: Array) -> tuple[Array, Array]:
    """Every row comes from the same column: its posterior, and each row's exact leave-one-out log density."""
    log_posterior = count @ (fit - fit.max(axis=1, keepdims=True)) + log_prior
    log_posterior -= log_sum_exp(log_posterior)
    return np.exp(log_posterior), -log_sum_exp(log_posterior - fit)


def one_for_each(fit: Array, count: Array, pseudo_counts: Array) -> tuple[Array, Array, Array]:
    """Each row comes from its own column: the mixture's weights, and each row's log density and influence.

    The weights maximise Σ count·log(likelihood·weights) + Σ pseudo_counts·log(weights). That is concave,
    and the pseudo-counts are the barrier of a primal-dual interior point method.
    """
    top = fit.max(axis=1)
    likelihood = np.exp(np.maximum(fit - top[:, None], -200))
    total, root_count = count.sum() + pseudo_counts.sum(), np.sqrt(count)[:, None]
    weights = np.full(fit.shape[1], 1 / fit.shape[1])
    for _ in range(3):
        weights = (weights * (count / (likelihood @ weights) @ likelihood) + pseudo_counts) / total
    slack = np.full(len(weights), 0.1 * total)
    for _ in range(_MOST_STEPS):
        shares = likelihood * weights
        density = shares.sum(axis=1)
        shares /= density[:, None]
        barrier = np.maximum(pseudo_counts, 0.1 * (slack * weights).mean() - pseudo_counts.mean())
        scaled = shares * root_count
        curvature = scaled.T @ scaled
        curvature.flat[:: len(weights) + 1] += slack * weights
        gradient = count @ shares + barrier - total * weights
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-4 and (barrier == pseudo_counts).all():
            break
        slack_step = barrier / (slack * weights) - 1 - step
        weights = weights * (1 + step / max(1, -step.min() / 0.95))
        slack = slack * (1 + slack_step / max(1, -slack_step.min() / 0.95))
    # By one Newton step, leaving a row out multiplies its density by 1 − influence.
    influence = np.vecdot(shares @ np.linalg.inv(curvature), shares).clip(0, 1 - 1e-6)
    return weights / weights.sum(), top + np.log(density / weights.sum()), influence
