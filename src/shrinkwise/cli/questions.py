"""What a user may ask of a result besides its estimates: chances, ranks and totals."""

from collections.abc import Iterator
from dataclasses import dataclass

import shrinkwise as sw
from shrinkwise.present.answers import Asked
from shrinkwise.present.selection import largest, ranked
from shrinkwise.tables.columns import Column


@dataclass(frozen=True)
class Questions(Asked):
    total_over: str | None = None
    mean_over: str | None = None
    weights: Column = None
    total: Column = None
    total_weights: Column = None
    total_by: Column = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None and not (self.total_over or self.mean_over):
            raise sw.InputError("--weights goes with --total-over or --mean-over; for raw rows, use --weight")
        if "top" in (self.total_over, self.mean_over) and not self.top:
            raise sw.InputError("say how many rows the top is, with --top")
        if self.total is None and not (self.total_weights is None and self.total_by is None):
            raise sw.InputError("--total-weights and --total-by need the total itself; give --total")

    @property
    def need_all_rows(self) -> bool:
        summed = self.total_over or self.mean_over or self.total is not None
        return bool(self.wants_ranks or self.chance_best or self.expected_loss or self.control or summed)

    @property
    def wants_ranks(self) -> bool:
        return super().wants_ranks or (self.lowest and not (self.chance_best or self.expected_loss))

    def adjusted(self, result: sw.Result) -> sw.Result:
        if self.total is None:
            return result
        return result.adding_up_to(self.total, weights=self.total_weights, by=self.total_by)

    def sums(self, result: sw.Result) -> Iterator[str]:
        for rows, summed in ((self.total_over, result.total), (self.mean_over, result.mean)):
            if rows:
                yield str(summed(self._chosen(result, rows), weights=self.weights))

    def _chosen(self, result: sw.Result, rows: str) -> Column:
        if result._estimates.table.columns().has(rows):
            return rows
        if rows == "top":
            return largest(ranked(result._estimates) * (-1 if self.lowest else 1), self.top or 0)
        return None
