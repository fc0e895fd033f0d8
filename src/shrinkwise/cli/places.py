"""The three options that say where rows are, and the one argument that they stand for."""

from pathlib import Path

import polars as pl

import shrinkwise as sw
from shrinkwise.cli.sections import Given, flag_of
from shrinkwise.errors import quoted
from shrinkwise.files import Columns, open_table
from shrinkwise.observations.places import as_place

PLACES = ("near", "lat_lon", "neighbours")


def with_near(columns: Given) -> Given:
    """Put the argument `near` in place of whichever option gave it."""
    others = {name: value for name, value in columns.items() if name not in PLACES}
    match [(name, *columns[name]) for name in PLACES if name in columns]:
        case []:
            return others
        case [("near", x, y)]:
            return others | {"near": as_place([x, y])}
        case [("lat_lon", lat, lon)]:
            return others | {"near": sw.LatLon(lat, lon)}
        case [("neighbours", area, path)]:
            return others | {"near": sw.Neighbours(area, _pairs(Path(path)))}
        case several:
            flags = " and ".join(flag_of(name) for name, *_ in several)
            raise sw.InputError(f"{flags} each say where the rows are; give only one")


def neighbours_file(columns: Given) -> Path | None:
    return columns["neighbours"][1] if "neighbours" in columns else None


def _pairs(path: Path) -> pl.DataFrame:
    try:
        with open_table(path, Columns(labels=["@1", "@2"])) as table:
            if len(table.header) != 2:
                raise sw.InputError("give just two columns, with the ids of two neighbours in each row")
            pairs = pl.concat(batch.values for batch in table.named_batches())
            if any(column.cast(pl.String).is_in(table.header).any() for column in pairs):
                raise sw.InputError(
                    f"the header, {quoted(table.header)}, looks like a pair of neighbours; "
                    "start the file with names for its two columns, such as area,neighbour"
                )
            return pairs
    except sw.InputError as error:
        raise sw.InputError(f'in "{path}": {error}') from None
