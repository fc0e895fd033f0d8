"""The error of a fitted prior, which all its rows share. It works for any rule, from its posteriors alone.

Suppose that the prior were off in some direction: its regression, a trend in precision, its spread, its
skewness. Each posterior mean would then move by a known amount, and the rows hold a known amount of
information on how far off the prior is. The delta method joins the two (Kass & Steffey 1989).
"""

from dataclasses import dataclass
from math import factorial

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.matrix import Matrix, inverse
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.posterior import Loadings, RegressionError, Scaled, SharedError
from shrinkwise.rules.base import Inference


@dataclass(frozen=True)
class Reliance:
    """How each row's posterior hangs on the prior."""

    trust: Array
    """How far the posterior mean moves if the prior moves by 1."""
    residual: Array
    """The value less the prior's mean, as the posterior weighs it, in units of `sd`. 0 if unobserved."""
    sd: Array
    """Of the value about the prior's mean."""
    slope: Array
    """The derivative of the prior's mean with respect to its link."""
    log_noise: Array
    """Infinite if the row wasn't observed."""

    def __getitem__(self, rows: Codes) -> "Reliance":
        return Reliance(*(each[rows] for each in vars(self).values()))


def reliance(part: Part, found: Inference) -> tuple[Values, ...]:
    """The fields of `Reliance`."""
    rows, family, posterior = part.rows, part.family, found.posterior
    if part.status == Status.EXACT or np.all(found.sensitivity == 0):
        return 0, 0, 0, 0, 0
    prior, mean = part.prior(), posterior.mean
    about = family.link.slope(prior.mean), np.log(rows.noise)
    if part.is_unobserved:
        return np.isfinite(mean), 0, np.sqrt(2 * prior.variance), *about
    noise = rows.noise * family.variance(prior.mean)
    # Tweedie's formula gives the trust, except that the variance also holds the prior's own error.
    left = posterior.variance / posterior.responsiveness / (rows.noise * family.variance(mean))
    trust = np.fmax(1 - left, noise / (noise + prior.variance))
    sd = np.sqrt(noise / trust)
    # A regression's prediction leans on no row's own value.
    trust = np.where(mean == prior.mean, 1, trust)
    return np.where(sd > 0, trust, 0), (rows.value - mean) / trust / sd, sd, *about


def centre_errors(design: Matrix, rows: Reliance, counts: Array) -> tuple[SharedError, SharedError]:
    """The sampling error and the bias of a regression on the fit's columns, and on log precision.

    `counts` says how many rows of the fit each row stands for. Where the raw values show that the centre is
    off, as they may for a given target, one scoring step says by how much.
    """
    matrix, precision = _with_trend(design, rows.log_noise), rows.slope / rows.sd
    largest = precision.max()
    precision, factor = precision / largest, rows.trust * (rows.slope / largest)
    covariance = inverse(matrix.gram(counts * precision**2))
    score = matrix.cross(precision * rows.residual)
    step = covariance @ score
    # Chance alone gives a χ² of about the number of columns.
    bias = np.sqrt(max(1 - matrix.width / max(float(score @ step), 1e-300), 0)) * (matrix @ step)
    return Scaled(RegressionError(matrix, covariance), factor), Loadings((factor * bias)[:, None])


def skew_bias(rows: Reliance, moves: Array, sizes: Array) -> SharedError:
    """Skewed samples that came out high look noisy and are shrunk most, so all the estimates lean one way.

    `moves` are the values less their posterior means. Weighted by size, the values are unbiased under any
    stopping rule (Wald's identity), so the moves should add up to 0 but for chance.
    """
    moves, factor = np.nan_to_num(sizes * moves), rows.trust * rows.slope
    bias = np.sqrt(max(moves.sum() ** 2 - moves @ moves, 0))
    return Loadings((factor * bias / max(np.nansum(sizes * factor), 1e-300))[:, None])


def _with_trend(design: Matrix, log_noise: Array) -> Matrix:
    seen = np.isfinite(log_noise)
    level = log_noise[seen]
    if len(level) < 4 * (design.width + 3) or not np.ptp(level) > 1e-6:
        return design
    trend = np.zeros((1, len(seen)))
    low, middle, high = np.quantile(level, [0.02, 0.5, 0.98])
    trend[0, seen] = (np.clip(level, low, high) - middle) / level.std()
    return design.after(trend)


def shape_error(rows: Reliance, counts: Array, cumulants: int) -> SharedError:
    """The score of the prior's k-th cumulant is the k-th Hermite polynomial of the residual."""
    z = np.clip(rows.residual, -5, 5)
    # A precise row sees more of the prior's shape than a noisy one.
    view, loadings = rows.sd.min() / rows.sd, []
    for k, polynomial in [(2, z), (3, z**2 - 1)][: cumulants - 1]:
        information = factorial(k) * counts @ view ** (2 * k)
        loadings.append(rows.trust * rows.sd * k * polynomial * view**k / np.sqrt(information))
    return Loadings(np.transpose(loadings))
