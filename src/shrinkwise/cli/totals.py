"""Find the rows of a file that pool other rows, by their arithmetic and never by their names.

A pool's size is the sum of its parts' sizes, and its mean is their weighted mean. A row can match by
chance too, so each match is judged by its false discovery rate among all the comparisons like it.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shrinkwise.cli.pools import Pooling
from shrinkwise.tables.factorise import joint_codes

# False discovery rates under which a match is a total, and under which it is worth a question.
_CERTAIN, _POSSIBLE = 1e-3, 0.02
# In a longer table only so many of the largest rows can be totals. The others are summed by their labels.
MAX_CANDIDATES, _FEW_CANDIDATES = 2**17, 2**11
# A row that weighs as much as so many equal ones stands out by that alone.
_MANY_PARTS = 5
_MOST_STUDIES = 1000

_SUMS = ["size", "square", "rounding", "parts", "weight", "amount", "gaps"]

AnyArray = NDArray[Any]
Sums = dict[str, AnyArray]
"""The columns that `_terms` gives, for rows or summed over groups."""


@np.errstate(all="ignore")
def find_totals(batches: Iterable[tuple[list[Pooling], pl.DataFrame]]) -> tuple[set[int], set[int]]:
    """Give the numbers of the rows that surely are totals, and of those that may be."""
    tables: dict[Pooling, pl.DataFrame] = {}
    for poolings, rows in batches:
        tables = {pooling: _extended(tables.get(pooling), _terms(rows, pooling)) for pooling in poolings}
    certain, possible, doubtful = set[int](), set[int](), set[int]()
    # With the subtotals gone, the totals over them come to add up.
    while True:
        known = list(certain | possible)
        found = [
            (row, sure and pooling.can_be_sure)
            for pooling, rows in tables.items()
            for row, sure in _matches(rows.filter(~pl.col("row").is_in(known)), pooling, len(tables))
        ]
        doubtful |= {row for row, _ in found}
        # What is found once a doubtful row has gone is doubtful too.
        if sure_rows := {row for row, sure in found if sure and not possible}:
            certain |= sure_rows
        elif new := doubtful - set(known):
            possible |= new
        else:
            return certain, possible


def _terms(rows: pl.DataFrame, pooling: Pooling) -> pl.LazyFrame:
    """Give each row's terms in the sums that a search needs."""
    size, mean = pl.col("size"), pl.col("mean")
    usable = size.is_between(0, 1e100, "none")
    whole = usable & (mean.abs() < 1e100)
    return (
        rows.lazy()
        .with_columns(
            size=pooling.size.value,
            mean=pooling.mean.value,
            error=pooling.mean.error,
            rounding=pooling.size.error,
        )
        .select(
            "row",
            "mean",
            "error",
            *_labels(rows),
            size=pl.when(usable).then(size).otherwise(0.0),
            square=pl.when(usable).then(size**2).otherwise(0.0),
            rounding=pl.when(usable).then(pl.col("rounding") ** 2 + (1e-12 * size) ** 2).otherwise(0.0),
            parts=pl.when(usable).then(1.0).otherwise(0.0),
            weight=pl.when(whole).then(size).otherwise(0.0),
            amount=pl.when(whole).then(size * mean).otherwise(0.0),
            gaps=(size.is_null() | mean.is_null()).cast(pl.Float64),
        )
    )


def _extended(table: pl.DataFrame | None, new: pl.LazyFrame) -> pl.DataFrame:
    """Add rows, and keep memory bounded. A sum of rows has the row number 0."""
    rows = new if table is None else pl.concat([table.lazy(), new], how="diagonal")
    size = pl.col("size") * (pl.col("row") > 0)
    sizes = rows.select(size).collect().to_series().to_numpy()
    if len(sizes) <= 2 * MAX_CANDIDATES:
        return rows.collect()
    labels = _labels(new.head(0).collect() if table is None else table)
    # With no labels there can be only totals of the whole table.
    kept = MAX_CANDIDATES if labels else min(MAX_CANDIDATES, _FEW_CANDIDATES)
    is_large = size > np.partition(sizes, -kept)[-kept]
    large = rows.filter(is_large).collect()
    while len(sums := _summed(rows.filter(~is_large), labels)) > MAX_CANDIDATES / 2:
        labels.remove(max(labels, key=lambda name: sums[name].n_unique()))
    return pl.concat([large, sums.with_columns(row=pl.lit(0, pl.Int64))], how="diagonal")


def _summed(rows: pl.LazyFrame, labels: list[str]) -> pl.DataFrame:
    return (rows.group_by(labels).agg(pl.col(_SUMS).sum()) if labels else rows.select(_SUMS).sum()).collect()


def _labels(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.isdecimal() and not rows[name].has_nulls()]


def _matches(table: pl.DataFrame, pooling: Pooling, ways: int) -> Iterator[tuple[int, bool]]:
    """Yield each row that may be a total, and whether it surely is."""
    if len(table) < 3:
        return
    rows = {name: table[name].to_numpy() for name in ("row", "mean", "error", *_SUMS)}
    search = _Search(rows, pooling)
    groupings = [*_labelled(table), *_runs(rows, pooling)] if pooling.has_groups else []
    for index, groups in enumerate([np.zeros(len(table), np.intp), *groupings]):
        tries = len(groupings) if index else 1
        yield from search.inside(groups, ways * tries)
        if pooling.count_step and index:
            yield from search.outside(groups, ways * tries)
        if pooling.precision_unit and len(table) <= _MOST_STUDIES:
            yield from search.random_effects(groups, tries)


def _labelled(rows: pl.DataFrame) -> Iterator[AnyArray]:
    """Group by each column of labels, and by the two, three, ... that have the fewest."""
    columns = [np.unique(rows[name].to_numpy(), return_inverse=True)[1] for name in _labels(rows)]
    joint = np.zeros(len(rows), np.intp)
    for groups in sorted(filter(np.any, columns), key=np.max):
        yield groups
        finer = joint_codes([joint, groups])[0]
        if finer.max() > max(joint.max(), groups.max()):
            yield finer
        joint = finer


def _runs(rows: Sums, pooling: Pooling) -> Iterator[AnyArray]:
    """Group the rows into runs that each end with their sum, going down the table and going up it."""
    largest = rows["size"].max()
    for step in (1, -1) if rows["row"].all() else ():
        starts, total, rounding = np.zeros(len(rows["row"]) + 1, np.intp), 0.0, 0.0
        pairs = zip(rows["size"][::step], rows["rounding"][::step], strict=True)
        for index, (size, error) in enumerate(pairs):
            total, rounding = total + size, rounding + error
            # A grand total may come before the first run.
            is_sum = total > size > 0 and (total - 2 * size) ** 2 <= 3 * rounding
            if is_sum or (index == 0 and size == largest):
                starts[index + 1], total, rounding = 1, 0.0, 0.0
            elif total > 2 * largest:
                break
        # In one column a few runs come about by chance, but not runs that fill the table.
        if starts[2:-1].any() and (pooling.count_step or starts[len(starts) * 3 // 4 :].any()):
            yield starts.cumsum()[:-1][::step]


class _Search:
    def __init__(self, rows: Sums, pooling: Pooling) -> None:
        self._rows, self._pooling = rows, pooling
        self._size = np.where(rows["row"] > 0, rows["size"], 0)

    @cached_property
    def _order(self) -> AnyArray:
        return np.argsort(self._size)

    @cached_property
    def _overview(self) -> tuple[AnyArray, AnyArray, float, float]:
        """The sizes and the means in order, the means' spread, and a typical size."""
        means = np.sort(self._rows["mean"][np.isfinite(self._rows["mean"])])
        spread = 1.5 * np.median(np.abs(means - np.median(means))) if len(means) else 0.0
        return np.sort(self._size), means, spread, np.median(self._rows["size"])

    def inside(self, groups: AnyArray, tries: int) -> Iterator[tuple[int, bool]]:
        """Compare each group's largest row with the rest of it. A total may stand twice, under two names."""
        rows, size = self._rows, self._size
        largest, amount = np.zeros((2, groups.max() + 1))
        np.maximum.at(largest, groups, size)
        is_top = (size == largest[groups]) & (size > 0)
        amount[groups[is_top]] = rows["amount"][is_top]
        is_top &= rows["amount"] == amount[groups]
        index = np.flatnonzero(is_top)
        rest = {name: np.bincount(groups, rows[name] * ~is_top) for name in ("size", "parts")}
        others, count = rest["size"][groups[index]], rest["parts"][groups[index]]
        if not len(index := index[(size[index] < 2 * others) & (2 * size[index] > others) & (count > 1)]):
            return
        rest |= {name: np.bincount(groups, rows[name] * ~is_top) for name in _SUMS if name not in rest}
        group, parts = groups[index], np.bincount(groups, rows["parts"])
        exact, near, chance = self._compare(index, {name: each[group] for name, each in rest.items()})
        # Few rows are as large as many others together, and a total is mostly first or last among them.
        effective_parts = rest["size"][group] ** 2 / rest["square"][group]
        chance /= np.maximum(effective_parts / 2, 1) ** 2
        padded = np.pad(groups, 1, constant_values=-1)
        at_edge = (padded[index] != group) | (padded[index + 2] != group)
        chance *= np.where(at_edge & exact, 1, 4)
        near &= exact | at_edge
        is_usual = parts[group[near]].sum() > 0.75 * parts[parts > 2].sum() > 0.25 * parts.sum()
        if not (is_usual or self._pooling.count_step):
            # Estimates are often ratios of small counts, whose many digits tell little.
            near &= effective_parts > _MANY_PARTS
        telling = exact & (rest["amount"][group] != 0) & (self._pooling.count_step > 0)
        if is_usual and parts[group[telling]].sum() > 0.75 * parts[parts > 2].sum():
            # Where nearly every group has its match, small counts tell together what none does alone.
            chance[exact] = chance[telling].prod()
        expected = chance * tries * len(index)
        if len(largest) == 1:
            # However small they are, two columns that add up over the whole table are worth a question.
            expected[telling] = np.minimum(expected[telling], _POSSIBLE)
        found, sure = _discoveries(exact, near, expected)
        yield from zip(rows["row"][index[found]].tolist(), sure.tolist(), strict=True)
        if is_usual and sure.sum() > max(np.count_nonzero(parts > 2) / 2, 1):
            # Then a group of one row has that row twice.
            twins = np.flatnonzero(is_top & ((parts == 2) & (rest["parts"] == 0))[groups])
            pairs = twins[np.argsort(groups[twins], kind="stable")].reshape(-1, 2)
            is_last = index[found[0]] == np.flatnonzero(groups == group[found[0]])[-1]
            yield from ((int(row), True) for row in rows["row"][pairs[:, int(is_last)]])

    def outside(self, groups: AnyArray, tries: int) -> Iterator[tuple[int, bool]]:
        """Compare each group with the few rows of its size that have another label."""
        ordered = self._size[self._order]
        sums = {name: np.bincount(groups, self._rows[name]) for name in _SUMS}
        rivals = _between(ordered, sums["size"] / 2, 2 * sums["size"]) * (sums["parts"] > 1)
        group = np.repeat(np.flatnonzero(rivals), 3)
        least = sums["size"] - np.sqrt(3 * sums["rounding"])
        place = ordered.searchsorted(least[group]) + np.arange(len(group)) % 3
        index, group = self._order[place[place < len(ordered)]], group[place < len(ordered)]
        exact, _, chance = self._compare(index, {name: each[group] for name, each in sums.items()})
        exact &= groups[index] != group
        found, sure = _discoveries(exact, exact, chance * tries * rivals.sum())
        yield from zip(self._rows["row"][index[found]].tolist(), sure.tolist(), strict=True)

    def random_effects(self, groups: AnyArray, tries: int) -> Iterator[tuple[int, bool]]:
        """Compare the rows at each group's ends with the pool that weights the rest by 1 / (se² + τ²).

        τ² is whatever gives the pool that row's precision. Any estimator's leaves Q near its degrees of
        freedom: Paule and Mandel (1982). With less weight than its parts, the row is never a sure total.
        """
        rows, at = self._rows, np.flatnonzero(self._rows["weight"] > 0)
        if (np.diff(groups[at]) != 0).sum() >= len(np.unique(groups[at])):
            return  # The groups are not blocks of rows, so have no ends.
        at = at[np.argsort(groups[at], kind="stable")]
        _, first, group, count = np.unique(groups[at], True, True, True)
        precision, mean = rows["size"][at] * self._pooling.precision_unit, rows["mean"][at]
        last, rounding = first + count - 1, rows["error"][at]
        # A fixed-effect pool may stand beside it.
        for end, beside in ((first, first), (last, last), (last, np.maximum(last - 1, first))):
            is_part = np.ones(len(at))
            is_part[end] = is_part[beside] = 0
            parts, tau_squared = np.bincount(group, is_part), np.zeros(len(count))
            for halving in range(1, 25):
                step = parts / precision[end] / 2**halving
                weights = is_part / (1 / precision + (tau_squared + step)[group])
                tau_squared += step * ((total := np.bincount(group, weights)) > precision[end])
            pool = np.bincount(group, weights * mean) / total
            q = np.bincount(group, weights * (mean - pool[group]) ** 2) / (parts - 1)
            off, error = np.abs(mean[end] - pool), 2 * rounding[end] + 0.05 / np.sqrt(total)
            near = (parts > 2) & (off <= error) & (np.abs(np.log(q)) < 0.5) & (precision[end] < 1.1 * total)
            # A study lies about as far from the pool as the rest, and is seldom as precise as it.
            chance = (off + rounding[end]) / np.sqrt(parts / total) * (np.abs(np.log(q)) + 0.1)
            rivals = np.bincount(group, is_part * (precision > precision[end][group]))
            # Three rows are tried, and that chance is rough, so it is taken four times over.
            expected = chance * (rivals + 0.5) / parts * 12 * tries * np.count_nonzero(parts > 2)
            found, _ = _discoveries(near, near, expected)
            yield from ((row, False) for row in rows["row"][at][end[found]].tolist())

    def _compare(self, index: AnyArray, pool: Sums) -> tuple[AnyArray, AnyArray, AnyArray]:
        """Say whether rows are their pools, or nearly, and the chance that a unit comes as close."""
        pooling, row = self._pooling, {name: each[index] for name, each in self._rows.items()}
        excess, mean = row["size"] - pool["size"], pool["amount"] / pool["weight"]
        off = np.abs(row["mean"] - mean)
        sizes, means, spread, typical_size = self._overview
        se = spread * np.minimum(np.sqrt(typical_size / row["size"]), 1)
        rounding = np.minimum(np.sqrt(3 * (pool["rounding"] + row["rounding"])), pool["size"] / 10)
        # Rounded sizes are the weights of a mean, but the denominator of a rate.
        error = 2 * row["error"] + rounding / pool["size"] * (np.abs(mean) if pooling.count_step else spread)
        agrees = off <= error + 1e-9 * np.abs(mean)
        # A total takes in the rows that are suppressed, and other weights give nearly the same pool.
        slack = np.maximum(rounding, pooling.slack * pool["size"])
        near = (-slack <= excess) & (excess <= slack + pool["gaps"] * pool["size"] / pool["parts"])
        near &= agrees | (pool["gaps"] > 0) | ~(off > (pooling.slack > 0) * se / 4)
        if pooling.surplus:
            has_many = pool["size"] ** 2 > _MANY_PARTS * pool["square"]
            is_more = (-rounding <= excess) & (excess <= pooling.surplus * pool["size"])
            near |= has_many & is_more & (off <= se / 4)
        step = np.maximum(pooling.size.step, slack / 2)
        blur = np.maximum(2 * row["error"], pooling.count_step / row["size"])
        # Values that recur in the table are coarse, whatever their digits.
        rivals = _between(sizes, row["size"] / 2, row["size"] * 2)
        by_size = (_between(sizes, row["size"], row["size"]) - 2) / np.maximum(rivals, 1)
        by_size = np.clip((2 * np.abs(excess) + step) / (1.5 * pool["size"]), np.maximum(by_size, 0), 1)
        by_mean = (_between(means, row["mean"], row["mean"]) - 2) / max(len(means), 1)
        by_mean = np.maximum(by_mean, 0 if pooling.count_step else 0.005)
        chance = by_size * np.fmin(np.maximum((2 * off + blur) / (2.5 * se), by_mean), 1)
        return (np.abs(excess) <= rounding) & agrees, near, chance


def _between(ordered: AnyArray, low: AnyArray, high: AnyArray) -> AnyArray:
    return ordered.searchsorted(high, "right") - ordered.searchsorted(low)


def _discoveries(exact: AnyArray, near: AnyArray, expected: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Give the matches that are unlikely to be chance, and which are sure: Benjamini and Hochberg (1995)."""
    found = np.flatnonzero(near)[np.argsort(expected[near])]
    rate = np.minimum.accumulate((expected[found] / np.arange(1, len(found) + 1))[::-1])[::-1]
    return found[rate <= _POSSIBLE], (exact[found] & (rate <= _CERTAIN))[rate <= _POSSIBLE]
