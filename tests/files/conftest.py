import openpyxl
import polars as pl
import pytest

from shrinkwise.files import open_table, write_table
from tests.files.roles import named

NORMAL = named(measures=["y", "se"])


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file."""

    def save(content, name="in.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, each a list of rows, as a workbook."""

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


@pytest.fixture
def values():
    """Read the named columns of a file as lists."""

    def read(path, columns=NORMAL, **options):
        with open_table(path, columns, **options) as table:
            return pl.concat(batch.values for batch in table.named_batches()).to_dict(as_series=False)

    return read


@pytest.fixture
def copied(tmp_path):
    """Copy a file to another format, with half of "y" as a new column."""

    def copy(path, name="out.csv"):
        with open_table(path, NORMAL) as table:
            frames = (batch.cells.with_columns(half=batch.values["y"] / 2) for batch in table.batches())
            write_table(tmp_path / name, table.schema(["half"]), frames)
        return tmp_path / name

    return copy


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("shrinkwise.files.table.MAX_KEPT_BYTES", 50)
    monkeypatch.setattr("shrinkwise.files.delimited.BLOCK_CHARACTERS", 40)
    monkeypatch.setattr("shrinkwise.files.parquet.BATCH_ROWS", 7)
