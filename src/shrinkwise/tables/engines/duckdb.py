"""A DuckDB relation."""

from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.engines.base import PIECE_ROWS, NewColumns, OnPiece, SqlEngine
from shrinkwise.tables.frames import Coded, Frame, as_frame

_TEXT, _NUMBER = duckdb.sqltype("VARCHAR"), duckdb.sqltype("DOUBLE")


class DuckDB(SqlEngine):
    def sample(self) -> Frame:
        return as_frame(self.table.limit(0).to_arrow_table())

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        named = self.table.select(*(_column(i).alias(self.table.columns[i]) for i in places))
        with named.to_arrow_reader(PIECE_ROWS) as batches:
            return merge_all(summarise(pa.table(batch)) for batch in batches)

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        """A relation's only way into Python is `map`, which goes through pandas.

        That would round large integers and decimals, so the table's own columns make the trip as text.
        """
        self._require_text_forms()
        schema = self.sample().to_native().schema 
        own = [f"own{i}" for i in range(len(schema))]
        new = {
            f"new{i}": _TEXT if isinstance(each, Coded) else _NUMBER for i, each in enumerate(empty.values())
        }
        names, dtypes = schema.names, schema.types
        exact = {i for i in places if pa.types.is_integer(dtypes[i]) or pa.types.is_decimal(dtypes[i])}

        def extend(piece: pd.DataFrame) -> pd.DataFrame:
            named = {
                names[i]: pa.array(piece[own[i]]).cast(dtypes[i])
                if i in exact
                else pa.array(piece[f"read{i}"])
                for i in places
            }
            added = zip(new, map(_as_array, compute(pa.table(named)).values()), strict=True)
            return pd.DataFrame({name: piece[name] for name in own} | dict(added), copy=False)

        sent = self.table.select(
            *(_column(i).cast(_TEXT).alias(name) for i, name in enumerate(own)),
            *(_column(i).alias(f"read{i}") for i in places if i not in exact),
        )
        mapped = sent.map(extend, schema=dict.fromkeys(own, _TEXT) | new)
        wanted = zip([*self.table.columns, *empty], [*self.table.types, *new.values()], strict=True)
        return mapped.select(*(_column(i).cast(dtype).alias(name) for i, (name, dtype) in enumerate(wanted)))

    def collect(self) -> Any:
        return self.table.to_arrow_table()

    def adopt(self, frame: Frame) -> Any:
        return duckdb.from_arrow(frame.to_arrow())

    def _require_text_forms(self) -> None:
        for name, dtype in zip(self.table.columns, self.table.types, strict=True):
            if _is_ambiguous_as_text(dtype):
                raise InputError(
                    f'column "{name}" is a {dtype}, which would not come out as it went in; "
"cast it, or join it back afterwards'
                )


def _column(place: int) -> Any:
    return duckdb.SQLExpression(f"#{place + 1}")


def _as_array(column: Any) -> Any:
    return pd.array(column.names, object)[column.codes] if isinstance(column, Coded) else column


def _is_ambiguous_as_text(dtype: Any) -> bool:
    if dtype.id in ("list", "array", "struct", "map"):
        return any(_is_ambiguous_as_text(child) for _, child in dtype.children if hasattr(child, "id"))
    return dtype.id in ("union", "variant")
