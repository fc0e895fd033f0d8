"""The posterior of all the terms, given a normal observation of each row's sum of them.

Terms that one elimination can't hold are solved by conjugate gradients, so the means are still exact. The
variances and the determinant then come from belief propagation: each part takes the others' leave-one-out
variances for more noise. That is exact if no two rows are linked twice, and close in large crossed designs.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, slices
from shrinkwise.core.newton import iterations
from shrinkwise.posterior import Loadings
from shrinkwise.prior.terms.base import Covariance, Term
from shrinkwise.prior.terms.blocks import BLOCK, by_blocks
from shrinkwise.prior.terms.elimination import Bordered, Covariances, Tree
from shrinkwise.prior.terms.layout import Layout
from shrinkwise.prior.terms.solvers import conjugate_gradients

# The change in a part's noise, as a root mean square share, at which belief propagation has settled.
_SETTLED = 0.01
# Rows × draws, at one time.
_DRAWN = 2**22
# Where covariances have no formula, they come from this many draws, or from fewer if the rows are very many.
_DRAWS = 500


class Solution(NamedTuple):
    linear: Array
    """Each row's sum of terms, as predicted from the other rows."""
    variance: Array
    effects: dict[Term, tuple[Array, Array]]
    """Means, and variances given the coarser terms and the regression: a matrix, for a term of columns."""


class System:
    """As a `SharedError`, it is the joint error of the rows' sums of terms."""

    def __init__(
        self, layout: Layout, covariances: Covariances, weights: Array, beliefs: Values = None
    ) -> None:
        """A row's weight is 1/noise, or 0 if it was not observed. `beliefs` are a like system's."""
        self.layout, self.covariances, self.weights = layout, covariances, weights
        self.first, count = Bordered(layout, covariances, weights), len(layout.nests)
        self.is_exact = count == 1
        self.beliefs: list[Any] = list(beliefs or [0.0] * count)
        self.parts: list[Bordered | Tree] = [self.first] * count
        self._part_weights = [weights] * count
        if not self.is_exact:
            self._propagate()
        self._trees = [part for part in self.parts if isinstance(part, Tree)]

    def _part(self, index: int, covariances: Covariances, weights: Array) -> Bordered | Tree:
        if index:
            return Tree(self.layout.nests[index], covariances, weights)
        return Bordered(self.layout, covariances, weights)

    def _propagate(self) -> None:
        for _ in iterations(100, "the leave-one-out variances"):
            change = 0.0
            for index in reversed(range(len(self.parts))):
                others = sum(each for k, each in enumerate(self.beliefs) if k != index)
                weights = self._part_weights[index] = _noisier(self.weights, others)
                self.parts[index] = self._part(index, self.covariances, weights)
                belief = _left_out(self.parts[index], weights)
                moved = (belief - self.beliefs[index]) * _noisier(self.weights, belief)
                change, self.beliefs[index] = max(change, float(moved @ moved) / len(moved)), belief
            if change < _SETTLED**2:
                return

    @cached_property
    def variance(self) -> Array:
        """Of each row's sum of terms, given the other rows."""
        if self.is_exact:
            return _left_out(self.first, self.weights)
        return sum(self.beliefs[1:], self.beliefs[0])

    @property
    def log_determinant(self) -> float:
        """Of the rows' covariance, and unless for `ml` of the coefficients' precision too."""
        return sum(part.log_determinant for part in self.parts) + self._of_noise(np.log)

    def _of_noise(self, function: Callable[[Array], Array]) -> float:
        """Minus a sum over the weights, with Bethe's correction for counting each row in every part."""
        total = -sum(function(weights).sum() for weights in self._part_weights)
        if self.is_exact:
            return total
        return total + len(self._trees) * function(_noisier(self.weights, self.variance)).sum()

    def change_with_noise(self, step: float) -> float:
        """How `log_determinant` changes if the rows' noise grows by a small step."""
        change = -self._of_noise(lambda weights: np.log1p(step * weights))
        for index, (part, weights) in enumerate(zip(self.parts, self._part_weights, strict=True)):
            changed = self._part(index, self.covariances, _noisier(weights, step))
            change += changed.log_determinant - part.log_determinant
        return change

    def change_with_term(self, term: Term, covariance: Covariance) -> float:
        """The same for a small change in one term's covariance. The beliefs are stationary, so they stay."""
        covariances, first = {**self.covariances, term: covariance}, self.parts[0]
        if term in self.layout.blocks and isinstance(first, Bordered):
            changed = Bordered(self.layout, covariances, self.weights, like=first)
            return changed.log_determinant - first.log_determinant
        index = [term in (nest.finest, *nest.parents) for nest in self.layout.nests].index(True)
        part = self._part(index, covariances, self._part_weights[index])
        return part.log_determinant - self.parts[index].log_determinant

    def fit(self, weighted: Array, tolerance: float = 1e-4) -> Array:
        """The posterior mean of each row's sum of terms, for rows × columns of values times weights."""
        return self._solve(weighted, tolerance)[0]

    def _solve(self, weighted: Array, tolerance: float) -> tuple[Array, Array, Array, list[Array]]:
        """What the first part's `solve` gives, then the sums that give the effects of each other nest.

        Each nest's own posterior is the preconditioner, so the prior's precision is never needed.
        """
        if self.is_exact:
            return *self.first.solve(weighted), []
        trees, weights = self._trees, self.weights[:, None]
        ends = np.cumsum([tree.finest.size for tree in trees])[:-1]
        own_weights = np.concatenate([tree.weights for tree in trees])[:, None]

        def precondition(sums: Array) -> Array:
            return np.vstack(list(map(Tree.solve, trees, np.split(sums, ends))))

        def spread(effects: Array) -> Array:
            each = (tree.finest.spread(own) for tree, own in zip(trees, np.split(effects, ends), strict=True))
            return sum(each, next(each))

        def unexplained(weighted: Array) -> Array:
            residual = weighted - weights * self.first.solve(weighted)[0]
            return np.vstack([tree.finest.sums(residual) for tree in trees])

        def times(effects: Array, sums: Array) -> Array:
            return sums - own_weights * effects + unexplained(weights * spread(effects))

        effects, other_sums = conjugate_gradients(times, precondition, unexplained(weighted), tolerance)
        others = spread(effects)
        fit, sums, border = self.first.solve(weighted - weights * others)
        return fit + others, sums, border, np.split(other_sums, ends)

    def means(self, weighted: Array, tolerance: float) -> tuple[Array, dict[Term, Array]]:
        """`fit`, and each term's effects."""
        fit, sums, border, other_sums = self._solve(weighted, tolerance)
        means = self.first.means(sums, border)
        for tree, own in zip(self._trees, other_sums, strict=True):
            means |= tree.means(own)
        return fit, means

    def solution(self, values: Array) -> Solution:
        fit, means = self.means((self.weights * values)[:, None], 1e-3)
        linear = fit[:, 0]
        for at in slices(len(values), BLOCK):
            linear[at] -= self.variance[at] * self.weights[at] * (values[at] - linear[at])
        variances = {term: each for part in self.parts for term, each in part.variances.items()}
        return Solution(linear, self.variance, {term: (means[term][:, 0], variances[term]) for term in means})

    def simulate(self, rng: np.random.Generator, count: int) -> tuple[Array, dict[Term, Array], Array]:
        """Tables from the model: the rows' sums of terms, the effects, and the values times their weights."""
        truth, effects, weights = np.zeros((self.layout.count, count)), {}, self.weights[:, None]
        for term, (variance, correlation) in self.covariances.items():
            effects[term] = variance**0.5 * correlation.draw(rng, count)
            truth += term.spread(effects[term])
        return truth, effects, weights * truth + np.sqrt(weights) * rng.standard_normal(truth.shape)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """See how far the fits of simulated tables are from their truths."""
        errors = np.empty((count, self.layout.count))
        for at in slices(count, max(_DRAWN // self.layout.count, 1)):
            truth, _, weighted = self.simulate(rng, len(errors[at]))
            errors[at] = (truth - self.fit(weighted, 0.02)).T
        return errors

    def variance_of_sum(self, weights: Array) -> float:
        return max(float(weights @ self.fit(weights[:, None])[:, 0]), 0)

    def covariance(self, first: Codes, second: Codes) -> Array:
        if np.array_equal(first, second):
            return self._posterior_variance[first]
        is_known = self.is_exact and not self.first.finest.shape
        return (self.first if is_known else self._sampled).covariance(first, second)

    @cached_property
    def _posterior_variance(self) -> Array:
        return self.variance / (1 + self.weights * self.variance)

    @cached_property
    def _sampled(self) -> Loadings:
        draws = self.draw(np.random.default_rng(0), int(np.clip(8 * _DRAWN // self.layout.count, 16, _DRAWS)))
        scale = np.sqrt(self._posterior_variance / (np.vecdot(draws.T, draws.T) + 1e-300))
        return Loadings((draws * scale).T)


def _noisier(weights: Array, variance: Values) -> Array:
    """The weights of rows that have this much more noise."""
    return weights / (1 + weights * variance)


def _left_out(part: Bordered | Tree, weights: Array) -> Array:
    """Each row's posterior variance, with its own weight taken out."""

    def of_block(at: slice) -> Array:
        variances = part.row_variances(at)
        return variances / np.maximum(1 - weights[at] * variances, 1e-12)

    return by_blocks(of_block, len(weights))
