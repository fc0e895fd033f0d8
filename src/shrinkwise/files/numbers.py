"""Read numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, 4% and $4."""

from collections.abc import Callable, Iterable

import polars as pl

# What agencies put after a number to call it provisional, unreliable and so on. Not k, m or bn.
FLAG = r"([\d%:])(?:\s(?:[bdepru]{1,3}|[cfnsz])|\s?(?:[*†‡]+|E|[(\[](?i:[bdepru]{1,3})[)\]]))\s*$"
BOUND = r"(?i)^\s*((?:[<>≤≥]=?|under|over|(less|more|fewer) than)\s*\W?[\d.,].*|\W?\d[\d., ]*%?\+\s*)$"
_UNIT = r"[%\p{Sc}]"
SAMPLE = 2000


def _pattern(decimal: str, thousands: str) -> str:
    # Groups of two are the Indian lakh and crore.
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+|[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"(?i)^[+-]?((({whole})({decimal}\d*)?|{decimal}\d+)(e[+-]?\d+)?|inf|infinity)$"


_PATTERNS = {".": _pattern(r"\.", ", '"), ",": _pattern(",", ". '")}


def each_once(function: Callable[[pl.Series], pl.Series], text: pl.Series) -> pl.Series:
    """Give `function(text)`, having worked it out only for the distinct cells."""
    distinct = text.drop_nulls().unique()
    found = function(distinct)
    is_same = found.equals(distinct, check_dtypes=True)
    return text if is_same else text.replace_strict(distinct, found, default=None, return_dtype=found.dtype)


def read_numbers(text: pl.Series, decimal: str | None) -> pl.Series:
    """Convert text to floats, with null for what is not a number. 12% is 0.12, as in a spreadsheet.

    If the decimal mark is not known, a cell whose value depends on it is null too.
    """
    if decimal is None:
        point, comma = read_numbers(text, "."), read_numbers(text, ",")
        return point.fill_null(comma).set((point != comma).fill_null(False), None)
    bare = _bare(text).str.to_lowercase().replace({"true": "1", "false": "0"})
    digits = bare.str.replace_all(r"[. ']" if decimal == "," else r"[, ']", "").str.replace(",", ".")
    numbers = digits.cast(pl.Float64, strict=False)
    if (percent := units(text) == "%").any():
        # Moving the exponent, unlike dividing by 100, gives the very float that 0.123 is read as.
        hundredths = (digits + "e-2").cast(pl.Float64, strict=False).fill_null(numbers / 100)
        numbers = hundredths.zip_with(percent, numbers)
    return numbers.set(~bare.str.contains(_PATTERNS[decimal]).fill_null(False), None)


def units(text: pl.Series) -> pl.Series:
    """Give each cell's percent or currency sign, or the empty string."""
    return text.str.normalize("NFKC").str.extract(_UNIT, 0).fill_null("")


def looks_numeric(text: pl.Series) -> pl.Series:
    """Whether each cell is a number under either decimal mark."""
    return _bare(text).str.contains(f"{_PATTERNS['.']}|{_PATTERNS[',']}").fill_null(False)


def with_marks(text: pl.Series) -> pl.Series:
    """Give enough of the cells that hold a point or a comma to tell the decimal mark by."""
    cells = text.head(SAMPLE) if text.head(SAMPLE).str.contains("[.,]").any() else text
    return cells.filter(cells.str.contains("[.,]")).head(SAMPLE)


def decimal_mark(samples: Iterable[pl.Series]) -> str | None:
    """Find the decimal mark from the cells that only one mark explains: 0,163 does, and 8.378 does not."""
    bare = _bare(pl.concat([pl.Series(dtype=pl.String), *samples]))
    points, commas = (bare.str.contains(_PATTERNS[mark]).sum() for mark in ".,")
    return "." if points > commas else "," if commas > points else None


def _bare(text: pl.Series) -> pl.Series:
    """Remove the unit, and put the sign in front."""
    return (
        # A raised digit is a footnote or a power, and would otherwise join the number.
        text.str.replace(r"\p{No}", "?")
        .str.normalize("NFKC")
        .str.replace_many(["−", "–", "’", "∞"], ["-", "-", "'", "inf"])
        .str.replace(rf"^([\s(+-]*){_UNIT}\s*|\s*{_UNIT}([\s)-]*)$", "$1$2")
        .str.strip_chars()
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    )
