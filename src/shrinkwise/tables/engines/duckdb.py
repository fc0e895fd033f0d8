"""A DuckDB relation."""

from functools import partial
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.engines.base import PIECE_ROWS, NewColumns, OnPiece, SqlEngine
from shrinkwise.tables.frames import Coded, Frame

# Before version 2, `map` can garble the numbers that a function returns, and raises no error.
if int(duckdb.__version__.partition(".")[0]) < 2:
    raise ImportError(f"shrinkwise needs DuckDB 2.0 or later, and this is {duckdb.__version__}; upgrade it")

_TEXT, _NUMBER = duckdb.sqltype("VARCHAR"), duckdb.sqltype("DOUBLE")


class DuckDB(SqlEngine):
    def fetch_sample(self) -> Any:
        return self.table.limit(0).to_arrow_table()

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        named = self.table.select(*(_column(i).alias(self.table.columns[i]) for i in places))
        with named.to_arrow_reader(PIECE_ROWS) as batches:
            return merge_all(summarise(pa.table(batch)) for batch in batches)

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        """A relation's only way into Python is `map`, which goes through pandas.

        That would round large integers and decimals, so the table's own columns make the trip as text.
        """
        names, types = self.table.columns, self.table.types
        for name, dtype in zip(names, types, strict=True):
            if _is_ambiguous_as_text(dtype):
                raise InputError(
                    f'column "{name}" is a {dtype}, which would not come out as it went in; '
                    "cast it, or join it back afterwards"
                )
        schema = self.sample().to_native().schema
        named = {f"own{i}" if _is_exact(schema[i]) else f"copy{i}": schema[i] for i in places}
        sent = self.table.select(
            *(_column(i).cast(_TEXT).alias(f"own{i}") for i in range(len(names))),
            *(_column(i).alias(f"copy{i}") for i in places if f"copy{i}" in named),
        )
        added = [_TEXT if isinstance(each, Coded) else _NUMBER for each in empty.values()]
        returned = {f"c{i}": dtype for i, dtype in enumerate([_TEXT] * len(names) + added)}
        mapped = sent.map(partial(_extend, compute, named, len(names)), schema=returned)
        wanted = enumerate(zip([*names, *empty], [*types, *added], strict=True))
        return mapped.select(*(_column(i).cast(dtype).alias(name) for i, (name, dtype) in wanted))

    def collect(self) -> Any:
        return self.table.to_arrow_table()

    def adopt(self, frame: Frame) -> Any:
        # DuckDB finds this variable by its name. Asked through the relation, it uses the same connection.
        shrinkwise_units = frame.to_arrow()
        units = self.table.query("shrinkwise_rows", "select * from shrinkwise_units")
        # Arrow has no UUID, ENUM or HUGEINT, so columns that came through it unchanged get their types back.
        own = dict(zip(self.sample().to_native().schema, self.table.types, strict=True))
        fields = enumerate(zip(shrinkwise_units.schema, units.types, strict=True))
        return units.select(
            *(_column(i).cast(own.get(field, dtype)).alias(field.name) for i, (field, dtype) in fields)
        )


def _extend(compute: OnPiece[NewColumns], named: dict[str, pa.Field], width: int, piece: pd.DataFrame) -> Any:
    read = {
        field.name: pa.array(piece[sent]).cast(field.type) if _is_exact(field) else pa.array(piece[sent])
        for sent, field in named.items()
    }
    new = (
        np.array(each.names, object)[each.codes] if isinstance(each, Coded) else each
        for each in compute(pa.table(read)).values()
    )
    own = (piece[f"own{i}"] for i in range(width))
    return pd.DataFrame({f"c{i}": column for i, column in enumerate([*own, *new])}, copy=False)


def _column(place: int) -> Any:
    return duckdb.SQLExpression(f"#{place + 1}")


def _is_exact(field: pa.Field) -> bool:
    """Whether to read a column from its text, as pandas might change it. To Arrow, a UUID is a string."""
    kinds = pa.types.is_integer, pa.types.is_decimal, pa.types.is_string, pa.types.is_timestamp
    return any(is_kind(field.type) for is_kind in kinds)


def _is_ambiguous_as_text(dtype: Any) -> bool:
    if dtype.id in ("list", "array", "struct", "map"):
        return any(_is_ambiguous_as_text(child) for _, child in dtype.children if hasattr(child, "id"))
    return dtype.id in ("union", "variant")
