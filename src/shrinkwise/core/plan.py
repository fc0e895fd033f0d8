"""Fitting as a series of passes over rows that may be anywhere.

A plan is a generator. For each pass it yields a function that summarises a chunk of rows, and is sent
the merged summary of all the chunks::

    def mean() -> Plan[float]:
        total, count = yield lambda rows: (rows.value.sum(), len(rows))
        return total / count

So one plan serves arrays, streamed files and clusters, and many plans can share each pass.
"""

from collections.abc import Callable, Generator, Iterable
from functools import partial, reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np

from shrinkwise.core.parallel import in_parallel
from shrinkwise.core.rows import LONG_TABLE, Rows

T = TypeVar("T")
Summarise: TypeAlias = Callable[[Rows], Any]
Scan: TypeAlias = Callable[[Summarise], Any]
Plan: TypeAlias = Generator[Summarise, Any, T]


def merge(first: Any, second: Any) -> Any:
    """Merge two summaries: tuples by position, dicts by key, others with `+`. None summarises no rows."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return tuple(map(merge, first, second))
    if isinstance(first, dict):
        return first | {key: merge(first.get(key), summary) for key, summary in second.items()}
    return first + second


def merge_all(summaries: Iterable[Any]) -> Any:
    return reduce(merge, summaries, None)


@np.errstate(all="ignore")
def scan_rows(rows: Rows, summarise: Summarise) -> Any:
    """Make one pass over rows in memory, a cache-sized chunk at a time."""
    chunks = [chunk for _, chunk in rows.chunks]
    is_heavy = rows.covariates is not None or len(rows) > LONG_TABLE
    return merge_all(in_parallel(summarise, chunks, len(rows)) if is_heavy else map(summarise, chunks))


def run(plan: Generator[Any, Any, T], scan: Callable[[Any], Any]) -> T:
    """Answer each of a plan's requests with `scan`."""
    summary = None
    while True:
        try:
            summarise = plan.send(summary)
        except StopIteration as finished:
            return finished.value
        summary = scan(summarise)


def gather() -> Plan[Rows]:
    """Fetch the rows themselves, in no set order. Only for plans that know there are few."""
    return Rows.concatenate((yield lambda rows: [rows]))


def prepared(plan: Plan[T], prepare: Callable[[Rows], Rows]) -> Plan[T]:
    """Show `plan` each chunk only after `prepare` has changed or filtered it."""
    summary = None
    while True:
        try:
            summarise = plan.send(summary)
        except StopIteration as finished:
            return finished.value
        summary = yield partial(_summarise_prepared, summarise, prepare)


def _summarise_prepared(summarise: Summarise, prepare: Callable[[Rows], Rows], rows: Rows) -> Any:
    rows = prepare(rows)
    return summarise(rows) if len(rows) else None
