"""The likelihood of units nested in groups, from a few sums over each group.

A group's covariance is diagonal plus a constant, so the likelihood splits into the scatter within groups and
that of their weighted means (Searle, Casella & McCulloch 1992). Counts are linearised about the current fit,
which makes this penalised quasi-likelihood (Breslow & Clayton 1993).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import Matrix, inverse, log_determinant, solve
from shrinkwise.core.rows import Rows
from shrinkwise.families.normal import NormalFamily
from shrinkwise.rules.nested import Effects, Nesting
from shrinkwise.rules.tail import Tail
from shrinkwise.summaries.groups import GroupSums

Sums: TypeAlias = tuple[GroupSums, Array, Array, float, float]


def summarise(
    nesting: Nesting, coefficients: Array, effects: Array, unit_variances: Sequence[float], rows: Rows
) -> tuple[Sums, ...]:
    """For each variance of the units, the sums of the weighted residuals about this fit."""
    family, group, matrix = nesting.family, nesting.locate(rows), nesting.matrix(rows)
    predictor = nesting.offset(rows) + matrix @ coefficients + effects[group]
    mean = nesting.mean(predictor)
    slope = family.link.slope(mean)
    # The second term is 0 unless the mean was held inside its range.
    residual = (rows.value - mean) / slope + (family.link.forward(mean) - predictor)
    spreads = [nesting.spread(mean, each) for each in unit_variances]
    variances = [family.marginal_variance(rows.noise, mean, spread) for spread in spreads]
    # A unit far from its group says little about the group, or about the variance of the other units.
    extra = variances[0] * (1 / nesting.tail(rows, mean, spreads[0]).pull() - 1)
    return _sums(len(effects), group, matrix, residual, [slope**2 / (each + extra) for each in variances])


def summarise_raw(nesting: Nesting, unit_variance: float, rows: Rows) -> tuple[Sums, float]:
    """On the link scale no one count can carry off a mean. The sums there, and that of the log noise."""
    link, (mean, variance) = nesting.family.link, nesting.family.raw_moments(rows.value, rows.noise)
    mean = nesting.family.inside(mean, nesting.margin)
    residual = link.forward(mean) - nesting.offset(rows)
    noise, group = variance / link.slope(mean) ** 2, nesting.locate(rows)
    (sums,) = _sums(len(nesting.groups), group, nesting.matrix(rows), residual, [1 / (noise + unit_variance)])
    return sums, float(np.log(noise).sum())


def _sums(
    groups: int, group: Codes, matrix: Matrix, residual: Array, weights: list[Array]
) -> tuple[Sums, ...]:
    # Term 0 is the residual, then come the columns, a spare for levels with no column, and the weight.
    terms = matrix.width + 3
    numeric = [0, *range(1, 1 + len(matrix.numbers)), terms - 1]
    places = [group * terms + term for term in [*numeric, *(slot + 1 for slot in matrix.slots)]]

    def sums(weight: Array) -> Sums:
        weighted = weight * residual
        values = [weighted, *(matrix.numbers * weight), *[weight] * (1 + len(matrix.slots))]
        by_group = GroupSums(terms * groups, tuple(zip(places, values, strict=True))).settled()
        squares, log_weight = float(weighted @ residual), float(np.log(weight).sum())
        return by_group, matrix.gram(weight), matrix.cross(weighted), squares, log_weight

    return tuple(map(sums, weights))


@dataclass(frozen=True)
class Split:
    """The rows as one variance of the units weights them: each group's means, and the scatter about those."""

    unit_variance: float
    coefficients: Array
    noise: Array
    """The variance of each group's mean about its effect."""
    residual: Array
    """Each group's mean about the regression."""
    columns: Array
    gram: Array
    cross: Array
    deviance: float

    @staticmethod
    def of(summary: Sums, unit_variance: float, coefficients: Array, effects: Array) -> "Split":
        by_group, gram, cross, squares, log_weight = summary
        sums = np.ascontiguousarray(by_group.total().reshape(-1, len(gram) + 3).T)
        noise = 1 / sums[-1]
        residual, columns = sums[0] * noise, sums[1:-2] * noise
        scatter, cross = gram - columns @ sums[1:-2].T, cross - columns @ sums[0]
        # All that is left of a column that is constant in each group is rounding.
        varied = scatter.diagonal() > 1e-12 * gram.diagonal()
        deviance = max(squares - residual @ sums[0], 0) - log_weight - np.log(noise).sum()
        within = scatter * np.outer(varied, varied), cross * varied, deviance
        return Split(unit_variance, coefficients, noise, residual + effects, columns, *within)

    def criterion(self, group_variance: float, restricted: bool) -> float:
        """−2 log likelihood at the best coefficients."""
        weight, information, score = self._normal_equations(group_variance)
        squares = (weight * self.residual) @ self.residual - score @ solve(information, score[:, None])[:, 0]
        deviance = self.deviance + squares - np.log(weight).sum()
        return float(deviance + log_determinant(information) if restricted else deviance)

    def effects(self, group_variance: float, outlying: float = 0) -> Effects:
        """`outlying` is the share of groups that are far from the others, and keep their own means."""
        weight, information, score = self._normal_equations(group_variance)
        covariance = inverse(information)
        step = covariance @ score
        means = Rows(self.residual - step @ self.columns, self.noise)
        pull = Tail.of(NormalFamily(), outlying, 0, means, 0.0, group_variance).pull()
        credibility = group_variance * weight * pull + (1 - pull)
        return Effects(
            self.unit_variance,
            group_variance,
            self.coefficients + step,
            covariance,
            np.append(credibility * means.value, 0),
            np.append(credibility * self.noise, 0),
            np.pad(credibility * self.columns, ((0, 0), (0, 1))),
        )

    def _normal_equations(self, group_variance: float) -> tuple[Array, Array, Array]:
        weight = 1 / (self.noise + group_variance)
        weighted = self.columns * weight
        return weight, self.gram + weighted @ self.columns.T, self.cross + weighted @ self.residual
