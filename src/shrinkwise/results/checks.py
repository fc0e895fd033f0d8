"""Checks of the assumptions. One fails only if its fault is beyond chance, and large enough to matter."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar, TypeAlias

import numpy as np

from shrinkwise.models.table import TableModel
from shrinkwise.results.evidence import Z_BINS, Z_STEP, ChiSquare, Evidence, Extremes

FALSE_ALARM = 0.002
"""The chance that any one check may fail on data that meet the assumptions."""
_LEAST_SE_SPREAD = 0.05
_MOST_VARIANCE = 0.85
_LEAST_CORRELATION = 0.3
_LEAST_UNLIKE = 0.1
# The usual levels of significance, each with the start of the bin that holds its z-score.
_CUTS = {5e-8: 5.45, 0.001: 3.25, 0.01: 2.55, 0.05: 1.95, 0.1: 1.6}


@dataclass(frozen=True)
class NamedRows:
    count: int
    worst: tuple[int, ...]
    """Counted from 1."""


@dataclass(frozen=True)
class TooLittleScatter:
    name: ClassVar = "too little scatter"
    ratio: float
    """The values' sd about their targets over the least that their standard errors allow."""


@dataclass(frozen=True)
class CorrelatedErrors:
    name: ClassVar = "correlated errors"
    ratio: float
    """The values' sd about their groups' means over the least that independent errors allow."""


@dataclass(frozen=True)
class ErrorsFollowEstimates:
    name: ClassVar = "errors follow estimates"
    correlation: float


@dataclass(frozen=True)
class OnlySignificantRows:
    name: ClassVar = "only significant rows"
    level: float


@dataclass(frozen=True)
class Misfits:
    """Rows that moved farther than their noise could explain, by Bonferroni's bound over all the rows."""

    name: ClassVar = "rows fit badly"
    rows: NamedRows


@dataclass(frozen=True)
class RoundingErrors:
    name: ClassVar = "errors are only rounding"
    rows: NamedRows


@dataclass(frozen=True)
class UnlikeSizes:
    name: ClassVar = "unlike sizes"
    share: float


Failure: TypeAlias = (
    TooLittleScatter
    | CorrelatedErrors
    | ErrorsFollowEstimates
    | OnlySignificantRows
    | Misfits
    | RoundingErrors
    | UnlikeSizes
)


def failures(model: TableModel, evidence: Evidence) -> list[Failure]:
    # Errors of nearly 0 upset every other check.
    if rounded := _beyond(evidence.rounding, 1):
        return [RoundingErrors(rounded)]
    if not evidence.count:
        return []
    settings, unlike = model.settings, evidence.unlike_sizes / evidence.count
    is_default = settings.method == "auto"
    found = (
        _dispersion(model, evidence),
        # Given the sample sizes, the default models how each sample's sd follows its mean.
        None
        if settings.sizes == "fixed" or (is_default and settings.estimated_variances)
        else _dependence(evidence),
        _selection(evidence),
        # The default learns the tails of the noise and the prior, so a large move is its considered answer.
        None if is_default else _misfits(evidence),
        UnlikeSizes(unlike) if unlike > _LEAST_UNLIKE else None,
    )
    return [each for each in found if each is not None]


def _dispersion(model: TableModel, evidence: Evidence) -> TooLittleScatter | CorrelatedErrors | None:
    """Errors that are overstated shrink both sums of squares. Shared ones swell that between the groups."""
    fitted = sum(fit.design.width for fit in model.groups.values() or [model.overall] if fit.rule)
    between, within = (
        _shortfall(each, fitted, model.settings.common_df) for each in (evidence.between, evidence.within)
    )
    if within is not None and evidence.between.squares > evidence.between.df - fitted:
        return CorrelatedErrors(within)
    ratio = within if between is None else between
    return None if ratio is None else TooLittleScatter(ratio)


def _shortfall(found: ChiSquare, fitted: int, common_df: float) -> float | None:
    """The ratio of the sds, if it is too small even for true values that don't vary.

    A cube root makes a chi-squared variable normal (Wilson & Hilferty 1931).
    """
    free = found.df - fitted
    if free < 3:
        return None
    ratio, variance = found.squares / free, (found.variance / found.df / free + 2 / common_df) / 9
    beyond_chance = ratio ** (1 / 3) < 1 - variance - _z_of(FALSE_ALARM) * math.sqrt(variance)
    return math.sqrt(ratio) if beyond_chance and ratio < _MOST_VARIANCE else None


def _dependence(evidence: Evidence) -> ErrorsFollowEstimates | None:
    """A weighted correlation, tested with a sandwich variance in case the weights are wrong."""
    sums, filling = evidence.products
    if not sums[0, 0] > 0:
        return None
    # Each of the other two columns, less its weighted mean.
    log_se, value = np.eye(3)[1:] - np.outer(sums[0, 1:] / sums[0, 0], [1, 0, 0])
    se_squares, both, value_squares = log_se @ sums @ log_se, log_se @ sums @ value, value @ sums @ value
    if not (se_squares > _LEAST_SE_SPREAD**2 * sums[0, 0] and value_squares > 1e-12):
        return None
    correlation = float(both / math.sqrt(se_squares) / math.sqrt(value_squares))
    se = math.sqrt(max(log_se @ filling @ log_se, 0))
    fails = abs(both) > _z_of(FALSE_ALARM / 2) * se and abs(correlation) > _LEAST_CORRELATION
    return ErrorsFollowEstimates(correlation) if fails else None


def _selection(evidence: Evidence) -> OnlySignificantRows | None:
    """Noise blurs z-scores, so their log density bends by at most 1. A cliff means missing rows."""
    for level, cut in _CUTS.items():
        start, width = round(cut / Z_STEP), round(0.5 / Z_STEP)
        counts = evidence.significance
        under = counts[:start].sum()
        first, second = counts[start : start + width].sum(), counts[start + width : start + 2 * width].sum()
        if under > 0.05 * evidence.count or not second:
            continue
        # For each row just over the cut, at least this many are due just under it.
        odds = math.exp(-0.25) * min(first / second, 1)
        rows, share = under + first, odds / (1 + odds)
        if under < odds * first / 3 and rows * _divergence(under / rows, share) > -math.log(5 * FALSE_ALARM):
            return OnlySignificantRows(level)
    return None


def _divergence(seen: float, expected: float) -> float:
    """The exponent in Chernoff's bound on a binomial tail."""
    return sum(a * math.log(a / b) for a, b in ((seen, expected), (1 - seen, 1 - expected)) if a)


def _misfits(evidence: Evidence) -> Misfits | None:
    rows = _beyond(evidence.moves, _z_of(FALSE_ALARM / 2 / evidence.count))
    return Misfits(rows) if rows else None


def far_rows(evidence: Evidence) -> NamedRows | None:
    """Rows far out in the tail of the prior. A prior with a heavy tail fits them, so this is no failure."""
    return _beyond(evidence.distances, _z_of(FALSE_ALARM / 2 / max(evidence.count, 1)))


def _beyond(extremes: Extremes, z: float) -> NamedRows | None:
    count = int(extremes.counts[min(math.ceil(z / Z_STEP), Z_BINS - 1) :].sum())
    return NamedRows(count, tuple(place + 1 for _, place in extremes.largest[:count])) if count else None


def _z_of(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)
