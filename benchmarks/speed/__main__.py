"""Time shrinkwise, and print Markdown tables: python -m benchmarks.speed [TABLE ...] [--only PATTERN].

goals     every ratio that the project holds itself to
slowest   those of them that are hardest to meet, in a few minutes
peers     each feature that has a peer, beside it; then the losses
features  every feature, on arrays, a data frame and the command line

By default, goals and then peers, which are the tables of docs/speed.md.
"""

import argparse
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, product
from pathlib import Path

import polars as pl

from benchmarks.speed import inputs, peers
from benchmarks.speed.features import FEATURES, MODEL
from benchmarks.speed.goals import GOALS, SLOWEST, measure
from benchmarks.speed.timing import process, seconds, show

SIZES = {"10⁴": 10**4, "10⁶": 10**6}


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def print_goals(groups, only):
    header("ratio", "measured", "at most", "")
    chosen = [goals for goals in groups if re.search(only, goals.__name__)]
    # Each group gets a new process: what earlier work left with the allocator changes times by a third.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, ratio, limit in chain.from_iterable(pool.map(measure, chosen)):
            verdict = "no lme4" if ratio is None else "met" if ratio <= limit else "**missed**"
            row(name, "" if ratio is None else f"{ratio:.3g}", f"{limit:g}", verdict)


def print_features(only, folder):
    MODEL.save(folder / "model.json")
    header("feature", "rows", "arrays", "data frame", "command line", "beside", "its time", "arrays / that")
    for feature in FEATURES:
        for size, rows in SIZES.items() if re.search(only, feature.name) else ():
            row(feature.name, size, *time_feature(feature, rows, folder))


def print_peers(only, folder):
    header("feature", "rows", "shrinkwise", "peer", "its time", "times as fast")
    losses = []
    for feature, (size, rows) in product(FEATURES, SIZES.items()):
        name, prepare = feature.peer
        if name == "formula" or rows > feature.peer_up_to or not re.search(only, feature.name):
            continue
        table = feature.table(rows)
        if peer := prepare(table):
            ours, theirs = time_on_arrays(feature, table), seconds(peer)
            cells = feature.name, size, show(ours), name, show(theirs), two_digits(theirs / ours)
            row(*cells)
            losses += [cells] if theirs < 2 * ours else []
        else:
            row(feature.name, size, "", name, "not installed", "")
    print_whole_process(only, folder)
    header("less than twice as fast", "rows", "shrinkwise", "peer", "its time", "times as fast")
    for cells in losses:
        row(*cells)


def print_whole_process(only, folder):
    header("`reml` on a CSV file, whole process", "shrinkwise", "a PyMARE script", "ratio")
    for size, rows in SIZES.items() if re.search(only, "whole process") else ():
        source, output = folder / "in.csv", folder / "out.csv"
        pl.DataFrame(inputs.table(rows)).select("y", "se").write_csv(source)
        ours = time_command("shrink --estimate y --se se --method reml", source, output)
        theirs = seconds(peers.pymare_process(source, output))
        row(f"{size} rows", show(ours), show(theirs), f"{ours / theirs:.2g}")


def time_feature(feature, rows, folder):
    table = feature.table(rows)
    frame, on_arrays = pl.DataFrame(table), time_on_arrays(feature, table)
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
        two_digits(on_arrays / theirs),
    )


def time_on_arrays(feature, table):
    arrays = table | ({"design": inputs.design(table)} if "x0" in table else {})
    return seconds(lambda: feature.call(arrays.__getitem__, None))


def two_digits(ratio):
    return f"{float(f'{ratio:.2g}'):,g}"


def time_command(command, source, output):
    words = [word.replace("FOLDER", str(source.parent)) for word in command.split()]
    return seconds(lambda: process(sys.executable, "-m", "shrinkwise", *words, source, "-o", output))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("tables", nargs="*", metavar="TABLE")
parser.add_argument(
    "--only", default="", help="a regular expression for the features, or the groups of goals"
)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    printers = {
        "goals": partial(print_goals, GOALS),
        "slowest": partial(print_goals, SLOWEST),
        "peers": partial(print_peers, folder=Path(scratch)),
        "features": partial(print_features, folder=Path(scratch)),
    }
    if not printers.keys() >= set(arguments.tables):
        parser.error(f"choose tables from {', '.join(printers)}")
    for table in arguments.tables or ("goals", "peers"):
        printers[table](arguments.only)
