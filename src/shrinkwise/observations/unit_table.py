"""The table that has a row for each unit: made from the raw rows, or the user's own with theirs joined on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.core.labels import Labels
from shrinkwise.errors import InputError
from shrinkwise.observations.raw_rows import RawRows
from shrinkwise.observations.unit_sums import UnitSums
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.factorise import as_labels, factorise, joint_codes
from shrinkwise.tables.frames import Frame, frame_of, require_free, stacked, taken


class UnitColumns(Columns):
    """A table of units that also has each column of the raw rows that is constant within every unit."""

    def __init__(self, frame: Frame, raw: RawRows) -> None:
        super().__init__(frame)
        self._units, self._raw = Columns(frame), raw
        self.names = raw.columns.names | self.names

    def _series(self, name: str) -> Any:
        if self.has(name) and not self._units.has(name):
            sums, _ = replace(self._raw, factors={}, labels={name: name}, numbers={}).sums()
            self._units = Columns(unit_table(sums, self._raw, self._units)[0])
        return (self._units._series if self.has(name) else super()._series)(name)


def unit_table(sums: UnitSums, raw: RawRows, table: Columns) -> tuple[Frame, Codes]:
    """The table, and the place of each of its rows in `sums`: -1 if it has no raw rows.

    If `sums` has periods and `table` has none, each of its rows stands for every period.
    """
    periods = {name: column for name, column in sums.ids.items() if not table.has(name)}
    columns = {**periods, **{name: each.mean for name, each in sums.numbers.items()}, **sums.labels}
    if table.frame is None:
        return frame_of(columns, raw.columns.frame), np.arange(len(sums))
    for name in raw.unit:
        if not table.has(name):
            raise InputError(f'the table of units has no column "{name}" to join on; name it as in the rows')
    if not len(table):
        raise InputError("the table of units has no rows")
    owners = _owners({name: column for name, column in sums.ids.items() if name not in periods}, table)
    entries = np.flatnonzero(owners >= 0)
    alone = np.flatnonzero(np.bincount(owners[entries], minlength=len(table)) == 0)
    rows, at = np.append(owners[entries], alone), np.append(entries, np.full(len(alone), -1))
    order = np.argsort(rows, kind="stable")
    frame = table.frame
    if periods:
        repeated = {each.name: taken(each.to_native(), rows[order]) for each in frame.iter_columns()}
        frame = frame_of(repeated, frame)
    require_free(frame.columns, columns)
    return (_joined(frame, columns, at[order]) if columns else frame), at[order]


def _joined(frame: Frame, columns: Mapping[str, Any], at: Codes) -> Frame:
    """Add to each row of `frame` the entries of `columns` at its place in `at`; nothing where that is -1."""
    import narwhals as nw

    added = frame_of({name: taken(column, np.maximum(at, 0)) for name, column in columns.items()}, frame)
    if at.min() < 0:
        found = nw.new_series("found", at >= 0, backend=frame.implementation)
        added = added.select(nw.when(found).then(nw.col(name)).alias(name) for name in columns)
    return frame.with_columns(added.iter_columns())


def _owners(ids: Mapping[str, Any], table: Columns) -> Codes:
    """The row of `table` that has each entry's ids, or -1. No time is a time like any other."""
    codes, size = joint_codes([_common(table.native(name, "unit"), ids[name]) + 1 for name in ids])
    rows, own = np.full(size, -1), codes[: len(table)]
    rows[own] = np.arange(len(table))
    owners = rows[codes[len(table) :]]
    if np.bincount(own).max() == 1 and owners.max() >= 0:
        return owners
    wanted = table.labels(list(ids), "unit")
    if (repeats := np.bincount(wanted.codes + 1)[1:] > 1).any():
        first, second = np.flatnonzero(wanted.codes == repeats.argmax())[:2] + 1
        raise InputError(
            f'the table of units has "{wanted.names[repeats.argmax()]}" in rows {first} and {second}; '
            "give each unit one row",
            int(first),
        )
    if owners.max() < 0 and len(wanted.names):
        raise InputError(
            f'no id in the rows, such as "{as_labels(list(ids.values())).names[0]}", is in the table of '
            f'units, which has ids such as "{wanted.names[0]}"; write them alike in both'
        )
    return owners


def _common(*both: Any) -> Codes:
    """Codes for the rows of one column and then the other's. Those of unlike types are compared as text."""
    types = {(type(each), str(getattr(each, "dtype", getattr(each, "type", "")))) for each in both}
    if len(types) == 1 and "object" not in types.pop()[1].lower():
        return factorise(stacked(both))[0]
    return Labels.concatenate([as_labels([each]) for each in both]).codes
