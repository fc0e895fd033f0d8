"""Variances that are themselves estimates, pulled toward each other (Smyth 2004; limma's `squeezeVar`)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.families import Family
from shrinkwise.families.special import special


@stored("variance-prior")
@dataclass(frozen=True)
class VariancePrior:
    """A scaled inverse chi-squared prior for the variance of one observation."""

    variance: float
    df: float
    pooled_df: float
    """The degrees of freedom of all rows together, which no row can exceed."""

    def family(self, declared: Family) -> Family:
        return declared

    def moderate(self, rows: Rows) -> Rows:
        size = 1.0 if rows.size is None else rows.size
        if rows.df is None:
            if rows.size is None or ((rows.noise > _rounding(rows)).all() and not np.isnan(rows.size.min())):
                return rows
            noise, df = np.where(rows.noise <= _rounding(rows), self.variance / size, rows.noise), None
        else:
            own = np.where(np.isinf(rows.df), 1, rows.df / (rows.df + self.df))
            pulled = own * rows.noise + (1 - own) * self.variance / size
            noise = np.where(np.isnan(size) | np.isinf(rows.noise), rows.noise, pulled)
            df = np.minimum(rows.df + self.df, np.maximum(rows.df, self.pooled_df))
        if rows.size is None:
            return replace(rows, noise=noise, df=df)
        return replace(
            rows, noise=noise, df=df, size=np.where(np.isnan(size), (self.variance or 1) / noise, size)
        )


def fit_variances() -> Plan[VariancePrior]:
    """Match the mean and variance of the log variances. Zeros, which have no log, sit this out."""
    count, total, pooled_df, logged, log_total, log_squares, trigamma = (yield _sums).tolist()
    mean = total / max(count, 1)
    if logged < 2:
        return VariancePrior(mean, math.inf, pooled_df)
    log_mean = log_total / logged
    excess = (log_squares - logged * log_mean**2) / (logged - 1) - trigamma / logged
    if excess <= 1e-9:
        return VariancePrior(mean, math.inf, pooled_df)
    half = _inverse_trigamma(excess)
    return VariancePrior(math.exp(log_mean + special().digamma(half) - math.log(half)), 2 * half, pooled_df)


def _sums(rows: Rows) -> Array:
    variance = rows.noise if rows.size is None else rows.noise * rows.size
    seen = np.isfinite(variance) & np.isfinite(rows.value)
    if rows.df is None:
        return np.array([seen.sum(), variance.sum(where=seen), 0, 0, 0, 0, 0])
    seen &= rows.df > 0
    positive = seen & (rows.noise > _rounding(rows))
    half, which, repeats = np.unique(
        np.minimum(rows.df[positive], 1e12) / 2, return_inverse=True, return_counts=True
    )
    logs = np.log(variance[positive]) - (special().digamma(half) - np.log(half))[which]
    pooled = seen.sum(), variance.sum(where=seen), rows.df.sum(where=seen)
    return np.array([*pooled, len(logs), logs.sum(), logs @ logs, repeats @ special().polygamma(1, half)])


def _rounding(rows: Rows) -> Array:
    """The variance that rounding alone leaves when equal numbers are averaged."""
    return np.fmax(np.square(1e-15 * rows.value), 0)


def _inverse_trigamma(value: float) -> float:
    """Newton's method on 1/trigamma, which is nearly straight."""
    x = 0.5 + 1 / value
    for _ in range(50):
        trigamma, slope = special().polygamma([1, 2], x)
        step = trigamma * (1 - trigamma / value) / slope
        x += step
        if abs(step) < 1e-10 * x:
            break
    return float(x)
