"""Turn the cells of the columns that the user named into numbers and labels."""

from collections.abc import Iterator, Mapping

import polars as pl

from shrinkwise.errors import InputError, quoted
from shrinkwise.files.cells import MIXED, ROW, as_text, is_missing, is_plain
from shrinkwise.files.header import Columns, Header
from shrinkwise.files.numbers import decimal_mark, looks_numeric, read_numbers, units

# The column of values that says why a row stays out of the fit, if it does.
SKIP = "shrinkwise: skip"

_SAMPLE = 2000
_MOST_MARKS = 10
_MARKS = {".": "point", ",": "comma"}
# What agencies put after a number to call it provisional, unreliable and so on. Not k, m or bn.
_FLAG = r"([\d%:])(?:\s(?:[bdepru]{1,3}|[cfnsz])|\s?(?:[*†‡]+|E|[(\[](?i:[bdepru]{1,3})[)\]]))\s*$"
_BOUND = r"(?i)^\s*((?:[<>≤≥]=?|under|over|(less|more|fewer) than)\s*\W?[\d.,].*|\W?\d[\d., ]*%?\+\s*)$"


class Parser:
    """Settles how to read each column from the first batch, and holds every batch to that."""

    def __init__(
        self,
        first: pl.DataFrame,
        header: Header,
        columns: Columns,
        separator: str,
        decimal: str | None,
        skip_bounds: bool,
    ) -> None:
        self._places = places = header.places
        self._columns, self._missing, self._skip_bounds = columns, header.missing, skip_bounds
        # A bound is never just missing: its row would be given an estimate that may lie on the wrong side.
        self.has_bounds = skip_bounds or bool(
            pl.Series(self._missing, dtype=pl.String).str.contains(_BOUND + r"|\d-$").any()
        )
        self._flagged: set[str] = set()
        first = self._without_marks(first)
        self._measures = [name for name in columns.measures if name in places]
        self._required = {*columns.measures, *columns.numbers} & places.keys()
        self._numeric = self._required | {
            name for name in columns.covariates if name in places and _mostly_numbers(first[places[name]])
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
    def notes(self) -> Iterator[str]:
        if percent := [
            name
            for name, sign in self._units.items()
            if sign == "%" and name not in self._columns.percentages
        ]:
            yield f"Percentages in {quoted(percent)} were read as fractions: 12% is 0.12."
        if self._flagged:
            yield f"Flags and stars after the numbers in {quoted(sorted(self._flagged))} were ignored."

    def parse(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Give the named columns, under the user's names: floats or labels, with null for missing."""
        unmarked, values, unread = self._without_marks(cells), {}, {}
        for name, place in self._places.items():
            column = unmarked[place].alias(name)
            if name in self._numeric:
                values[name], unread[name] = self._numbers(column, cells[ROW])
            else:
                values[name] = self._labels(column)
        bounds = self._bounds(cells, values)
        for name, found in bounds.items():
            marked = found & unmarked[self._places[name]].is_null()
            skipped = found if self._skip_bounds else marked
            unread[name] = (unread[name] | found) & ~skipped
            values[name] = values[name].set(skipped, None)
        self._refuse({name: wrong for name, wrong in unread.items() if wrong.any()}, bounds, cells)
        require_one_unit(self.percent)
        skip = pl.when(pl.any_horizontal(False, *bounds.values())).then(pl.lit("bound")).alias(SKIP)
        return pl.DataFrame(values).with_columns([skip] * self.has_bounds)

    def _bounds(self, cells: pl.DataFrame, values: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
        """Find the cells such as <5 and 250,000+. And 2,500- is one, not a negative, if it has no margin."""
        gaps = [name for name in self._required if values[name].has_nulls()]
        spreads = [values[name].is_null() for name in gaps if name in self._columns.spreads]
        bounds = {}
        for name in self._required if gaps else ():
            if len(text := _written(cells[self._places[name]])):
                low = text.str.contains(r"\d-\s*$") & (
                    values[name].is_null() | (spreads[0] if spreads else False)
                )
                bounds[name] = (text.str.contains(_BOUND) | low).fill_null(False)
        return bounds

    def _refuse(
        self, unread: Mapping[str, pl.Series], bounds: Mapping[str, pl.Series], cells: pl.DataFrame
    ) -> None:
        """Name all that could not be read at once, so that one more run is enough."""
        lines, advice = [], set()
        for name, wrong in unread.items():
            text = _written(cells[self._places[name]]).alias(name)
            firsts = wrong.arg_true().filter(text.filter(wrong).is_first_distinct())
            for index in firsts.head(_MOST_MARKS):
                if name in bounds and bounds[name][index]:
                    problem, mend = (
                        "is a bound, not a number",
                        "To leave the rows with a bound out of the fit, give --skip-bounds.",
                    )
                else:
                    problem, mend = self._why_not_a_number(text[index : index + 1])
                lines.append(_problem(text, cells[ROW], index, problem))
                advice.add(mend)
            lines += [f"and {len(firsts) - _MOST_MARKS:,} more"] * (len(firsts) > _MOST_MARKS)
        if lines:
            raise InputError("\n".join([*lines, *sorted(advice)]))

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
        named = {name: _written(first[self._places[name]].alias(name)) for name in self._numeric}
        # Where commas are decimal marks, programs put semicolons between cells.
        if (mark := decimal_mark(map(self._unwrapped, named.values()))) or separator == ",":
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

    def _numbers(self, cells: pl.Series, rows: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Give a column's numbers, and which of its cells are neither a number nor missing."""
        wrong = pl.repeat(False, len(cells), eager=True)
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            self._units.setdefault(cells.name, "")
            return cells.cast(pl.Float64), wrong
        text = _written(cells)
        numbers = self._plain_numbers(text)
        if (plain := numbers.is_finite() & (numbers != 0)).any():
            self._check_unit(text, rows, plain.arg_max() or 0, "")
        if numbers.null_count() > text.null_count():
            rest = (numbers.is_null() & text.is_not_null()).arg_true()
            dressed = self._unwrapped(text[rest])
            numbers.scatter(rest, self._dressed_numbers(dressed, rows[rest]))
            wrong.scatter(rest, numbers[rest].is_null() & ~is_missing(dressed))
        if cells.dtype == MIXED:
            numbers = numbers.fill_null(cells.struct.field("cell_number"))
        return numbers, wrong

    def _unwrapped(self, text: pl.Series) -> pl.Series:
        if text.name in self._required and text.str.contains(_FLAG).any():
            self._flagged.add(text.name)
            text = text.str.replace(_FLAG, "$1")
        # A margin is printed as (1.2) or ±1.2, which is no sign. The US Census prints ***** for none.
        if text.name in self._columns.spreads:
            text = text.str.replace(r"^\s*(?:\((.*\d.*)\)\s*|(?:±|\+/-)(.*)|\*{5})$", "$1$2")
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
        signs = units(text)
        for sign in signs.filter(numbers != 0).unique(maintain_order=True):
            self._check_unit(text, rows, ((signs == sign) & (numbers != 0)).arg_true()[0], sign)
        return numbers * 100 if text.name in self._columns.percentages and (signs == "%").any() else numbers

    def _why_not_a_number(self, cell: pl.Series) -> tuple[str, str]:
        if looks_numeric(self._unwrapped(cell)).all():
            if self.decimal:
                return (
                    f"does not fit the decimal {_MARKS[self.decimal]} of the others",
                    "Write them all one way.",
                )
            return (
                "could hold a decimal mark or a thousands separator",
                "Give --decimal point or --decimal comma.",
            )
        if cell.name in self._required:
            return (
                "is not a number",
                "Correct what is not a number or, if it marks a missing value, give it as --missing.",
            )
        return (
            "is not a number, as the rest of the column is",
            "Correct it, or give the column as --category.",
        )

    def _check_unit(self, text: pl.Series, rows: pl.Series, index: int, sign: str) -> None:
        usual = self._units.setdefault(text.name, sign)
        if usual != sign and ("%" in (usual, sign) or "" not in (usual, sign)):
            others = f'"{usual}"' if usual else "no sign"
            problem = f"is unlike other cells, which have {others}; write them all one way"
            raise InputError(_problem(text, rows, index, problem))
        self._units[text.name] = usual or sign

    def _labels(self, cells: pl.Series) -> pl.Series:
        if is_plain(cells.dtype) and cells.dtype != pl.String:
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
    if cells.dtype.is_numeric():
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


def _problem(text: pl.Series, rows: pl.Series, index: int, problem: str) -> str:
    value = text[index] if len(text[index]) <= 60 else f"{text[index][:60]}..."
    return f'column "{text.name}", row {rows[index]}: "{value}" {problem}'
