import datetime

import polars as pl
import pytest

from shrinkwise.errors import InputError
from shrinkwise.files import open_table
from tests.files.roles import named

HEADER, BODY = "town,y,se,people\n", "Bern,1,2,30\nBasel,4,3,50\nChur,2,1,10\n"
CLEAN = {"y": [1, 4, 2], "se": [2, 3, 1]}

UNDER_HEADER = [
    ",(kg),(kg),",
    ",-,-,-",
    "(name),[m2],[m2],(1000s)",
    ",kg/ha,kg/ha,persons",
    "-----,---,---,---",
    "(1),(2),(3),(4)",
]
UNDER_TABLE = [
    "\nFigures exclude visitors,,,",
    "\nSource: the census,,,\nZahlen gerundet,,," + "\n,,," * 80,
    HEADER.strip(),
]
SHORT = [
    "Source: the census",
    "Quelle: Zensus",
    "Note: rounded, then weighted",
    "Notes: one, two, three, four, five, six\nand a second line",
    '"---"\n"1. Rates are per 100,000."',
    "# checked twice",
    "(3 rows)",
]


def left_out(path):
    with open_table(path, named(measures=["y", "se"])) as table:
        list(table.batches())
        return sorted(table.left_out)


@pytest.mark.parametrize(
    "text",
    [f"{HEADER}{line}\n{BODY}" for line in UNDER_HEADER]
    + [f"{HEADER}{BODY}{line}\n" for line in UNDER_TABLE]
    + [f"Title\n{HEADER}{BODY}"],
)
def test_lines_that_are_not_data_are_left_out_and_named(text, saved, workbook, values):
    assert values(saved(text)) == CLEAN
    assert left_out(saved(text))
    assert values(workbook(data=[line.split(",", 3) for line in text.splitlines()])) == CLEAN


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("line", SHORT)
def test_a_short_row_without_numbers_is_a_note_wherever_it_stands(line, end, saved, values):
    path = saved(f"{HEADER}{line}\n{BODY}{line}\n{BODY}{line}\n".replace("\n", end))
    assert values(path)["y"] == CLEAN["y"] * 2
    assert len(left_out(path)) == 3 * len(line.splitlines())


@pytest.mark.parametrize(
    "line",
    [
        "Zug,,,",
        "Zug,NA",
        "\nZug,-,-,-",
        "#7,,,",
        "Zug (old),NA,NA,",
        "Source: web,,,",
        "* Zug is a town.,,,",
        "-,-,-,-",
    ],
)
def test_a_unit_with_nothing_observed_is_kept(line, saved, values):
    assert values(saved(f"{HEADER}{line}\n{BODY}{line}\n"))["y"] == [None, 1, 4, 2, None]


@pytest.mark.parametrize("line", ["Source: web,1", "\nNote: x,TRUE,,", "# a,1.0 p", "\n,1,,"])
def test_a_row_with_a_value_is_kept_whatever_it_looks_like(line, saved, values):
    assert values(saved(f"{HEADER}{line}\n{BODY}{line}\n"))["y"] == [1, 1, 4, 2, 1]


def test_a_row_with_only_a_covariate_or_a_group_is_kept(saved, values):
    path = saved("town,region,x,y\nBern,west,1,2\nZug,east\n\nUri,,3,\n")
    assert values(path, named(numbers=["y"], labels=["region"], covariates=["x"]))["x"] == [1, None, 3]


@pytest.mark.parametrize("labels", ["Place,Code,Income in 2020,Its error", "Name of town,,Income,Its error"])
def test_a_row_of_longer_names_under_the_header_is_left_out(labels, saved, values):
    path = saved(f"town,id,y,se\n{labels}\nBern,X1,1,2\nBasel,X2,4,3\nChur,X3,2,1\n")
    assert (values(path), left_out(path)) == (CLEAN, [2])


def test_a_first_row_without_its_estimate_is_kept(saved, values):
    assert values(saved("y,se,town\n,,Zug\n1,2,Bern\n"))["y"] == [None, 1]


def test_a_name_that_is_a_sentence_is_kept_among_others_like_it(saved, values):
    text = "headline,y,se\nYou will never guess what happened.,1,2\nThis one is new.,,\n"
    assert values(saved(text))["y"] == [1, None]


@pytest.mark.parametrize("line", ["Zug,secret,secret,", "Zug,secret,Too few,Not known"])
def test_a_first_row_of_words_with_a_name_is_an_error_and_not_units(line, saved, values):
    with pytest.raises(InputError, match='row 2: "secret" is not a number'):
        values(saved(f"{HEADER}{line}\n{BODY}"))


def test_a_file_read_in_batches_loses_the_same_lines(saved, values, small_batches):
    path = saved(f"{HEADER},(kg),(kg),\n{BODY * 9}{HEADER}{BODY * 9}(54 rows)\n")
    assert values(path)["y"] == CLEAN["y"] * 18
    assert left_out(path) == [2, 30, 58]


def test_a_comment_that_lists_the_columns_is_not_the_header(saved, values):
    assert values(saved(f"# columns: {HEADER}{HEADER}{BODY}")) == CLEAN


def test_a_footnote_does_not_change_the_type_of_the_column_above_it(workbook):
    rows = [["day", "y", "se"], [datetime.date(2024, 5, 1), 1, 2], [], ["Source: the till"]]
    with open_table(workbook(data=rows), named(measures=["y"])) as table:
        assert next(table.batches()).cells.dtypes[0] == pl.Date
