"""Checks of the assumptions. One fails only if its fault is beyond chance, and large enough to matter."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeAlias

from shrinkwise.models.table import TableModel
from shrinkwise.results.evidence import Z_BINS, Z_STEP, Evidence

FALSE_ALARM = 0.002
"""The chance that any one check may fail on data that meet the assumptions."""
_BEYOND_CHANCE = NormalDist().inv_cdf(1 - FALSE_ALARM)
_MOST_SCATTER = 0.85
_LEAST_CORRELATION = 0.3
# The usual levels of significance, each with the start of the bin that holds its z-score.
_CUTS = {5e-8: 5.45, 0.001: 3.25, 0.01: 2.55, 0.05: 1.95, 0.1: 1.6}


@dataclass(frozen=True)
class TooLittleScatter:
    ratio: float
    """The values' scatter about their targets over the least that their standard errors allow, as sds."""


@dataclass(frozen=True)
class ErrorsFollowEstimates:
    correlation: float


@dataclass(frozen=True)
class OnlySignificantRows:
    level: float


@dataclass(frozen=True)
class Misfits:
    count: int
    worst: tuple[int, ...]
    """Rows, counted from 1."""


Failure: TypeAlias = TooLittleScatter | ErrorsFollowEstimates | OnlySignificantRows | Misfits


def failures(model: TableModel, evidence: Evidence) -> list[Failure]:
    if not evidence.count:
        return []
    found = _scatter(model, evidence), _dependence(evidence), _selection(evidence), _misfits(evidence)
    return [each for each in found if each is not None]


def _scatter(model: TableModel, evidence: Evidence) -> TooLittleScatter | None:
    """Even if the true values don't vary, the scatter is chi-squared; a cube root makes that normal."""
    fits = model.groups.values() or [model.overall]
    free = evidence.count - sum(fit.design.width for fit in fits if fit.rule)
    if free < 3 or not evidence.scatter_variance > 0:
        return None
    ratio = evidence.scatter / free
    variance = max(evidence.scatter_variance / evidence.count, 2) / (9 * free) + 2 / (
        9 * model.settings.common_df
    )
    z = (ratio ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    return (
        TooLittleScatter(math.sqrt(ratio))
        if z < -_BEYOND_CHANCE and ratio < _MOST_SCATTER and variance < 0.1
        else None
    )


def _dependence(evidence: Evidence) -> ErrorsFollowEstimates | None:
    (count, *sums), *rows = evidence.products.tolist()
    if count < 8:
        return None
    (values, both), (_, log_se) = (
        [row[j + 1] / count - row[0] * sums[j] / count**2 for j in (0, 1)] for row in rows
    )
    if not (values > 1e-12 and log_se > 0.05**2):
        return None
    correlation = max(min(both / math.sqrt(values * log_se), 1 - 1e-12), 1e-12 - 1)
    z = math.atanh(abs(correlation)) * math.sqrt(count - 3)
    matters = abs(correlation) > _LEAST_CORRELATION and z > -NormalDist().inv_cdf(FALSE_ALARM / 2)
    return ErrorsFollowEstimates(correlation) if matters else None


def _selection(evidence: Evidence) -> OnlySignificantRows | None:
    """Noise blurs z-scores, so their log density can't bend by more than 1. A cliff means rows were left out."""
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
    """Bonferroni's bound over all the rows."""
    start = min(math.ceil(-NormalDist().inv_cdf(FALSE_ALARM / 2 / evidence.count) / Z_STEP), Z_BINS - 1)
    count = int(evidence.misfit[start:].sum())
    return Misfits(count, tuple(place + 1 for _, place in evidence.worst[:count])) if count else None
