"""The likelihood of the variances and correlations, and its maximum by average information.

Gilmour, Thompson & Cullis (1995). The parameters are log(variance + scale) for the rows' own variance and
for each term, which lets a variance reach 0, and then those of the terms' shapes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.matrix import inverse
from shrinkwise.core.newton import Expansion, Newton, Optimum
from shrinkwise.prior.terms.base import Correlation, Covariance, Independent, Term
from shrinkwise.prior.terms.blocks import by_blocks
from shrinkwise.prior.terms.layout import Layout
from shrinkwise.prior.terms.sites import Sites
from shrinkwise.prior.terms.system import System

# For differences of log determinants.
_STEP = 1e-5
# The likelihood is about quadratic over a step this long.
_SHORT = 0.7
# The longest step in any one direction.
_LONG = 2
# The odds that a term is real, if the likelihood is no higher with it than without: even, less for the
# variances that it might have had and the data rule out.
_ODDS = 0.4
# Beyond this sd, the posterior of a logarithm is too skewed for its curvature to speak for it.
_WIDEST = 1.2
# In the units of the fit: the variance of all the values, or a wide one for a logarithm.
_WIDE = 1


@dataclass(frozen=True)
class Criterion:
    restricted: bool
    penalised: bool
    """Whether each log variance has a prior that is flat from its scale up to a wide variance."""
    resistant: bool
    """Whether rows and levels that are far from the others lose their pull."""
    has_own_variance: bool = True


class Likelihood:
    """No variance may pass `most`."""

    def __init__(self, layout: Layout, criterion: Criterion, scales: Array, most: float) -> None:
        self.layout, self.criterion, self.scales, self.most = layout, criterion, scales, most
        self.count = start = len(scales)
        self.shapes = {term: slice(start, start := start + len(term.shape)) for term in layout.terms}
        self.limits = np.reshape([each for term in layout.terms for each in term.shape], (-1, 3)).T
        self.widths: dict[Term, Array] = {}
        """For the regression and some factors, each effect's variance over the term's."""
        self._beliefs: list[Values] = []
        self._correlation = lru_cache(2 * self.count)(lambda term, shape: term.correlation(np.array(shape)))

    def parameters(self, variances: Array, shapes: Array | None = None) -> Array:
        return np.append(np.log(variances + self.scales), self.limits[1] if shapes is None else shapes)

    def variances(self, parameters: Array) -> Array:
        return self.scales * np.maximum(np.expm1(parameters[: self.count] - np.log(self.scales)), 0)

    def correlation(self, term: Term, parameters: Array) -> Correlation:
        if term in self.widths:
            return Independent(term.size, self.widths[term])
        return self._correlation(term, tuple(parameters[self.shapes[term]]))

    def system(self, parameters: Array, noise: Array) -> System:
        own, *variances = self.variances(parameters).tolist()
        own *= self.criterion.has_own_variance
        terms = zip([self.layout.regression, *self.layout.terms], [1, *variances], strict=True)
        covariances = {term: Covariance(each, self.correlation(term, parameters)) for term, each in terms}
        weights = by_blocks(lambda at: 1 / (noise[at] + own), len(noise))
        system = System(self.layout, covariances, weights, self._beliefs)
        self._beliefs = system.beliefs
        return system

    def maximise(self, start: Array, sites: Sites, tolerance: float) -> Optimum:
        low = self.parameters(self.scales * 0.02 * self.criterion.penalised, self.limits[0])
        high = np.append(np.log(self.most + self.scales), self.limits[2])
        high[0] = high[0] if self.criterion.has_own_variance else low[0]
        path: list[tuple[Array, Array, Array]] = []

        def expand(parameters: Array) -> Expansion:
            height, gradient, information = self._expand(parameters, sites)
            if path and np.abs(step := parameters - path[-1][0]).max() < _SHORT:
                information = _along_secant(path[-1][2], step, path[-1][1] - gradient)
            path.append((parameters, gradient, information))
            is_free = np.where(gradient < 0, parameters > low, parameters < high)
            return height, gradient, _bounding_steps(information, gradient, np.flatnonzero(is_free))

        return Newton("the terms' variances", low, high, tolerance, most_steps=500).maximise(expand, start)

    def _evaluate(self, parameters: Array, sites: Sites) -> tuple[float, System, Array]:
        """The log likelihood, the system, and the rows' precision matrix times their values."""
        system = self.system(parameters, sites.noise)
        score = system.weights * (sites.values - system.fit((system.weights * sites.values)[:, None])[:, 0])
        return -(system.log_determinant + float(score @ sites.values)) / 2, system, score

    def _expand(self, parameters: Array, sites: Sites) -> Expansion:
        height, system, score = self._evaluate(parameters, sites)
        weights = system.weights[:, None]
        changes, directions = self._derivatives(parameters, system, score)
        weighted = weights * directions
        information = (directions.T @ weighted - weighted.T @ system.fit(weighted, 0.03)) / 2
        gradient = (score @ directions - changes) / 2
        if not self.criterion.penalised:
            return height, gradient, information + 1e-4 * np.eye(len(parameters))

        variances, totals = self.variances(parameters), np.exp(parameters[: self.count])
        precision = (5 / (self.limits[2] - self.limits[0])) ** 2
        distance = parameters[self.count :] - self.limits[1]
        # Intervals need the rows' own variance kept off 0 more than they need a term's.
        powers = np.append(1 / 2, np.full(self.count - 1, 1 / 4))
        height += powers @ np.log(variances / totals) - np.log(totals + _WIDE).sum() / 2
        height -= precision @ distance**2 / 2
        rise, fall = powers * self.scales / variances, totals / (totals + _WIDE) / 2
        gradient += np.append(rise - fall, -precision * distance)
        curvature = np.append(rise * totals / variances + fall * _WIDE / (totals + _WIDE), precision)
        return height, gradient, information + np.diag(curvature)

    def _derivatives(self, parameters: Array, system: System, score: Array) -> tuple[Array, Array]:
        """By each parameter: of the log determinant, and of the rows' covariance times `score`."""
        totals = np.exp(parameters[: self.count])
        changes, directions = np.empty(len(parameters)), np.empty((len(parameters), len(score))).T
        changes[0], directions[:, 0] = system.change_with_noise(_STEP * totals[0]), totals[0] * score
        for k, term in enumerate(self.layout.terms, 1):
            (variance, correlation), sums = system.covariances[term], term.sums(score)
            product = correlation.times(sums)
            changes[k] = system.change_with_term(term, Covariance(variance + _STEP * totals[k], correlation))
            directions[:, k] = term.spread(totals[k] * product)
            for j in range(len(parameters))[self.shapes[term]]:
                moved = self.correlation(term, parameters + _STEP * (np.arange(len(parameters)) == j))
                changes[j] = system.change_with_term(term, Covariance(variance, moved))
                directions[:, j] = term.spread(variance / _STEP * (moved.times(sums) - product))
        return changes / _STEP, directions

    def errors(self, optimum: Optimum) -> Array:
        """The posterior covariance of the parameters."""
        return inverse(optimum.information + 1e-2 * np.eye(len(optimum.parameters)))

    def plausibility(self, parameters: Array, sites: Sites) -> Array:
        """For each variance, the probability that it isn't 0. The rows' own never is."""
        variances, heights = self.variances(parameters), []
        for term in range(self.count):
            without = variances * (np.arange(self.count) != term) if term else variances
            heights.append(self._evaluate(self.parameters(without, parameters[self.count :]), sites)[0])
        return np.append(1, 1 / (1 + np.exp(np.minimum(np.array(heights[1:]) - heights[0], 20)) / _ODDS))

    def spread_points(self, optimum: Optimum, shares: Values) -> Sequence[Array]:
        """A few equally likely parameters, with the posterior's mean and covariance on the log scale.

        Each variance is then multiplied by its share.
        """
        from scipy.linalg import hadamard

        variances, covariance = self.variances(optimum.parameters), self.errors(optimum)
        sd = np.sqrt(covariance.diagonal())
        values, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
        sd[: self.count] *= 1 + self.scales / variances
        signs = hadamard(2 ** len(sd).bit_length())[:, 1 : len(sd) + 1]
        moves = signs @ (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T * np.minimum(sd, _WIDEST)
        shapes = np.clip(optimum.parameters[self.count :] + moves[:, self.count :], *self.limits[::2])
        return list(map(self.parameters, shares * variances * np.exp(moves[:, : self.count]), shapes))


def _bounding_steps(information: Array, gradient: Array, free: Codes) -> Array:
    """Stiffen each flat direction by itself. Cutting the whole step for its sake would stall the others."""
    block, stiffened = np.ix_(free, free), information.copy()
    values, vectors = np.linalg.eigh(information[block])
    stiffened[block] = vectors * np.maximum(values, np.abs(gradient[free] @ vectors) / _LONG) @ vectors.T
    return stiffened


def _along_secant(information: Array, step: Array, fall: Array) -> Array:
    """Average information can be far out in a small table. Short steps show the true curvature (BFGS)."""
    expected = information @ step
    if not 0.01 * (step @ expected) < step @ fall < 1000 * (step @ expected):
        return information
    change = np.outer(fall, fall) / (step @ fall) - np.outer(expected, expected) / (step @ expected)
    return information + change
