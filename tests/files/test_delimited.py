import csv
import gzip
import io

import pytest

from shrinkwise.errors import InputError
from tests.files.roles import named

CLEAN = "town,y,se\nZürich,1234.5,0.25\nGenève,-2,1\n"
TOWNS = named(measures=["y", "se"], labels=["town"])

FORMS = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'town,y,se\nZürich,"1.234,5","0,25"\nGenève,-2,1\n',
    "spaces after commas": 'town, y, se\nZürich, "1,234.5", 0.25\nGenève, -2, 1\n',
    "title": 'Sales, by town, in 2024, net\n\n"Source: till"\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nG", "\n\n   \n,,\nG") + ",,\n\n",
    "header in capitals with spaces": CLEAN.replace("town,y,se", "Town , Y,SE "),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after each row but the header": CLEAN.replace("5\n", "5,\n").replace("1\n", "1,\n"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  town       y    se\nZürich  1234.5  0.25 \nGenève      -2     1\n",
    "row names": CLEAN.replace("Z", "a,Z").replace("G", "b,G").replace(",", "\t"),
    "quoted row names": '"town" "y" "se"\n"1" "Zürich" 1234.5 0.25\n"2" "Genève" -2 1\n',
    "flags": CLEAN.replace("234.5", "234.5 u").replace("-2", "-2*").replace(",1\n", ",1 (p)\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(form, saved, values):
    expected = {"y": [1234.5, -2], "se": [0.25, 1], "town": ["Zürich", "Genève"]}
    assert values(saved(FORMS[form]), TOWNS) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(encoding, saved, values):
    text = "town,y,se\n" + "Bern,1,1\n" * 150_000 + "Zürich,1,1\n"
    assert values(saved(text.encode(encoding)), TOWNS)["town"][-1] == "Zürich"


def test_past_the_sample_utf8_is_read_and_anything_else_is_refused(saved, values, monkeypatch):
    monkeypatch.setattr("shrinkwise.files.delimited.SAMPLE_BYTES", 100)
    text = "town,y,se\n" + "Bern,1,1\n" * 50 + "Zürich,1,1\n"
    assert values(saved(text), TOWNS)["town"][-1] == "Zürich"
    with pytest.raises(InputError, match="give --encoding"):
        values(saved(text.encode("cp1252")), TOWNS)


@pytest.mark.parametrize("size", range(100, 103))
def test_a_sample_that_ends_inside_a_letter_is_still_utf8(size, saved, values, monkeypatch):
    monkeypatch.setattr("shrinkwise.files.delimited.SAMPLE_BYTES", size)
    assert values(saved("town,y,se\n" + "東" * 50 + ",1,1\n"), TOWNS)["town"] == ["東" * 50]


def test_another_code_page_can_be_named(saved, values):
    path = saved("town,y,se\nТверь,1,1\n".encode("cp1251"))
    assert values(path, TOWNS, encoding="cp1251")["town"] == ["Тверь"]


@pytest.mark.parametrize("name", ["x^2", "x\x01", "(µ", "\ufeffa", "1"])
def test_a_first_cell_is_text_whatever_its_bytes(name, saved, values):
    assert values(saved(f"town,y,se\n{name},1,1\n"), TOWNS)["town"] == [name]


def test_a_column_can_be_named_by_its_position(saved, values):
    path = saved(",Smoking,\ny,low,low,@1\n1,2,3,4\n")
    assert values(path, named(numbers=["y", "@3", "@1"])) == {"y": [1], "@3": [3], "@1": [4]}
    with pytest.raises(InputError, match="@1 to @4"):
        values(path, named(numbers=["y", "@5"]))


def test_a_row_of_numbers_is_never_taken_for_the_header(saved, values):
    columns = named(numbers=["@2"])
    assert values(saved(",,se\na,1,2\nb,3,4\n"), columns) == {"@2": [1, 3]}
    assert values(saved("id,2020,2020\na,1,2\n"), columns) == {"@2": [1]}
    with pytest.raises(InputError, match="add a header"):
        values(saved("a,1,2\nb,3,4\n"), columns)


def test_an_unknown_encoding_is_refused(saved, values):
    with pytest.raises(InputError, match='unknown encoding "klingon"'):
        values(saved(CLEAN), encoding="klingon")
    assert values(saved(CLEAN), encoding="UTF-8") == values(saved(CLEAN), encoding="Latin 1")


def test_inch_marks_are_text(saved, values):
    path = saved('town,y,se\n5" pipe,1,1\nnail,2,1\n6" pipe,3,1\n')
    assert values(path, TOWNS)["town"] == ['5" pipe', "nail", '6" pipe']


def test_cells_with_line_breaks_survive_any_cut_into_blocks(saved, copied, small_batches, rng):
    pieces = ["a", '"', "\n", "\r\n", ",", " ", "é"]
    rows = [["".join(rng.choice(pieces, 6)), str(number), "1"] for number in range(200)]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "y", "se"], *rows])
    with copied(saved(text.getvalue())).open(newline="", encoding="utf-8") as output:
        assert [row[:3] for row in csv.reader(output)][1:] == rows


def test_an_exact_header_wins_over_one_in_another_case(saved, values):
    assert values(saved("Y,y,se\n1,2,3\n"))["y"] == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("y,se\n\n", "a header but no rows"),
        ("Title\nid;y;ses\n1;2;3\n", 'unknown column "se"; did you mean "ses"'),
        ("Title\nid;mean;error\n1;2;3\n", 'choose from "id", "mean", "error"'),
        ("id  y  se  n\na  1  2  3\nb     2  3\n", "row 3 has 3 cells and the header has 4"),
        ("id,y,se\na,1,5,2\nb,2,5,1\n", "row 2 has 4 cells"),
        ("y,se,y\n1,2,3\n", "by its position, as @1 or @3"),
        ("y,se\n1,1\n1,5,0,2\n", "row 3 has 4 cells and the header has 2"),
        ('id,y,se\na,1,1\n"b,2,1\nc,3,1\n', "row 3: a quoted cell is not closed"),
        (gzip.compress(b"y,se\n1,1\n" * 50, mtime=0)[:-9], "damaged or cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, message, saved, values):
    with pytest.raises(InputError, match=message):
        values(saved(content))


def test_an_error_in_a_late_batch_counts_title_and_empty_rows(saved, values, small_batches):
    with pytest.raises(InputError, match='column "y", row 104: "oops"'):
        values(saved("Title\ny,se\n\n" + "1,1\n" * 100 + "oops,1\n"))
