"""Which rows to show when there are too many, and what to call them."""

from collections.abc import Callable
from typing import TypeAlias
from unicodedata import category

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

Namer: TypeAlias = Callable[[Codes], list[str]]
_LONGEST_NAME = 80


def namer(result: Estimates, label: Column) -> Namer:
    """Name rows by a column or an array, or else by their numbers. Only the names that are shown are read."""
    if label is None:
        return lambda at: [f"row {place + 1}" for place in at]
    columns = result.table.columns()
    natives = [columns.native(key, "label") for key in columns.keys(label)]

    def names(at: Codes) -> list[str]:
        cells = zip(*(_cells(native, at) for native in natives), strict=True)
        return [
            shortened(" ".join(map(_text, row)).strip(), _LONGEST_NAME) or f"row {place + 1}"
            for place, row in zip(at, cells, strict=True)
        ]

    return names


def quoting(names: Namer) -> Namer:
    return lambda at: [f'"{name}"' for name in names(at)]


def _cells(native: Column, at: Codes) -> list[object]:
    import narwhals as nw

    series = nw.from_native(native, series_only=True, pass_through=True)
    return series[at].to_list() if isinstance(series, nw.Series) else np.asarray(native)[at].tolist()


def _text(cell: object) -> str:
    """Control characters can't be drawn, nor written in XML."""
    if cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT")):
        return ""
    return "".join(" " if category(each) in ("Cc", "Cs", "Cn") else each for each in str(cell))


def shortened(name: str, length: int) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"


def largest(values: Array, count: int) -> Codes:
    """The positions of the largest values that aren't missing, the largest first."""
    at = np.flatnonzero(~np.isnan(values))
    if len(at) > count:
        at = np.sort(at[np.argpartition(-values[at], count)[:count]])
    return at[np.argsort(-values[at], kind="stable")]


def sample(at: Codes, count: int) -> Codes:
    """A fixed random choice, or all of them if they are few."""
    return at if len(at) <= count else np.sort(np.random.default_rng(0).choice(at, count, replace=False))


def moved_most(result: Estimates, count: int) -> Codes:
    moves = np.abs(result.settings.scale.from_user(result.estimate) - result.rows.value)
    return largest(np.where(result.estimate != result.raw, moves, np.nan), count)
