"""The shrunken mean of one target over each category of one feature."""

from abc import ABC, abstractmethod

import numpy as np

from shrinkwise.api.options import MethodName
from shrinkwise.api.result import Result
from shrinkwise.api.shrink import shrink
from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.observations.base import Observed
from shrinkwise.observations.counts import Binomial
from shrinkwise.observations.normal import Normal
from shrinkwise.sklearn.misfit import conjugate_prior_fits
from shrinkwise.tables.factorise import examples, joint_codes

# So many repeats of each class, with never an exception, are not luck.
_CONVINCING_REPEATS = 10
_WORTH_POOLING = 1000
# A variance of 0 erases a feature, and with fewer categories it is too often luck.
_CATEGORIES_FOR_ZERO = 20


class Encoding(ABC):
    """Each category is known by its `count`, the weight of its rows, and by their weighted `total`."""

    conjugate_method: MethodName
    centre = 0.0
    """What was taken from the target."""
    noise = 1.0
    """That of a row of weight 1."""

    def __init__(self, codes: Codes, size: int, weight: Values, target: Array) -> None:
        """The last of the `size` categories has no rows."""
        self.codes, self._weight, self._target = codes, weight, target
        self._count, self._total = self._sums(codes, size)

    def _sums(self, cells: Codes, size: int) -> Array:
        weighted = self._target - self.centre
        weighted *= self._weight
        return np.array([sum_by(cells, self._weight, size), sum_by(cells, weighted, size)])

    @abstractmethod
    def observe(self, count: Array, total: Array) -> Observed: ...

    def fit(self, method: MethodName) -> Array:
        """Fit the prior, and encode each category."""
        result = self._shrunk(self.conjugate_method if method == "auto" else method)
        if method == "auto" and not self._suffices(result):
            result = self._shrunk("auto")
        # Too few categories have no prior.
        self._model = None if np.isnan(result.model.spread) else result.model
        return self.centre + (result.estimate if self._model else self._estimate(self._count, self._total))

    def _shrunk(self, method: MethodName) -> Result:
        self._method = method
        return shrink(self.observe(self._count, self._total), method=method)

    def by_row(self, fold: Codes) -> Array:
        """Encode each row from its category's rows in the other folds. All folds share the prior."""
        folds, size = int(fold.max()) + 1, len(self._count)
        cells = fold * size + self.codes
        sums = self._sums(cells, folds * size).reshape(2, folds, size)
        count, total = (sums.sum(axis=1, keepdims=True) - sums).reshape(2, -1)
        if len(cells) < len(count):
            return self.centre + self._estimate(count[cells], total[cells])
        return (self.centre + self._estimate(count, total))[cells]

    def _estimate(self, count: Array, total: Array) -> Array:
        if self._model is None:
            # The overall mean counts as one more row of each category.
            return (total + self._total.sum() / self._count.sum()) / (count + 1)
        are_whole = ((each == each.clip(0, 2**53).round()).all() for each in (total, count))
        if len(count) < _WORTH_POOLING or not all(are_whole):
            return self._model.apply(self.observe(count, total)).estimate
        # Whole numbers repeat, so each pair is worked out once.
        codes, size = joint_codes([count.astype(np.intp), total.astype(np.intp)])
        at = examples(codes, size)
        return self._model.apply(self.observe(count[at], total[at])).estimate[codes]

    @np.errstate(all="ignore")
    def _suffices(self, result: Result) -> bool:
        family, mean, variance = result._estimates.family, result.estimate[-1], result.model.spread
        # A beta prior that is worth less than one row would leave 1 success in 1 row all but unshrunk.
        if not (self.noise * family.variance(mean) > 0 and 0 <= variance < family.widest(mean) / 2):
            return False
        count, total = self._count[self._count > 0], self._total[self._count > 0]
        if len(count) < (3 if variance else _CATEGORIES_FOR_ZERO):
            return False
        return conjugate_prior_fits(family, total / count, self.noise / count, mean, variance)


class Shares(Encoding):
    """Of a target of 0 and 1."""

    conjugate_method = "ml"

    def observe(self, count: Array, total: Array) -> Observed:
        return Binomial(np.minimum(total, count), count)

    def fit(self, method: MethodName) -> Array:
        successes, failures = self._total, self._count - self._total
        repeats = min(np.maximum(each - 1, 0).sum() for each in (successes, failures))
        is_determined = ((successes == 0) | (failures == 0)).all() and repeats >= _CONVINCING_REPEATS
        return super().fit("naive" if is_determined else method)


class Amounts(Encoding):
    """Of a continuous target, less its mean so that squares don't cancel."""

    conjugate_method = "reml"

    def __init__(self, codes: Codes, size: int, weight: Values, target: Array) -> None:
        self.centre = float(np.average(target, weights=weight if np.ndim(weight) else None))
        super().__init__(codes, size, weight, target)
        count, total, centred = self._count, self._total, target - self.centre
        squares = (centred * weight) @ centred
        within = max(squares - (total / _or_one(count)) @ total, 0)
        # The whole variance counts as one more row, for when no category repeats.
        self.noise = (within + squares / count.sum()) / (np.maximum(count - 1, 0).sum() + 1)

    def observe(self, count: Array, total: Array) -> Observed:
        variance = np.where(count > 0, self.noise / _or_one(count), np.inf)
        # The variances are pooled already, so only a trend with size has a use for the counts.
        return Normal(total / _or_one(count), variance=variance, n=count if self._method == "auto" else None)


def _or_one(count: Array) -> Array:
    return np.where(count > 0, count, 1)
