"""A lazy Polars frame."""

from typing import Any

import polars as pl

from shrinkwise.core.plan import merge_all
from shrinkwise.tables.engines.base import PIECE_ROWS, Engine, NewColumns, OnPiece
from shrinkwise.tables.frames import Frame, new_frame

_NEW = "shrinkwise: new columns"


class Polars(Engine):
    def __init__(self, table: pl.LazyFrame) -> None:
        super().__init__(table, table.collect_schema().to_frame())

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        pieces = self.table.select(pl.nth(places)).collect_batches(chunk_size=PIECE_ROWS)
        return merge_all(map(summarise, pieces))

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        def on_rows(rows: pl.Series) -> pl.Series:
            return new_frame(compute(rows.struct.unnest()), None).to_struct()

        # As an expression, and not a map of the frame, it lets Polars still prune columns and rows.
        dtype = pl.Struct(new_frame(empty, None).schema)
        new = pl.struct(pl.nth(places)).map_batches(on_rows, dtype, is_elementwise=True)
        return self.table.with_columns(new.alias(_NEW)).unnest(_NEW)

    def collect(self) -> Any:
        return self.table.collect()

    def adopt(self, frame: Frame) -> Any:
        return frame.to_polars().lazy()
