"""Checks of the assumptions. One fails only if its fault is beyond chance, and large enough to matter."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.diagnostics.evidence import Z_BINS, Z_STEP, Evidence, Extremes
from shrinkwise.models.table import TableModel

FALSE_ALARM = 0.002
"""The chance that any one check may fail on data that meet the assumptions."""
_LEAST_SE_SPREAD = 0.05
_MOST_VARIANCE = 0.85
_LEAST_CORRELATION = 0.3
_LEAST_UNLIKE = 0.1
# The usual levels of significance, each with the start of the bin that holds its z-score.
_CUTS = {5e-8: 5.45, 0.001: 3.25, 0.01: 2.55, 0.05: 1.95, 0.1: 1.6}
_USE_DEFAULT = "Use the default method, which allows for that."
_USE_COUNTS = (
    "If each was worked out from its own estimate, shrink the counts or raw rows instead. "
    "If not, give the sample sizes too."
)


@dataclass(frozen=True)
class NamedRows:
    count: int
    worst: tuple[int, ...]
    """Counted from 1."""

    def listed(self, names: Callable[[Codes], list[str]] | None) -> str:
        more = f" and {self.count - len(self.worst):,} more" if self.count > len(self.worst) else ""
        if names:
            return ", ".join(names(np.array(self.worst) - 1)) + more
        return f"{'row' if self.count == 1 else 'rows'} {', '.join(map(str, self.worst))}{more}"


class Failure:
    """`message` has a place for each of the figures."""

    def __init__(self, name: str, message: str, **figures: Any) -> None:
        self.name, self.message, self.figures = name, message, figures

    def explained(self, names: Callable[[Codes], list[str]] | None = None) -> str:
        rows = self.figures.get("rows")
        return self.message.format_map(self.figures | {"rows": rows and rows.listed(names)})


def failures(model: TableModel, evidence: Evidence) -> Iterator[Failure]:
    settings, is_default = model.settings, model.settings.method == "auto"
    if rounded := _beyond(evidence.rounding, 1):
        sizes = "" if settings.estimated_variances else "give the sample sizes too, or "
        message = (
            "the standard error is only rounding in {rows}, as when it was worked out from one observation "
            f"or cluster. The error there is unknown, not tiny: {sizes}leave those standard errors empty."
        )
        yield Failure("errors are only rounding", message, rows=rounded)
    # Errors of nearly 0 upset every other check.
    if rounded or not evidence.count:
        return
    yield from _dispersion(model, evidence)
    # Given the sample sizes, the default models how each sample's sd follows its mean.
    is_allowed_for = settings.sizes == "fixed" or (is_default and settings.estimated_variances)
    if not is_allowed_for and (correlation := _dependence(evidence)):
        message = (
            f"standard errors {'rise' if correlation > 0 else 'fall'} as the estimates rise (correlation "
            f"{correlation:.2f}). {_USE_DEFAULT if settings.estimated_variances else _USE_COUNTS}"
        )
        yield Failure("errors follow estimates", message, correlation=correlation)
    if level := _selection(evidence):
        message = (
            "the table seems to hold only rows that are significant at {level:g}. Without the others, "
            "the winner's curse can't be removed; shrink the whole table, then select."
        )
        yield Failure("only significant rows", message, level=level)
    # The default learns the tails of the noise and the prior, so a large move is its considered answer.
    if not is_default and (misfits := beyond_chance(evidence.moves, evidence.count)):
        message = (
            "the model fits {rows} badly, with a move too large for noise to explain. "
            "Look for mistakes in the data, or use the default method."
        )
        yield Failure("rows fit badly", message, rows=misfits)
    if (share := evidence.unlike_sizes / evidence.count) > _LEAST_UNLIKE:
        message = (
            "{share:.0%} of these rows have sizes unlike those that the model was fitted to, so its trend "
            "with size may not hold for them. Fit these rows afresh, or don't say that sizes are fixed."
        )
        yield Failure("unlike sizes", message, share=share)


def _dispersion(model: TableModel, evidence: Evidence) -> Iterator[Failure]:
    """Errors that are overstated shrink both sums of squares. Shared ones swell that between the groups."""
    fitted = sum(fit.design.width for fit in model.groups.values() or [model.overall] if fit.rule)
    sums = evidence.chi_squares.tolist()
    between, within = (_shortfall(each, fitted, model.settings.common_df) for each in sums)
    squares, df, _ = sums[0]
    if within is not None and squares > df - fitted:
        message = (
            "the rows of a group are more alike than their noise allows: they differ only {ratio:.0%} as "
            "much as independent errors would make them. Their errors may be correlated, as when the same "
            "people give several metrics; if so, shrink each metric on its own, with by."
        )
        yield Failure("correlated errors", message, ratio=within)
    elif (ratio := within if between is None else between) is not None:
        message = (
            "the values scatter only {ratio:.0%} as much as their errors alone would make them. "
            "The errors may be overstated, or the values already smoothed; if so, rows shrink too far."
        )
        yield Failure("too little scatter", message, ratio=ratio)


def _shortfall(sums: list[float], fitted: int, common_df: float) -> float | None:
    """The ratio of the values' sd to the least that their errors allow, if it is too small.

    A cube root makes a chi-squared variable normal (Wilson & Hilferty 1931).
    """
    squares, df, variance = sums
    if (free := df - fitted) < 3:
        return None
    ratio, variance = squares / free, (variance / df / free + 2 / common_df) / 9
    is_sure = ratio ** (1 / 3) < 1 - variance - _z_of(FALSE_ALARM) * math.sqrt(variance)
    return math.sqrt(ratio) if is_sure and ratio < _MOST_VARIANCE else None


def _dependence(evidence: Evidence) -> float | None:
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
    return correlation if fails else None


def _selection(evidence: Evidence) -> float | None:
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
            return level
    return None


def _divergence(seen: float, expected: float) -> float:
    """The exponent in Chernoff's bound on a binomial tail."""
    return sum(a * math.log(a / b) for a, b in ((seen, expected), (1 - seen, 1 - expected)) if a)


def beyond_chance(extremes: Extremes, count: int) -> NamedRows | None:
    """The rows beyond Bonferroni's bound for so many."""
    return _beyond(extremes, _z_of(FALSE_ALARM / 2 / max(count, 1)))


def _beyond(extremes: Extremes, z: float) -> NamedRows | None:
    count = int(extremes.counts[min(math.ceil(z / Z_STEP), Z_BINS - 1) :].sum())
    return NamedRows(count, tuple(row for _, row in extremes.largest[:count])) if count else None


def _z_of(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)
