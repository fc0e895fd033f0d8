"""The forms that an argument for several columns may take, and what a model keeps of one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.errors import InputError
from shrinkwise.observations.base import one_number
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import as_frame
from shrinkwise.tables.sources import as_source


@dataclass(frozen=True)
class Unsaved:
    """Stands, in a model, for an argument that was an array. Rows that are new need their own."""

    names: tuple[str, ...] = ()
    """If it was several arrays, their names."""


def savable(argument: Any, columns: Columns) -> Any:
    """Keep only names and single numbers: a model holds none of the table."""
    if argument is None or isinstance(argument, str | Unsaved):
        return argument
    if (value := one_number(argument)) is not None:
        return value
    if lists_names(argument):
        return tuple(map(str, argument)) if all(map(columns.has, argument)) else Unsaved()
    named = named_columns(argument) or {}
    are_names = named and all(isinstance(column, str) and column == name for name, column in named.items())
    return tuple(named) if are_names else Unsaved(tuple(named))


def named_columns(argument: Any) -> dict[str, Column] | None:
    """Read a name, several names, a dict of arrays or a data frame. None if `argument` is a bare array."""
    if isinstance(argument, str):
        return {argument: argument}
    if isinstance(argument, Mapping):
        return {str(name): column for name, column in argument.items()}
    if hasattr(argument, "columns"):
        return {str(name): series.to_native() for name, series in as_frame(argument).to_dict().items()}
    return {str(name): str(name) for name in argument} if lists_names(argument) else None


def split_columns(argument: Any, stem: str) -> dict[str, Column]:
    """Like `named_columns`, but an array, a 2-D array or a list of arrays is named after `stem`."""
    if (named := named_columns(argument)) is not None:
        return named
    if getattr(argument, "ndim", 1) == 2:
        argument = list(np.asarray(argument).T)
    if not isinstance(argument, list | tuple) or not all(hasattr(each, "__len__") for each in argument):
        return {stem: argument}
    return {each if isinstance(each, str) else f"{stem}{j + 1}": each for j, each in enumerate(argument)}


def holds_labels(argument: Any) -> bool:
    """Whether `argument` is one list or array of single values, and not several columns."""
    is_listed = isinstance(argument, Collection) and not isinstance(argument, str | Mapping)
    if not is_listed or hasattr(argument, "columns") or getattr(argument, "ndim", 1) != 1:
        return False
    return not isinstance(argument, list | tuple) or not any(map(np.ndim, argument[:2]))


def lists_names(argument: Any) -> bool:
    return holds_labels(argument) and all(isinstance(each, str) for each in argument)


def names_in(argument: Any) -> tuple[str, ...]:
    """The names of the columns in `argument`; none if it is a bare array."""
    return argument.names if isinstance(argument, Unsaved) else tuple(named_columns(argument) or ())


def one_time(over: Column) -> Column:
    """`over` may be a list of one name, as the options beside it may."""
    return over[0] if isinstance(over, list | tuple) and len(over) == 1 and isinstance(over[0], str) else over


def columns_of(data: Any) -> Columns:
    if as_source(data) is not None:
        raise InputError(
            f"this {type(data).__name__} is not in memory. Use model = sw.fit_model(observed, table), then "
            "model.transform(observed, table), or collect the table first"
        )
    columns = Columns(None if data is None else as_frame(data))
    for name, column in data.items() if isinstance(data, Mapping) else ():
        columns.require_order(column, f'column "{name}"')
    return columns
