"""A Dask data frame, on whichever scheduler is current."""

import pickle
from collections.abc import Mapping
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from shrinkwise.core.plan import merge_all
from shrinkwise.tables.engines.base import FAN_IN, Engine, Finish, NewColumns, OnPiece, Split
from shrinkwise.tables.frames import Frame, as_frame, with_columns


class Dask(Engine):
    def __init__(self, table: Any) -> None:
        empty = dd.utils.make_meta(table)
        # Only its values tell whether a column of objects holds text or numbers.
        parts = table.partitions if any(dtype == object for dtype in empty.dtypes) else ()  # noqa: E721
        heads = (part.map_partitions(lambda rows: rows.head(1000)).compute() for part in parts)
        super().__init__(table, next(filter(len, heads), empty))

    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        return _map_and_merge(summarise, self._named(places))

    def scan_in_partitions(self, split: Split, finish: Finish, partitions: int) -> Any:
        places, split_piece, _ = self.rehearse(split)
        parts = _map(lambda piece: _as_cells(split_piece(piece)), self._named(places), _as_cells({}))
        cells = dd.from_delayed(parts, meta=_as_cells({})).shuffle("partition", npartitions=partitions)
        return _map_and_merge(partial(_finish_partitions, finish), cells)

    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        meta = with_columns(as_frame(dd.utils.make_meta(self.table)), empty)
        return self.table.map_partitions(partial(_extend, compute), meta=meta)

    def collect(self) -> Any:
        return self.table.compute()

    def adopt(self, frame: Frame) -> Any:
        return dd.from_pandas(frame.to_pandas())

    def _named(self, places: list[int]) -> Any:
        return self.table[list(self.table.columns[places])]


def _map(function: OnPiece[Any], table: Any, if_empty: Any = None) -> list[Any]:
    # As a task of its own, the function is sent once and not with every partition.
    shared = delayed([function], traverse=False)
    call = delayed(lambda shared, piece: shared[0](piece) if len(piece) else if_empty)
    return [call(shared, piece) for piece in table.to_delayed()]


def _map_and_merge(summarise: OnPiece[Any], table: Any) -> Any:
    level = _map(summarise, table)
    while len(level) > 1:
        level = [delayed(merge_all)(level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return level[0].compute()


def _as_cells(parts: Mapping[int, Any]) -> pd.DataFrame:
    cells = pd.array([pickle.dumps(part) for part in parts.values()], "large_binary[pyarrow]")
    return pd.DataFrame({"partition": np.array(list(parts), int), "part": cells})


def _finish_partitions(finish: Finish, cells: pd.DataFrame) -> Any:
    return merge_all(
        finish(list(map(pickle.loads, partition["part"]))) for _, partition in cells.groupby("partition")
    )


def _extend(compute: OnPiece[NewColumns], piece: Any) -> Any:
    return with_columns(as_frame(piece), compute(piece))
