"""A DuckDB relation."""

from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa

from shrinkwise.core.plan import merge_all
from shrinkwise.tables.engines.base import PIECE_ROWS, Engine, NewColumns, OnPiece
from shrinkwise.tables.frames import Coded, Frame

if int(duckdb.__version__.partition(".")[0]) < 2:
    raise ImportError(f"shrinkwise needs DuckDB 2 or later, not {duckdb.__version__}; upgrade it")

_call, _constant = duckdb.FunctionExpression, duckdb.ConstantExpression


class DuckDB(Engine):
    ignores_case = True

    def __init__(self, table: Any) -> None:
        super().__init__(table, table.limit(0).to_arrow_table())

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        named = self.table.select(*(_column(i).alias(self.table.columns[i]) for i in places))
        with named.to_arrow_reader(PIECE_ROWS) as batches:
            return merge_all(summarise(pa.table(batch)) for batch in batches)

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        """By a function from a struct of the named columns to one of the new, 2,048 rows at a time."""
        own, function = self.table.columns, f"shrinkwise_{uuid4().hex}"
        names, fields = [own[i] for i in places], [f"new{j}" for j in range(len(empty))]

        def on_rows(rows: pa.ChunkedArray) -> pa.Array:
            new = compute(pa.table(rows.flatten(), names)).values()
            arrays = (each.codes if isinstance(each, Coded) else each for each in new)
            return pa.StructArray.from_arrays([pa.array(each, from_pandas=True) for each in arrays], fields)

        takes = duckdb.struct_type({f"own{i}": self.table.types[i] for i in places})
        types = ("BIGINT" if isinstance(each, Coded) else "DOUBLE" for each in empty.values())
        gives = duckdb.struct_type(dict(zip(fields, types, strict=True)))
        # A relation has no public way to its connection. Its own `map` sends every column through pandas,
        # which changes some types and takes three times as long. Nor can the result scan an Arrow stream of
        # larger batches: DuckDB refuses to run the table's query inside another on the same connection.
        self.table._con.create_function(function, on_rows, [takes], gives, type="arrow")
        rows = ", ".join(f"own{i} := #{i + 1}" for i in places)
        # Through a list of one, as a filter would otherwise compute the struct again for each of its fields.
        extended = self.table.select(f"*, unnest([{function}(struct_pack({rows}))], recursive := true)")
        columns = [_column(i).alias(name) for i, name in enumerate(own)]
        for name, like in empty.items():
            new = _column(len(columns))
            new = _call("list_extract", _constant(like.names), new + 1) if isinstance(like, Coded) else new
            columns.append(new.alias(name))
        return extended.select(*columns)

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


def _column(place: int) -> Any:
    return duckdb.SQLExpression(f"#{place + 1}")
