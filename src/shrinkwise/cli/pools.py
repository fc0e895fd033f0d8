"""The ways in which a row could pool others, given what the options say was observed."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from shrinkwise.cli.sections import Given
from shrinkwise.core.arrays import Array
from shrinkwise.files import Batch, Table
from shrinkwise.files.cells import MIXED, as_text, is_plain
from shrinkwise.files.numbers import read_numbers

# Only so many of a table's first rows and columns are looked at for labels, rounding and weights.
_ROWS, _COLUMNS, _LABELS = 5000, 50, 8
_MANY_VALUES, _SLACK = 6, 0.1
SUMS = ["size", "square", "rounding", "parts", "weight", "amount", "gaps"]
_OBSERVED = {
    *("successes", "trials", "count", "exposure", "rate", "estimate", "ratio", "mean", "value", "weight"),
    *("n", "se", "margin", "variance", "sd", "relative_se", "lower", "upper"),
}


@dataclass(frozen=True, eq=False)
class Pooling:
    """A size that adds up over rows and a mean that it weights, each with the most that rounding moves it."""

    size: pl.Expr
    size_error: pl.Expr
    mean: pl.Expr
    mean_error: pl.Expr
    # What the sizes, and any counts behind the means, are multiples of.
    size_step: float = 0
    count_step: float = 0
    # By what share a row's size may differ from the pool's and still raise a question; or, if the pool
    # has many parts, exceed it, as a nation's does by those of unknown address.
    slack: float = 0
    surplus: float = 0
    has_groups: bool = True
    # If the size is a precision: what it is multiplied by to give 1 / se².
    precision_unit: float = 0
    # A sum of estimates has less weight than its parts, as a large unit may have, so is never beyond doubt.
    can_be_sure: bool = True

    def read(self, rows: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
        """Give each row's terms in the sums that a search needs."""
        given = {"size": self.size, "mean": self.mean, "error": self.mean_error, "rounding": self.size_error}
        size, mean = pl.col("size"), pl.col("mean")
        usable = pl.when(size.is_between(0, 1e100, "none"))
        whole = pl.when(size.is_between(0, 1e100, "none") & (mean.abs() < 1e100))
        return (
            rows.lazy()
            .select("row", *labels, **given)
            .with_columns(
                size=usable.then(size).otherwise(0.0),
                square=usable.then(size**2).otherwise(0.0),
                rounding=usable.then(pl.col("rounding") ** 2 + (1e-12 * size) ** 2).otherwise(0.0),
                parts=usable.then(1.0).otherwise(0.0),
                weight=whole.then(size).otherwise(0.0),
                amount=whole.then(size * mean).otherwise(0.0),
                gaps=(size.is_null() | mean.is_null()).cast(pl.Float64),
            )
            .collect()
        )


def pooled(batches: Iterable[Batch], table: Table, given: Given) -> Iterator[dict[Pooling, pl.DataFrame]]:
    """Read each batch in every way that suits the options, with a code for each of its labels."""
    named = {
        option: name for option, name in given.items() if option in _OBSERVED and str(name) in table.places
    }
    for index, batch in enumerate(batches):
        rows = pl.DataFrame({option: batch.values[name] for option, name in named.items()})
        if not named:
            continue
        if index == 0:
            taken = {table.places[name] for name in named.values()}
            others = [
                each for each in batch.cells[:, :_COLUMNS] if each.name not in taken and _is_comparable(each)
            ]
            labels = [each.name for each in others if "value" not in named and _repeats(each)][:_LABELS]
            if table.is_small and len(batch.rows) <= _ROWS and named.keys() & {"estimate", "ratio", "mean"}:
                rows = rows.with_columns(_weights(others, table.decimal))
            poolings = list(_poolings(rows.head(_ROWS)))
        codes = (batch.cells[name].hash() for name in labels)
        rows = rows.with_columns(*codes, row=batch.rows.cast(pl.Int64))
        yield {pooling: pooling.read(rows, labels) for pooling in poolings}


def _is_comparable(cells: pl.Series) -> bool:
    return is_plain(cells.dtype) or cells.dtype in (pl.Categorical, pl.Enum, MIXED)


def _repeats(cells: pl.Series) -> bool:
    top = cells.head(_ROWS)
    spaced = cells.gather_every(len(cells) // _ROWS + 1)
    return min(top.n_unique(), spaced.n_unique()) <= 0.75 * len(top) * (1 if len(cells) <= _ROWS else 0.5)


def _weights(others: list[pl.Series], decimal: str) -> Iterator[pl.Series]:
    """A column that the user didn't name, such as a population, may be what a total weights its rows by."""
    for cells in others:
        numbers = (
            cells.cast(pl.Float64) if cells.dtype.is_numeric() else read_numbers(as_text(cells), decimal)
        )
        if numbers.count() > len(numbers) / 2 and (numbers >= 0).all():
            yield numbers.alias(f"weight {cells.name}")


def _poolings(sample: pl.DataFrame) -> Iterator[Pooling]:
    digits = {column.name: _last_digit(column.to_numpy()) for column in sample}
    steps = {name: _step(sample[name].to_numpy(), digit) for name, digit in digits.items()}
    has = partial(_first_of, steps)

    def error(name: str, *, counted: bool = False) -> pl.Expr:
        # Agencies round counts to 5 or 100, which only many different ones can show.
        is_coarse = steps[name] > digits[name] and sample[name].n_unique() > _MANY_VALUES
        return pl.lit(
            (steps[name] if is_coarse else 0.0 if counted and digits[name] == 1 else digits[name]) / 2
        )

    def weighted(size: str, mean: pl.Expr, mean_error: pl.Expr) -> Pooling:
        return Pooling(
            pl.col(size), error(size, counted=size in ("trials", "n")), mean, mean_error, steps[size]
        )

    count, size = has("successes", "count"), has("trials", "exposure")
    if count and size:
        rate = weighted(size, pl.col(count) / pl.col(size), 2 * error(count, counted=True) / pl.col(size))
        yield replace(rate, count_step=steps[count], surplus=_SLACK)
    elif size and "rate" in steps:
        yield replace(weighted(size, pl.col("rate"), error("rate")), surplus=_SLACK)
    if summed := (not size and count) or has("value"):
        alone = Pooling(pl.col(summed), error(summed, counted=True), pl.lit(0.0), pl.lit(0.0), steps[summed])
        yield replace(alone, has_groups=bool(count))
    if not (observed := has("estimate", "ratio", "mean", "value")):
        return
    mean, mean_error = pl.col(observed), error(observed)
    if observed == "ratio":
        mean, mean_error = mean.log(), mean_error / mean
    for name in steps:
        if name == "n" or name.startswith("weight"):
            yield replace(weighted(name, mean, mean_error), has_groups=observed != "value")
    if "lower" in steps and "upper" in steps:
        low, high = pl.col("lower"), pl.col("upper")
        spread = (high / low).log() if observed == "ratio" else high - low
        relative = 2 * error("lower") / (low if observed == "ratio" else 1) / spread
    elif stated := has("se", "margin", "variance", "sd", "relative_se"):
        spread = {"variance": pl.col(stated).sqrt(), "relative_se": pl.col(stated) * mean}.get(
            stated, pl.col(stated)
        )
        spread /= pl.col("n").sqrt() if stated == "sd" and "n" in steps else 1
        relative = error(stated) / pl.col(stated)
    else:
        if observed == "estimate":
            yield Pooling(mean, mean_error, pl.lit(0.0), pl.lit(0.0), steps[observed], can_be_sure=False)
        return
    # A meta-analysis weights by precision, or nearly so.
    precision = spread**-2
    errors = 3.92 if "lower" in steps else 1.96 if "margin" in steps else 100 if "relative_se" in steps else 1
    yield Pooling(
        precision, 2 * relative * precision, mean, mean_error, slack=_SLACK, precision_unit=errors**2
    )
    if observed == "estimate":
        # A spreadsheet's last row sums every column, and a survey's amounts add up whatever their errors do.
        step = steps[has("se", "margin", "variance", "sd", "relative_se", "lower")]
        each = (mean_error + relative * mean.abs()) / spread
        yield Pooling(
            spread, relative * spread, mean / spread, each, step, has_groups=False, can_be_sure=False
        )
        if (sample[observed] >= 0).all():
            yield Pooling(mean, mean_error, pl.lit(0.0), pl.lit(0.0), steps[observed], can_be_sure=False)


def _first_of(present: Container[str], *options: str) -> str:
    return next((option for option in options if option in present), "")


def _last_digit(numbers: Array) -> float:
    """Find the power of ten that they were rounded to."""
    numbers = numbers[np.abs(numbers) < 2**53]
    return 10.0 ** -next((n for n in range(9) if np.allclose(numbers.round(n), numbers, 1e-12, 0)), 15)


def _step(numbers: Array, digit: float) -> float:
    """Round numbers add up by chance more often."""
    multiples = numbers[np.abs(numbers) < digit * 2**53] / digit
    return digit * max(int(np.gcd.reduce(multiples.round().astype(np.int64))), 1)
