"""A Dask data frame, on whichever scheduler is current."""

from functools import partial
from typing import Any

import dask.dataframe as dd
from dask.delayed import delayed

from shrinkwise.core.plan import merge_all
from shrinkwise.tables.engines.base import FAN_IN, Engine, NewColumns, OnPiece
from shrinkwise.tables.frames import Frame, as_frame, with_columns


class Dask(Engine):
    def sample(self) -> Frame:
        empty = dd.utils.make_meta(self.table)
        if any(dtype == object for dtype in empty.dtypes):  # noqa: E721
            # Only its values tell whether such a column holds text or numbers.
            heads = (
                part.map_partitions(lambda rows: rows.head(1000)).compute() for part in self.table.partitions
            )
            return as_frame(next((head for head in heads if len(head)), empty))
        return as_frame(empty)

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        # As a task of its own, the function is sent once and not with every partition.
        shared = delayed([summarise], traverse=False)
        pieces = self.table[list(self.table.columns[places])].to_delayed()
        summaries = [delayed(_summarise)(shared, piece) for piece in pieces]
        while len(summaries) > 1:
            summaries = [
                delayed(merge_all)(summaries[i : i + FAN_IN]) for i in range(0, len(summaries), FAN_IN)
            ]
        return summaries[0].compute()

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        meta = with_columns(as_frame(dd.utils.make_meta(self.table)), empty)
        return self.table.map_partitions(partial(_extend, compute), meta=meta)

    def collect(self) -> Any:
        return self.table.compute()

    def adopt(self, frame: Frame) -> Any:
        return dd.from_pandas(frame.to_pandas())


def _summarise(shared: list[OnPiece[Any]], piece: Any) -> Any:
    return shared[0](piece) if len(piece) else None


def _extend(compute: OnPiece[NewColumns], piece: Any) -> Any:
    return with_columns(as_frame(piece), compute(piece))
