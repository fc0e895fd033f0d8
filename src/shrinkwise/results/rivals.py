"""Rows that are compared with the others of their group."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.core.labels import Labels
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.joint import Joint
from shrinkwise.tables.columns import Column

_DRAWN_VALUES = 4_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 1000, 100_000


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


def simulated(joint: Joint, members: Codes) -> Iterator[Array]:
    """Batches of joint draws, each as draws × groups × members. The seed is fixed."""
    count = int(np.clip(_DRAWN_VALUES // len(joint.mean), _FEWEST_DRAWS, _MOST_DRAWS))
    at, step = members.ravel(), max(_DRAWN_VALUES // members.size, 1)
    shared = joint.shared(at)
    for start in range(0, count, step):
        drawn = joint.draw(np.random.SeedSequence(start), min(step, count - start), at, shared)
        yield drawn.reshape(-1, *members.shape)
