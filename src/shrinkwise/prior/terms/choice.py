"""Which terms a table gets: those that were named, and under the default those that they suggest."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from shrinkwise.core.rows import Rows, Structure
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.factor import WITHIN, Factor, Levels, enclosing
from shrinkwise.prior.terms.near import place_terms
from shrinkwise.prior.terms.series import Series

# A term that wasn't named needs this share of the rows to repeat a level, or it is much like a row's own.
_REPEATS = 0.1
_GLIMPSE = 50_000


def choose_terms(
    rows: Rows,
    structure: Structure,
    predictor: Predictor,
    plain: bool,
    names: Collection[str] | None = None,
    count: int | None = None,
) -> list[Term]:
    """With `names`, the terms of an earlier fit, at other rows. `count` is how many rows these stand for."""
    terms: list[Term] = []
    for term, is_named in _candidates(rows, structure, plain, bool(count)):
        if (
            term.name in names
            if names is not None
            else _is_useful(term, is_named, terms, predictor, count or len(rows))
        ):
            terms.append(term)
    return terms


def _candidates(
    rows: Rows, structure: Structure, plain: bool, are_pools: bool
) -> Iterator[tuple[Term, bool]]:
    places = place_terms(rows, structure, plain)
    taken = {"", "covariates", "curves", "biased estimates", "drift", *(each.name for each in places)}

    def unique(name: str, kind: str) -> str:
        """One column may serve twice, and a fit knows its terms by name."""
        while name in taken:
            name += f" ({kind})"
        taken.add(name)
        return name

    sources = {} if rows.within is None else {WITHIN: structure.within or "within"}
    sources |= dict(enumerate(rows.factors.names if rows.factors else ()))
    factors = [
        Factor.of(unique(name, "factor"), *Levels.of(rows, source)) for source, name in sources.items()
    ]
    units = None if rows.within is None else factors[0]
    yield from ((each, True) for each in factors)

    if rows.time is not None and not np.isnan(rows.time).all():
        times, period = np.unique(rows.time, return_inverse=True)
        period, times = np.where(np.isnan(rows.time), -1, period), times[~np.isnan(times)]
        over = structure.over or "over"
        for owner in [units] if plain else [units, *(each for each in [None, *factors] if each is not units)]:
            name = over if owner is None else f"{owner.name} × {over}"
            series = Series.of(unique(name, "series"), owner, times, period, structure.dates)
            if len(series.empty.cells):
                yield series, owner is units
    yield from ((each, True) for each in places)
    if not plain:
        for first, second in combinations(factors, 2):
            if are_pools or _may_repeat(first, second):
                yield first.crossed(unique(f"{first.name} × {second.name}", "pairs"), second), False


def _may_repeat(first: Factor, second: Factor) -> bool:
    """A glimpse at the rows of some levels spares a long table the sorting of all its pairs."""
    step = len(first.codes) // _GLIMPSE
    if step < 2 or first.size < 1000 * step:
        return True
    at = np.flatnonzero((np.arange(first.size) % step == 0)[first.codes])
    return len(np.unique(first.codes[at] * second.size + second.codes[at])) < (1 - _REPEATS / 3) * len(at)


def _is_useful(term: Term, is_named: bool, chosen: list[Term], predictor: Predictor, count: int) -> bool:
    """A term is of no use if it can't be told from the intercept, the rows' own variance or another term."""
    assert term.codes is not None
    if term.size == 1 and predictor.design is not None:
        return False
    if not is_named and term.size > (1 - _REPEATS) * count:
        return False
    if isinstance(term, Series) and not term.has_gaps:
        return is_named and term.size < count and not _is_repeated(term, chosen)
    return not isinstance(term, Factor) or (term.size < count and not _is_repeated(term, chosen))


def _is_repeated(term: Factor | Series, chosen: list[Term]) -> bool:
    """Whether a chosen factor divides the rows in the same way."""
    return any(
        isinstance(other, Factor)
        and other.size == term.size
        and enclosing(term.codes, term.size, other.codes) is not None
        for other in chosen
    )
