"""The ways in which a row could pool others, given what the options say was observed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from shrinkwise.cli.sections import Given
from shrinkwise.files import Batch, FileTable
from shrinkwise.files.cells import MIXED, as_text, is_plain
from shrinkwise.files.numbers import read_numbers

# Only so many of a table's first rows and columns are looked at for labels, rounding and weights.
_ROWS, _COLUMNS, _LABELS = 5000, 50, 8
_MANY_VALUES, _SLACK = 6, 0.1
_CODED = (pl.Categorical, pl.Enum, MIXED)
_MEANS, _COUNTS = ("estimate", "ratio", "mean", "value"), ("successes", "trials", "count", "n")
# The ways to state a spread, with about how many standard errors it then is.
_SPREADS = {"lower": 3.92, "se": 1, "margin": 1.96, "variance": 1, "sd": 1, "relative_se": 100}
_OBSERVED = {*_MEANS, *_COUNTS, *_SPREADS, "upper", "exposure", "rate", "weight"}


@dataclass(frozen=True)
class Rounded:
    """A quantity, the most that rounding moves it, and what it is a multiple of."""

    value: pl.Expr
    error: pl.Expr
    step: float = 0


_NO_MEAN = Rounded(pl.lit(0.0), pl.lit(0.0))


@dataclass(frozen=True, eq=False)
class Pooling:
    """A size that adds up over rows, and a mean that it weights."""

    size: Rounded
    mean: Rounded = _NO_MEAN
    # What any counts behind the means are multiples of.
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


def pooled(
    batches: Iterable[Batch], table: FileTable, given: Given
) -> Iterator[tuple[list[Pooling], pl.DataFrame]]:
    """Give the ways that suit the options, and each batch's observations with a code for each label."""
    named = {key: name for key, name in given.items() if key in _OBSERVED and str(name) in table.places}
    for index, batch in enumerate(batches):
        if not named:
            continue
        rows = pl.DataFrame({key: batch.values[name] for key, name in named.items()})
        if index == 0:
            others = batch.cells[:, :_COLUMNS].drop(
                {table.places[name] for name in named.values()}, strict=False
            )
            plain = [each for each in others if is_plain(each.dtype) or each.dtype in _CODED]
            labels = [each.name for each in plain if "value" not in named and _repeats(each)][:_LABELS]
            if table.is_small and len(rows) <= _ROWS and named.keys() & {"estimate", "ratio", "mean"}:
                rows = rows.with_columns(_weights(plain, table.decimal))
            poolings = list(_poolings(rows.head(_ROWS)))
        yield poolings, rows.hstack([batch.rows.alias("row"), *(batch.cells[name].hash() for name in labels)])


def _repeats(cells: pl.Series) -> bool:
    top, spaced = cells.head(_ROWS), cells.gather_every(len(cells) // _ROWS + 1)
    return min(top.n_unique(), spaced.n_unique()) <= 0.75 * len(top) * (1 if len(cells) <= _ROWS else 0.5)


def _weights(others: list[pl.Series], decimal: str) -> Iterator[pl.Series]:
    """A column that the user didn't name, such as a population, may be what a total weights its rows by."""
    for each in others:
        numbers = each.cast(pl.Float64) if each.dtype.is_numeric() else read_numbers(as_text(each), decimal)
        if numbers.count() > len(numbers) / 2 and (numbers >= 0).all():
            yield numbers.alias(f"weight {each.name}")


def _poolings(sample: pl.DataFrame) -> Iterator[Pooling]:
    given = {each.name: _rounded(each) for each in sample}
    count, size = given.get("successes") or given.get("count"), given.get("trials") or given.get("exposure")
    if count and size:
        rate = Rounded(count.value / size.value, 2 * count.error / size.value)
        yield Pooling(size, rate, count_step=count.step, surplus=_SLACK)
    elif size and "rate" in given:
        yield Pooling(size, given["rate"], surplus=_SLACK)
    elif count:
        yield Pooling(count)
    elif "value" in given:
        yield Pooling(_rounded(sample["value"], counted=True), has_groups=False)
    if not (kind := next((key for key in _MEANS if key in given), None)):
        return
    mean = given[kind]
    mean = Rounded(mean.value.log(), mean.error / mean.value) if kind == "ratio" else mean
    for name in given:
        if name == "n" or name.startswith("weight"):
            yield Pooling(given[name], mean, has_groups=kind != "value")
    stated = next((key for key in _SPREADS if key in given and (key != "lower" or "upper" in given)), None)
    if stated:
        spread, relative = _spread(given, stated, kind)
        # A meta-analysis weights by precision, or nearly so.
        precision = Rounded(1 / spread**2, 2 * relative / spread**2)
        yield Pooling(precision, mean, slack=_SLACK, precision_unit=_SPREADS[stated] ** 2)
        if kind == "estimate":
            # A spreadsheet's last row sums every column.
            each = Rounded(mean.value / spread, (mean.error + relative * mean.value.abs()) / spread)
            summed = Rounded(spread, relative * spread, given[stated].step)
            yield Pooling(summed, each, has_groups=False, can_be_sure=False)
    if kind == "estimate" and (not stated or (sample[kind] >= 0).all()):
        # A survey's amounts add up whatever their errors do.
        yield Pooling(mean, can_be_sure=False)


def _spread(given: dict[str, Rounded], stated: str, kind: str) -> tuple[pl.Expr, pl.Expr]:
    """Give a multiple of the standard error, and the share of it that rounding may be."""
    own, error = given[stated].value, given[stated].error
    if stated == "lower":
        upper = given["upper"].value
        spread = (upper / own).log() if kind == "ratio" else upper - own
        return spread, 2 * error / (own if kind == "ratio" else 1) / spread
    forms = {"variance": own.sqrt(), "relative_se": own * given[kind].value}
    if "n" in given:
        forms["sd"] = own / pl.col("n").sqrt()
    return forms.get(stated, own), error / own


def _rounded(sample: pl.Series, *, counted: bool = False) -> Rounded:
    """Find the power of ten that numbers were rounded to, and their step, as round ones add up more often."""
    numbers = sample.filter(sample.abs() < 2**53).to_numpy()
    digit = 10.0 ** -next((n for n in range(9) if np.allclose(numbers.round(n), numbers, 1e-12, 0)), 15)
    multiples = numbers[np.abs(numbers) < digit * 2**53] / digit
    step = digit * max(int(np.gcd.reduce(multiples.round().astype(np.int64))), 1)
    # Agencies round counts to 5 or 100, which only many different ones can show.
    is_coarse = step > digit and sample.n_unique() > _MANY_VALUES
    is_exact = digit == 1 and (counted or sample.name in _COUNTS)
    return Rounded(pl.col(sample.name), pl.lit((step if is_coarse else 0.0 if is_exact else digit) / 2), step)
