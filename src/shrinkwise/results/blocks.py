"""Work out a function of many rows' posteriors, which have a column for each part of their prior.

Rows go a few thousand at a time. Those that repeat are done once, and a large plain table is interpolated.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, slices
from shrinkwise.core.lattice import Axis, Lattice
from shrinkwise.core.rows import Rows
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel

Reader: TypeAlias = Callable[[Part], Sequence[Any]]
"""It gives some columns: arrays with an entry for each row, or numbers."""

_BLOCK_CELLS, _LEAST_BLOCK = 2**17, 4096
_INTERPOLATED_ROWS, _INTERPOLATED_PARTS, _SAMPLE = 2**15, 4, 2**14
_VALUE_STEPS, _MOST_LOG_STEPS = 200, 96
_LOG_STEPS = {"noise": 0.125, "df": 0.25, "size": 0.25}


def blocks(part: Part) -> list[Part]:
    size = max(_BLOCK_CELLS // part.rule.parts, _LEAST_BLOCK)
    return [part[at] for at in slices(len(part.rows), size)] if len(part.rows) > size else [part]


def by_blocks(function: Reader, part: Part, reads: Sequence[Array] = ()) -> Sequence[Any]:
    """What `function(part)` gives. `reads` lists any other columns that it tells rows apart by."""
    if len(part.rows) <= _LEAST_BLOCK:
        return function(part)
    kind = None
    if _often_repeat(part.rows, 0.95):
        first, kind = _distinct([*_columns(part.rows).values(), *(each[part.at] for each in reads)])
        part = part[first]
    found = [[np.broadcast_to(each, len(block.rows)) for each in function(block)] for block in blocks(part)]
    columns = map(np.concatenate, zip(*found, strict=True))
    return [each if kind is None else each[kind] for each in columns]


@dataclass(frozen=True)
class Interpolated:
    """`function` for the parts of one table, read from a lattice where rows differ only in a few numbers.

    Given a part and its columns, `tolerance` says how far each may bend, as `Lattice` has it.
    """

    function: Reader
    tolerance: Callable[[Part, Array], Array]
    fitted: TableModel
    rows: Rows

    def __call__(self, part: Part) -> Sequence[Any]:
        is_many = len(part.rows) > _LEAST_BLOCK and part.rule.parts >= _INTERPOLATED_PARTS
        if not is_many or part.status != Status.OK or id(part.rule) not in self._lattices:
            return by_blocks(self.function, part)
        lattice, names = self._lattices[id(part.rule)]
        points = part.rows.value, *(np.log(getattr(part.rows, name)) for name in names)
        columns, missed = lattice.read(points, range(lattice.columns))
        if len(missed):
            for column, exact in zip(columns, by_blocks(self.function, part[missed]), strict=True):
                column[missed] = exact
        return columns

    @cached_property
    def _lattices(self) -> dict[int, tuple[Lattice, list[str]]]:
        """By rule. Each spans a sample of the rule's rows."""
        others = _columns(replace(self.rows, size=None, df=None, loss_weight=None, truth=None, skip=None))
        for each in list(others.values())[2:]:
            if not isinstance(each, np.ndarray) or (each != each[0]).any():
                return {}
        # Irregular steps, as a table may repeat a pattern.
        stride = max(len(self.rows) / _SAMPLE * math.log(3), 1)
        sample, found = self.rows[np.arange(0, len(self.rows) - 1, stride).astype(np.intp)], {}
        for part in self.fitted.map_parts(lambda part: part, sample):
            rows, count = part.rows, len(part.rows) * stride
            if part.status != Status.OK or count < _INTERPOLATED_ROWS or _often_repeat(rows, 0.3):
                continue
            names = [
                "noise",
                *["df"] * (rows.df is not None),
                *["size"] * (rows.size is not None and part.rule.reads_size),
            ]
            axes = [
                ValueAxis.of(rows.value, _VALUE_STEPS),
                *(_log_axis(getattr(rows, name), _LOG_STEPS[name]) for name in names),
            ]
            if math.prod(axis.size for axis in axes) < min(2 * count, 2**20):
                found[id(part.rule)] = self._lattice(part, axes, names), names
        return found

    def _lattice(self, part: Part, axes: list[Axis], names: list[str]) -> Lattice:
        def with_tolerances(block: Part) -> list[Array]:
            columns = np.array(np.broadcast_arrays(*self.function(block)))
            return [*columns, *self.tolerance(block, columns)]

        def at_nodes(value: Array, *logs: Array) -> list[Array]:
            nodes = part[np.zeros(len(value), np.intp)]
            varied: dict[str, Any] = dict(zip(names, np.exp(logs), strict=True))
            nodes = replace(nodes, rows=replace(nodes.rows, value=value, **varied))
            return np.split(np.array(by_blocks(with_tolerances, nodes)), 2)

        return Lattice(at_nodes, axes, len(self.function(part[:1])))


@dataclass(frozen=True)
class ValueAxis(Axis):
    """Knots that are even in arsinh((value − middle)/unit). Between them the value itself is the scale."""

    middle: float
    unit: float
    ends: tuple[float, float]

    @staticmethod
    def of(value: Array, steps: int) -> "ValueAxis":
        low, lower, middle, upper, high = np.quantile(value, [0, 0.25, 0.5, 0.75, 1])
        unit = max((upper - lower) / 2, 1e-6 * (high - low), 1e-300)
        even = Axis.spanning(np.arcsinh((low - middle) / unit), np.arcsinh((high - middle) / unit), steps)
        return ValueAxis(even.start, even.step, even.size, middle, unit, (low, high))

    @cached_property
    def knots(self) -> Array:
        return np.clip(
            self.middle + self.unit * np.sinh(self.start + self.step * np.arange(self.size)), *self.ends
        )

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.knots)

    def cell(self, x: Array) -> Codes:
        return super().locate(np.arcsinh((x - self.middle) / self.unit))[0]

    def locate(self, x: Array) -> tuple[Codes, Array]:
        knot = self.cell(x)
        return knot, (x - self.knots.take(knot)) / self.widths.take(knot)


def _log_axis(column: Array, step: float) -> Axis:
    logs = np.nan_to_num(np.log(column), posinf=0, neginf=0)
    return Axis.spanning(logs.min(), logs.max(), min(int(np.ptp(logs) / step) + 2, _MOST_LOG_STEPS))


def _columns(rows: Rows) -> dict[str, Any]:
    """A part's rows are all in one `by` group."""
    return replace(rows, by=None).columns()


def _often_repeat(rows: Rows, share: float) -> bool:
    """Whether under this share of the first rows are distinct."""
    plain = all(isinstance(each, np.ndarray) and each.ndim == 1 for each in _columns(rows).values())
    return plain and len(np.unique(rows.value[:8192] + rows.noise[:8192])) < share * min(len(rows), 8192)


def _distinct(columns: list[Array]) -> tuple[Codes, Codes]:
    """The first row of each kind, and each row's kind. Sorting a blend of the columns joins them."""
    order = np.argsort(sum(np.nan_to_num(each) * np.pi**power for power, each in enumerate(columns)))
    new = np.append(True, np.any([np.diff(each[order]) != 0 for each in columns], axis=0))
    kind = np.empty(len(order), np.intp)
    kind[order] = np.cumsum(new) - 1
    return order[new], kind
