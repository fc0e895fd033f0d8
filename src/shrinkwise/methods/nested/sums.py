"""The likelihood of units nested in groups, from a few sums over each group.

A group's covariance is diagonal plus a constant, so the likelihood splits into the scatter within groups and
that of their weighted means (Searle, Casella & McCulloch 1992). Counts are linearised about the current fit,
which makes this penalised quasi-likelihood (Breslow & Clayton 1993).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.matrix import inverse, log_determinant, solve
from shrinkwise.core.rows import Rows
from shrinkwise.rules.nested import Effects, Nesting
from shrinkwise.summaries.groups import GroupSums


def summarise(
    nesting: Nesting, coefficients: Array, effects: Array, unit_variances: Sequence[float], rows: Rows
) -> tuple[tuple[GroupSums, Array, Array, float, float], ...]:
    """For each variance of the units, the sums of the weighted residuals about this fit."""
    family, group, matrix = nesting.family, nesting.locate(rows), nesting.matrix(rows)
    predictor = nesting.offset(rows) + matrix @ coefficients + effects[group]
    mean = nesting.mean(predictor)
    slope = family.link.slope(mean)
    # The second term is 0 unless the mean was held inside its range.
    residual = (rows.value - mean) / slope + (family.link.forward(mean) - predictor)

    # Term 0 is the residual, then come the columns, a spare for levels with no column, and the weight.
    groups, terms = len(nesting.groups), matrix.width + 3
    numeric = [0, *range(1, 1 + len(matrix.numbers)), terms - 1]
    places = [group * terms + term for term in [*numeric, *(slot + 1 for slot in matrix.slots)]]

    def sums(unit_variance: float) -> tuple[GroupSums, Array, Array, float, float]:
        weight = slope**2 / family.marginal_variance(rows.noise, mean, nesting.spread(mean, unit_variance))
        weighted = weight * residual
        values = [weighted, *(matrix.numbers * weight), *[weight] * (1 + len(matrix.slots))]
        by_group = GroupSums(terms * groups, tuple(zip(places, values, strict=True))).settled()
        return (
            by_group,
            matrix.gram(weight),
            matrix.cross(weighted),
            weighted @ residual,
            np.log(weight).sum(),
        )

    return tuple(map(sums, unit_variances))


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
    def of(
        summary: tuple[GroupSums, Array, Array, float, float],
        unit_variance: float,
        coefficients: Array,
        effects: Array,
    ) -> "Split":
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

    def effects(self, group_variance: float) -> Effects:
        weight, information, score = self._normal_equations(group_variance)
        covariance, credibility = inverse(information), group_variance * weight
        step = covariance @ score
        return Effects(
            self.unit_variance,
            group_variance,
            self.coefficients + step,
            covariance,
            np.append(credibility * (self.residual - step @ self.columns), 0),
            np.append(credibility * self.noise, 0),
            np.pad(credibility * self.columns, ((0, 0), (0, 1))),
        )

    def _normal_equations(self, group_variance: float) -> tuple[Array, Array, Array]:
        weight = 1 / (self.noise + group_variance)
        weighted = self.columns * weight
        return weight, self.gram + weighted @ self.columns.T, self.cross + weighted @ self.residual
