import datetime

import openpyxl
import pytest

from shrinkwise.errors import InputError
from tests.files.roles import named

TABLE = [["y", "se"], [1.234, 1], [2, 0.5]]


def test_the_sheet_with_the_named_columns_is_found(workbook, values):
    path = workbook(Notes=[["Read me"]], Empty=[], Data=[["Title"], [], *TABLE])
    assert values(path) == {"y": [1.234, 2], "se": [1, 0.5]}


def test_a_sheet_is_chosen_by_name_or_number(workbook, values):
    path = workbook(Old=TABLE, New=[["y", "se"], [9, 1]])
    assert values(path, sheet="new")["y"] == values(path, sheet="2")["y"] == [9]
    with pytest.raises(InputError, match='unknown sheet "Neww"; did you mean "New"'):
        values(path, sheet="Neww")


def test_true_numbers_are_untouched_by_the_notation_of_text_beside_them(workbook, values):
    assert values(workbook(Data=[*TABLE, ["12,5", 1], [], ["#N/A", 1]]))["y"] == [1.234, 2, 12.5, None]


def test_an_error_names_the_row_that_excel_shows(workbook, values):
    with pytest.raises(InputError, match='column "y", row 6: "#REF!"'):
        values(workbook(Data=[[], [], *TABLE, ["#REF!", 1]]))


def test_a_merged_label_belongs_to_all_its_rows(workbook, values):
    path = workbook(Data=[["region", "y"], ["north", 1], [None, 2], ["south", 3]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert values(path, named(labels=["region"]))["region"] == ["north", "north", "south"]


def test_cells_keep_their_types_from_workbook_to_workbook(workbook, copied):
    rows = [
        ("y", "se", "id", "mixed", "day", "open", "at"),
        (1.5, 1, "007", 5, datetime.datetime(2024, 1, 31), True, datetime.time(9, 30)),
        (2, 1, "12", "5", datetime.datetime(2024, 2, 1, 12), None, None),
    ]
    output = openpyxl.load_workbook(copied(workbook(Data=rows), "out.xlsx")).active
    assert [row[:-1] for row in output.values] == rows


def test_a_stray_cell_far_away_is_refused_before_it_fills_memory(workbook, values):
    path = workbook(Data=TABLE)
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(path)
    assert values(path)["y"] == [1.234, 2]
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns"):
        values(path)


def test_a_workbook_that_unpacks_too_large_is_refused(workbook, values, monkeypatch):
    monkeypatch.setattr("shrinkwise.files.workbook.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        values(workbook(Data=TABLE))


def test_a_workbook_cut_short_is_refused(workbook, saved, values):
    with pytest.raises(InputError, match="can't be opened"):
        values(saved(workbook(Data=TABLE).read_bytes()[:900], "cut.xlsx"))
