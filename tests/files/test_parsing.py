import math

import polars as pl
import pytest

from shrinkwise.errors import InputError
from shrinkwise.files import open_table
from shrinkwise.files.parsing import SKIP
from tests.files.roles import named


@pytest.fixture
def column(saved, values):
    """Read cells as the one column of a tab-separated file that is named, in a given role."""

    def read(cells, role="numbers", **options):
        text = "id\tx\n" + "".join(f"u{row}\t{cell}\n" for row, cell in enumerate(cells))
        return values(saved(text), named(**{role: ["x"]}), **options)["x"]

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "8.378", "0,5"], [1234.5, 8378, 0.5]),
        (["1\u00a0234,5", "1\u202f234", "1’234"], [1234.5, 1234, 1234]),
        (["(1.5)", "2-", "−3", "+4", " 5 ", ".5", "1E3", "４"], [-1.5, -2, -3, 4, 5, 0.5, 1000, 4]),
        (["12.3%", "-4 %", "0", "(1%)"], [0.123, -0.04, 0, -0.01]),
        (["$1,200.50", "-$3", "($4)", "7"], [1200.5, -3, -4, 7]),
        (["1,5 €", "-2 €"], [1.5, -2]),
        (["Inf", "-inf", "∞"], [math.inf, -math.inf, math.inf]),
        (["4.0 u", ": ", ": c", "1.5**", "2 [p]"], [4, None, None, 1.5, 2]),
        (["TRUE", "false"], [1, 0]),
        (["1", "", " ", "NA", "n/a", "#N/A", ".", "-", "NULL"], [1] + [None] * 8),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, numbers, column):
    assert column(cells) == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 5"], 'column "x", row 3: "about 5" is not a number'),
        (["1", "<5"], "is a bound"),
        (["1", "12³"], "is not a number"),
        (["900", "1.2 k"], "is not a number"),
        (["1", "2 bn"], "is not a number"),
        (["1", "3-5"], "is not a number"),
        (["1.5", "1 2"], "is not a number"),
        (["1.5", "#REF!"], "is not a number"),
        (["812", "8.378"], r'row 3: "8\.378" could hold a decimal mark .* --decimal'),
        (["0.5", "0.25", "1,5"], 'row 4: "1,5" does not fit the decimal point'),
        (["0.12", "13%"], 'row 3: "13%" is unlike other cells'),
        (["$5", "€5"], "is unlike other cells"),
    ],
)
def test_a_doubtful_number_is_refused(cells, message, column):
    with pytest.raises(InputError, match=message):
        column(cells)


BOUNDS = 'y,se\n5,1\n"250,000+",***\n"2,500-",***\n-,**\n7-,1\n9,*****\n'
MARGINS = named(measures=["y", "se"], spreads=["se"])


def test_one_message_lists_every_mark_and_bound(saved, values):
    with pytest.raises(InputError) as refusal:
        values(saved(BOUNDS), MARGINS)
    assert [line.partition(";")[0] for line in str(refusal.value).splitlines()] == [
        'column "y", row 3: "250,000+" is a bound, not a number',
        'column "y", row 4: "2,500-" is a bound, not a number',
        'column "se", row 3: "***" is not a number',
        'column "se", row 5: "**" is not a number',
    ]


@pytest.mark.parametrize(
    "options",
    [{"skip_bounds": True, "missing": ["**", "***"]}, {"missing": ["**", "***", "250,000+", "2,500-"]}],
)
def test_a_bound_is_neither_a_number_nor_missing(options, saved, values):
    read = values(saved(BOUNDS), MARGINS, **options)
    assert read["y"] == [5, None, None, None, -7, 9]
    assert read[SKIP] == [None, "bound", "bound", None, None, None]


def test_a_relative_error_is_in_percent_with_or_without_the_sign(saved, values):
    for cell in ("6.25", "6.25%"):
        assert values(saved(f"y,r\n1,{cell}\n"), named(numbers=["r"], percentages=["r"])) == {"r": [6.25]}


def test_the_decimal_mark_can_be_given(column):
    assert column(["8.378"], decimal="comma") == [8378]
    assert column(["8.378"], decimal="point") == [8.378]


def test_other_columns_settle_the_decimal_mark(saved, values):
    assert values(saved("y;se;share\n8.378;12;0,5\n"))["y"] == [8378]


def test_percent_signs_on_an_estimate_alone_are_refused(saved, values):
    assert values(saved("y,se\n12%,0.5%\n")) == {"y": [0.12], "se": [0.005]}
    with pytest.raises(InputError, match='"y" has percent signs and column "se" has none'):
        values(saved("y,se\n12%,0.5\n"))


def test_a_covariate_is_numbers_or_labels_by_what_it_holds(column):
    assert column(["1.5", "NA", "3"], "covariates") == [1.5, None, 3]
    assert column(["north", "south", "3"], "covariates") == ["north", "south", "3"]
    with pytest.raises(InputError, match=r'row 4: "ten" .* --category'):
        column(["1", "2", "ten"], "covariates")


def test_labels_keep_their_digits_and_lose_stray_spaces(column):
    labels = column(["007", "7", " a ", "e\u0301", "None", "n/a", "NA"], "labels")
    assert labels == ["007", "7", "a", "é", "None", None, None]


def test_names_that_are_spelt_like_a_mark_for_missing_are_labels(column):
    assert column(["Nan", "Na", "NaN", "nan", "Tak"], "labels") == ["Nan", "Na", None, None, "Tak"]


def test_among_country_codes_na_is_namibia(column):
    assert column(["ZA", "NA", ""], "labels") == ["ZA", "NA", None]


def test_labels_typed_two_ways_are_pointed_out(saved):
    with open_table(saved("g,y\nNorth,1\nnorth.,2\n"), named(labels=["g"])) as table:
        assert table.notes == ['In column "g", "North" and "north." were taken as different labels.']


def test_a_standard_error_in_brackets_is_not_negative(saved, values):
    columns = named(measures=["y", "se"], spreads=["se"])
    path = saved('y;se\n(1);(0,5)\n2;±1\n3;"+/- 1.200"\n')
    assert values(path, columns) == {"y": [-1, 2, 3], "se": [0.5, 1, 1200]}


def test_the_users_own_marks_for_missing_apply_in_every_format(saved, workbook, values, tmp_path):
    pl.DataFrame({"y": [-999.0, 2], "se": ["1", "X"]}).write_parquet(tmp_path / "in.parquet")
    sheet = workbook(data=[["y", "se"], [-999, 1], [2, "x"]])
    for path in (saved("y,se\n-999.0,1\n2, x\n"), sheet, tmp_path / "in.parquet"):
        assert values(path, missing=["-999", "x"]) == {"y": [None, 2], "se": [1, None]}


def test_a_tab_separated_file_printed_to_three_places_has_decimal_points(saved, values):
    assert values(saved("y\tse\n28.000\t15.000\n8.378\t1.250\n"))["y"] == [28, 8.378]
