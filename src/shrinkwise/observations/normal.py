"""Estimates with normal errors, however their precision is stated."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.families import NormalFamily
from shrinkwise.families.special import special
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import Observed, as_rows, exactly_one, number, one_number
from shrinkwise.tables.columns import Column, Columns, Numbers


@dataclass(frozen=True, eq=False)
class Normal(Observed):
    """Estimates and their precision, which is given in exactly one way.

    Each column is the name of one in the table, an array, or one number for all rows.

    Parameters
    ----------
    estimate : column
        The estimates, whose errors are about normal.
    se, variance : column, optional
        Their standard errors, or the squares of those.
    relative_se : column, optional
        Their standard errors in percent of each estimate: 6.2 for 6.2%.
    sd : column, optional
        The standard deviation of single observations, with `n`.
    lower, upper, margin : column, optional
        Confidence limits, or a survey's margin of error.
    level : float
        The confidence level of the limits or the margin.
    n : column, optional
        The sample size behind each estimate.
    df : column, optional
        The degrees of freedom, if each variance is itself an estimate. One variance with one `df` is an
        unknown scale that all rows share.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.Normal([200.0, 50.0], relative_se=[5, 10]), method="naive").se
    array([10.,  5.])
    """

    estimate: Column
    se: Column = None
    _: KW_ONLY
    variance: Column = None
    sd: Column = None
    lower: Column = None
    upper: Column = None
    margin: Column = None
    level: float = 0.95
    n: Column = None
    df: Column = None
    relative_se: Column = None

    def __post_init__(self) -> None:
        _check_limits(self.lower, self.upper, self.level, self.lower is not None or self.margin is not None)
        ways = ("se", "variance", "sd", "lower", "margin", "relative_se")
        exactly_one("Normal", **{name: getattr(self, name) for name in ways})
        if self.sd is not None and self.n is None:
            raise InputError(
                "sd is the spread of single observations, so it needs n; for a standard error use se"
            )

    @property
    def estimated_variances(self) -> bool:
        return (self.n is not None or self.df is not None) and self.common_df == math.inf

    @property
    def common_df(self) -> float:
        df = one_number(self.df)
        shared = any(one_number(each) is not None for each in (self.se, self.variance, self.sd, self.margin))
        return df if shared and df is not None and not math.isnan(df) else math.inf

    def read(self, columns: Columns, scale: Scale) -> Rows:
        value = columns.numbers(self.estimate, "estimate").finite("an estimate")
        size = None if self.n is None else columns.numbers(self.n, "n").amount("a sample size")
        df = None if self.df is None else columns.numbers(self.df, "df").not_negative("degrees of freedom")
        if self.common_df == 0:
            raise InputError("df is 0, so the variance is unknown; df must be above 0")
        df = None if df is None else np.nan_to_num(df, nan=np.inf, posinf=np.inf)
        noise = self._variance(columns, value, size, df)
        noise = noise if size is None else np.where(size == 0, np.inf, noise)
        return as_rows(columns, value, noise, size=size, df=df)

    def _variance(self, columns: Columns, value: Array, size: Array | None, df: Array | None) -> Array:
        def stated(argument: str, what: str) -> Array:
            return columns.numbers(getattr(self, argument), argument).not_negative(what)

        if self.variance is not None:
            return stated("variance", "a variance")
        if self.se is not None:
            return np.square(stated("se", "a standard error"))
        if self.relative_se is not None:
            percent = stated("relative_se", "a relative standard error")
            # No percentage of 0 can state the error of an estimate of 0.
            return np.where(value == 0, np.nan, np.square(value * percent / 100))
        if self.sd is not None and size is not None:
            sd = stated("sd", "a standard deviation")
            # One observation has no sd of its own, so it borrows the others'.
            return np.where(np.isnan(sd) & (size == 1), 0, sd**2 / size)
        if self.margin is not None:
            margin = stated("margin", "a margin of error")
        else:
            lower, upper = read_limits(columns, self.estimate, self.lower, self.upper)
            margin = (upper.values - lower.values) / 2
        return variance_from_margin(margin, self.level, df)


@dataclass(frozen=True, eq=False)
class Ratio(Observed):
    """Odds, risk or hazard ratios. They are shrunk as logs, and returned as ratios.

    Parameters
    ----------
    estimate : column
        The ratios.
    lower, upper : column, optional
        Their confidence limits.
    se : column, optional
        In place of limits, the standard error of each ratio's natural log.
    level : float
        The confidence level of the limits.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.Ratio([0.5, 2.0], se=0.3), method="pooled").estimate.round(2)
    array([1., 1.])
    """

    is_ratio = True

    estimate: Column
    lower: Column = None
    upper: Column = None
    _: KW_ONLY
    se: Column = None
    level: float = 0.95

    def __post_init__(self) -> None:
        _check_limits(self.lower, self.upper, self.level, self.se is None)
        exactly_one("Ratio", lower=self.lower, se=self.se)

    def read(self, columns: Columns, scale: Scale) -> Rows:
        ratio = columns.numbers(self.estimate, "estimate").positive("a ratio")
        if self.se is not None:
            se = columns.numbers(self.se, "se").not_negative("a standard error")
            return as_rows(columns, np.log(ratio), np.square(se))
        lower, upper = read_limits(columns, self.estimate, self.lower, self.upper)
        margin = (np.log(upper.values) - np.log(lower.not_negative("the limit of a ratio"))) / 2
        return as_rows(columns, np.log(ratio), variance_from_margin(margin, self.level, None))


def _check_limits(lower: Column, upper: Column, level: float, uses_level: bool) -> None:
    if (lower is None) != (upper is None):
        raise InputError("confidence limits need both lower and upper")
    if number(level, "level", 0, 1) != Normal.level and not uses_level:
        raise InputError(
            "level here is that of lower and upper, or of margin; for intervals, give it to shrink"
        )


def read_limits(columns: Columns, estimate: Column, lower: Column, upper: Column) -> tuple[Numbers, Numbers]:
    value = columns.numbers(estimate, "estimate")
    low, high = columns.numbers(lower, "lower"), columns.numbers(upper, "upper")
    low.refuse(low.values > high.values, f"is above its upper limit in {high.where}; are the two swapped?")
    # Published limits are rounded, so allow a little slack.
    slack = (high.values - low.values) / 4
    outside = (value.values < low.values - slack) | (value.values > high.values + slack)
    value.refuse(outside, f"is outside its limits in {low.where} and {high.where}")
    return low, high


def variance_from_margin(margin: Array, level: float, df: Array | None) -> Array:
    probability = (1 + level) / 2
    if df is None:
        return np.square(margin / NormalFamily().quantile(probability, 0, 1))
    return np.square(margin / special().stdtrit(df, probability))
