"""A PySpark data frame. Its workers need shrinkwise installed."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa
import pyspark
from pyspark.sql import functions
from pyspark.sql.pandas.types import from_arrow_schema

from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.engines.base import FAN_IN, PIECE_ROWS, Engine, Finish, NewColumns, OnPiece, Split
from shrinkwise.tables.frames import Frame, as_frame, new_frame

Batches: TypeAlias = Iterator[pa.RecordBatch]
_SUMMARIES = "summary binary"


class Spark(Engine):
    ignores_case = True

    def __init__(self, table: Any) -> None:
        if not hasattr(functions, "arrow_udf"):
            raise InputError(
                f"shrinkwise needs PySpark 4.1 or later, and this is {pyspark.__version__}. Upgrade it; "
                "or pass table.toPandas(), or write it to Parquet and pass polars.scan_parquet(folder)"
            )
        super().__init__(table, table.limit(0).toArrow())
        self._by_position = table.toDF(*(f"c{i}" for i in range(len(table.columns))))

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        return _merged(self._mapped(places, lambda pieces: [_packed(map(summarise, pieces))], _SUMMARIES))

    def scan_in_partitions(self, split: Split, finish: Finish, partitions: int) -> Any:
        places, split_piece, _ = self.rehearse(split)

        def as_cells(pieces: Iterator[pa.Table]) -> Batches:
            for parts in filter(None, map(split_piece, pieces)):
                yield pa.record_batch([list(parts), list(map(pickle.dumps, parts.values()))], ["key", "part"])

        def finish_partition(cells: pa.Table) -> pa.Table:
            parts = list(map(pickle.loads, cells["part"].to_pylist()))
            return pa.table(_packed(map(finish, [parts])))

        # Left to itself, Spark would go by their bytes and give many of them to one task.
        cells = self._mapped(places, as_cells, "key long, part binary").repartition(partitions, "key")
        return _merged(cells.groupBy("key").applyInArrow(finish_partition, _SUMMARIES))

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        names, table = [self.table.columns[i] for i in places], self._by_position
        fields = [f"new{i}" for i in range(len(empty))]

        def as_arrow(columns: NewColumns) -> pa.Table:
            return new_frame(columns, as_frame(pa.table({}))).rename_columns(fields)

        def on_rows(*columns: pa.Array) -> pa.Array:
            new = as_arrow(compute(pa.table(columns, names)))
            return new.to_struct_array().combine_chunks()

        # Only the named columns go to Python. The others never leave the JVM.
        function = functions.arrow_udf(on_rows, from_arrow_schema(as_arrow(empty).schema))
        extended = table.withColumn("new", function(*(f"c{i}" for i in places)))
        return extended.select(*table.columns, "new.*").toDF(*self.table.columns, *empty)

    def collect(self) -> Any:
        return self.table.toArrow()

    def adopt(self, frame: Frame) -> Any:
        return self.table.sparkSession.createDataFrame(frame.to_arrow())

    def _mapped(self, places: list[int], function: Callable[[Iterator[pa.Table]], Any], schema: str) -> Any:
        """Hand `function` each partition, as pieces that hold the columns at `places`."""
        names = [self.table.columns[i] for i in places]
        named = self._by_position.select([f"c{i}" for i in places])
        return named.mapInArrow(lambda batches: iter(function(_pieces(batches, names))), schema)


def _merged(summaries: Any) -> Any:
    def on_branch(batches: Batches) -> Batches:
        yield _packed(_unpacked(each.as_py()) for batch in batches for each in batch["summary"])

    branches = summaries.repartition(functions.spark_partition_id() % FAN_IN)
    return merge_all(_unpacked(row.summary) for row in branches.mapInArrow(on_branch, _SUMMARIES).collect())


def _pieces(batches: Batches, names: list[str]) -> Iterator[pa.Table]:
    """Spark's batches, of 10,000 rows by default, are too short to be worth a summary each."""
    held, rows = [], 0
    for batch in batches:
        held.append(batch.rename_columns(names))
        rows += len(batch)
        if rows >= PIECE_ROWS:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)


def _packed(summaries: Iterable[Any]) -> pa.RecordBatch:
    """Merge into one cell. Bad input travels there too: if it were raised, Spark would retry and wrap it."""
    try:
        outcome = merge_all(summaries)
    except InputError as error:
        outcome = error
    return pa.record_batch({"summary": [pickle.dumps(outcome)]})


def _unpacked(cell: bytes) -> Any:
    outcome = pickle.loads(cell)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
