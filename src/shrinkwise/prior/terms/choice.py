"""Which terms a table gets: those that were named, and under the default those that they suggest."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from shrinkwise.core.rows import Rows, Structure
from shrinkwise.prior.terms.base import WITHIN, LevelTerm
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.series import Series

# A term that wasn't named needs this share of the rows to repeat a level, or it is much like a row's own.
_REPEATS = 0.1
_GLIMPSE = 50_000


def useful_terms(
    rows: Rows, structure: Structure, plain: bool, has_intercept: bool, pooled: int | None = None
) -> list[LevelTerm]:
    """A term is of no use if it can't be told from the intercept, the rows' own variance or another term.

    If the rows are pools, `pooled` is how many went into them.
    """
    count = pooled or len(rows)
    terms: list[LevelTerm] = []
    for term, is_named in candidates(rows, structure, plain, bool(pooled)):
        if (term.size == 1 and has_intercept) or (not is_named and term.size > (1 - _REPEATS) * count):
            continue
        # A series in which no unit was seen twice is only a factor.
        is_still = isinstance(term, Series) and not term.has_gaps
        if is_still and not is_named:
            continue
        is_factor = is_still or isinstance(term, Factor)
        if not is_factor or (term.size < count and not _is_repeated(term, terms)):
            terms.append(term)
    return terms


def candidates(
    rows: Rows, structure: Structure, plain: bool, are_pools: bool = False
) -> Iterator[tuple[LevelTerm, bool]]:
    """Each term that the rows might have, and whether it was named."""
    places = list(_places(rows, structure, plain))
    taken = {"", "covariates", "curves", "biased estimates", "drift", *(each.name for each in places)}

    def unique(name: str, kind: str) -> str:
        """One column may serve twice, and a fit knows its terms by name."""
        while name in taken:
            name += f" ({kind})"
        taken.add(name)
        return name

    sources = {} if rows.within is None else {WITHIN: structure.within or "within"}
    sources |= dict(enumerate(rows.factors.names if rows.factors else ()))
    factors = [Factor.of(unique(name, "factor"), rows, source) for source, name in sources.items()]
    units = None if rows.within is None else factors[0]
    yield from ((each, True) for each in factors)

    if rows.time is not None and not np.isnan(rows.time).all():
        times, period = np.unique(rows.time, return_inverse=True)
        period, times = np.where(np.isnan(rows.time), -1, period), times[~np.isnan(times)]
        over = structure.over or "over"
        for owner in [units] if plain else [units, *(each for each in [None, *factors] if each is not units)]:
            name = over if owner is None else f"{owner.name} × {over}"
            series = Series.of(unique(name, "series"), owner, times, period, structure.dates)
            if series.known:
                yield series, owner is units
    yield from ((each, True) for each in places)
    if not plain:
        for first, second in combinations(factors, 2):
            if are_pools or _may_repeat(first, second):
                yield first.crossed(unique(f"{first.name} × {second.name}", "pairs"), second), False


def _places(rows: Rows, structure: Structure, plain: bool) -> Iterator[LevelTerm]:
    """SciPy's trees and sparse solvers are loaded only if some row has a place."""
    if rows.place is not None and not np.isnan(rows.place).all():
        from shrinkwise.prior.terms.points import Points

        yield Points(f"place ({structure.near})", rows.place, plain)
    if rows.area is not None and structure.neighbours is not None and rows.area.codes.max() >= 0:
        from shrinkwise.prior.terms.areas import Areas, Map

        whole = Map(structure.neighbours, rows.area.compact().names)
        yield Areas(f"neighbours of {structure.near}", rows.area, whole)


def _may_repeat(first: Factor, second: Factor) -> bool:
    """A glimpse at the rows of some levels spares a long table the sorting of all its pairs."""
    step = len(first.codes) // _GLIMPSE
    if step < 2 or first.size < 1000 * step:
        return True
    at = np.flatnonzero((np.arange(first.size) % step == 0)[first.codes])
    return len(np.unique(first.codes[at] * second.size + second.codes[at])) < (1 - _REPEATS / 3) * len(at)


def _is_repeated(term: LevelTerm, chosen: list[LevelTerm]) -> bool:
    """Whether a chosen factor divides the rows in the same way."""
    alike = (other for other in chosen if isinstance(other, Factor) and other.size == term.size)
    return any(term.enclosing(other.codes) is not None for other in alike)
