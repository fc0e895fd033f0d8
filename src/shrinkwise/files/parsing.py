"""Turn the cells of the columns that the user named into numbers and labels."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from shrinkwise.errors import InputError, quoted
from shrinkwise.files.cells import MIXED, as_text, is_missing
from shrinkwise.files.numbers import decimal_mark, looks_numeric, read_numbers, units
from shrinkwise.files.source import ROW, Columns

_SAMPLE = 2000
_MARKS = {".": "point", ",": "comma"}


class Parser:
    """Settles how to read each column from the first batch, and holds every batch to that."""

    def __init__(
        self,
        first: pl.DataFrame,
        places: Mapping[str, str],
        columns: Columns,
        separator: str,
        decimal: str | None,
        missing: Sequence[str] = (),
    ) -> None:
        self._places = places
        self._missing = [mark.strip().lower() for mark in missing]
        first = self._without_marks(first)
        self._spreads = columns.spreads
        self._measures = columns.measures
        self._required = {*columns.measures, *columns.numbers}
        self._numeric = self._required | {
            name for name in columns.covariates if _mostly_numbers(first[places[name]])
        }
        self._codes = {
            name for name in places if name not in self._numeric and _holds_codes(first[places[name]])
        }
        self._units: dict[str, str] = {}
        self.decimal = decimal or self._decimal_mark(first, separator)

    @property
    def percent(self) -> dict[str, bool]:
        """For each measure that has been seen to hold a number, whether it has percent signs."""
        return {name: self._units[name] == "%" for name in self._measures if name in self._units}

    @property
    def notes(self) -> list[str]:
        percent = [name for name, sign in self._units.items() if sign == "%"]
        return [f"Percentages in {quoted(percent)} were read as fractions: 12% is 0.12."] if percent else []

    def parse(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Give the named columns, under the user's names: floats or labels, with null for missing."""
        values, cells = [], self._without_marks(cells)
        for name, place in self._places.items():
            column = cells[place].alias(name)
            if column.dtype.is_nested() and column.dtype != MIXED:
                raise InputError(f'column "{name}" holds {column.dtype}; it must hold numbers or text')
            values.append(
                self._numbers(column, cells[ROW]) if name in self._numeric else self._labels(column)
            )
        require_one_unit(self.percent)
        return pl.DataFrame(values)

    def _without_marks(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Empty the cells that hold one of the user's own marks for missing."""
        codes = pl.Series(self._missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        for place in set(self._places.values()) if self._missing else ():
            if cells[place].dtype == MIXED or not cells[place].dtype.is_nested():
                text = as_text(cells[place]).str.strip_chars().str.to_lowercase()
                marked = text.is_in(self._missing) | text.cast(pl.Float64, strict=False).is_in(list(codes))
                cells = cells.with_columns(pl.when(~marked.fill_null(False)).then(pl.col(place)))
        return cells

    def _decimal_mark(self, first: pl.DataFrame, separator: str) -> str | None:
        named = {
            name: self._unwrapped(_written(first[self._places[name]].alias(name))) for name in self._numeric
        }
        # Where commas are decimal marks, programs put semicolons between cells.
        if (mark := decimal_mark(named.values())) or separator == ",":
            return mark or "."
        others = (_written(column.head(_SAMPLE)) for column in first if column.dtype in (pl.String, MIXED))
        if mark := decimal_mark(text for text in others if (looks_numeric(text) | is_missing(text)).all()):
            return mark
        # Estimates and their errors that all have a point were printed to three places.
        measures = [named[name].filter(~is_missing(named[name])) for name in self._measures]
        all_pointed = len(measures) > 1 and all(
            text.str.contains(".", literal=True).all() for text in measures
        )
        return "." if all_pointed and separator == "\t" else None

    def _numbers(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            self._units.setdefault(cells.name, "")
            return cells.cast(pl.Float64)
        text = _written(cells)
        numbers = self._plain_numbers(text)
        unread = (numbers.is_null() & text.is_not_null()).arg_true()
        unread = unread.filter(~is_missing(text[unread]))
        plain = numbers.is_finite() & (numbers != 0)
        if plain.any():
            self._check_unit(text, rows, plain.arg_true()[0], "")
        if len(unread):
            numbers.scatter(unread, self._dressed_numbers(self._unwrapped(text[unread]), rows[unread]))
        if cells.dtype == MIXED:
            numbers = numbers.fill_null(cells.struct.field("cell_number"))
        return numbers

    def _unwrapped(self, text: pl.Series) -> pl.Series:
        """A standard error or a margin is printed as (1.2) or ±1.2, which is no sign."""
        if text.name in self._spreads and text.str.contains("[(±/]").any():
            return text.str.replace(r"^\s*(?:\((.*\d.*)\)\s*|(?:±|\+/-)(.*))$", "$1$2")
        return text

    def _plain_numbers(self, text: pl.Series) -> pl.Series:
        """Read what needs no more than a cast, which in most files is everything."""
        if self.decimal != ".":
            text = text.set(text.str.contains(".", literal=True).fill_null(False), None)
        if self.decimal == ",":
            text = text.str.replace(",", ".", literal=True)
        return text.cast(pl.Float64, strict=False)

    def _dressed_numbers(self, text: pl.Series, rows: pl.Series) -> pl.Series:
        truths = (
            text.str.strip_chars()
            .str.to_lowercase()
            .replace_strict({"true": 1.0, "false": 0.0}, default=None)
        )
        numbers = read_numbers(text, self.decimal).fill_null(truths)
        if numbers.has_nulls():
            index = numbers.is_null().arg_true()[0]
            raise _refusal(text, rows, index, self._why_not_a_number(text[index : index + 1]))
        signs = units(text)
        for sign in signs.filter(numbers != 0).unique(maintain_order=True):
            self._check_unit(text, rows, ((signs == sign) & (numbers != 0)).arg_true()[0], sign)
        return numbers

    def _why_not_a_number(self, cell: pl.Series) -> str:
        if looks_numeric(cell).all() and self.decimal is None:
            return (
                "could hold a decimal mark or a thousands separator; give --decimal point or --decimal comma"
            )
        if looks_numeric(cell).all() and self.decimal:
            return f"does not fit the decimal {_MARKS[self.decimal]} of the others; write them all one way"
        if cell.name in self._required:
            return "is not a number; correct it or, if it marks a missing value, give it as --missing"
        return "is not a number, as the rest of the column is; correct it, or give the column as --category"

    def _check_unit(self, text: pl.Series, rows: pl.Series, index: int, sign: str) -> None:
        usual = self._units.setdefault(text.name, sign)
        if usual != sign and ("%" in (usual, sign) or "" not in (usual, sign)):
            others = f'"{usual}"' if usual else "no sign"
            raise _refusal(
                text, rows, index, f"is unlike other cells, which have {others}; write them all one way"
            )
        self._units[text.name] = usual or sign

    def _labels(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype == pl.Boolean:
            return cells
        text = as_text(cells)
        written = text.drop_nulls().unique()
        labels = written.str.strip_chars().str.normalize("NFC")
        # "None" is a usual category, and among codes such as EU and US so is NA.
        kept = (labels.str.to_lowercase() == "none") | ((labels == "NA") & (cells.name in self._codes))
        labels = labels.set(is_missing(labels) & ~kept, None)
        return text if labels.equals(written) else text.replace_strict(written, labels, default=None)


def require_one_unit(percent: Mapping[str, bool]) -> None:
    """Beside 12%, a standard error of 0.5 may be half a point or fifty points."""
    examples = {signed: name for name, signed in percent.items()}
    if len(examples) == 2:
        raise InputError(
            f'column "{examples[True]}" has percent signs and column "{examples[False]}" has none, '
            "so their units may differ; put the sign in both or in neither"
        )


def twin_labels(values: pl.DataFrame) -> Iterator[str]:
    """Remark on labels that differ only in case or a final stop. They stay apart, as ids may differ so."""
    for column in values.select(pl.col(pl.String)):
        labels = column.head(100_000).drop_nulls().unique(maintain_order=True)
        folded = (
            labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".").str.replace_all("’", "'")
        )
        if len(repeated := folded.filter(folded.is_duplicated())):
            twins = quoted(labels.filter(folded == repeated[0]), " and ")
            yield f'In column "{column.name}", {twins} were taken as different labels.'


def _written(cells: pl.Series) -> pl.Series:
    """Give the cells that are stored as text, in which numbers have yet to be read."""
    if cells.dtype == MIXED:
        return cells.struct.field("cell_text").alias(cells.name)
    if cells.dtype.is_numeric() or cells.dtype.is_nested():
        return pl.Series(cells.name, dtype=pl.String)
    return as_text(cells)


def _mostly_numbers(cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, MIXED):
        return cells.dtype.is_numeric()
    present = cells.drop_nulls()
    text = as_text(present.gather_every(len(present) // _SAMPLE + 1))
    return bool(2 * looks_numeric(text).sum() > (~is_missing(text)).sum())


def _holds_codes(cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    labels = as_text(cells.head(_SAMPLE)).unique()
    labels = labels.filter(~is_missing(labels))
    return len(labels) > 0 and labels.str.contains(r"^\s*[A-Z]{2,5}\s*$").all()


def _refusal(text: pl.Series, rows: pl.Series, index: int, problem: str) -> InputError:
    value = text[index] if len(text[index]) <= 60 else f"{text[index][:60]}..."
    return InputError(f'column "{text.name}", row {rows[index]}: "{value}" {problem}')
