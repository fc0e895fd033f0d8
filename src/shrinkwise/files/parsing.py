"""Turn the cells of the columns that the user named into numbers and labels."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from shrinkwise.errors import InputError, quoted
from shrinkwise.files.cells import MIXED, as_text, is_missing, is_plain
from shrinkwise.files.header import Header, Role
from shrinkwise.files.numbers import (
    BOUND,
    FLAG,
    SAMPLE,
    decimal_mark,
    each_once,
    looks_numeric,
    read_numbers,
    units,
    with_marks,
)

# The column of values that says why a row stays out of the fit, if it does.
SKIP = "shrinkwise: skip"

# The numbers in cells that need more than a cast, which of them are bounds, and what is wrong with any.
_Dressed = tuple[pl.Series, pl.Series, list[str]]
_MOST_MARKS = 10
_MARKS: dict[str | None, str] = {"point": ".", "comma": ","}
_PROBLEMS = {
    "bound": "is a bound, not a number; to leave such rows out of the fit, give --skip-bounds",
    "word": "is not a number; correct it or, if it marks a missing value, give it as --missing",
    "code": "is not a number, as the rest of the column is; correct it, or give the column as --category",
    ".": "does not fit the decimal point of the others; write them all one way",
    ",": "does not fit the decimal comma of the others; write them all one way",
    None: "could hold a decimal mark or a thousands separator; give --decimal point or --decimal comma",
}


class Parser:
    """Settles how to read each column from the first batch, and holds every batch to that."""

    def __init__(self, first: pl.DataFrame, header: Header, separator: str) -> None:
        self._header, self._marks, self._roles = header, header.marks, header.reading.columns
        named = {name: first[place].alias(name) for name, place in header.places.items()}
        self._required = header.having(Role.NUMBER).keys()
        covariates = header.having(Role.COVARIATE)
        self._numeric = self._required | {name for name in covariates if self._mostly_numbers(named[name])}
        self._codes = {name for name in named.keys() - self._numeric if _holds_codes(named[name])}
        self._units: dict[str, str] = {}
        self._flagged: set[str] = set()
        marks_bounds = any(re.search(rf"{BOUND}|\d-$", mark) for mark in self._marks)
        self.has_bounds = header.reading.skip_bounds or marks_bounds
        self.decimal = _MARKS.get(header.reading.decimal) or self._decimal_mark(first, separator)

    @property
    def percent(self) -> dict[str, bool]:
        """For each measure that has been seen to hold a number, whether it has percent signs."""
        measures = self._header.having(Role.SAME_UNIT)
        return {name: self._units[name] == "%" for name in measures if name in self._units}

    @property
    def notes(self) -> Iterator[str]:
        percent = (name for name, sign in self._units.items() if sign == "%")
        if names := quoted(name for name in percent if Role.PERCENT not in self._roles[name]):
            yield f"Percentages in {names} were read as fractions: 12% is 0.12."
        if self._flagged:
            yield f"Flags and stars after the numbers in {quoted(sorted(self._flagged))} were ignored."

    def parse(self, rows: pl.Series, cells: pl.DataFrame) -> pl.DataFrame:
        """Give the named columns, under the user's names: floats or labels, with null for missing."""
        values, problems = {}, []
        # With no column at all, the values would have no rows.
        has_skip = self.has_bounds or not self._header.places
        skip = pl.repeat(None, len(cells) * has_skip, dtype=pl.String, eager=True)
        for name, place in self._header.places.items():
            column = cells[place].alias(name)
            if name not in self._numeric:
                values[name] = self._labels(column)
                continue
            numbers, text = self._plain_numbers(column, rows), _written(column)
            if len(text) and len(rest := (numbers.is_null() & text.is_not_null()).arg_true()):
                dressed, bounds, unread = self._dressed_numbers(text[rest], rows[rest], cells[rest])
                numbers.scatter(rest, dressed)
                if self.has_bounds:
                    skip.scatter(rest.filter(bounds), "bound")
                problems += unread
            values[name] = self._without_codes(numbers)
        if problems:
            raise InputError("\n".join(problems))
        require_one_unit(self.percent)
        return pl.DataFrame(values | ({SKIP: skip} if has_skip else {}))

    def _decimal_mark(self, first: pl.DataFrame, separator: str) -> str | None:
        written = {name: _written(first[self._header.places[name]].alias(name)) for name in self._numeric}
        if self._marks:
            written = {name: text.filter(~is_missing(text, self._marks)) for name, text in written.items()}
        # Where commas are decimal marks, programs put semicolons between cells.
        mark = decimal_mark(self._unwrapped(with_marks(text)) for text in written.values())
        if mark or separator == ",":
            return mark or "."
        others = (_written(column.head(SAMPLE)) for column in first if column.dtype in (pl.String, MIXED))
        if mark := decimal_mark(text for text in others if (looks_numeric(text) | is_missing(text)).all()):
            return mark
        # Estimates and their errors that all have a point were printed to three places.
        measures = [written[name] for name in self._header.having(Role.SAME_UNIT)]
        pointed = [(text.str.contains(r"\.") | is_missing(text)).all() for text in measures]
        return "." if len(pointed) > 1 and all(pointed) and separator in ("\t", " ") else None

    def _plain_numbers(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        """Read what needs no more than a cast, which in most files is everything."""
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            self._units.setdefault(cells.name, "")
            return cells.cast(pl.Float64)
        text = bare = _written(cells)
        if self.decimal != ".":
            bare = bare.set(bare.str.contains(".", literal=True).fill_null(False), None)
        if self.decimal == ",":
            bare = bare.str.replace(",", ".", literal=True)
        numbers = self._without_codes(bare.to_frame().cast(pl.Float64, strict=False).to_series())
        self._check_unit(text, rows, numbers.is_finite() & (numbers != 0), "")
        return numbers.fill_null(cells.struct.field("cell_number")) if cells.dtype == MIXED else numbers

    def _dressed_numbers(self, text: pl.Series, rows: pl.Series, cells: pl.DataFrame) -> _Dressed:
        bare, marked = self._unwrapped(text), text.str.strip_chars().str.to_lowercase().is_in(self._marks)
        numbers = each_once(partial(read_numbers, decimal=self.decimal), bare).set(marked, None)
        # 2,500- is negative in a ledger, but in a survey, where it has no margin, it is a bound.
        spreads = (cells[place] for place in self._header.having(Role.SPREAD).values())
        no_margin = ~as_text(next(spreads, text)).str.contains(r"\d").fill_null(False)
        bounds = text.str.contains(BOUND) | (text.str.contains(r"\d-\s*$") & (no_margin | marked))
        # A bound is never just missing: its row would get an estimate that may lie on the wrong side of it.
        bounds &= text.name in self._required
        numbers, signs = numbers.set(bounds, None), each_once(units, bare)
        for sign in signs.filter(numbers != 0).unique(maintain_order=True):
            self._check_unit(text, rows, (signs == sign) & (numbers != 0), sign)
        skipped = bounds & self._header.reading.skip_bounds
        unread = numbers.is_null() & ~(is_missing(bare) | marked | skipped)
        firsts, problems = (unread & text.is_first_distinct()).arg_true(), []
        for index in firsts.head(_MOST_MARKS):
            kind = "bound" if bounds[index] else "word" if text.name in self._required else "code"
            is_numeric = kind != "bound" and looks_numeric(bare[index : index + 1]).all()
            problem = _PROBLEMS[self.decimal if is_numeric else kind]
            problems.append(_problem(text, rows, index, problem))
        problems += [f"and {len(firsts) - _MOST_MARKS:,} more"] * (len(firsts) > _MOST_MARKS)
        in_percent = Role.PERCENT in self._roles[text.name] and (signs == "%").any()
        return numbers * 100 if in_percent else numbers, bounds, problems

    def _unwrapped(self, text: pl.Series) -> pl.Series:
        if text.name in self._required and text.str.contains(FLAG).any():
            self._flagged.add(text.name)
            text = text.str.replace(FLAG, "$1")
        # A margin is printed as (1.2) or ±1.2, which is no sign. The US Census prints ***** for none.
        if Role.SPREAD in self._roles[text.name] and text.str.contains("[(±/*]").any():
            text = text.str.replace(r"^\s*(?:\((.*\d.*)\)\s*|(?:±|\+/-)(.*)|\*{5})$", "$1$2")
        return text

    def _without_codes(self, numbers: pl.Series) -> pl.Series:
        """Empty the cells that hold a number which the user gave as a mark for missing, such as -999."""
        codes = pl.Series(self._marks, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        coded = numbers.cast(pl.Float64).is_in(list(codes)) if len(codes) else None
        return numbers if coded is None else numbers.set(coded.fill_null(False), None)

    def _check_unit(self, text: pl.Series, rows: pl.Series, signed: pl.Series, sign: str) -> None:
        if signed.any():
            usual = self._units.setdefault(text.name, sign)
            if usual != sign and ("%" in (usual, sign) or "" not in (usual, sign)):
                others = f'"{usual}"' if usual else "no sign"
                problem = f"is unlike other cells, which have {others}; write them all one way"
                raise InputError(_problem(text, rows, signed.arg_true()[0], problem))
            self._units[text.name] = usual or sign

    def _labels(self, cells: pl.Series) -> pl.Series:
        if is_plain(cells.dtype) and cells.dtype != pl.String:
            return self._without_codes(cells) if cells.dtype.is_numeric() else cells

        def cleaned(text: pl.Series) -> pl.Series:
            labels = text.str.strip_chars().str.normalize("NFC")
            # None is a usual category, Nan a province and Na a surname. Among codes such as EU, so is NA.
            kept = labels.is_in(["None", "none", "NONE", "Nan", "Na", *["NA"] * (cells.name in self._codes)])
            return labels.set(
                (is_missing(labels) & ~kept) | labels.str.to_lowercase().is_in(self._marks), None
            )

        return each_once(cleaned, as_text(cells))

    def _mostly_numbers(self, cells: pl.Series) -> bool:
        if cells.dtype not in (pl.String, MIXED):
            return cells.dtype.is_numeric()
        text = as_text(cells.drop_nulls().gather_every(cells.count() // SAMPLE + 1))
        text = text.filter(~is_missing(text, self._marks))
        return bool(2 * looks_numeric(text).sum() > len(text))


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
        folded = labels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\.$|[’']", "")
        if len(repeated := folded.filter(folded.is_duplicated())):
            twins = quoted(labels.filter(folded == repeated[0]), " and ")
            yield f'In column "{column.name}", {twins} were taken as different labels.'


def _written(cells: pl.Series) -> pl.Series:
    """Give the cells that are stored as text, in which numbers have yet to be read."""
    if cells.dtype == MIXED:
        return cells.struct.field("cell_text").alias(cells.name)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return pl.Series(cells.name, dtype=pl.String)
    return as_text(cells)


def _holds_codes(cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    labels = as_text(cells.head(SAMPLE)).unique()
    labels = labels.filter(~is_missing(labels))
    return len(labels) > 0 and labels.str.contains(r"^\s*[A-Z]{2,5}\s*$").all()


def _problem(text: pl.Series, rows: pl.Series, index: int, problem: str) -> str:
    value = text[index] if len(text[index]) <= 60 else f"{text[index][:60]}..."
    return f'column "{text.name}", row {rows[index]}: "{value}" {problem}'
