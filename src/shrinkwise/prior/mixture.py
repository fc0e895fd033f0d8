"""A prior: true value = predictor + standard deviation × shape, on the family's link scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Values, slices
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.noise.model import NoiseModel
from shrinkwise.posterior import Posterior
from shrinkwise.prior.predictor import Prediction, Predictor
from shrinkwise.prior.shape import Location, Parts, Shape, Tail, far_tail
from shrinkwise.prior.trend import OwnErrors, Trend

# Rows × parts at a time. NumPy broadcasts slowly along rows shorter than a few thousand.
_BLOCK = 2**17


@dataclass(frozen=True)
class Component:
    """Some of a prior's parts, which lie about one predictor."""

    predictor: Predictor
    variance: float
    """The unit of the shape, for a row in the middle of the trend."""
    shape: Shape
    growth: float = 0.0
    """The slope of the log of `variance` along the trend."""
    tail: Tail | None = None
    follows_term: bool = True
    """Whether the prediction of a rule's terms or curves is added to the predictor."""

    @property
    def trend(self) -> Trend | None:
        first = self.predictor.leading[:1]
        return first[0] if first and isinstance(first[0], Trend) else None

    def locate(self, rows: Rows, linear: Values, offset: Values, offset_variance: Values) -> Location:
        variance: Values = self.variance
        if (trend := self.trend) is not None:
            if self.growth:
                variance = variance * np.exp(self.growth * trend.position(rows))
            if (unknown := trend.unknown(rows)).any():
                # Such a row might be anywhere along the trend.
                along = trend.basis(np.array([-1.3, 0, 1.3]).clip(trend.low, trend.high))
                variance = variance + unknown * np.var(self.predictor.coefficients[: trend.width] @ along)
        if not self.follows_term:
            return Location(linear, variance)
        return Location(linear + offset, variance, offset_variance + self.predictor.offset_variance(rows))

    def true_variance(self, linear: float) -> float:
        """The variance of the true values, in their own units, where the predictor is `linear`."""
        return float(Prior((self,)).unobserved(1, [Location(linear, self.variance)]).variance[0])


class Update(NamedTuple):
    """Parts × rows: each part's posterior weight and mean, its shrinkage, and the spread that is left."""

    weights: Array
    means: Array
    shrinkage: Array
    spreads: Array


@dataclass(frozen=True)
class Prior:
    """The weights of all the components' parts sum to 1. The first component is the weightiest."""

    components: tuple[Component, ...]
    own_errors: OwnErrors | None = None
    noise: NoiseModel | None = None
    """In files of format 1, it may moderate the rows' errors further, for this prior alone."""

    def observed(self, rows: Rows) -> tuple[Array, Array]:
        """The rows' values and noise, as this prior's account of them has it."""
        if self.noise is not None:
            rows = self.noise.moderate(replace(rows, df=None))
        seen = rows.value, rows.noise
        return seen if self.own_errors is None else self.own_errors.corrected(*seen)

    @property
    def predictor(self) -> Predictor:
        return self.components[0].predictor

    @property
    def family(self) -> Family:
        return self.predictor.family

    @property
    def reads_size(self) -> bool:
        return self.noise is not None or any(each.trend and each.trend.uses_size for each in self.components)

    @cached_property
    def parts(self) -> int:
        return sum(len(each.shape.weights) + (each.tail is not None) for each in self.components)

    def predict(
        self, rows: Rows, offset: Values, offset_variance: Values
    ) -> tuple[Prediction, list[Location]]:
        """The first component's prediction, and where each component lies."""
        predictions = [each.predictor.at(rows) for each in self.components]
        return predictions[0], [
            each.locate(rows, at.linear, offset, offset_variance)
            for each, at in zip(self.components, predictions, strict=True)
        ]

    def posterior_mean(self, value: Array, noise: Array, locations: list[Location]) -> Array:
        mean = np.empty(len(value))
        for block in slices(len(value), max(_BLOCK // self.parts, 1024)):
            update = self.update(value[block], noise[block], [each.of_rows(block) for each in locations])
            mean[block] = np.einsum("ji,ji->i", update.weights, update.means)
        return mean

    def update(self, value: Array, noise: Array, locations: list[Location]) -> Update:
        """Bayes' rule. Each part moves toward the value by the same formula, in any family."""
        family, found = self.family, np.empty((4, self.parts, len(value)))
        value, start = value if family.has_constant_variance else np.clip(value, *family.range), 0
        for part, log_weights in self._parts(value, noise, locations):
            rows = slice(start, start + len(part.spread))
            logs, means, shrinkage, spreads = found[:, rows]
            np.add(family.log_marginal(*part), log_weights, out=logs)
            np.add(part.noise, part.spread, out=shrinkage)
            np.divide(part.spread, shrinkage, out=means)
            means *= part.value - part.mean
            means += part.mean
            np.divide(part.noise, shrinkage, out=shrinkage)
            np.multiply(part.spread, shrinkage, out=spreads)
            start = rows.stop
        weights = found[0]
        weights -= weights.max(axis=0)
        np.exp(np.maximum(weights, -200, out=weights), out=weights)
        weights *= 1 / weights.sum(axis=0)
        return Update(*found)

    def _parts(self, value: Array, noise: Array, locations: list[Location]) -> Iterator[tuple[Parts, Array]]:
        for each, at in zip(self.components, locations, strict=True):
            log_weights = np.log(each.shape.weights + 1e-300)[:, None]
            yield each.shape.parts(each.predictor, value, noise, at), log_weights
            if each.tail is not None:
                yield far_tail(each.predictor, each.tail, value, noise, at)

    def mean(self, locations: list[Location]) -> Values:
        total, mean = 0.0, 0.0
        for each, at in zip(self.components, locations, strict=True):
            shape, weight = each.shape, each.shape.weights.sum()
            if self.family.has_constant_variance or not shape.means.any():
                own = each.predictor.to_mean(at.linear + np.sqrt(at.variance) * shape.mean)
            else:
                own = shape.weights @ shape.priors(each.predictor, at)[0] / weight
            total, mean = total + weight, mean + weight * own
        return mean / total

    def unobserved(self, size: int, locations: list[Location]) -> Posterior:
        """What is believed before any value is seen, the far tail aside."""
        means, spreads = [], []
        for each, at in zip(self.components, locations, strict=True):
            mean, spread = each.shape.priors(each.predictor, at)
            means.append(np.broadcast_to(mean, (len(spread), size)))
            spreads.append(np.broadcast_to(spread, (len(spread), size)))
        weights, mean = np.concatenate([each.shape.weights for each in self.components]), np.vstack(means)
        weights = np.broadcast_to(weights[:, None] / weights.sum(), mean.shape)
        return Posterior(self.family, weights, mean, part_variance(self.family, mean, np.vstack(spreads)))


def part_variance(family: Family, mean: Array, spread: Array) -> Array:
    """A tail too heavy to have a variance would decide `se`, though it hardly moves the interval."""
    v2 = family.coefficients[2]
    return family.variance(mean) * (spread / np.maximum(1 - v2 * spread, 0.6) if v2 else spread)
