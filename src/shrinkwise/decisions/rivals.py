"""Rows that are compared with the others of their group."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, slices
from shrinkwise.core.labels import Labels
from shrinkwise.decisions.joint import Joint
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

_DRAWN_AT_ONCE = 10_000_000
_DRAWN_VALUES = 4_000_000


def rival_groups(result: Estimates, within: Column) -> Labels:
    """Groups are `within`; or else those of the fit's `within` or `by`; or else the whole table."""
    if within is not None:
        return result.table.columns().labels(within, "within")
    by, own = result.rows.by, result.rows.within
    if by is None or own is None:
        return by or own or Labels.alike(len(result), "all")
    # A name that recurs under `by` is another group.
    pairs = (by.codes + 1) * len(own.names) + own.codes
    _, first, codes = np.unique(pairs, return_index=True, return_inverse=True)
    return Labels(np.where(own.codes < 0, -1, codes), np.append(own.names, "")[own.codes[first]])


def equal_groups(groups: Labels, known: Mask, most_rows: int) -> Iterator[Codes]:
    """The positions of the `known` rows, as arrays of groups × members for groups of one size."""
    at = np.flatnonzero(known & (groups.codes >= 0))
    sizes = np.bincount(groups.codes[at])[groups.codes[at]]
    at = at[np.argsort(sizes * len(groups.names) + groups.codes[at], kind="stable")]
    distinct, counts = np.unique(sizes, return_counts=True)
    for size, alike in zip(distinct.tolist(), np.split(at, counts.cumsum()), strict=False):
        table = alike.reshape(-1, size)
        yield from (table[some] for some in slices(len(table), max(most_rows // size, 1)))


def draw_count(rows: int) -> int:
    return int(np.clip(_DRAWN_VALUES // rows, 1000 if rows <= 100_000 else 200, 100_000))


def simulated(joint: Joint, tables: list[Codes]) -> Iterator[tuple[int, Array, float]]:
    """Batches of joint draws, with a fixed seed, for tables of groups × members.

    Each is a table's number, draws × groups × members, and the share of all the draws that these are.
    """
    size, ends = len(joint.mean), np.cumsum([each.size for each in tables])
    count = draw_count(size) if tables else 0
    step = max(_DRAWN_AT_ONCE // size, 1)
    for start in range(0, count, step):
        at = np.concatenate(tables, axis=None)
        drawn = joint.draw(np.random.SeedSequence(start), min(step, count - start), at)
        for number, (table, some) in enumerate(zip(tables, np.split(drawn, ends, axis=1), strict=False)):
            yield number, some.reshape(-1, *table.shape), len(drawn) / count
