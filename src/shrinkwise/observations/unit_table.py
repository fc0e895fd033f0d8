"""The table that has a row for each unit: made from the raw rows, or the user's own with theirs joined on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.core.labels import Labels
from shrinkwise.errors import InputError
from shrinkwise.observations.unit_sums import UnitSums
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.factorise import as_labels, joint_codes
from shrinkwise.tables.frames import Frame
from shrinkwise.tables.gathering import frame_of, joined


def unit_table(sums: UnitSums, unit: list[str], table: Columns, like: "Frame | None") -> tuple[Frame, Codes]:
    """The table, and the place of each of its rows in `sums`: -1 if it has no raw rows.

    `sums` may have a time as well as the ids in `unit`. If `table` has none, its rows stand for every period.
    """
    columns = {**{name: each.mean for name, each in sums.numbers.items()}, **sums.labels}
    if table.frame is None:
        return frame_of({**sums.ids, **columns}, like), np.arange(len(sums))
    for name in unit:
        if not table.has(name):
            raise InputError(f'the table of units has no column "{name}" to join on; name it as in the rows')
    if not len(table):
        raise InputError("the table of units has no rows")
    ids = {name: column for name, column in sums.ids.items() if table.has(name)}
    of_rows, of_entries, size = _codes(table, ids)
    if np.bincount(of_rows).max() > 1:
        _require_distinct(table.labels(list(ids), "unit"))
    if len(ids) == len(sums.ids):
        frame, at = table.frame, _places(of_rows, of_entries, size)
    else:
        rows, at = _each_period(of_rows, of_entries, size)
        frame = _rows(table.frame, rows)
        columns = {name: column for name, column in sums.ids.items() if name not in ids} | columns
    if at.max() < 0 and len(wanted := table.labels(list(ids), "unit").names):
        raise InputError(
            f'no id in the rows, such as "{as_labels(list(ids.values())).names[0]}", is in the table of '
            f'units, which has ids such as "{wanted[0]}"; write them alike in both'
        )
    return joined(frame, columns, at), at


def locate(table: Columns, ids: Mapping[str, Any]) -> Codes:
    """Find each row of `table` among entries with distinct `ids`; -1 if it isn't there."""
    return _places(*_codes(table, ids))


def _codes(table: Columns, ids: Mapping[str, Any]) -> tuple[Codes, Codes, int]:
    """Codes for the table's rows and for the entries, equal where their ids are; and a bound on them."""
    codes, size = joint_codes([_common(table.labels(name, "unit"), as_labels([ids[name]])) for name in ids])
    return codes[: len(table)], codes[len(table) :], size


def _common(first: Labels, second: Labels) -> Codes:
    """Codes for the rows of one and then the other. No label is a code like any other."""
    _, places = np.unique(np.concatenate([first.names, second.names]), return_inverse=True)
    of_first, of_second = (np.append(each + 1, 0) for each in np.split(places, [len(first.names)]))
    return np.append(of_first[first.codes], of_second[second.codes])


def _places(wanted: Codes, held: Codes, size: int) -> Codes:
    places = np.full(size, -1)
    places[held] = np.arange(len(held))
    return places[wanted]


def _each_period(of_rows: Codes, of_entries: Codes, size: int) -> tuple[Codes, Codes]:
    """Pair each row with every entry that has its ids, or else once with -1."""
    owners = _places(of_entries, of_rows, size)
    entries, alone = np.flatnonzero(owners >= 0), np.setdiff1d(np.arange(len(of_rows)), owners)
    rows, at = np.append(owners[entries], alone), np.append(entries, np.full(len(alone), -1))
    order = np.argsort(rows, kind="stable")
    return rows[order], at[order]


def _rows(frame: Frame, at: Codes) -> Frame:
    import narwhals as nw

    return nw.maybe_reset_index(frame[at])


def _require_distinct(ids: Labels) -> None:
    repeats = np.bincount(ids.codes + 1)[1:] > 1
    if repeats.any():
        first, second = (np.flatnonzero(ids.codes == repeats.argmax())[:2] + 1).tolist()
        raise InputError(
            f'the table of units has "{ids.names[repeats.argmax()]}" in rows {first} and {second}; '
            "give each unit one row"
        )
