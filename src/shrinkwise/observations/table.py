"""Read a whole table into memory, safe from later changes to the caller's arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.models.settings import Scale
from shrinkwise.observations.arguments import columns_of
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.unit_table import UnitColumns
from shrinkwise.observations.units import Units, find_units
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.frames import Frame, frame_of, stacked
from shrinkwise.tables.sources import Source

# Up to this many numbers, a copy costs nothing that anyone would notice.
_COPIED_CELLS = 2**22


@dataclass(frozen=True)
class Table:
    frame: "Frame | None"
    rows: Rows
    borrowed: bool
    """Whether the rows are the caller's own arrays, too large to be worth copying."""
    layout: Layout
    """The names of the columns that were read."""
    units: Units | None = None
    """What is known of the raw rows, if they were `Grouped`."""

    def columns(self) -> Columns:
        """For reading more arguments that go with these rows."""
        columns = UnitColumns(self.units.frame, self.units.raw) if self.units else Columns(self.frame)
        columns.require_length(len(self.rows), "the result")
        return columns


def opened(layout: Layout, data: Any, *, fitting: bool) -> tuple[Layout, Columns, Units | None]:
    """The table that has a row for each result, and the layout that reads it."""
    if not isinstance(layout.observed, Grouped):
        return layout, columns_of(data), None
    units = find_units(layout, layout.observed, data, fitting=fitting)
    return units.layout, Columns(units.frame), units


def read_table(layout: Layout, columns: Columns, scale: Scale, units: Units | None = None) -> Table:
    rows = layout.read(columns, scale)
    if not len(rows):
        raise InputError("the table has no rows")
    arrays = {name: each for name, each in rows.columns().items() if isinstance(each, np.ndarray)}
    cells = sum(each.size for each in arrays.values()) + (
        rows.covariates.numbers.size if rows.covariates else 0
    )
    if columns.took_arrays and cells <= _COPIED_CELLS:
        copies: dict[str, Any] = {name: each.copy() for name, each in arrays.items()}
        if rows.covariates:
            copies["covariates"] = replace(rows.covariates, numbers=rows.covariates.numbers.copy(order="K"))
        rows = replace(rows, **copies)
    saved = units.saved(layout) if units else layout.without_arrays(columns)
    return Table(columns.frame, rows, columns.took_arrays and cells > _COPIED_CELLS, saved, units)


def gather(source: Source, names: list[str]) -> Any:
    """Bring some columns of a table that is read in pieces into memory."""
    pieces = source.scan(lambda piece: {name: [piece.native(name, name)] for name in names})
    if pieces is None:
        raise InputError("the table has no rows")
    return frame_of({name: stacked(pieces[name]) for name in names}, source.sample()).to_native()
