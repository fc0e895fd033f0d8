"""Find the rows of a file that pool other rows, by their arithmetic and never by their names.

A pool's size is the sum of its parts' sizes, and its mean is their weighted mean. A row can match by
chance too, so each match is judged by its false discovery rate among the rows that it was tried for.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from shrinkwise.cli.pools import Pooling
from shrinkwise.core.arrays import Array

# False discovery rates under which a match is a total, and under which it is worth a question.
_CERTAIN, _POSSIBLE = 1e-3, 0.02
# In a longer table only so many of the largest rows can be totals. The others are summed by their labels.
MAX_CANDIDATES = 2**17
_SUMS = ["size", "square", "weight", "amount", "rounding", "parts", "gaps"]


@dataclass(frozen=True)
class Totals:
    """Rows, as the file numbers them."""

    certain: set[int]
    possible: set[int]


def find_totals(batches: Iterable[dict[Pooling, pl.DataFrame]]) -> Totals:
    """Search a table whose batches give, for each way of pooling, what `Pooling.read` does and any labels."""
    tables: dict[Pooling, pl.DataFrame] = {}
    for batch in batches:
        for pooling, rows in batch.items():
            tables[pooling] = _folded(pl.concat([tables[pooling], rows]) if pooling in tables else rows)
    certain: set[int] = set()
    while True:
        # With the subtotals gone, the totals over them come to add up.
        found = [match for pooling, rows in tables.items() for match in _matches(rows, pooling, certain)]
        if not (new := {row for row, sure in found if sure}):
            return Totals(certain, {row for row, _ in found})
        certain |= new


def _folded(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep memory bounded. A sum of rows has the row number 0."""
    if len(rows) <= 2 * MAX_CANDIDATES:
        return rows
    sizes = rows["size"].to_numpy() * (rows["row"] > 0).to_numpy()
    large = pl.Series(sizes > np.partition(sizes, -MAX_CANDIDATES)[-MAX_CANDIDATES])
    small, labels = rows.filter(~large).with_columns(row=pl.lit(0, pl.Int64)), _labels(rows)
    while len(sums := small.group_by("row", *labels).agg(pl.col(_SUMS).sum())) > MAX_CANDIDATES:
        labels.remove(max(labels, key=lambda name: sums[name].n_unique()))
    return pl.concat([rows.filter(large), sums], how="diagonal")


def _labels(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.isdecimal() and not rows[name].has_nulls()]


def _matches(rows: pl.DataFrame, pooling: Pooling, known: set[int]) -> Iterator[tuple[int, bool]]:
    """Yield each row that may be a total, and whether it surely is."""
    rows = rows.filter(~pl.col("row").is_in(list(known)))
    if len(rows) < 3:
        return
    search = _Search({name: rows[name].to_numpy() for name in ("row", "mean", "error", *_SUMS)}, pooling)
    yield from search.among(np.zeros(len(rows), np.intp), 1)
    if pooling.has_groups:
        groupings = [*_labelled(rows), *search.runs()]
        for groups in groupings:
            yield from search.among(groups, len(groupings))


def _labelled(rows: pl.DataFrame) -> Iterator[Array]:
    """Group by each column of labels, and by the two, three, ... that have the fewest."""
    columns = [np.unique(rows[name].to_numpy(), return_inverse=True)[1] for name in _labels(rows)]
    joint = np.zeros(len(rows), np.intp)
    for groups in sorted(filter(np.any, columns), key=np.max):
        yield groups
        finer = np.unique(joint * len(rows) + groups, return_inverse=True)[1]
        if finer.max() > max(joint.max(), groups.max()):
            yield finer
        joint = finer


class _Search:
    def __init__(self, rows: dict[str, Array], pooling: Pooling) -> None:
        self._rows, self._pooling = rows, pooling
        self._size = np.where(rows["row"] > 0, rows["size"], 0)
        self._order = np.argsort(self._size, kind="stable")
        # How far apart rows' means are, were they of size 1.
        known = ~np.isnan(rows["mean"])
        means = rows["mean"][known] if known.any() else np.zeros(1)
        self._spread = 1.5 * np.median(np.abs(means - np.median(means))) * np.sqrt(np.median(rows["size"]))

    def runs(self) -> Iterator[Array]:
        """Group the rows into runs that each end with their sum, going down the table and going up it."""
        rows, largest = self._rows, self._size.max()
        for step in (1, -1) if rows["row"].all() else ():
            ends, total, rounding = np.zeros(len(self._size) + 1, np.intp), 0.0, 0.0
            for index, (size, error) in enumerate(
                zip(rows["size"][::step], rows["rounding"][::step], strict=True)
            ):
                total, rounding = total + size, rounding + error
                if total > size > 0 and (total - 2 * size) ** 2 <= 3 * rounding:
                    ends[index + 1], total, rounding = 1, 0.0, 0.0
                elif total > 2 * largest:
                    break
            if ends[:-1].any():
                yield ends.cumsum()[:-1][::step]

    def among(self, groups: Array, tries: int) -> Iterator[tuple[int, bool]]:
        """Compare each group with its own largest row, and with the rows of its size outside it."""
        rows, size, ordered = self._rows, self._size, self._size[self._order]
        sums = {name: np.bincount(groups, rows[name]) for name in _SUMS}
        top = np.zeros(len(sums["size"]), np.intp)
        top[groups[self._order]] = self._order
        # A total may stand twice, under two names.
        is_top = (size == size[top[groups]]) & (rows["amount"] == rows["amount"][top[groups]]) & (size > 0)
        rest = {name: sums[name] - np.bincount(groups, rows[name] * is_top) for name in _SUMS}
        inside = np.flatnonzero(
            is_top & (size < 2 * rest["size"][groups]) & (2 * size > rest["size"][groups])
        )
        sure = yield from self._judge(inside, groups[inside], rest, len(inside) * tries, groups)
        if len(sure) and len(top) > 1:
            # Among groups that have totals, a group of one row has it twice.
            pairs = np.flatnonzero(is_top & ((sums["parts"] == 2) & (rest["parts"] == 0))[groups])
            pairs = pairs[np.argsort(groups[pairs], kind="stable")].reshape(-1, 2)
            is_last = sure[0] == np.flatnonzero(groups == groups[sure[0]])[-1]
            yield from ((int(row), True) for row in rows["row"][pairs[:, int(is_last)]])
        rivals = ordered.searchsorted(2 * sums["size"]) - ordered.searchsorted(sums["size"] / 2)
        first = ordered.searchsorted(sums["size"] - np.sqrt(3 * sums["rounding"]))
        group = np.repeat(np.flatnonzero(rivals), 3)
        outside = self._order[np.minimum(first[group] + np.arange(len(group)) % 3, len(size) - 1)]
        apart = groups[outside] != group
        yield from self._judge(
            outside[apart], group[apart], sums, rivals[sums["parts"] > 1].sum() * tries, None
        )

    def _judge(
        self, index: Array, group: Array, sums: dict[str, Array], tries: int, groups: Array | None
    ) -> Generator[tuple[int, bool], None, Array]:
        """Test rows against groups: their own, if `groups` is given. Return the places of the sure ones."""
        pooling = self._pooling
        row, pool = (
            {name: each[index] for name, each in self._rows.items()},
            {name: each[group] for name, each in sums.items()},
        )
        with np.errstate(all="ignore"):
            excess, mean = row["size"] - pool["size"], pool["amount"] / pool["weight"]
            rounding = np.minimum(np.sqrt(3 * (pool["rounding"] + row["rounding"])), pool["size"] / 10)
            off, se = np.abs(row["mean"] - mean), self._spread / np.sqrt(row["size"])
            # Rounded sizes are the weights of a mean, but the denominator of a rate.
            error = 2 * row["error"] + rounding / pool["size"] * (np.abs(mean) if pooling.is_rate else se)
            agrees = (off <= error + 1e-9 * np.abs(mean)) | pooling.has_no_mean
            exact = (np.abs(excess) <= rounding) & agrees
            # A total takes in the rows that are suppressed, and other weights give nearly the same pool.
            slack = np.maximum(rounding, pooling.slack * pool["size"])
            near = (-slack <= excess) & (excess <= slack + pool["gaps"] * pool["size"] / pool["parts"])
            near &= agrees | (pool["gaps"] > 0) | ~(off > pooling.mean_slack * se)
            chance = np.minimum((2 * np.abs(excess) + pooling.size_step) / (1.5 * pool["size"]), 1)
            chance *= np.fmin(
                (2 * off + np.maximum(2 * row["error"], pooling.count_step / row["size"])) / (2.5 * se), 1
            )
            if groups is None:
                near = exact
            else:
                # Few rows are as large as many others together, and a total is first or last among them.
                chance /= np.maximum(pool["size"] ** 2 / pool["square"] / 2, 1) ** 2
                padded = np.pad(groups, 1, constant_values=-1)
                at_edge = (padded[index] != group) | (padded[index + 2] != group)
                chance *= np.where(at_edge, 1, 3)
                if pooling.count_step and not groups.any():
                    chance = np.where(
                        exact & at_edge & (mean > 0), np.minimum(chance, _POSSIBLE / max(tries, 1)), chance
                    )
        found = np.flatnonzero((exact | near) & (pool["parts"] > 1) & (row["row"] > 0))
        found = found[np.argsort(chance[found])]
        # Benjamini and Hochberg's adjustment.
        rate = np.minimum.accumulate((chance[found] * tries / np.arange(1, len(found) + 1))[::-1])[::-1]
        found, sure = found[rate <= _POSSIBLE], (exact[found] & (rate <= _CERTAIN))[rate <= _POSSIBLE]
        yield from zip(row["row"][found].tolist(), sure.tolist(), strict=True)
        return index[found[sure]]
