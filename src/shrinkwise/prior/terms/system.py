"""The posterior of all the terms, given a normal observation of each row's sum of them.

Terms that one elimination can't hold are solved by conjugate gradients, so the means are still exact. The
variances and the determinant then come from belief propagation: each part takes the others' leave-one-out
variances for more noise. That is exact if no two rows are linked twice, and close in large crossed designs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations
from shrinkwise.prior.terms.elimination import Bordered, Covariance, Tree
from shrinkwise.prior.terms.layout import Layout

# The change in a part's noise, as a root mean square share, at which belief propagation has settled.
_SETTLED = 0.01


@dataclass(frozen=True)
class Solution:
    """Every mean has its variance beside it."""

    linear: Array
    """Each row's sum of terms, as predicted from the other rows."""
    variance: Array
    means: list[Array]
    variances: list[Array]
    """Given the coarser terms and the regression. A matrix, for a term of columns."""
    coefficients: Array
    covariance: Array


class System:
    """`noise` is each row's variance about its sum of terms. It is infinite if the row was not observed."""

    def __init__(
        self,
        layout: Layout,
        covariances: Sequence[Covariance],
        noise: Array,
        ridge: Array,
        near: "System | None" = None,
    ) -> None:
        """`near` is a like system, from whose beliefs these start."""
        self.layout, self.covariances, self.noise, self.ridge = layout, covariances, noise, ridge
        self.weights = 1 / noise
        self.first = Bordered(layout, covariances, self.weights, ridge)
        self.is_exact = len(layout.nests) == 1
        self.parts: list[Bordered | Tree] = [self.first]
        self._beliefs: list[Array] = []
        self._others: list[Array | float] = [0.0]
        if not self.is_exact:
            self._propagate(near._beliefs if near else [np.zeros(layout.count)] * len(layout.nests))

    def _part(self, index: int, covariances: Sequence[Covariance], weights: Array) -> Bordered | Tree:
        if index:
            return Tree(self.layout.nests[index], covariances, weights)
        return Bordered(self.layout, covariances, weights, self.ridge)

    def _propagate(self, beliefs: list[Array]) -> None:
        self._beliefs, count = list(beliefs), len(beliefs)
        self.parts, self._others = self.parts * count, [0.0] * count
        for _ in iterations(100, "the leave-one-out variances"):
            change = 0.0
            for index in reversed(range(count)):
                self._others[index] = sum(each for k, each in enumerate(self._beliefs) if k != index)
                weights = 1 / (self.noise + self._others[index])
                self.parts[index] = self._part(index, self.covariances, weights)
                belief = _left_out(self.parts[index].row_variances(), weights)
                moved = (belief - self._beliefs[index]) / (self.noise + belief)
                change, self._beliefs[index] = max(change, float(moved @ moved) / len(moved)), belief
            if change < _SETTLED**2:
                return

    @cached_property
    def variance(self) -> Array:
        """Of each row's sum of terms, given the other rows."""
        if self.is_exact:
            return _left_out(self.first.row_variances(), self.weights)
        return sum(self._beliefs[1:], self._beliefs[0])

    def log_determinant(self, restricted: bool) -> float:
        """Of the rows' covariance, and if `restricted` of the coefficients' precision too."""
        return self._log_determinant(self.parts, restricted) + self._noise_log_determinant(self.noise)

    def _log_determinant(self, parts: Sequence[Bordered | Tree], restricted: bool) -> float:
        total, first = sum(part.log_determinant for part in parts), parts[0]
        assert isinstance(first, Bordered)
        return total if restricted else total - first.regression_log_determinant

    def _noise_log_determinant(self, noise: Array) -> float:
        """With several parts, Bethe's correction for counting each row in them all."""
        if self.is_exact:
            return float(np.log(noise).sum())
        counted = sum(np.log(noise + others).sum() for others in self._others)
        return float(counted - (len(self.parts) - 1) * np.log(noise + self.variance).sum())

    def change_with_noise(self, step: float, restricted: bool) -> float:
        """How `log_determinant` changes if every row's noise grows by a small step."""
        noise, count = self.noise + step, len(self.parts)
        parts = [self._part(k, self.covariances, 1 / (noise + self._others[k])) for k in range(count)]
        change = self._log_determinant(parts, restricted) - self._log_determinant(self.parts, restricted)
        return change + self._noise_log_determinant(noise) - self._noise_log_determinant(self.noise)

    def change_with_term(self, term: int, covariance: Covariance, restricted: bool) -> float:
        """The same for a small change in one term's covariance. The beliefs are stationary, so they stay."""
        covariances, parts = list(self.covariances), list(self.parts)
        covariances[term], first = covariance, parts[0]
        if term in self.layout.columns and isinstance(first, Bordered):
            parts[0] = Bordered(self.layout, covariances, self.weights, self.ridge, like=first)
        else:
            index = next(k for k, nest in enumerate(self.layout.nests) if term in nest.terms)
            parts[index] = self._part(index, covariances, 1 / (self.noise + self._others[index]))
        return self._log_determinant(parts, restricted) - self._log_determinant(self.parts, restricted)

    def fit(self, weighted: Array, tolerance: float = 1e-4) -> Array:
        """The posterior mean of each row's sum of terms, for rows × columns of values times weights."""
        if self.is_exact:
            return self.first.fit(weighted)
        others = self._spread(self._solve_others(weighted, tolerance)[0])
        return others + self.first.fit(weighted - self.weights[:, None] * others)

    @cached_property
    def _trees(self) -> list[Tree]:
        return [part for part in self.parts if isinstance(part, Tree)]

    def _spread(self, effects: Array) -> Array:
        each = (tree.nest.rows.spread(own) for tree, own in self._split(effects))
        return sum(each, next(each))

    def _split(self, stacked: Array) -> list[tuple[Tree, Array]]:
        ends = np.cumsum([tree.nest.rows.size for tree in self._trees])
        return list(zip(self._trees, np.split(stacked, ends[:-1]), strict=True))

    def _solve_others(self, weighted: Array, tolerance: float) -> tuple[Array, Array]:
        """The total effects of the other nests, and the prior's precision times them.

        Each nest's own posterior is the preconditioner. It gives the product of the prior's precision with
        each direction too, so that precision is never needed. `tolerance` is in posterior sds.
        """

        def unexplained(weighted: Array) -> Array:
            residual = weighted - self.weights[:, None] * self.first.fit(weighted)
            return np.vstack([tree.nest.rows.sums(residual) for tree in self._trees])

        weights = np.concatenate([tree.weights for tree in self._trees])[:, None]
        residual = unexplained(weighted)
        effects, pull, direction, direction_pull = np.zeros((4, *residual.shape))
        last, enough = np.inf, None
        for _ in iterations(2000, "the terms' effects"):
            guess = np.vstack([tree.solve(own) for tree, own in self._split(residual)])
            size = np.vecdot(guess.T, residual.T)
            enough = (
                tolerance**2 * np.minimum(size, len(residual)) + 1e-24 * size if enough is None else enough
            )
            if (size <= enough).all():
                break
            direction = guess + size / last * direction
            direction_pull = residual - weights * guess + size / last * direction_pull
            product = direction_pull + unexplained(self.weights[:, None] * self._spread(direction))
            step = (size > enough) * size / np.maximum(np.vecdot(direction.T, product.T), 1e-300)
            effects, pull = effects + step * direction, pull + step * direction_pull
            residual, last = residual - step * product, np.maximum(size, 1e-300)
        return effects, pull

    def solution(self, values: Array) -> Solution:
        weighted, others = self.weights * values, np.zeros(1)
        means: dict[int, Array] = {}
        if not self.is_exact:
            effects, pull = self._solve_others(weighted[:, None], 1e-3)
            others = self._spread(effects)[:, 0]
            weighted = weighted - self.weights * others
            for (tree, own), (_, pulled) in zip(self._split(effects), self._split(pull), strict=True):
                means |= tree.effects(pulled[:, 0] + tree.weights * own[:, 0])
        fit, own_means, coefficients = self.first.effects(weighted)
        fit, means, first = fit + others, means | own_means, self.parts[0]
        assert isinstance(first, Bordered)
        variances, covariance = first.effect_variances()
        for tree in self._trees:
            variances |= tree.effect_variances()
        terms = range(len(self.covariances))
        return Solution(
            fit - self.variance * self.weights * (values - fit),
            self.variance,
            [means[k] for k in terms],
            [variances[k] for k in terms],
            coefficients,
            covariance,
        )


def _left_out(variances: Array, weights: Array) -> Array:
    """Take each row's own weight out of its posterior variance."""
    return variances / np.maximum(1 - weights * variances, 1e-12)
