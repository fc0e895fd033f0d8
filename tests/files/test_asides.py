import datetime

import polars as pl
import pytest

from shrinkwise.errors import InputError
from shrinkwise.files import Columns, open_table

HEADER, BODY = "town,y,se,people\n", "Bern,1,2,30\nBasel,4,3,50\nChur,2,1,10\n"
CLEAN = {"y": [1, 4, 2], "se": [2, 3, 1]}

UNDER_HEADER = [
    ",(kg),(kg),",
    "(name),[m2],[m2],(1000s)",
    ",kg/ha,kg/ha,%",
    ",-,-,-",
    "-----,---,---,---",
    "(1),(2),(3),(4)",
    "# checked twice",
    "Total,7,,90",
]
UNDER_TABLE = [
    "Source: the census",
    "Note: rounded, then weighted",
    "Notes: one, two, three, four, five, six\nand a second line",
    "* provisional\n** revised",
    "\nFigures exclude visitors",
    "Figures exclude all visitors.",
    "(3 rows)",
    "```",
    HEADER.strip(),
    "Total,7,,",
    "Grand total,2.7,0.8,90\n\nSource: the census" + "\n,,," * 80,
]


def notes(path, columns=None):
    with open_table(path, columns or Columns(measures=["y", "se"])) as table:
        list(table.batches())
        return " ".join(table.notes)


@pytest.mark.parametrize(
    "text",
    [f"{HEADER}{line}\n{BODY}" for line in UNDER_HEADER]
    + [f"{HEADER}{BODY}{line}\n" for line in UNDER_TABLE],
)
def test_lines_that_are_not_data_are_left_out_and_named(text, saved, workbook, values):
    assert values(saved(text)) == CLEAN
    assert "Left out" in notes(saved(text))
    assert values(workbook(data=[line.split(",", 3) for line in text.splitlines()])) == CLEAN


@pytest.mark.parametrize(
    "line",
    [
        "Zug,,,",
        "Zug",
        "\nSt Gallen,,,",
        "Zug,-,-,-",
        "#7,,,",
        "Zug (old),NA,NA,",
        "Source: web,,,12",
        "-,-,-,-",
    ],
)
def test_a_unit_with_nothing_observed_is_kept(line, saved, values):
    assert values(saved(f"{HEADER}{line}\n{BODY}{line}\n"))["y"] == [None, 1, 4, 2, None]


def test_a_first_row_without_its_estimate_is_kept(saved, values):
    assert values(saved("y,se,town\n,,Zug\n1,2,Bern\n"))["y"] == [None, 1]


def test_a_name_that_is_a_sentence_is_kept_among_others_like_it(saved, values):
    text = "headline,y,se\nYou will never guess what happened.,1,2\nThis one is new.,,\n"
    assert values(saved(text))["y"] == [1, None]


def test_a_first_row_of_words_with_a_name_is_an_error_and_not_units(saved, values):
    with pytest.raises(InputError, match='row 2: "secret" is not a number'):
        values(saved(f"{HEADER}Zug,secret,secret,\n{BODY}"))


def test_a_file_read_in_batches_loses_the_same_lines(saved, values, small_batches):
    path = saved(f"{HEADER},(kg),(kg),\n{BODY * 9}{HEADER}{BODY * 9}(54 rows)\n")
    assert values(path)["y"] == CLEAN["y"] * 18
    assert all(f"row {row} " in notes(path) for row in (2, 30, 58))


def test_a_comment_that_lists_the_columns_is_not_the_header(saved, values):
    assert values(saved(f"# columns: {HEADER}{HEADER}{BODY}")) == CLEAN


def test_a_footnote_does_not_change_the_type_of_the_column_above_it(workbook):
    rows = [["day", "y", "se"], [datetime.date(2024, 5, 1), 1, 2], ["Source: the till"]]
    with open_table(workbook(data=rows), Columns(measures=["y"])) as table:
        assert next(table.batches()).cells.dtypes[0] == pl.Date


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (f"{BODY}Total,3,1,20\n", 'Row 5 ("Total") was taken as a unit'),
        (f"{BODY}Average,2.33,2,30\n", 'Row 5 ("Average") was taken as a unit'),
        (f"{BODY}Subtotal,7,,90\n{BODY}", 'Row 5 ("Subtotal"), like any other so named,'),
        (f"Switzerland,14,12,180\n{BODY}{BODY}", "Row 2, whose numbers are the sums"),
    ],
)
def test_a_row_that_may_be_a_total_is_kept_and_pointed_out(text, remark, saved, values):
    assert len(values(saved(HEADER + text))["y"]) == text.count("\n")
    assert remark in notes(saved(HEADER + text))


def test_a_clean_table_gets_no_remark(saved):
    assert notes(saved(HEADER + BODY * 2)) == ""
