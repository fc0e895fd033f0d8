"""A DuckDB relation."""

import re
from functools import cache, partial
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.engines.base import PIECE_ROWS, NewColumns, OnPiece, SqlEngine
from shrinkwise.tables.frames import Coded, Frame

# Before version 2, `map` can silently garble a function's numbers. In 2.0.0 it fails on a column of NULLs.
if tuple(map(int, re.findall(r"\d+", duckdb.__version__)[:3])) < (2, 0, 1):
    raise ImportError(f"shrinkwise needs DuckDB 2.0.1 or later, not {duckdb.__version__}; upgrade it")

_TEXT, _NUMBER, _INTEGER = map(duckdb.sqltype, ("VARCHAR", "DOUBLE", "INTEGER"))
_REAL = {"float", "double"}
_PLAIN = _REAL | {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")}
_constant = duckdb.ConstantExpression


class DuckDB(SqlEngine):
    def fetch_sample(self) -> Any:
        return self.table.limit(0).to_arrow_table()

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        named = self.table.select(*(_column(i).alias(self.table.columns[i]) for i in places))
        with named.to_arrow_reader(PIECE_ROWS) as batches:
            return merge_all(summarise(pa.table(batch)) for batch in batches)

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        """A relation's only way into Python is `map`, which hands pandas 2,048 rows at a time.

        Larger batches would need a second query, and a connection runs only one. pandas would round an
        integer that has gaps, and take NaN for NULL, so a plain number travels with a flag for its gaps.
        Other columns travel as text, which is exact but slower.
        """
        names, types = self.table.columns, self.table.types
        for name, dtype in zip(names, types, strict=True):
            if _is_ambiguous_as_text(dtype):
                raise InputError(
                    f'column "{name}" is a {dtype}, which would not come out as it went in; '
                    "cast it, or join it back afterwards"
                )
        schema = self.sample().to_native().schema
        sent, restored = {}, []
        for i, dtype in enumerate(types):
            own = duckdb.ColumnExpression(f"own{i}")
            if dtype.id in _PLAIN:
                sent[f"own{i}"] = duckdb.CoalesceOperator(_column(i), _constant(0).cast(dtype))
                sent[f"given{i}"] = _column(i).isnotnull()
                own = duckdb.CoalesceOperator(own, _constant("nan").cast(dtype)) if dtype.id in _REAL else own
                own = duckdb.CaseExpression(duckdb.ColumnExpression(f"given{i}"), own)
            else:
                sent[f"own{i}"] = _column(i).cast(_TEXT)
            restored.append(own.cast(dtype).alias(names[i]))
        kept = self.table.select(*(each.alias(name) for name, each in sent.items()))
        returned = dict(zip(kept.columns, kept.types, strict=True))
        sent |= {
            f"copy{i}": _column(i) for i in places if types[i].id not in _PLAIN and not _is_exact(schema[i])
        }
        for j, (name, like) in enumerate(empty.items()):
            new, returned[f"new{j}"] = duckdb.ColumnExpression(f"new{j}"), _NUMBER
            if isinstance(like, Coded):
                new = duckdb.FunctionExpression("list_extract", _constant(like.names), new.cast(_INTEGER) + 1)
            restored.append(new.alias(name))
        extend = partial(_extend, compute, {i: schema[i] for i in places}, len(kept.columns))
        piped = self.table.select(*(each.alias(name) for name, each in sent.items()))
        return piped.map(extend, schema=returned).select(*restored)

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


def _extend(compute: OnPiece[NewColumns], read: dict[int, pa.Field], width: int, piece: pd.DataFrame) -> Any:
    """Keep the first `width` columns, and add the new ones as one block, which pandas builds the quickest."""
    table = pa.table({field.name: _received(piece, place, field) for place, field in read.items()})
    new = np.array(
        [each.codes if isinstance(each, Coded) else each for each in compute(table).values()], float
    )
    block = pd.DataFrame(new.T, columns=_new_names(len(new)), copy=False)
    return pd.concat([piece if piece.shape[1] == width else piece.iloc[:, :width], block], axis=1)


def _received(piece: pd.DataFrame, place: int, field: pa.Field) -> pa.Array:
    if f"given{place}" in piece:
        return pa.array(piece[f"own{place}"].to_numpy(), mask=~piece[f"given{place}"].to_numpy())
    if f"copy{place}" in piece:
        return pa.array(piece[f"copy{place}"])
    return pa.array(piece[f"own{place}"]).cast(field.type)


@cache
def _new_names(count: int) -> pd.Index:
    return pd.Index([f"new{j}" for j in range(count)])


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
