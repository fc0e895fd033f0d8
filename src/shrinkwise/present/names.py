"""Cells as text that can be shown, and long names cut so that they stay unlike each other."""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import TypeAlias
from unicodedata import category, east_asian_width

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels
from shrinkwise.tables.columns import Column
from shrinkwise.tables.frames import as_series, is_missing, taken

Namer: TypeAlias = Callable[[Codes], list[str]]
"""Gives the text for the rows at some positions, so that only those that are shown are read."""


def cells(column: Column, at: Codes) -> list[str]:
    if isinstance(column, Labels):
        return [as_text(column.names[code]) if code >= 0 else "" for code in column.codes[at]]
    found = taken(column, at)
    return list(map(as_text, found.tolist() if isinstance(found, np.ndarray) else as_series(found).to_list()))


def time_cells(times: Array, dates: bool, at: Codes) -> list[str]:
    if not dates:
        return ["" if np.isnan(each) else f"{each:.15g}" for each in times[at]]
    texts = np.datetime_as_string(as_dates(times[at]), "auto")
    return ["" if each == "NaT" else each.replace("T", " ") for each in texts]


def as_dates(days: Array) -> NDArray[np.datetime64]:
    return np.round(days * 86_400).astype("datetime64[s]")


def as_text(cell: object) -> str:
    """Control characters can't be drawn, nor written in XML."""
    if is_missing(cell):
        return ""
    return "".join(" " if category(each) in ("Cc", "Cs", "Cn") else each for each in str(cell)).strip()


def shortened(names: list[str], width: int) -> list[str]:
    """Cut each name to `width` letters, keeping the place where it differs from the most similar one."""
    ordered = sorted(set(names))
    shared = [0, *starmap(_shared, pairwise(ordered)), 0]
    cut = {name: _cut(name, max(shared[i : i + 2]), width) for i, name in enumerate(ordered)}
    return [cut[name] for name in names]


def _shared(first: str, second: str) -> int:
    """How many letters two names begin with alike."""
    return next((i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first))


def _cut(name: str, shared: int, width: int) -> str:
    if _head(name, width) == name:
        return name
    head = _head(name, width - 1)
    if shared + 2 < len(head):
        return f"{head}…"
    head = _head(name, width // 3)
    room = width - width // 3 - 1
    ending = len(name) - len(_head(name[::-1], room))
    # Start at the word that differs, unless that leaves no room for the difference.
    start = max(name.rfind(" ", 0, shared) + 1, shared - room // 4)
    word = name.find(" ", ending - 1, start)
    rest = name[max(word, ending) :] if ending <= start else _cut(name[start:], 0, room)
    return f"{head.rstrip()}…{rest.lstrip()}"


def _head(name: str, width: int) -> str:
    """A Chinese character is as wide as two letters."""
    if name.isascii():
        return name[:width]
    widths = np.cumsum([1 + (east_asian_width(each) in "WF") for each in name[:width]])
    return name[: np.searchsorted(widths, width, "right")]
