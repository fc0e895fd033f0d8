"""Learn from the stated errors whether the variance of an estimate follows its mean, and how.

The standard error of a rate or an amount is worked out from the estimate itself, so a row that came out low
looks precise. The cure is to know V(θ), and use it at the true value. The candidates are a constant, and
V(θ) = θ(1 + dθ), which runs from a binomial's (d < 0) through a Poisson's to a constant relative error.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from shrinkwise import families
from shrinkwise.core.arrays import Array, Mask, Selection, Values
from shrinkwise.core.plan import Plan, gather, prepared
from shrinkwise.core.rows import Rows
from shrinkwise.families import ScaledFamily
from shrinkwise.families.special import special
from shrinkwise.noise.model import NoiseModel, rounding
from shrinkwise.summaries.histogram import MOST_GATHERED, Histogram

_FEWEST_ROWS = 3
# With a biased estimate, errors are additive below this share of the mean.
_SOFTENING = 0.25
# With more than this share of rows on the other side of 0, the evidence would be overwhelming.
_MOST_STRAYS = 0.15
_LOG_ODDS_OF_CONSTANT = 1.5
# Between these log odds either way, the origin recedes from 0, and the family tends to the normal.
_UNDECIDED = 1.0
# No candidate is exactly right, so however many the rows, their fit counts as that of at most so many.
# Without sample sizes it counts for less: they too move the errors, and may go with the true values.
_MOST_ROWS, _MOST_ROWS_WITHOUT_SIZES = 200, 30
# The log of the share by which a candidate must cut the misses, if relative errors are under the second.
_LEAST_GAIN, _SMALL_ERROR = 0.15, 0.15
# Stated errors are rounded, so a miss in log variance smaller than this says nothing.
_ROUNDING = 0.03
# The mean of values that can't be negative is never less than its own standard error. This allows for slack.
_LEAST_Z = 0.8
# The chances of rows that a candidate can't explain: an exact 0, a value under its error, one below 0.
_EXACT, _LOW, _NEGATIVE = 0.02, 0.03, 0.003
# By how much the elasticity of a sample's variance in its own luck may exceed that of V.
_SKEW_EXCESS = np.array([0, 0.4, 0.8, 1.3])
# How near a count must come to a whole number, from exact errors and from rounded ones.
# Rounding blurs all but the small counts.
_WHOLE, _MOST_COUNTED = np.array([0.02, 0.17]), np.array([1e6, 11])
# Where V returns to 0, in units of the largest value; and where it turns from θ to θ², in those of the mean.
_CEILINGS = np.array([1, 1.03, 1.1, 1.25, 1.5, 2, 3, 6])
_KNEES = np.array([10, 3, 1, 0.3, 0.1, 0.02])


@dataclass(frozen=True)
class _Stated:
    """Rows, or cells of `count` rows, turned so that most values are positive."""

    value: Array
    variance: Array
    size: Array | None
    count: Array

    def __getitem__(self, rows: Selection) -> "_Stated":
        size = None if self.size is None else self.size[rows]
        return _Stated(self.value[rows], self.variance[rows], size, self.count[rows])

    @property
    def is_low(self) -> Mask:
        return self.value < _LEAST_Z * np.sqrt(self.variance)

    @cached_property
    def mean(self) -> float:
        return float(np.maximum(self.value, 0) @ self.count / self.count.sum())


def fit_variance_function(toward: str) -> Plan[NoiseModel | None]:
    """A noise model that has yet to pool anything; None if the variance doesn't follow the mean."""
    signs = yield partial(_signs, toward)
    origin = (yield from _origin()) if signs[-1] > 1 else 0.0
    if not origin:
        return (yield from _fit(signs, toward))

    def moved(rows: Rows) -> Rows:
        target = None if rows.target is None else rows.target - origin
        return replace(rows, value=rows.value - origin, target=target)

    signs = yield lambda rows: _signs(toward, moved(rows))
    found = yield from prepared(_fit(signs, toward), moved)
    if found is None or found.learnt is None:
        return None
    learnt = replace(found.learnt, origin=found.learnt.origin + origin)
    return replace(found, learnt=learnt, typical=found.typical + origin)


def _origin() -> Plan[float]:
    """Where several rows with no error share the least or the greatest value, that is where V vanishes."""
    extremes = yield lambda rows: list(usable.extremes[2:]) if len(usable := _usable(rows)) else []
    ends = np.array([0, min(extremes), max(extremes)])
    counts = yield lambda rows: (ends == rows.value[rows.noise <= rounding(rows), None]).sum(axis=0)
    return float(ends[counts.argmax()]) if counts.max() > 1 else 0.0


def _fit(signs: Array, toward: str) -> Plan[NoiseModel | None]:
    rows, positive, negative, *targets, errorless = signs.tolist()
    sign, most = 1 if positive >= negative else -1, max(positive, negative)
    strays = min(positive, negative) + targets[sign < 0]
    if not most or most + errorless < _FEWEST_ROWS or strays > _MOST_STRAYS * rows:
        return None
    stated, told = yield from _read(rows, sign)
    if not stated.variance[stated.value > 0].any():
        return None
    curvatures, log_prior = _candidates(stated)
    evidence, of_constant = _evidence(stated, curvatures)
    told = told[(told.variance > 0) & (told.value > 0)]
    of_counts = _of_counts(told)
    # Rare successes are counts too; and under the gamma, the last candidate, what is counted is the sample.
    has_counts = (curvatures <= 0) | (curvatures == curvatures[-1])
    evidence += log_prior + np.maximum(_of_proportions(told, curvatures), of_counts * has_counts)
    log_odds = (of_constant + _LOG_ODDS_OF_CONSTANT - np.logaddexp.reduce(evidence)) / _UNDECIDED
    if not log_odds <= 0.9:
        return None
    shift = stated.mean * max(1 + log_odds, 0) / (1 - log_odds)
    curvature = _posterior_median(curvatures, evidence, stated.mean)
    # A row that is plainly below the origin refutes it, whatever the others say.
    shift = max(shift, -2 * float((stated.value + 2 * np.sqrt(stated.variance)).min()))
    family = _family(stated, curvature, shift, sign)
    if toward == "biased":
        # A prediction of 0 is no more exact than any other, which it would be on a plain log scale.
        family = replace(family, softening=_SOFTENING * stated.mean / abs(family.unit))
    return NoiseModel(0.0, np.inf, 0.0, family, sign * stated.mean, counted=bool(of_counts))


def _usable(rows: Rows) -> Rows:
    if rows.are_ordinary and rows.size is None:
        return rows
    known = np.isfinite(rows.value + rows.noise)
    if rows.df is not None:
        known &= rows.df > 0
    return rows[np.flatnonzero(known if rows.size is None else known & (rows.size > 0))]


def _signs(toward: str, rows: Rows) -> Array:
    """The rows, those above and below 0, those whose given target rules out each side, and the errorless."""
    rows = _usable(rows)
    if rows.shared_noise is not None:
        # Errors that a biased estimate shares are stated as covariances, which only a constant V can use.
        return np.zeros(6, int)
    target = rows.target if toward == "given" and rows.target is not None else np.zeros(0)
    kinds = rows.value > 0, rows.value < 0, target <= 0, target >= 0, rows.noise == 0
    return np.array([len(rows), *map(np.count_nonzero, kinds)])


def _read(count: int, sign: int) -> Plan[tuple[_Stated, _Stated]]:
    """All the rows, perhaps in cells; and distinct rows as they were stated, since repeats prove nothing."""
    if count <= MOST_GATHERED:
        rows = _usable((yield from gather()))
        stated = _Stated(sign * rows.value, rows.noise, rows.size, np.ones(len(rows)))
        return stated, stated[np.unique(rows.value + 1j * rows.noise, return_index=True)[1]]
    histogram = yield _cells
    cells = histogram.means
    variance = cells["variance"] / cells.get("size", 1)
    stated = _Stated(sign * cells["value"], variance, cells.get("size"), histogram.counts)
    return stated, stated[cells["square"] < cells["value"] ** 2 * (1 + 1e-10)]


def _cells(rows: Rows) -> Histogram | None:
    rows = _usable(rows)
    if not len(rows):
        return None
    size = [] if rows.size is None else [rows.size]
    variance = rows.noise if rows.size is None else rows.noise * rows.size
    level = np.sign(rows.value) * (np.log(np.abs(rows.value) + 1e-300) + 700) / 0.1
    coordinates = [level, np.log(variance + 1e-300) / 0.2, *(np.log(each) / 0.7 for each in size)]
    columns = {"value": rows.value, "variance": variance, "size": rows.size, "square": rows.value**2}
    return Histogram.of(coordinates, columns)


def _candidates(stated: _Stated) -> tuple[Array, Array]:
    """Rising values of d, and their log prior. The binomial, the Poisson and the gamma are favoured."""
    largest, least = stated.value.max(), stated.value[stated.value > 0].min()
    # A ceiling is nearly always a power of ten, as for a proportion or a percentage.
    usual = 10 ** np.ceil(np.log10(largest) - 1e-12)
    ceilings = np.sort(np.append(largest * _CEILINGS, usual))
    knees = np.append(stated.mean * _KNEES, 1e-3 * least)
    prior = np.where(ceilings == usual, 0.15, 0.005), [0.35], np.full(len(_KNEES), 0.025), [0.3]
    return np.concatenate([-1 / ceilings, [0], 1 / knees]), np.log(np.concatenate(prior))


def _evidence(stated: _Stated, curvatures: Array) -> tuple[Array, float]:
    """The log likelihood of each candidate, and that of a constant variance."""
    evidence, of_constant = _of_low_rows(stated)
    used = stated[(stated.variance > 0) & ~stated.is_low]
    if not len(used.value):
        return np.full(len(curvatures), evidence), of_constant
    total, size = used.count.sum(), np.ones(len(used.value)) if used.size is None else used.size
    room = np.maximum(1 + curvatures[:, None] * used.value, 1e-3)
    log_noise = np.log(used.variance / used.value) - np.log(room)

    # How well each candidate accounts for the stated variances, under a Laplace distribution of the misses.
    logs = np.vstack([log_noise, np.log(used.variance)]) + np.log(size)
    logs = logs - _SKEW_EXCESS[:, None, None] * _luck(used, size)
    level = logs @ used.count / total
    miss = np.sqrt(np.square(logs - level[..., None]) + _ROUNDING**2) @ used.count / total
    discount = 1 + total / (_MOST_ROWS_WITHOUT_SIZES if stated.size is None else _MOST_ROWS)
    scores = -np.log(miss) * (total - 1) / discount - _SKEW_EXCESS[:, None]
    # Values with a ceiling are never that skewed.
    scores[1:, :-1][:, curvatures < 0] = -np.inf
    fit = np.logaddexp.reduce(scores, axis=0)
    # Where errors are small beside the values, it hardly matters if they follow them a little, and the plain
    # scale is the one that the user chose.
    relative = np.exp(used.count @ np.log(used.variance / used.value**2) / total)
    of_constant += fit[-1] + _LEAST_GAIN / (1 + relative / _SMALL_ERROR**2) * total / discount

    # A count is often 0, and an amount with a constant relative error never is.
    noise, count = np.exp(log_noise), used.count
    if stated.size is not None:
        noise, count = np.exp(level[0, :-1, None]) / stated.size, stated.count
    growth = np.maximum(curvatures * stated.mean, -1 + 1e-9) + 1e-12
    zero = np.exp(-(stated.mean * np.log1p(growth) / growth)[:, None] / noise)
    share, exact = (zero @ count / count.sum()).clip(1e-9, 0.9), stated.count * (stated.variance == 0)
    of_ends = exact @ (stated.value == 0) * np.log(share / _EXACT + 1 - share) + total * np.log1p(-share)
    of_ends[curvatures == curvatures[0]] -= exact @ (stated.value == stated.value.max()) * np.log(_EXACT)
    return evidence + fit[:-1] + of_ends / (1 + stated.count.sum() / _MOST_ROWS), of_constant


def _luck(stated: _Stated, size: Array) -> Array:
    """The part of each log value that is expected to be noise.

    A sample's variance follows that part more steeply than V does, if its observations are very skewed.
    """
    share, logs = stated.count / stated.count.sum(), np.log(stated.value)
    deviation, relative = logs - share @ logs, np.log1p(stated.variance / stated.value**2)
    noise = relative if np.ptp(size) == 0 else share @ (relative * size) / size
    return deviation * noise / (noise + max(share @ (deviation**2 - relative), 0))


def _of_counts(stated: _Stated) -> float:
    """A rate of events over its error, squared, is their count."""
    counts = stated.value**2 / stated.variance
    whole = counts.round()
    # Squares prove nothing: a single amount gives 1, and round numbers give the others.
    is_told = (np.sqrt(whole) % 1 > 0) & (whole < _MOST_COUNTED[:, None])
    hits = is_told & (np.abs(counts - whole) < _WHOLE[:, None])
    return float(_of_whole_numbers(hits.sum(axis=1), is_told.sum(axis=1), dimensions=1))


def _of_proportions(stated: _Stated, curvatures: Array) -> Array:
    """Under the right ceiling, proportions and their errors give back whole counts of whole samples."""
    evidence, per_ceiling = np.zeros(len(curvatures)), -curvatures[curvatures < 0, None]
    rate = per_ceiling * stated.value
    # The errors may have been worked out with n or with n − 1.
    trials = rate * (1 - rate) / (stated.variance * per_ceiling**2) + np.arange(2)[:, None, None]
    whole = trials.round()
    miss = np.maximum(np.abs(trials - whole), np.abs(rate * whole - (rate * whole).round()))
    miss[(trials <= 1) | (trials >= _MOST_COUNTED[0])] = 1
    hits = np.stack([np.count_nonzero(miss < near, axis=-1) for near in _WHOLE], axis=-1)
    evidence[curvatures < 0] = _of_whole_numbers(hits, len(stated.value), dimensions=1.5).max(axis=0)
    return evidence


def _of_whole_numbers(hits: Array, rows: Values, dimensions: float) -> Array:
    """The log odds against chance. Round numbers can be whole by design, so a few rows prove nothing."""
    logs = hits * np.log(0.8 * (2 * _WHOLE) ** -dimensions) + (rows - hits) * np.log(0.2)
    return np.clip(logs.max(axis=-1) - 10, 0, 30)


def _of_low_rows(stated: _Stated) -> tuple[float, float]:
    """Normal errors put some values near or below 0, if they are large enough. The candidates never do."""
    told = stated[(stated.variance > 0) & (stated.value != 0)]
    value, se, count, low = told.value, np.sqrt(told.variance), told.count, told.is_low
    expected = special().ndtr(_LEAST_Z - (value + stated.mean) / (2 * se)).clip(0, 0.5)
    of_constant = count @ np.log(np.where(low, np.maximum(expected, 0.1), 1 - expected))
    of_others = count @ np.where(value < 0, np.log(_NEGATIVE) - (value / se) ** 2 / 2, low * np.log(_LOW))
    beyond = stated.count[(stated.value < 0) & (stated.variance == 0)].sum() * np.log(_NEGATIVE)
    discount = 1 + count.sum() / _MOST_ROWS
    return float(of_others / discount + beyond), float(of_constant / discount)


def _posterior_median(curvatures: Array, log_weights: Array, mean: float) -> float:
    """Interpolated in V's elasticity at the mean, so that it moves smoothly with the evidence."""
    weights = np.exp(log_weights - log_weights.max())
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    remainder = np.interp(0.5, below, 1 / np.maximum(1 + curvatures * mean, 1e-9))
    return float((1 / remainder - 1) / mean)


def _family(stated: _Stated, curvature: float, shift: float, sign: int) -> ScaledFamily:
    """The negative binomial has the Poisson and the gamma as its limits, which are quicker to work with."""
    largest, least = stated.value.max(), stated.value[stated.value > 0].min()
    base: families.Family
    if abs(curvature) * largest < 0.1:
        base, unit = families.PoissonFamily(), stated.mean
    elif curvature < 0:
        base, unit = families.BinomialFamily(), max(-1 / curvature, largest) + 2 * shift
    elif curvature * (least + shift) > 10 and (stated.value + shift > 0).all():
        base, unit = families.GammaFamily(1.0), stated.mean
    else:
        base, unit = families.NegativeBinomialFamily(1.0), max(1 / curvature, 1e-4 * stated.mean)
    # A unit of exactly 1 would say that the values are true counts.
    return ScaledFamily(base, float(-sign * shift) + 0.0, sign * float(np.nextafter(unit, np.inf)))
