import io
import shlex

import polars as pl
import pytest
from click.testing import CliRunner

from shrinkwise.cli import main


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    """A table with a column for every option, saved as in.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    size = 60
    truth, se = rng.normal(5, 1, size), rng.uniform(0.3, 1, size)
    y, n = rng.normal(truth, se), rng.integers(5, 200, size)
    hits = rng.binomial(n, truth / 10)
    frame = pl.DataFrame(
        {
            "id": [f"{row:03}" for row in range(size)],
            "y": y,
            "se": se,
            "low": y - se,
            "high": y + se,
            "n": n,
            "hits": hits,
            "rate": hits / n,
            "truth": truth,
            "guess": truth + rng.normal(1, 0.5, size),
            "later": rng.normal(truth, se),
            "region": rng.choice(["north", "south", "west"], size),
            "code": rng.integers(1, 7, size),
        }
    )
    frame.write_csv("in.csv")
    return frame


@pytest.fixture
def run():
    def invoke(command, **options):
        return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False, **options)

    return invoke


@pytest.fixture
def printed(run):
    """The table that a command prints."""

    def read(command, **options):
        result = run(command, **options)
        assert result.exit_code == 0, result.stderr
        return pl.read_csv(io.StringIO(result.stdout), schema_overrides={"id": pl.String})

    return read


@pytest.fixture
def refused(run):
    """The message of a command that must fail as bad input."""

    def message(command):
        result = run(command)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr

    return message


@pytest.fixture
def streamed(monkeypatch):
    """Make a small file count as too large for memory."""
    monkeypatch.setattr("shrinkwise.files.table.MAX_KEPT_BYTES", 500)
    monkeypatch.setattr("shrinkwise.files.delimited.BLOCK_CHARACTERS", 1500)
    monkeypatch.setattr("shrinkwise.files.parquet.BATCH_ROWS", 13)
