"""Counts. Their results are rates."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.families import BinomialFamily, Family, NegativeBinomialFamily, PoissonFamily
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import Observed, as_rows, exactly_one, number, one_number
from shrinkwise.tables.columns import Column, Columns, Numbers


@dataclass(frozen=True, eq=False)
class Binomial(Observed):
    """Successes out of trials. Results are rates.

    Parameters
    ----------
    successes, trials : column
        A row with no trials is predicted.
    rate : column, optional
        In place of `successes`: from 0 to 1, or to the fit's `per`.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.Binomial([1, 0, 30], [1, 3, 100])).raw
    array([1. , 0. , 0.3])
    """

    is_rate = True
    distribution = BinomialFamily()

    successes: Column = None
    trials: Column = None
    _: KW_ONLY
    rate: Column = None

    def __post_init__(self) -> None:
        exactly_one("Binomial", successes=self.successes, rate=self.rate)
        if self.trials is None:
            raise InputError("Binomial needs the number of trials")

    def read(self, columns: Columns, scale: Scale) -> Rows:
        trials = columns.numbers(self.trials, "trials")
        size = trials.amount("a number of trials")
        return as_rows(columns, self._rate(columns, scale, trials), 1 / size)

    def _rate(self, columns: Columns, scale: Scale, trials: Numbers) -> Array:
        if self.rate is not None:
            advice = f"is not a rate from 0 to {scale.per:g}; for percentages, set per to 100"
            return scale.from_user(columns.numbers(self.rate, "rate").within(0, scale.per, advice))
        successes = columns.numbers(self.successes, "successes")
        rate = successes.not_negative("a count") / trials.values
        if not rate.max(initial=0) <= 1:
            successes.refuse(successes.values > trials.values, f"is more than its trials in {trials.where}")
        return rate


@dataclass(frozen=True, eq=False)
class Poisson(Observed):
    """Counts of events over an exposure, such as person-years. Results are rates.

    Parameters
    ----------
    count, exposure : column
        The events, and what they are out of.
    rate : column, optional
        In place of `count`: events for each unit of exposure, or for the fit's `per`.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.Poisson([2, 9, 14], [1_000, 3_000, 4_000]), per=1_000).raw
    array([2. , 3. , 3.5])
    """

    is_rate = True

    count: Column = None
    exposure: Column = 1.0
    _: KW_ONLY
    rate: Column = None

    def __post_init__(self) -> None:
        exactly_one(type(self).__name__, count=self.count, rate=self.rate)

    @property
    def distribution(self) -> Family:
        return PoissonFamily()

    def read(self, columns: Columns, scale: Scale) -> Rows:
        exposure = columns.numbers(self.exposure, "exposure").amount("an exposure")
        if self.rate is not None:
            rate = scale.from_user(columns.numbers(self.rate, "rate").amount("a rate"))
        else:
            rate = np.divide(columns.numbers(self.count, "count").amount("a count"), exposure)
        return as_rows(columns, rate, 1 / exposure)


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Poisson):
    """Counts whose rate has variance (θ + dispersion·θ²)/exposure.

    Parameters
    ----------
    count, exposure, rate
        As for `Poisson`.
    dispersion : float
        That of one unit of exposure, unlike a GLM's, which is that of the whole count.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.NegativeBinomial([4, 30, 12], [2, 10, 3], dispersion=0.5)).raw
    array([2., 3., 4.])
    """

    _: KW_ONLY
    dispersion: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if one_number(self.dispersion) != 0:
            number(self.dispersion, "dispersion")

    @property
    def distribution(self) -> Family:
        return NegativeBinomialFamily(float(self.dispersion)) if self.dispersion else PoissonFamily()
