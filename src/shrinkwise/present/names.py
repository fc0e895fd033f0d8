"""What to call rows: by their labels, and by the groups and times that tell like labels apart."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, starmap
from typing import TypeAlias
from unicodedata import category, east_asian_width

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

Namer: TypeAlias = Callable[[Codes], list[str]]


@dataclass(frozen=True)
class TextColumn:
    """Only the cells that are shown are read."""

    heading: str
    cells: Namer


def label_columns(result: Estimates, label: Column) -> list[TextColumn]:
    if label is None:
        return []
    columns = result.table.columns()
    return [
        TextColumn(key if isinstance(key, str) else "Name", partial(_cells, columns.native(key, "label")))
        for key in columns.keys(label)
    ]


def unit_columns(result: Estimates) -> list[TextColumn]:
    """What the fit knows of whose row each is, and of when."""
    rows, structure = result.rows, result.settings.structure
    if structure is None:
        return []
    found = _of_labels((structure.within, rows.within), (structure.near, rows.area))
    if rows.time is not None:
        found.append(TextColumn(structure.over, partial(_times, rows.time, structure.dates)))
    return found


def group_columns(result: Estimates, by: str) -> list[TextColumn]:
    factors = result.rows.factors
    named = zip(factors.names, factors.labels, strict=True) if factors else ()
    return [*_of_labels((by, result.rows.by), *named), *unit_columns(result)]


def category_columns(result: Estimates) -> list[TextColumn]:
    covariates = result.rows.covariates
    if covariates is None:
        return []
    named = zip(covariates.names[covariates.numbers.shape[1] :], covariates.categories, strict=True)
    return _of_labels(*named)


def _of_labels(*named: tuple[str, Labels | None]) -> list[TextColumn]:
    return [TextColumn(name, partial(_labels, labels)) for name, labels in named if labels is not None]


def _cells(native: Column, at: Codes) -> list[str]:
    import narwhals as nw

    series = nw.from_native(native, series_only=True, pass_through=True)
    cells = series[at].to_list() if isinstance(series, nw.Series) else np.asarray(native)[at].tolist()
    return list(map(as_text, cells))


def _labels(labels: Labels, at: Codes) -> list[str]:
    return [as_text(labels.names[code]) if code >= 0 else "" for code in labels.codes[at]]


def _times(times: Array, dates: bool, at: Codes) -> list[str]:
    if not dates:
        return [as_text(f"{each:.15g}") if each == each else "" for each in times[at]]
    return [
        each.replace("T", " ").replace("Na ", "")
        for each in np.datetime_as_string(as_dates(times[at]), "auto")
    ]


def as_dates(days: Array) -> NDArray[np.datetime64]:
    return np.round(days * 86_400).astype("datetime64[s]")


def as_text(cell: object) -> str:
    """Control characters can't be drawn, nor written in XML."""
    if cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT")):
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
    widths = np.cumsum([1 + (east_asian_width(each) in "WF") for each in name[:width]])
    return name[: np.searchsorted(widths, width, "right")]
