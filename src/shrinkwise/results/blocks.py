"""Work out a function of many rows' posteriors, which have a column for each part of their prior.

Rows go a few thousand at a time. Those that repeat are done once, and a large plain table is interpolated.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, arcsinh, slices
from shrinkwise.core.lattice import Axis, Lattice
from shrinkwise.core.rows import Rows
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel

Reader: TypeAlias = Callable[[Part], Sequence[Any]]
"""It gives some columns: arrays with an entry for each row, or numbers."""

_BLOCK_CELLS, _LEAST_BLOCK = 2**17, 4096
_INTERPOLATED_ROWS, _SAMPLE = 2**15, 2**14
_VALUE_STEPS, _MOST_LOG_STEPS, _MOST_NODES = 200, 96, 2**20
# A step of this much in the log of each column leaves few cells too bent to use.
_LOG_STEPS = {"noise": 0.125, "df": 0.25, "size": 0.25}
_MAY_VARY = "value", *_LOG_STEPS, "loss_weight", "truth", "skip"


def blocks(part: Part) -> list[Part]:
    size = max(_BLOCK_CELLS // part.rule.parts, _LEAST_BLOCK)
    return [part[at] for at in slices(len(part.rows), size)] if len(part.rows) > size else [part]


def in_blocks(function: Reader, part: Part, reads: Sequence[Array] = ()) -> Sequence[Any]:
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
        is_many = len(part.rows) > _LEAST_BLOCK and part.rule.parts > 1
        if not is_many or part.status != Status.OK or id(part.rule) not in self._readers:
            return in_blocks(self.function, part)
        return self._readers[id(part.rule)](part)

    @cached_property
    def _readers(self) -> dict[int, Reader]:
        """By rule. Each lattice spans a sample of the rule's rows."""
        others = (each for name, each in _columns(self.rows).items() if name not in _MAY_VARY)
        if any(not isinstance(each, np.ndarray) or (each != each[0]).any() for each in others):
            return {}
        # Irregular steps, as a table may repeat a pattern.
        stride, found = max(len(self.rows) / _SAMPLE * math.log(3), 1), {}
        sample = self.rows[np.arange(0, len(self.rows) - 1, stride).astype(np.intp)]
        for part in self.fitted.map_parts(lambda part: part, sample):
            rows, count = part.rows, len(part.rows) * stride
            if part.status == Status.OK and count >= _INTERPOLATED_ROWS and not _often_repeat(rows, 0.3):
                read = _columns(rows if part.rule.reads_size else replace(rows, size=None))
                axes = {name: _log_axis(read[name], _LOG_STEPS[name]) for name in read if name in _LOG_STEPS}
                nodes = _VALUE_STEPS * math.prod(axis.size for axis in axes.values())
                if nodes < min(2 * count, _MOST_NODES):
                    found[id(part.rule)] = self._reader(part, axes, in_full=nodes < count / 16)
        return found

    def _reader(self, sample: Part, logs: dict[str, Axis], in_full: bool) -> Reader:
        first = self.function(sample[:1])
        varying = [i for i, each in enumerate(first) if np.ndim(each)]

        def at_nodes(value: Array, *points: Array) -> tuple[Array, Array]:
            nodes = sample[np.zeros(len(value), np.intp)]
            rows = replace(nodes.rows, value=value, **dict(zip(logs, np.exp(points), strict=True)))
            nodes, step = replace(nodes, rows=rows), values.widths[values.cell(value)]
            columns = np.array(np.broadcast_arrays(*self.function(nodes)))
            is_blind = nodes.prior().has_peak_near(value, rows.noise, step)
            return columns[varying], np.where(is_blind, -1, self.tolerance(nodes, columns)[varying])

        def read(part: Part) -> list[Any]:
            points = part.rows.value, *(np.log(getattr(part.rows, name)) for name in logs)
            (found, missed), columns = lattice.read(points, range(len(varying))), list(first)
            exact = in_blocks(self.function, part[missed]) if len(missed) else first
            for i, column in zip(varying, found, strict=True):
                column[missed], columns[i] = exact[i], column
            return columns

        values = ValueAxis.of(sample.rows.value, _VALUE_STEPS)
        lattice = Lattice(at_nodes, (values, *logs.values()), len(varying))
        if in_full:
            lattice.check(np.arange(values.size * math.prod(axis.size for axis in logs.values())))
        return read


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
        even = self.start + self.step * np.arange(self.size)
        return np.clip(self.middle + self.unit * np.sinh(even), *self.ends)

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.knots)

    def cell(self, x: Array) -> Codes:
        return super().locate(arcsinh((x - self.middle) / self.unit))[0]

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
