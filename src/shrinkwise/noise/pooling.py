"""Fit the noise model: how alike the rows' variances are, and so how far to pool them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.newton import find_roots
from shrinkwise.core.plan import Plan, prepared
from shrinkwise.core.rows import Rows
from shrinkwise.families import ScaledFamily
from shrinkwise.families.special import special
from shrinkwise.noise.model import NoiseModel, rounding

# A few wild units may raise the variance that all are pulled toward, but only by this factor.
_MOST_RAISE = 20
# The variance of a log relative variance that is luck, over that relative variance, unless it is large.
_LUCK_OF_AMOUNTS, _LARGE_ERROR = 4, 0.15
# The log variance of a skewed sample is up to this many times as noisy as that of a normal one.
_MOST_LUCK = 6
# When means explain this share of the differences between variances, those are pooled completely.
_ALL_LUCK = 0.25


def pool(start: NoiseModel, completely: bool) -> Plan[NoiseModel]:
    """Fit the prior of the variances. `start` says what V is, and which rows estimated their own."""
    if start.from_samples and (yield from _are_too_alike(start)):
        start = replace(start, from_samples=False)
    if start.learnt is not None:
        start = yield from _dispersion(start, start.learnt)
        if not start.variance:
            return (yield from _without_sizes(start))
    variance, df, pooled_df, share = yield from prepared(_prior_of_variances(completely), start.standardised)
    model = replace(start, variance=start.variance if start.learnt else variance, df=df, pooled_df=pooled_df)
    if not share:
        return model

    def capped(rows: Rows) -> Array:
        """The wildest rows will keep most of their variance, so the others must not be given it too."""
        _, variances, df = _samples(model.moderate(rows))
        return np.array([np.minimum(variances, model.most_lowered * model.dispersion).sum(), len(df)])

    total, count = yield capped
    return replace(model, pooling=share, pooled=float(total / count))


def _are_too_alike(start: NoiseModel) -> Plan[bool]:
    """Whether the variances differ far less than samples' would, as when they were pooled beforehand."""

    def of_samples(rows: Rows) -> Array:
        return _log_sums(start.standardised(rows)) * (rows.df is None and rows.size is not None)

    logged, total, squares, expected = (yield of_samples)[3:].tolist()
    return logged >= 2 and (squares - total**2 / logged) / expected < 0.5 * math.exp(-6 / math.sqrt(logged))


def _dispersion(start: NoiseModel, family: ScaledFamily) -> Plan[NoiseModel]:
    """φ as a ratio of sums, which a sample's own luck biases far less than it does a mean of ratios."""
    usual = family.variance(start.typical)

    def sums(rows: Rows) -> Array:
        if rows.size is None:
            return np.zeros(3)
        own = family.variance(rows.value) / usual
        df = rows.size - (rows.noise == 0) if rows.df is None else np.fmin(rows.df, rows.size)
        terms = np.array([rows.noise * rows.size / usual, own, own / rows.size]) * (df / (1 + own))
        return terms[:, np.isfinite(terms).all(axis=0) & (df > 0)].sum(axis=1)

    stated, expected, per_size = yield sums
    if not stated:
        return start
    # E V(y) = V(θ)·(1 + v₂φ/n).
    dispersion = stated / expected
    dispersion /= max(1 - family.coefficients[2] * dispersion * per_size / expected, 0.5)
    return replace(start, variance=float(dispersion * usual))


def _without_sizes(start: NoiseModel) -> Plan[NoiseModel]:
    """With no sample sizes, a row of 0 takes the noise of the rows with the fewest events.

    A row is likelier to have one event than none in proportion to its exposure. So the mean exposure of the
    rows with none is the inverse of the mean noise of those with one.
    """
    assert start.learnt is not None
    family, usual = start.learnt, start.learnt.variance(start.typical)

    def sums(rows: Rows) -> Array:
        noise = start.standardised(rows).noise
        is_known = (noise > 0) & (noise < np.inf)
        noise, counts = noise[is_known], (np.square(rows.value - family.origin) / rows.noise)[is_known]
        logs, likeness = np.log(noise), np.exp(-3 * np.minimum(counts, 30))
        of_zeros = likeness.sum(), likeness @ likeness, likeness @ noise, likeness @ (1 / noise)
        return np.array([*of_zeros, len(logs), logs.sum(), logs @ logs, noise.sum()])

    weight, weight_squares, of_zeros, exposures, count, total, squares, noises = (yield sums).tolist()
    # It is safer to trust a 0 too little than too much, so the mean is raised by more than its own error.
    raised = 1 + 1.5 * math.sqrt(weight_squares) / weight
    model = replace(start, variance=usual * of_zeros / weight * raised)
    if start.counted:
        # In the same way, the mean of their squared exposures follows from the mean exposure of those rows.
        return replace(model, zeros_differ=math.sqrt(max(of_zeros * exposures / weight**2 - 1, 0)))
    if family.coefficients[2] <= 0 or count < 2:
        return model
    # The relative errors of amounts are themselves noisy, the more so the larger they are.
    variance = (squares - total**2 / count) / (count - 1)
    relative = noises / count * usual / (start.typical - family.origin) ** 2
    share = min(_LUCK_OF_AMOUNTS * min(relative, _LARGE_ERROR) / max(variance, 1e-9), 0.9)
    return replace(model, pooling=share, pooled=math.exp(total / count + share * variance / 2))


def _prior_of_variances(completely: bool) -> Plan[tuple[float, float, float, float]]:
    """Its centre and its degrees of freedom, those of all the rows, and the share of any further pooling.

    With sample sizes, the centre is the pooled variance. Logs put it far too low when observations are
    skewed, since most small samples then miss the tail.
    """
    centre, df, pooled_df, luck = yield from _squeeze()

    def powers(rows: Rows) -> Array:
        """Sums of df·σ², df·σ⁴ and df, unbiased for normal samples, in units of `centre`."""
        _, own, own_df = _samples(rows)
        squares = own_df * (own / centre)
        return np.array([squares.sum(), squares @ (squares / (own_df + 2)), own_df.sum()])

    squares, fourths, sampled_df = (yield powers).tolist() if centre else (0, 0, 0)
    if not sampled_df:
        return centre, df, pooled_df, 0.0
    if completely:
        return centre * squares / sampled_df, math.inf, sampled_df, 0.0
    between = fourths - squares**2 / sampled_df
    raised, worth = min(squares / sampled_df, _MOST_RAISE), 2 * fourths / between if between > 0 else math.inf
    # If the variances differ by more than even skewed samples' luck, the small ones are really small.
    share = min(_MOST_LUCK * luck, 1)
    variance, df = centre * raised, max(df, worth) ** share * (df / max(raised, 1)) ** (1 - share)
    explained = (yield from _explained_by_means(variance)) if variance and df < math.inf else 0.0
    return variance, df, pooled_df, min(explained / _ALL_LUCK, 1)


def _squeeze() -> Plan[tuple[float, float, float, float]]:
    """Match the mean and variance of the log variances, as limma's `squeezeVar` does. Zeros sit this out.

    Also gives the variance that normal samples' luck puts in those logs, over the rest of it.
    """
    count, total, pooled_df, logged, log_total, log_squares, trigamma = (yield _log_sums).tolist()
    log_mean = log_total / max(logged, 1)
    excess = (log_squares - logged * log_mean**2) / (logged - 1) - trigamma / logged if logged > 1 else 0
    if excess <= 1e-9:
        return total / max(count, 1), math.inf, pooled_df, math.inf

    def gap(half: Array, _: Codes) -> tuple[Array, Array]:
        trigamma, slope = special().zeta(2, half), -2 * special().zeta(3, half)
        return excess / trigamma - 1, -excess * slope / trigamma**2

    half = float(find_roots(gap, 0.5 + 1 / excess, "the prior of the variances", tolerance=1e-11, low=0)[0])
    centre = math.exp(log_mean + special().digamma(half) - math.log(half))
    return centre, 2 * half, pooled_df, trigamma / logged / excess


def _log_sums(rows: Rows) -> Array:
    variance = rows.noise if rows.size is None else rows.noise * rows.size
    seen = np.isfinite(variance) & np.isfinite(rows.value)
    if rows.df is None:
        return np.array([seen.sum(), variance.sum(where=seen), 0, 0, 0, 0, 0])
    seen &= rows.df > 0
    positive = seen & (rows.noise > rounding(rows))
    # Single precision lets rows share the special functions' values, which are slow.
    halves = (np.clip(rows.df[positive], 0.5, 1e12) / 2).astype(np.float32)
    half, which, repeats = np.unique(halves, return_inverse=True, return_counts=True)
    half = half.astype(float)
    logs = np.log(variance[positive]) - (special().digamma(half) - np.log(half))[which]
    pooled = seen.sum(), variance.sum(where=seen), rows.df.sum(where=seen)
    return np.array([*pooled, len(logs), logs.sum(), logs @ logs, repeats @ special().zeta(2, half)])


def _samples(rows: Rows) -> tuple[Array, Array, Array]:
    """The mean, the variance of one observation and its df, in each row that has them all."""
    if rows.df is None or rows.size is None:
        return np.zeros(0), np.zeros(0), np.zeros(0)
    variance = rows.noise * rows.size
    seen = np.isfinite(variance + rows.value + rows.df) & (rows.df > 0)
    return rows.value[seen], variance[seen], rows.df[seen]


def _explained_by_means(pooled: float) -> Plan[float]:
    """The squared correlation of means and variances, less what chance could give.

    A skewed sample that missed the tail has both a low mean and a low variance. To trust its variance
    would be to trust such rows most, and pull the whole table toward them.
    """

    def moments(about: float, rows: Rows) -> tuple[int, float, float]:
        offset = _samples(rows)[0] - about
        return len(offset), float(offset.sum()), float(offset @ offset)

    def products(rows: Rows) -> Array:
        """Both are squashed, so that no few rows decide the sums."""
        mean, variance, _ = _samples(rows)
        columns = np.ones((3, len(mean)))
        columns[1:] = np.tanh((mean - centre) / sd), np.sqrt(variance / (pooled + variance))
        return columns @ columns.T

    count, total, _ = yield partial(moments, 0)
    if count < 3:
        return 0.0
    centre = total / count
    if not (sd := math.sqrt((yield partial(moments, centre))[2] / count)):
        return 0.0
    sums = yield products
    covariance = (sums - np.outer(sums[0], sums[0] / count))[1:, 1:]
    explained = covariance[0, 1] ** 2 / covariance.diagonal().prod() - 4 / count
    return float(explained) if explained > 0 else 0.0


def bound_variance() -> Plan[NoiseModel]:
    """When no row says how noisy it is, all the differences between the rows might be noise."""

    def sums(about: float, rows: Rows) -> Array:
        seen = np.isfinite(rows.value + rows.noise)
        size = np.ones(len(rows)) if rows.size is None else np.nan_to_num(rows.size, nan=1)
        size, offset = size[seen], rows.value[seen] - about
        return np.array([len(size), size.sum(), size @ offset, size @ offset**2])

    count, size, total, squares = yield partial(sums, 0)
    between = (yield partial(sums, total / (size or 1)))[3]
    # Equal values show no differences either, so their error may be as large as they are.
    variance = between / (count - 1) if between > 1e-28 * squares else squares / max(count, 1) or 1
    return NoiseModel(float(variance), math.inf, max(float(count) - 1, 1))
