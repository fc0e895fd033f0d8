"""The shrunken mean of one target over each category of one feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from shrinkwise.api.model import Model
from shrinkwise.api.shrink import fit_model
from shrinkwise.core.arrays import Array, Codes, sum_by
from shrinkwise.observations.counts import Binomial
from shrinkwise.observations.normal import Normal
from shrinkwise.tables.factorise import joint_codes

Shrink: TypeAlias = Callable[[Array, Array], Array]
"""Turns the rows in each category, and their total, into its encoding."""


# So many repeats of each class, with never an exception, are not luck.
_CONVINCING_REPEATS = 10


@dataclass(frozen=True)
class Shares:
    """A target of 0 and 1."""

    values: Array

    def fit(self, count: Array, total: Array, method: str) -> Shrink:
        repeats = (np.maximum(each - 1, 0).sum() for each in (total, count - total))
        determined = ((total == 0) | (total == count)).all() and min(repeats) >= _CONVINCING_REPEATS
        model = fit_model(Binomial(total, count), method="naive" if determined else method)
        return _or_roughly(model, partial(self._shrink, model), total.sum() / count.sum())

    @staticmethod
    def _shrink(model: Model, count: Array, total: Array) -> Array:
        """Counts repeat, so each pair is worked out once."""
        codes, size = joint_codes([count.astype(np.intp), total.astype(np.intp)])
        example = np.zeros(size, np.intp)
        example[codes] = np.arange(len(codes))
        return model.apply(Binomial(total[example], count[example])).estimate[codes]


@dataclass(frozen=True)
class Amounts:
    """A continuous target, less its `centre`, so that sums of squares don't cancel."""

    values: Array
    centre: float

    def fit(self, count: Array, total: Array, method: str) -> Shrink:
        squares, used = self.values @ self.values, count > 0
        within = max(squares - (total[used] / count[used]) @ total[used], 0)
        # The whole variance counts as one more row, for when no category repeats.
        variance = (within + squares / count.sum()) / (count.sum() - used.sum() + 1)

        def observed(count: Array, total: Array) -> Normal:
            return Normal(total / np.maximum(count, 1), variance=variance / np.maximum(count, 1), n=count)

        model = fit_model(observed(count, total), method=method)
        shrink = _or_roughly(model, lambda *sums: model.apply(observed(*sums)).estimate, 0)
        return lambda *sums: self.centre + shrink(*sums)


def _or_roughly(model: Model, shrink: Shrink, mean: float) -> Shrink:
    """With too few categories to fit a prior to, the overall mean counts as one more row of each."""
    return shrink if model.fitted.overall.rule else lambda count, total: (total + mean) / (count + 1)


@dataclass(frozen=True)
class Encoding:
    codes: Codes
    target: Array
    count: Array
    total: Array
    shrink: Shrink

    @staticmethod
    def fit(codes: Codes, size: int, target: Shares | Amounts, method: str) -> "Encoding":
        count, total = sum_by(codes, 1.0, size), sum_by(codes, target.values, size)
        return Encoding(codes, target.values, count, total, target.fit(count, total, method))

    def by_category(self) -> Array:
        return self.shrink(self.count, self.total)

    def by_row(self, fold: Codes) -> Array:
        """Encode each row from its category's rows in the other folds. All folds share the prior."""
        folds = int(fold.max()) + 1
        cells, size = self.codes * folds + fold, len(self.count) * folds
        count = self.count.repeat(folds) - sum_by(cells, 1.0, size)
        total = self.total.repeat(folds) - sum_by(cells, self.target, size)
        return self.shrink(count, total)[cells]
