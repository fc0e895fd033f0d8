"""The variance of single observations, pooled over the units that were sampled."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.noise.variances import VariancePrior, fit_variances

# A few wild units may raise the variance that all are pulled toward, but only by this factor.
_MOST_RAISE = 20
# The degrees of freedom that the prior gains when means explain half the scatter of the variances.
_SKEWED_DF = 30


def pool_variances() -> Plan[VariancePrior]:
    """One variance for all units, as credibility theory and the analysis of variance assume."""
    prior = yield from fit_variances()
    squares, _, df = yield partial(_sums, prior.variance)
    return VariancePrior(prior.variance * squares / df, math.inf, df) if df else prior


def partly_pool_variances() -> Plan[VariancePrior]:
    """Pull each sample's variance toward the pooled one, by credibility on the variance's own scale.

    Logs alone put the centre far too low when observations are skewed, since most small samples then miss
    the tail. Rows would be trusted too much, and those with low means most of all.
    """
    prior = yield from fit_variances()
    squares, fourths, df = yield partial(_sums, prior.variance)
    if not df:
        return prior
    between = fourths - squares**2 / df
    worth = 2 * fourths / between if between > 0 else math.inf
    return VariancePrior(
        prior.variance * min(squares / df, _MOST_RAISE), max(prior.df, worth), prior.pooled_df
    )


def pool_skewed_variances() -> Plan[VariancePrior]:
    """Pool harder if the variances follow the means, as they do when observations are skewed.

    A sample that missed the tail has both a low mean and a low variance. A rule that assumes the two to be
    unrelated would trust such rows most, and pull the whole table toward them.
    """
    prior = yield from partly_pool_variances()
    if not prior.variance or math.isinf(prior.df):
        return prior
    count, total, _ = yield partial(_moments, 0)
    if count < 3:
        return prior
    centre = total / count
    if not (squares := (yield partial(_moments, centre))[2]):
        return prior
    sums = yield partial(_products, prior.variance, centre, np.sqrt(squares / count))
    scatter = (sums - np.outer(sums[0], sums[0] / count))[1:, 1:]
    # The squared correlation, less what chance could give.
    explained = scatter[0, 1] ** 2 / scatter.diagonal().prod() - 4 / count
    if not explained > 0:
        return prior
    return replace(prior, df=prior.df + float(_SKEWED_DF * explained / (1 - explained)))


def _samples(rows: Rows) -> tuple[Array, Array]:
    """The mean, and the variance of one observation, in each row that has both."""
    if rows.df is None or rows.size is None:
        return np.zeros(0), np.zeros(0)
    variance = rows.noise * rows.size
    seen = np.isfinite(variance) & np.isfinite(rows.value) & (rows.df > 0)
    return rows.value[seen], variance[seen]


def _moments(about: float, rows: Rows) -> tuple[int, float, float]:
    offset = _samples(rows)[0] - about
    return len(offset), float(offset.sum()), float(offset @ offset)


def _products(pooled: float, centre: float, sd: float, rows: Rows) -> Array:
    """Sums of products of 1, the mean and the variance, both squashed so that no few rows decide them."""
    mean, variance = _samples(rows)
    columns = np.array(
        [np.ones(len(mean)), np.tanh((mean - centre) / sd), np.sqrt(variance / (pooled + variance))]
    )
    return columns @ columns.T


def bound_variance() -> Plan[VariancePrior]:
    """When no row says how noisy it is, all the scatter between the rows might be noise."""

    def sums(about: float, rows: Rows) -> Array:
        seen = np.isfinite(rows.value + rows.noise)
        size = np.ones(len(rows)) if rows.size is None else np.nan_to_num(rows.size, nan=1)
        size, offset = size[seen], rows.value[seen] - about
        return np.array([len(size), size.sum(), size @ offset, size @ offset**2])

    count, size, total, squares = yield partial(sums, 0)
    scatter = (yield partial(sums, total / (size or 1)))[3]
    # Equal values show no scatter either, so their error may be as large as they are.
    variance = scatter / (count - 1) if scatter > 1e-28 * squares else squares / max(count, 1) or 1
    return VariancePrior(float(variance), math.inf, max(float(count) - 1, 1))


def _sums(unit: float, rows: Rows) -> tuple[float, float, float]:
    """Sums of df·σ², df·σ⁴ and df, unbiased for normal samples, with variances measured in `unit`."""
    if rows.df is None or rows.size is None or not unit:
        return 0, 0, 0
    squares = rows.df * (rows.noise * rows.size / unit)
    seen = np.isfinite(squares) & np.isfinite(rows.value)
    squares, df = squares[seen], rows.df[seen]
    return float(squares.sum()), float(squares @ (squares / (df + 2))), float(df.sum())
