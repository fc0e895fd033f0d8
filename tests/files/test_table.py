import os

import polars as pl
import pytest

from shrinkwise.errors import InputError
from shrinkwise.files import open_table
from tests.files.roles import named


@pytest.mark.parametrize("name", ["in.csv", "in.parquet", "folder/in.parquet"])
def test_an_input_that_is_reordered_between_passes_is_an_error(name, tmp_path, small_batches):
    path, rows = tmp_path / name, pl.DataFrame({"y": range(100, 200)})
    path.parent.mkdir(exist_ok=True)
    write = pl.DataFrame.write_csv if path.suffix == ".csv" else pl.DataFrame.write_parquet
    write(rows, path)
    before = path.stat()
    with open_table(tmp_path / name.split("/")[0], named(numbers=["y"])) as table:
        assert sum(len(batch.rows) for batch in table.named_batches()) == 100
        write(rows.reverse(), path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(InputError, match="changed while it was being read"):
            next(table.batches())


def test_values_that_were_kept_go_with_their_own_cells(saved, monkeypatch):
    monkeypatch.setattr("shrinkwise.files.table.MAX_KEPT_BYTES", 8000)
    monkeypatch.setattr("shrinkwise.files.delimited.BLOCK_CHARACTERS", 100)
    path = saved("id,y\n" + "".join(f"{row},{row}\n" for row in range(100)) + "A note\n")
    with open_table(path, named(numbers=["y"])) as table:
        list(table.named_batches())
        assert (table.in_memory, table.is_small) == (True, False)
        pairs = [
            pair
            for batch in table.batches()
            for pair in zip(batch.cells["0"], batch.values["y"], strict=True)
        ]
    assert pairs == [(str(row), row) for row in range(100)]
