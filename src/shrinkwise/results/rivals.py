"""Rows that are compared with the others of their group."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.core.labels import Labels
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.joint import Joint
from shrinkwise.tables.columns import Column

_DRAWN_AT_ONCE = 10_000_000
_DRAWN_VALUES = 4_000_000


def rival_groups(result: Estimates, within: Column) -> Labels:
    """Groups are `within`; or else those of the fit's `within` or `by`; or else the whole table."""
    if within is not None:
        return result.table.columns().labels(within, "within")
    return _crossed(result.rows.by, result.rows.within) or one_group(len(result))


def one_group(size: int) -> Labels:
    return Labels(np.zeros(size, np.intp), np.array(["all"]))


def _crossed(by: Labels | None, within: Labels | None) -> Labels | None:
    """A name that recurs under `by` is another group."""
    if by is None or within is None:
        return by or within
    pairs = (by.codes + 1) * len(within.names) + within.codes
    _, first, codes = np.unique(pairs, return_index=True, return_inverse=True)
    return Labels(np.where(within.codes < 0, -1, codes), np.append(within.names, "")[within.codes[first]])


def equal_groups(groups: Labels, known: Mask, most_rows: int) -> Iterator[Codes]:
    """The positions of the `known` rows, as arrays of groups × members for groups of one size."""
    at = np.flatnonzero(known & (groups.codes >= 0))
    sizes = np.bincount(groups.codes[at])[groups.codes[at]]
    at = at[np.argsort(sizes * len(groups.names) + groups.codes[at], kind="stable")]
    distinct, counts = np.unique(sizes, return_counts=True)
    for size, alike in zip(distinct.tolist(), np.split(at, counts.cumsum()), strict=False):
        table, step = alike.reshape(-1, size), max(most_rows // size, 1)
        yield from (table[start : start + step] for start in range(0, len(table), step))


def simulated(joint: Joint, tables: list[Codes]) -> Iterator[tuple[int, Array]]:
    """Batches of joint draws for tables of groups × members: a table's number, and draws × groups × members.

    The seed is fixed.
    """
    size, at = len(joint.mean), np.concatenate([each.ravel() for each in tables])
    count = int(np.clip(_DRAWN_VALUES // size, 1000 if size <= 100_000 else 200, 100_000))
    step, ends = max(_DRAWN_AT_ONCE // size, 1), np.cumsum([each.size for each in tables])
    for start in range(0, count, step):
        drawn = joint.draw(np.random.SeedSequence(start), min(step, count - start), at)
        for number, (table, some) in enumerate(zip(tables, np.split(drawn, ends, axis=1), strict=False)):
            yield number, some.reshape(-1, *table.shape)
