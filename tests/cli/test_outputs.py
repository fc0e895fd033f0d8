import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

SHRINK = "shrink in.csv --estimate y --se se --method ure"
PROGRAM = [sys.executable, "-m", "shrinkwise", *SHRINK.split()]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o in.csv", "or give --overwrite"),
        ("-o link.csv", "would change the input"),
        ("--save in.csv --overwrite", "would change the input"),
        ("-o out.csv --save ./out.csv", "give each its own file"),
        ("--report in.csv", "would change the input"),
        ("--report a.svg --plot lines a.svg", "give each its own file"),
        ("--plot lines a.gif", ".png"),
        ("--save model.json --plot pie a.png", 'unknown plot "pie"'),
        ("-o absent/out.csv", "does not exist"),
        ("-o out.json", "format"),
        ("-o out.csv --summary -", "--summary needs a path"),
        ("-o old.csv --save model.json --name y", "already has a column"),
    ],
)
def test_a_refused_run_changes_no_file(options, message, table, refused):
    Path("link.csv").symlink_to("in.csv")
    Path("old.csv").write_text("old")
    before = files()
    assert message in refused(f"{SHRINK} {options}")
    assert files() == before


def test_the_input_is_replaced_if_that_is_asked_for(table, run, streamed):
    expected = run(SHRINK).stdout
    run(f"{SHRINK} -o in.csv --overwrite")
    assert Path("in.csv").read_text() == expected


def test_the_model_is_not_saved_if_the_table_cannot_be_written(table, refused):
    table.with_columns(tags=pl.lit([1, 2])).write_parquet("in.csv")
    assert "write to .parquet" in refused(f"{SHRINK} -o out.csv --save model.json")
    assert list(files()) == ["in.csv"]


def test_a_closed_pipe_ends_quietly_and_keeps_the_model(table):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*PROGRAM, "--save", "model.json"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert Path("model.json").exists()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(name, table):
    resource = pytest.importorskip("resource")
    Path(name).write_text("old")
    before = files()
    ended = subprocess.run(
        [*PROGRAM, "-o", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 2
    assert len(ended.stderr.splitlines()) == 1
    assert files() == before


def test_a_progress_bar_is_drawn_only_on_a_terminal(table, run, streamed, monkeypatch):
    assert "rows/s" not in run(SHRINK).stderr
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
    assert "rows/s" in run(SHRINK).stderr
    assert run(f"{SHRINK} --quiet").stderr == ""


def test_a_report_and_plots_name_rows_by_their_label(table, run, streamed):
    table.with_columns(id="store " + pl.col("id")).write_csv("in.csv")
    run(f"{SHRINK} --label id --report page.html --plot forest forest.svg --plot funnel funnel.png")
    assert "store 007" in Path("page.html").read_text(encoding="utf-8")
    assert "store 0" in Path("forest.svg").read_text(encoding="utf-8")
    assert Path("funnel.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["out.pdf", "out.png"])
def test_a_plot_that_runs_out_of_room_is_one_message(name, table, run):
    resource = pytest.importorskip("resource")
    run(f"{SHRINK} --plot funnel {name}")
    before = files()
    ended = subprocess.run(
        [*PROGRAM, "--plot", "funnel", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, ended.stderr) == (2, f'Error: "{name}": File too large\n')
    assert files() == before


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_while_writing_leaves_nothing_behind(name, table, run, monkeypatch, request):
    before, number = files(), getattr(signal, name)
    inherited = signal.signal(number, signal.SIG_DFL)  # The tests may be running under nohup.
    request.addfinalizer(lambda: signal.signal(number, inherited))
    monkeypatch.setattr("os.fsync", lambda _: signal.raise_signal(number))
    assert run(f"{SHRINK} -o out.csv").exit_code == 130
    assert files() == before
