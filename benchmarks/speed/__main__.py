"""Print the tables of docs/speed.md: python -m benchmarks.speed [goals | features] [--only PATTERN]."""

import argparse
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import polars as pl

from benchmarks.speed import inputs, peers
from benchmarks.speed.features import FEATURES, MODEL
from benchmarks.speed.goals import GOALS, measure
from benchmarks.speed.timing import process, seconds, show

SIZES = {"10⁴": 10**4, "10⁶": 10**6}


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def print_goals(only):
    header("ratio", "measured", "at most", "")
    chosen = [goals for goals in GOALS if re.search(only, goals.__name__)]
    # Each group gets a new process: what earlier work left with the allocator changes times by a third.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, ratio, limit in chain.from_iterable(pool.map(measure, chosen)):
            verdict = "no R" if ratio is None else "met" if ratio <= limit else "**missed**"
            row(name, "" if ratio is None else f"{ratio:.3g}", f"{limit:g}", verdict)


def print_features(only, folder):
    MODEL.save(folder / "model.json")
    header("feature", "rows", "arrays", "data frame", "command line", "beside", "its time", "arrays / that")
    for feature in FEATURES:
        for size, rows in SIZES.items() if re.search(only, feature.name) else ():
            row(feature.name, size, *time_feature(feature, rows, folder))

    header("`reml` on a CSV file, whole process", "shrinkwise", "a PyMARE script", "ratio")
    for size, rows in SIZES.items() if re.search(only, "whole process") else ():
        source, output = folder / "in.csv", folder / "out.csv"
        pl.DataFrame(inputs.table(rows)).select("y", "se").write_csv(source)
        ours = time_command("shrink --estimate y --se se --method reml", source, output)
        theirs = seconds(peers.pymare_process(source, output))
        row(f"{size} rows", show(ours), show(theirs), f"{ours / theirs:.2g}")


def time_feature(feature, rows, folder):
    table = feature.table(rows)
    frame, arrays = pl.DataFrame(table), table | ({"design": inputs.design(table)} if "x0" in table else {})
    on_arrays = seconds(lambda: feature.call(arrays.__getitem__, None))
    on_frame = seconds(lambda: feature.call(str, frame))
    on_file = ""
    if feature.command:
        frame.write_parquet(folder / "in.parquet")
        on_file = show(time_command(feature.command, folder / "in.parquet", folder / "out.parquet"))
    name, prepare = feature.peer
    peer = prepare(table) if rows <= feature.peer_up_to else None
    theirs = seconds(peer or peers.formula(table))
    return (
        show(on_arrays),
        show(on_frame),
        on_file,
        name if peer else "formula",
        show(theirs),
        f"{float(f'{on_arrays / theirs:.2g}'):,g}",
    )


def time_command(command, source, output):
    words = [word.replace("FOLDER", str(source.parent)) for word in command.split()]
    return seconds(lambda: process(sys.executable, "-m", "shrinkwise", *words, source, "-o", output))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", nargs="?", choices=["goals", "features"])
parser.add_argument(
    "--only", default="", help="a regular expression for the features, or the groups of goals"
)
arguments = parser.parse_args()
if arguments.table != "features":
    print_goals(arguments.only)
if arguments.table != "goals":
    with tempfile.TemporaryDirectory() as scratch:
        print_features(arguments.only, Path(scratch))
