import gzip

import openpyxl
import polars as pl
import pytest

from shrinkwise.errors import InputError
from shrinkwise.files import OutputSchema, write_table

AWKWARD = 'id,,id,y,se\n007,1E5,1234567890123456789,1.50,1\n=1+1,"a,b",NA,3,1\n'


def test_cells_and_headers_come_out_as_they_went_in(saved, copied):
    expected = 'id,,id,y,se,half\n007,1E5,1234567890123456789,1.50,1,0.75\n=1+1,"a,b",NA,3,1,1.5\n'
    assert copied(saved(AWKWARD)).read_text() == expected
    assert gzip.decompress(copied(saved(AWKWARD), "out.CSV.gz").read_bytes()).decode() == expected


def test_new_numbers_take_the_decimal_mark_of_the_old(saved, copied):
    assert copied(saved("y;se\n1,5;1\n")).read_text() == "y;se;half\n1,5;1;0,75\n"
    assert copied(saved("y;se\n1,5;1\n"), "out.tsv").read_text() == "y\tse\thalf\n1,5\t1\t0,75\n"
    assert copied(saved("y;se\n1.5;1\n")).read_text() == "y,se,half\n1.5,1,0.75\n"


def test_parquet_numbers_repeated_headers(saved, copied):
    output = pl.read_parquet(copied(saved(AWKWARD), "out.parquet"))
    assert output.columns == ["id", "", "id_2", "y", "se", "half"]
    assert output.row(0)[:3] == ("007", "1E5", "1234567890123456789")


def test_a_workbook_gets_numbers_only_where_nothing_is_lost(saved, copied):
    path = saved("a,b,c,d,y,se\n007,1E5,1234567890123456789,1.1,1.50,1\n8,2,3,1.10,3,1\n")
    rows = list(openpyxl.load_workbook(copied(path, "out.xlsx")).active.values)
    assert rows[1] == ("007", "1E5", "1234567890123456789", "1.1", 1.5, 1, 0.75)


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "https://example.org", "<r><t>a</t></r>", "<r>&</r>"])
def test_text_stays_text_in_a_workbook(text, tmp_path):
    write_table(tmp_path / "out.xlsx", OutputSchema([text]), [pl.DataFrame({"0": [text]})])
    for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active:
        assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


def test_long_whole_numbers_keep_every_digit_in_a_workbook(tmp_path):
    write_table(tmp_path / "out.xlsx", OutputSchema(["id"]), [pl.DataFrame({"0": [1234567890123456789]})])
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == "1234567890123456789"


def test_too_many_rows_for_a_sheet_are_refused(tmp_path):
    with pytest.raises(InputError, match="1,048,576 rows"):
        write_table(
            tmp_path / "out.xlsx", OutputSchema(["y"]), [pl.DataFrame({"0": pl.zeros(2**20, eager=True)})]
        )


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"])
@pytest.mark.parametrize("failure", [InputError("late"), KeyboardInterrupt()])
def test_a_failure_in_a_late_batch_leaves_the_old_file(name, failure, saved):
    def frames():
        yield pl.DataFrame({"0": [1.0]})
        raise failure

    old = saved("old", name)
    with pytest.raises(type(failure)):
        write_table(old, OutputSchema(["y"]), frames())
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"one of \.csv"):
        write_table(tmp_path / "out.json", OutputSchema(["y"]), [])


def test_a_single_precision_number_keeps_its_digits_in_a_workbook(copied, tmp_path):
    table = pl.DataFrame({"y": [1.0], "se": [1.0], "share": pl.Series([0.1], dtype=pl.Float32)})
    table.write_parquet(tmp_path / "in.parquet")
    assert openpyxl.load_workbook(copied(tmp_path / "in.parquet", "out.xlsx")).active["C2"].value == 0.1


@pytest.mark.parametrize("rows", [0, 7])
@pytest.mark.parametrize(("name", "read"), [("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet)])
def test_a_table_of_any_length_is_written_whole(rows, name, read, tmp_path, monkeypatch):
    monkeypatch.setattr("shrinkwise.files.writing._SLICE_CELLS", 2)
    write_table(tmp_path / name, OutputSchema(["y"]), [pl.DataFrame({"0": range(rows)})])
    assert read(tmp_path / name).to_dict(as_series=False) == {"y": list(range(rows))}
