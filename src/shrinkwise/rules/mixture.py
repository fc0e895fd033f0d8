"""The rule of a prior that is a mixture of conjugate parts: each row gets its exact posterior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.families import Family
from shrinkwise.rules.base import Coefficients, Description, Rule
from shrinkwise.rules.centre import Centre, Place
from shrinkwise.rules.posterior import Posterior
from shrinkwise.rules.shape import Shape

# This many rows × parts fit in a core's cache.
_BLOCK = 2**16


@dataclass(frozen=True)
class Update:
    """Rows × parts: each part's posterior weight, mean and variance, and what it was before."""

    weights: Array
    means: Array
    variances: Array
    shrinkage: Array
    prior_means: Array

    def average(self, values: Array) -> Array:
        return np.vecdot(self.weights, values)


@stored("mixture")
@dataclass(frozen=True)
class MixtureRule(Rule):
    """Each of `shapes` lies about one of `centres`, the weightiest first. All their weights sum to 1."""

    centres: tuple[Centre, ...]
    shapes: tuple[Shape, ...]
    fitting_gain: float = 0.0
    caution: float = 1.0
    """Multiplies the variance of each part of a posterior."""
    notes: tuple[str, ...] = ()

    @property
    def family(self) -> Family:
        return self.centres[0].terms.family

    def estimate(self, rows: Rows) -> Array:
        def mean(block: Rows) -> tuple[Array]:
            update = self._update(block)
            return (update.average(update.means),)

        return self._in_blocks(mean, rows)[0]

    def describe(self, rows: Rows) -> Description:
        return Description(*self._in_blocks(self._describe, rows))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        lower, upper = self._in_blocks(lambda block: self._ends(self.posterior(block), level), rows)
        return lower, upper

    def posterior(self, rows: Rows) -> Posterior:
        return self._with_doubt(self._update(rows), rows)

    def prior(self, rows: Rows) -> Posterior:
        priors = [shape.priors(centre.terms, centre.locate(rows)) for centre, shape in self._layers()]
        means = np.hstack([np.broadcast_to(mean, spread.shape) for mean, spread in priors])
        variances = self.family.prior_variance(means, np.hstack([spread for _, spread in priors]))
        weights = np.broadcast_to(self._weights(), means.shape)
        return self._with_doubt(Update(weights, means, variances, np.ones(1), means), rows)

    def true_variance(self) -> float:
        centre = self.centres[0]
        terms, middle = (
            centre.terms,
            np.array([centre.terms.origin + centre.coefficients[centre.terms.intercept]]),
        )
        shape = self.shapes[0]
        means, spreads = shape.priors(terms, Place(middle, np.array([centre.variance])))
        weights, means = shape.weights / shape.weights.sum(), np.broadcast_to(means, spreads.shape)
        variances = self.family.prior_variance(means, spreads)
        return float(Posterior(self.family, weights[None], means, variances).variance[0])

    def coefficients(self) -> Coefficients | None:
        centre = self.centres[0]
        terms, own = centre.terms, slice(centre.terms.intercept, None)
        if terms.follows_target:
            return None
        values = centre.coefficients[own].copy()
        values[0] += terms.origin
        return Coefficients.of(terms.design, values, centre.covariance[own, own], self.family.link.name)

    def findings(self) -> list[str]:
        return list(self.notes)

    def optimism(self) -> float:
        return self.fitting_gain

    def _ends(self, posterior: Posterior, level: float) -> tuple[Array, Array]:
        return posterior.interval(level)

    def _layers(self) -> list[tuple[Centre, Shape]]:
        return list(zip(self.centres, self.shapes, strict=True))

    def _weights(self) -> Array:
        return np.concatenate([shape.weights for shape in self.shapes])

    def _in_blocks(self, compute: Callable[[Rows], tuple[Array, ...]], rows: Rows) -> list[Array]:
        size = _BLOCK // len(self._weights())
        blocks = [compute(rows[block]) for block in rows.slices(size)] or [compute(rows)]
        return [np.concatenate(column) for column in zip(*blocks, strict=True)]

    def _update(self, rows: Rows) -> Update:
        layers = []
        for centre, shape in self._layers():
            part = shape.parts(centre.terms, rows.value, rows.noise, centre.locate(rows))
            seen = part.value, part.noise, part.mean, part.spread
            shrinkage = part.noise / (part.noise + part.spread)
            prior_means = np.broadcast_to(part.mean, shrinkage.shape)
            layers.append(
                (self.family.log_marginal(*seen), *self.family.update(*seen), shrinkage, prior_means)
            )
        fit, *rest = layers[0] if len(layers) == 1 else map(np.hstack, zip(*layers, strict=True))
        weights = np.exp(fit - fit.max(axis=1, keepdims=True)) * self._weights()
        return Update(weights / weights.sum(axis=1, keepdims=True), *rest)

    def _with_doubt(self, update: Update, rows: Rows) -> Posterior:
        """An error in the centre reaches an estimate in proportion to its shrinkage (Morris 1983)."""
        family, centre = self.family, self.centres[0]
        slope = family.link.slope(update.means)
        doubt = centre.doubt(rows)[:, None] * (update.shrinkage * slope) ** 2
        low, high = family.range
        widest = np.inf if np.isinf(high - low) else 0.99 * (update.means - low) * (high - update.means)
        return Posterior(
            family, update.weights, update.means, np.minimum(self.caution * update.variances + doubt, widest)
        )

    def _describe(self, rows: Rows) -> tuple[Array, ...]:
        update = self._update(rows)
        exact = Posterior(self.family, update.weights, update.means, update.variances)
        target = update.prior_means @ self._weights()
        # Tweedie's formula: a posterior mean's slope is the posterior variance over the noise's.
        unit = self.family.variance(exact.mean) + self.family.coefficients[2] * exact.variance
        slope = exact.variance / (rows.noise * np.maximum(unit, 1e-300))
        return (
            np.sqrt(self._with_doubt(update, rows).variance),
            target,
            update.average(update.shrinkage),
            slope,
        )
