"""The shrunken mean of one target over each category of one feature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from shrinkwise.api.model import Model
from shrinkwise.api.options import MethodName
from shrinkwise.api.result import Result
from shrinkwise.api.shrink import shrink
from shrinkwise.core.arrays import Array, Codes, Selection, Values, sum_by
from shrinkwise.observations.base import Observed
from shrinkwise.observations.counts import Binomial
from shrinkwise.observations.normal import Normal
from shrinkwise.sklearn.misfit import conjugate_prior_fits
from shrinkwise.tables.factorise import examples, joint_codes

Observe: TypeAlias = Callable[[Array, Array], Observed]
"""Turns the weight of each category's rows, and their weighted total, into an observation."""

# So many repeats of each class, with never an exception, are not luck.
_CONVINCING_REPEATS = 10
_WORTH_POOLING = 1000


@dataclass(frozen=True)
class Shares:
    """A target of 0 and 1, times each row's weight."""

    weighted: Array
    centre: ClassVar[float] = 0.0
    conjugate_method: ClassVar[MethodName] = "ml"

    def noise(self, count: Array, total: Array) -> tuple[float, Observe]:
        return 1.0, lambda count, total: Binomial(np.minimum(total, count), count)

    def is_determined(self, count: Array, total: Array) -> bool:
        repeats = (np.maximum(each - 1, 0).sum() for each in (total, count - total))
        return bool(((total == 0) | (total == count)).all() and min(repeats) >= _CONVINCING_REPEATS)


@dataclass(frozen=True)
class Amounts:
    """A continuous target less its `centre`, so that squares don't cancel, times each row's weight."""

    weighted: Array
    centre: float
    squares: float
    conjugate_method: ClassVar[MethodName] = "reml"

    @staticmethod
    def of(values: Array, weight: Array | None) -> "Amounts":
        centre = float(values.mean() if weight is None else weight @ values / weight.sum())
        centred = values - centre
        weighted = centred if weight is None else weight * centred
        return Amounts(weighted, centre, float(weighted @ centred))

    def noise(self, count: Array, total: Array) -> tuple[float, Observe]:
        """The variance of one row about its category's mean, and how to observe a category."""
        within = max(self.squares - (total / _or_one(count)) @ total, 0)
        # The whole variance counts as one more row, for when no category repeats.
        variance = (within + self.squares / count.sum()) / (np.maximum(count - 1, 0).sum() + 1)

        def observe(count: Array, total: Array) -> Normal:
            return Normal(total / _or_one(count), variance=variance / _or_one(count), n=count)

        return variance, observe

    def is_determined(self, count: Array, total: Array) -> bool:
        return False


@dataclass(frozen=True)
class Encoding:
    codes: Codes
    weight: Values
    target: Shares | Amounts
    observe: Observe
    model: Model | None
    """None if there are too few categories to fit a prior to."""
    mean: float
    by_category: Array

    @staticmethod
    def fit(
        codes: Codes, size: int, weight: Values, target: Shares | Amounts, method: MethodName
    ) -> "Encoding":
        """The last of the `size` categories has no rows."""
        count, total = sum_by(codes, weight, size), sum_by(codes, target.weighted, size)
        noise, observe = target.noise(count, total)
        observed, mean = observe(count, total), total.sum() / count.sum()
        if target.is_determined(count, total):
            method = "naive"
        result = shrink(observed, method=target.conjugate_method if method == "auto" else method)
        if method == "auto" and not _suffices(result, observed, count, total, noise):
            result = shrink(observed)
        model = None if np.isnan(result.model.spread) else result.model
        estimate = result.estimate if model else _roughly(count, total, mean)
        return Encoding(codes, weight, target, observe, model, mean, target.centre + estimate)

    def by_row(self, fold: Codes) -> Array:
        """Encode each row from its category's rows in the other folds. All folds share the prior."""
        folds, size = int(fold.max()) + 1, len(self.by_category)
        cells = fold * size + self.codes
        sums = (
            sum_by(cells, each, folds * size).reshape(folds, size)
            for each in (self.weight, self.target.weighted)
        )
        count, total = ((each.sum(axis=0) - each).ravel() for each in sums)
        if len(cells) < len(count):
            return self._estimate(count[cells], total[cells])
        return self._estimate(count, total)[cells]

    def _estimate(self, count: Array, total: Array) -> Array:
        if self.model is None:
            return self.target.centre + _roughly(count, total, self.mean)
        example, codes = _distinct_pairs(count, total)
        estimate = self.model.apply(self.observe(count[example], total[example])).estimate
        return self.target.centre + estimate[codes]


def _distinct_pairs(count: Array, total: Array) -> tuple[Selection, Selection]:
    """Whole numbers repeat, so each pair is worked out once: a place for each pair, and each place's pair."""
    if len(count) < _WORTH_POOLING or any(
        (each != each.clip(0, 2**53).round()).any() for each in (total, count)
    ):
        return slice(None), slice(None)
    codes, size = joint_codes([count.astype(np.intp), total.astype(np.intp)])
    return examples(codes, size), codes


def _suffices(result: Result, observed: Observed, count: Array, total: Array, noise: float) -> bool:
    family, used, mean, variance = observed.distribution, count > 0, result.estimate[-1], result.model.spread
    # A beta prior that is worth less than one row would leave 1 success in 1 row all but unshrunk.
    if not (noise * family.variance(mean) > 0 and 0 <= variance < family.widest(mean) / 2):
        return False
    with np.errstate(all="ignore"):
        return conjugate_prior_fits(family, total[used] / count[used], noise / count[used], mean, variance)


def _roughly(count: Array, total: Array, mean: float) -> Array:
    """The overall mean counts as one more row of each category."""
    return (total + mean) / (count + 1)


def _or_one(count: Array) -> Array:
    return np.where(count > 0, count, 1)
