"""What is believed about a weighted sum of true values, allowing for the error in the fitted prior.

It works for any rule, from its posteriors alone. Suppose that the prior were off in some direction: its
regression, a trend in precision, its spread, its skewness. Each posterior mean would then move by a known
amount, and the rows hold a known amount of information on how far off the prior is. The delta method joins
the two (Kass & Steffey 1989). Where the raw values show that the centre is off, as they may for a given
target or a rule that weights the rows unusually, one scoring step moves the sum there too.
"""

from dataclasses import dataclass
from math import factorial

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection
from shrinkwise.core.matrix import Matrix, inverse
from shrinkwise.models.group import GroupModel, Part
from shrinkwise.models.status import Status
from shrinkwise.results.blocks import collect_blocks
from shrinkwise.results.estimates import Estimates
from shrinkwise.rules.nested import NestedRule


@dataclass(frozen=True)
class SumBelief:
    mean: float
    sd: float


@dataclass(frozen=True)
class Beliefs:
    """Each row's posterior, and how it hangs on the prior. On the scale that is shrunk."""

    result: Estimates
    mean: Array
    sd: Array
    trust: Array
    """How far the mean moves if the prior moves by 1."""
    residual: Array
    """The value less the prior's mean, as the posterior weighs it, in units of `scatter`. 0 if unobserved."""
    scatter: Array
    """The sd of the value about the prior's mean."""
    slope: Array
    """The derivative of the prior's mean with respect to its link."""
    log_noise: Array
    """Infinite if the row wasn't observed."""
    flexible: Array
    """1 where the prior's shape was fitted too."""

    @staticmethod
    def of(result: Estimates) -> "Beliefs":
        return Beliefs(result, *collect_blocks(result, lambda part: _hang(result, part), 8, reads=()))

    def of_sum(self, at: Codes, weight: Array) -> SumBelief:
        weights = np.zeros(len(self.mean))
        weights[at] = weight
        # In this unit no square overflows.
        unit = np.abs(weight * self.sd[at]).max() or 1
        mean, variance = weight @ self.mean[at], np.square(weight * self.sd[at] / unit).sum()
        for model, rows in self._fits():
            rows = rows[self.trust[rows] > 0]
            if weights[rows].any():
                step, shared = self._shared(model, rows, weights[rows] / unit)
                mean, variance = mean + unit * step, variance + shared
        return SumBelief(float(mean), float(unit * np.sqrt(variance)))

    def _fits(self) -> list[tuple[GroupModel, Codes]]:
        """Each `by` group has a prior of its own, and so an error of its own."""
        fitted, by = self.result.fitted, self.result.rows.by
        if by is None:
            return [(fitted.overall, np.arange(len(self.mean)))]
        return [(fitted.groups.get(name or "", fitted.overall), rows) for name, rows in by.groups()]

    def _shared(self, model: GroupModel, at: Codes, weights: Array) -> tuple[float, float]:
        """One fit's scoring step, and the covariances between its rows; each row's `sd` has its own share."""
        seen = np.isfinite(self.log_noise[at])
        # New rows stand in for those that the fit saw.
        counts = seen * 1.0 if self.result.in_sample else np.full(len(at), model.count / len(at))
        if not counts.any():
            return 0, 0
        if isinstance(model.rule, NestedRule):
            step, variance = 0.0, self._from_groups(model.rule, at, weights)
        else:
            step, variance = self._from_centre(self._directions(model, at, seen), at, weights, counts)
        variance += self._from_shape(at, weights * self.trust[at], counts)
        trusted = self.result.in_sample and self.result.rows.move is None
        return step if trusted else 0, max(variance, 0)

    def _from_centre(self, matrix: Matrix, at: Codes, weights: Array, counts: Array) -> tuple[float, float]:
        precision = self.slope[at] / self.scatter[at]
        largest = precision.max()
        precision, moves = precision / largest, weights * self.trust[at] * (self.slope[at] / largest)
        covariance, pull = inverse(matrix.gram(counts * precision**2)), matrix.cross(moves)
        step = pull @ covariance @ matrix.cross(precision * self.residual[at])
        return float(step), float(pull @ covariance @ pull - moves**2 @ matrix.quadratic(covariance))

    def _from_groups(self, rule: NestedRule, at: Codes, weights: Array) -> float:
        """A nested rule knows its targets' errors: one that each group shares, and some that all do."""
        rows = self.result.rows[at]
        moves = np.nan_to_num(rule.target_errors(rows)) * (weights * self.result.shrinkage[at])[:, None]
        by_group = np.bincount(rule.nesting.locate(rows) + 1, moves[:, 0])
        return float(by_group @ by_group + np.square(moves[:, 1:].sum(axis=0)).sum() - np.square(moves).sum())

    def _directions(self, model: GroupModel, at: Codes, seen: Selection) -> Matrix:
        """The fit's own columns, after a line in log precision if there are rows enough to fit one."""
        design = model.design.matrix(self.result.rows[at])
        numbers, level = np.nan_to_num(design.numbers), self.log_noise[at][seen]
        if len(level) < 4 * (design.width + 3) or not np.ptp(level) > 1e-6:
            return Matrix(numbers, design.slots, design.width)
        trend = np.zeros((1, len(at)))
        trend[0, seen] = (np.clip(level, *np.quantile(level, [0.02, 0.98])) - np.median(level)) / level.std()
        return Matrix(np.vstack([trend, numbers]), tuple(slot + 1 for slot in design.slots), design.width + 1)

    def _from_shape(self, at: Codes, reach: Array, counts: Array) -> float:
        """The score of the prior's k-th cumulant is the k-th Hermite polynomial of the residual."""
        z, scatter = np.clip(self.residual[at], -5, 5), self.scatter[at]
        # A precise row sees more of the prior's shape than a noisy one.
        view, variance = scatter.min() / scatter, 0.0
        for k, polynomial in [(2, z), (3, z**2 - 1)][: 1 + int(self.flexible[at].max())]:
            moves = reach * scatter * k * polynomial * view**k
            variance += (moves.sum() ** 2 - moves @ moves) / (factorial(k) * counts @ view ** (2 * k))
        return variance


def _hang(result: Estimates, part: Part) -> tuple[Array, ...]:
    rows, family, zeros = part.rows, result.settings.family, np.zeros(len(part.rows))
    posterior = part.rule.posterior(rows)
    mean, sd = posterior.mean, np.sqrt(posterior.variance)
    if part.status == Status.EXACT:
        return mean, *[zeros] * 7
    prior = part.rule.prior(rows)
    about = (
        zeros + family.link.slope(prior.mean),
        np.log(rows.noise),
        zeros + (posterior.weights.shape[1] > 1),
    )
    if not np.isfinite(rows.noise[0]):
        return mean, sd, np.isfinite(mean) * 1.0, zeros, np.sqrt(2 * prior.variance), *about
    noise = rows.noise * family.variance(prior.mean)
    # Tweedie's formula gives the trust, except that the variance also holds doubt about the prior.
    trust = np.fmax(
        1 - posterior.variance / (rows.noise * family.variance(mean)), noise / (noise + prior.variance)
    )
    scatter = np.sqrt(noise / trust)
    # A regression's prediction leans on no row's own value.
    predicted = mean == prior.mean
    residual = (rows.value - mean) / np.where(predicted, 1, trust) / scatter
    unshrunk = result.estimate[part.at] == result.settings.scale.to_user(rows.value)
    trust = np.where(predicted, 1, trust) * ~(unshrunk.all() or np.isnan(prior.mean).all())
    return mean, sd, np.nan_to_num(trust), residual, scatter, *about
