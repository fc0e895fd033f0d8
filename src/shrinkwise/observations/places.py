"""Where rows are: on a plane, on the Earth, or in areas that have neighbours."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.labels import Labels, Names
from shrinkwise.errors import InputError
from shrinkwise.observations.arguments import named_columns, split_columns
from shrinkwise.observations.base import full
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.engines.base import Rehearsal
from shrinkwise.tables.sources import collected

_EARTH_RADIUS_KM = 6371.0088


class Place(ABC):
    """A stored dataclass for the option `near`."""

    def columns(self) -> dict[str, Column]:
        """The arguments that have a value for each row."""
        return dict(vars(self))

    def with_columns(self, change: Callable[[str, Column], Column]) -> Self:
        changed = {name: change(name, column) for name, column in self.columns().items()}
        return replace(self, **changed)  # type: ignore[type-var]

    @abstractmethod
    def read(self, columns: Columns) -> dict[str, Any]:
        """The field of `Rows` that says where each is."""


@dataclass(frozen=True, eq=False)
class Plane(Place):
    x: Column
    y: Column

    def read(self, columns: Columns) -> dict[str, Any]:
        x, y = (columns.numbers(each, "near").finite("a coordinate") for each in (self.x, self.y))
        return _points(columns, x, y)


@dataclass(frozen=True, eq=False)
class LatLon(Place):
    """Places on the Earth, for the option `near`. Distances are in km, across the date line too.

    Parameters
    ----------
    lat, lon : str or array
        Degrees north, from −90 to 90, and east, from −180 to 360.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> wells = {"depth": [31, 35, 33, 52, 50, 55], "lat": [50, 50.1, 50.2, 53, 53.1, 53.2], "lon": [4] * 6}
    >>> sw.shrink(sw.Normal("depth", se=3), wells, near=sw.LatLon("lat", "lon")).estimate.shape
    (6,)
    """

    lat: Column
    lon: Column

    def read(self, columns: Columns) -> dict[str, Any]:
        complaint = "is not a latitude, from -90 to 90 degrees; are latitude and longitude swapped?"
        lat = np.radians(columns.numbers(self.lat, "lat").within(-90, 90, complaint))
        lon, from_axis = np.radians(longitudes(columns, self.lon)), _EARTH_RADIUS_KM * np.cos(lat)
        x, y, z = from_axis * np.cos(lon), from_axis * np.sin(lon), _EARTH_RADIUS_KM * np.sin(lat)
        return _points(columns, x, y, z)


def longitudes(columns: Columns, column: Column) -> Array:
    complaint = "is not a longitude, from -180 to 360 degrees; for a projection, use near=[x, y]"
    return columns.numbers(column, "lon").within(-180, 360, complaint)


@dataclass(frozen=True, eq=False)
class Neighbours(Place):
    """Areas and which of them touch, for the option `near`.

    Parameters
    ----------
    id : str or array
        Each row's area. Rows may share one, and an area with no neighbour is an island.
    pairs : table, list of pairs or matrix
        Two ids for each pair of neighbours, in either order or in both. Or a square matrix, sparse or
        not, that isn't 0 where two areas touch. A model keeps its pairs, so `apply` needs none.
    order : array, optional
        The ids of a matrix's rows. By default, the areas in the order in which the table first has them.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> wards = {"ward": list("abcdef"), "cases": [3, 5, 4, 12, 15, 11], "people": [900] * 6}
    >>> touching = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "e"), ("e", "f")]
    >>> sw.shrink(sw.Poisson("cases", "people"), wards, near=sw.Neighbours("ward", touching)).estimate.shape
    (6,)
    """

    id: Column
    pairs: Any = None
    _: KW_ONLY
    order: Any = None

    def columns(self) -> dict[str, Column]:
        return {"id": self.id}

    def read(self, columns: Columns) -> dict[str, Any]:
        return {"area": columns.labels(self.id, "the id of Neighbours")}

    def names(self, columns: Columns) -> tuple[Names, Names]:
        """The two areas of each pair: once, in text order, and never an area with itself."""
        if self.pairs is None:
            raise InputError("Neighbours needs pairs: a table with the ids of two neighbours in each row")
        areas = None if isinstance(columns, Rehearsal) else self.read(columns)["area"]
        shape: tuple[int, ...] = getattr(self.pairs, "shape", ())
        is_square = len(shape) == 2 and shape[0] == shape[1] > 2 and not hasattr(self.pairs, "columns")
        if is_square or hasattr(self.pairs, "tocoo"):
            order = _matrix_order(shape, areas, self.order)
            ends = [order[each] for each in self.pairs.nonzero()]
        else:
            ends = _listed_pairs(collected(self.pairs))
        names = np.unique(np.concatenate([each.names for each in ends]))
        if areas is not None and len(names) and len(areas.names) and areas.locate(names).max() < 0:
            raise InputError(
                f'no area in the pairs of neighbours, such as "{names[0]}", is in the table, which has ids '
                f'such as "{areas.names[0]}"; write them alike in both'
            )
        first, second = np.sort([each.locate(names) for each in ends], axis=0)
        pairs = np.unique((first * len(names) + second)[(first >= 0) & (first != second)])
        first, second = np.divmod(pairs, max(len(names), 1))
        return names[first], names[second]


Near: TypeAlias = Sequence[Column] | LatLon | Neighbours | None


def as_place(near: Any) -> Place | None:
    if near is None or isinstance(near, Place):
        return near
    if isinstance(near, list | tuple) and len(near) > 2 and all(np.shape(each) == (2,) for each in near):
        near = np.array(near, object)
    is_numbers = isinstance(near, list | tuple) and all(isinstance(each, int) for each in near)
    coordinates = list(near if is_numbers else split_columns(near, "near").values())
    if len(coordinates) != 2:
        raise InputError(
            'near needs two different columns of coordinates, as in near=["x", "y"]; or give '
            "sw.LatLon(lat, lon), or sw.Neighbours(id, pairs) for areas"
        )
    return Plane(*coordinates)


def _points(columns: Columns, *coordinates: Array) -> dict[str, Any]:
    place = np.column_stack([full(each, columns) for each in coordinates])
    place[np.isnan(place).any(axis=1)] = np.nan
    return {"place": place}


def _listed_pairs(pairs: Any) -> list[Labels]:
    if isinstance(pairs, Mapping) or hasattr(pairs, "columns"):
        ends = list((named_columns(pairs) or {}).values())
    elif isinstance(pairs, np.ndarray):
        ends = list(pairs.T) if pairs.ndim == 2 else []
    else:
        listed = list(pairs) if hasattr(pairs, "__iter__") else [pairs]
        are_pairs = all(np.shape(each) == (2,) for each in listed)
        ends = [[each[end] for each in listed] for end in (0, 1)] if are_pairs else []
    if len(ends) != 2:
        raise InputError(
            "the pairs of neighbours must be a table of exactly two columns, with the ids of two areas in "
            "each row; a list of such pairs; or a square matrix"
        )
    reader = Columns()
    return [reader.labels(each, "a column of the pairs of neighbours") for each in ends]


def _matrix_order(shape: tuple[int, ...], areas: Labels | None, order: Any) -> Labels:
    """The area of each row of a matrix."""
    advice = "give the ids of its rows, as in sw.Neighbours(id, matrix, order=ids)"
    if order is not None:
        areas = Columns().labels(order, "order")
    elif areas is None:
        raise InputError(f"a lazy table has no order to match a matrix of neighbours by; {advice}")
    else:
        codes, first = np.unique(areas.codes, return_index=True)
        areas = areas if len(areas.codes) == shape[0] else areas[np.sort(first[codes >= 0])]
        numbers = np.arange(shape[0]).astype(str)
        is_numbered = len(areas.codes) == shape[0] and np.isin(numbers, areas.names).all()
        if is_numbered and (areas.names[areas.codes] != numbers).any():
            raise InputError(
                "the ids are row numbers, but not in order, so the matrix of neighbours may follow either "
                f"them or the table; {advice}"
            )
    if shape != (len(areas.codes),) * 2:
        raise InputError(
            f"the matrix of neighbours has shape {shape}, for {len(areas.codes):,} areas; {advice}"
        )
    return areas
