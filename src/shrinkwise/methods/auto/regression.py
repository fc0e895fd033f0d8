"""One Bayesian regression step for the centre, averaged over which terms are in it and how large they are.

Everything is in units of a typical row's total variance. The covariates may be many, and share a ridge.
The few other columns (the trend, the biased estimates, the intercept) are each in or out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.design import Design
from shrinkwise.methods.auto.sample import Centre, Specification
from shrinkwise.methods.auto.weights import from_logs

# Prior variances: of a term that is left out, of the trend's, of a biased estimate's, and of a free one.
_OUT, _TREND, _BIAS, _FREE = 1e-20, 0.25, 1.0, 1e12
# Prior variances of all the covariates' effects together, each as likely as the next.
_RIDGES = np.append(_OUT, 4.0 ** np.arange(-3, 3))
# The prior of no trend, a line and a broken line; and of a biased estimate as it is, offset and sloped.
_TREND_PROBABILITIES, _BIAS_PROBABILITIES = (0.7, 0.2, 0.1), (0.3, 0.2, 0.5)


@dataclass(frozen=True)
class Sums:
    """Weighted sums about the current centre."""

    gram: Array
    score: Array
    misfit: Array
    """For each numeric column, its own term of `gram` with each row multiplied by its squared residual."""
    squares: float
    noise_share: float
    """The sum over rows of the noise's share of the total variance."""
    count: float

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def cautious(self) -> tuple[Array, Array]:
        """`gram` and `score`, trusting a column less if its weightiest rows vary most (White 1980)."""
        numeric, excess = len(self.misfit), np.ones(len(self.score))
        expected = self.gram.diagonal()[:numeric] * max(self.squares / self.count, 1)
        np.maximum(self.misfit / (expected + 1e-300), 1, out=excess[:numeric])
        return self.gram / np.sqrt(excess[:, None] * excess), self.score / excess


def regress(centre: Centre, sums: Sums, typical: float) -> tuple[Array, Array]:
    """The posterior mean and covariance of the coefficients."""
    specification, sd = centre.specification, math.sqrt(typical)
    (gram, score), now = sums.cautious(), centre.coefficients / sd
    right, few = score + gram @ now, specification.predictor.intercept + 1
    if len(now) == 1 and not specification.trusts_target:
        covariance = 1 / (gram + 1 / _FREE)
        return covariance @ right * sd, covariance * typical
    squares = sums.squares + now @ (right + score)
    weigh = partial(_weigh_structures, specification, now[:few], sums)
    if len(now) == few:
        probabilities, means, covariances = weigh(gram, right, squares, 0)
        within = covariances.T @ probabilities
    else:
        root = _covariate_root(specification.predictor.design or Design(), now[few:])
        probabilities, means, within = _weigh_ridges(weigh, root, gram, right, squares)
    mean = probabilities @ means
    return mean * sd, (within + (means - mean).T * probabilities @ (means - mean)) * typical


def _weigh_structures(
    specification: Specification,
    now: Array,
    sums: Sums,
    gram: Array,
    right: Array,
    squares: Values,
    occam: Values,
) -> tuple[Array, Array, Array]:
    """The probability, mean and covariance under each way to include the few columns.

    `gram` and what follows it may have a leading axis, which the results then share.
    """
    chosen, variances, log_prior = _structures(
        specification.trend_width, len(now), specification.trusts_target
    )
    # Adding a coefficient's current square to its prior variance gives that prior a heavy tail.
    variances = np.where(chosen, now**2 + variances, _OUT)
    # Scaling by the prior keeps a system well conditioned when some of its columns are left out.
    scale = np.sqrt(np.minimum(variances, 1))
    outer, prior = scale[:, :, None] * scale[:, None, :], scale**2 / variances
    precision = gram[..., None, :, :] * outer
    np.einsum("...ii->...i", precision)[:] += prior
    covariances = np.linalg.inv(precision) * outer
    means = np.vecdot(covariances, right[..., None, None, :])
    squares = np.maximum(squares - np.vecdot(means, right[..., None, :]), 0)
    occam = occam + np.linalg.slogdet(precision)[1] - np.log(prior).sum(axis=1)
    # Each structure would have its own variance. Let it rescale the total variance, but not below the noise.
    df = sums.count - (not specification.trusts_target)
    rescale = np.maximum(squares / df, sums.noise_share / sums.count)
    return from_logs(log_prior - 0.5 * (occam + squares / rescale + df * np.log(rescale))), means, covariances


@cache
def _structures(trend: int, width: int, trusts_target: bool) -> tuple[Mask, Array, Array]:
    """Which columns each structure has, their prior variances if it has them, and its log prior."""
    variances = np.where(np.arange(width) < trend, _TREND, _BIAS)
    trends = dict(zip((0, 1, trend)[: trend + 1], _TREND_PROBABILITIES, strict=False))
    if trusts_target:
        ends = dict(zip((0, 1, width - trend), _BIAS_PROBABILITIES, strict=True))
    else:
        ends, variances[-1] = {1: 1.0}, _FREE
    # A structure is some of the first columns and some of the last. A trend needs the intercept.
    first, last, probabilities = np.array(
        [(a, b, trends[a] * ends[b]) for a in trends for b in ends if b or not a]
    ).T
    chosen = (np.arange(width) < first[:, None]) | (np.arange(width) >= width - last[:, None])
    return chosen, variances, np.log(probabilities)


def _weigh_ridges(
    weigh: Callable[..., tuple[Array, Array, Array]], root: Array, gram: Array, right: Array, squares: Values
) -> tuple[Array, Array, Array]:
    """The probability and mean of each ridge and structure, and the average of their covariances.

    In a basis where the covariates are independent, before and after, each ridge is a division. What is left
    once they are solved for is a regression on the few columns.
    """
    few, ridges = len(gram) - len(root), _RIDGES[:, None]
    sizes, directions = np.linalg.eigh(root.T @ gram[few:, few:] @ root)
    basis, sizes = np.vstack([np.zeros((few, len(root))), root @ directions]), np.maximum(sizes, 0)
    overlap, rotated, variances = basis.T @ gram[:, :few], right @ basis, 1 / (sizes + 1 / ridges)
    carried = variances[:, :, None] * overlap
    probabilities, means, covariances = weigh(
        gram[:few, :few] - overlap.T @ carried,
        right[:few] - rotated @ carried,
        squares - (variances @ rotated**2)[:, None],
        np.log1p(sizes * ridges).sum(axis=1, keepdims=True),
    )
    # All the coefficients are `base` + `lift`·(those of the few columns).
    base, lift = variances * rotated @ basis.T, np.eye(len(gram), few) - basis @ carried
    within = np.hstack(lift @ np.einsum("rs,rsij->rij", probabilities, covariances)) @ np.hstack(lift).T
    within += basis * (probabilities.sum(axis=1) @ variances) @ basis.T
    return probabilities.ravel(), np.vstack(base[:, None] + means @ lift.mT), within


def _covariate_root(design: Design, now: Array) -> Array:
    """A root of the covariates' prior covariance, up to the ridge. One that matters much has more room."""
    levels = (int(category.kept.sum()) for category in design.categories)
    widths = np.array([1] * len(design.kept) + [count for count in levels if count])
    owner = np.repeat(np.arange(len(widths)), widths)
    # Every level has its own effect, the one without a column too, so their order doesn't matter.
    shared = np.where(np.arange(len(widths)) < len(design.kept), 0, (np.sqrt(widths + 1) - 1) / widths)
    root = np.eye(len(now)) + (owner[:, None] == owner) * shared[owner]
    squares = np.bincount(owner, np.linalg.solve(root, now) ** 2) / widths
    return root * np.sqrt(1 / len(widths) + 4 * squares[owner])
