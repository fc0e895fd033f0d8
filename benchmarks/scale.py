"""Measure the command line on large files, each engine's cost a row, and the size of each summary.

python benchmarks/scale.py --rows 100_000_000 parquet
"""

import os
import pickle
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

CSV_ROWS = 10**6
SUMMARY_ROWS = 10**6
PART_ROWS = 10**6

# Each of these runs in a process of its own, which inherits the peak memory of this one: so keep that small.
MAKE = """
import sys, numpy as np, polars as pl
from polars.io.plugins import register_io_source

path, rows, step = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = np.random.default_rng(0)

def part(start):
    ids = np.arange(start, min(start + step, rows))
    se = np.exp(rng.normal(0, 0.5, len(ids)))
    return pl.DataFrame({"id": ids, "y": rng.normal(rng.standard_t(5, len(ids)), se), "se": se})

table = register_io_source(lambda *_: map(part, range(0, rows, step)), schema=part(rows).schema)
table.sink_csv(path) if path.endswith(".csv") else table.sink_parquet(path)
"""
COPY = """
import sys, polars as pl

source, output = sys.argv[1:]
# Six columns of numbers and one of text, as shrinkwise adds. Like its own, these numbers don't repeat.
new = [(pl.col("y") * (i + 0.3) + pl.col("se")).alias(f"new{i}") for i in range(6)]
if source.endswith(".csv"):
    pl.read_csv(source).with_columns(*new, status=pl.lit("ok")).write_csv(output)
else:
    pl.scan_parquet(source).with_columns(*new, status=pl.lit("ok")).sink_parquet(output)
"""
FIT = """
import sys, time, polars as pl, shrinkwise as sw

table = pl.read_csv(sys.argv[1])
sw.shrink(sw.Normal("y", "se"), table.head(10), method=sys.argv[2]).to_frame()  # Imports are start-up.
start = time.perf_counter()
fit = sw.shrink(sw.Normal("y", "se"), table, method=sys.argv[2])
fit.to_frame(), str(fit)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    gigabytes: float
    printed: str


def python(*arguments) -> Run:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(printed)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9, printed)


def best(repeats: int, *arguments) -> Run:
    return min((python(*arguments) for _ in range(repeats)), key=lambda run: run.seconds)


def shrink_file(repeats: int, source: Path, method: str) -> Run:
    options = ["--estimate", "y", "--se", "se", "--method", method, "-o", source.with_stem("out")]
    return best(repeats, "-m", "shrinkwise", "shrink", source, *options)


def parquet(folder: Path, rows: int) -> None:
    source, repeats = folder / "in.parquet", 3 if rows <= 10**7 else 1
    python("-c", MAKE, source, rows, PART_ROWS)
    copy = best(repeats, "-c", COPY, source, source.with_stem("out"))
    print(f"\n{rows:,} Parquet rows: seconds, CPU seconds, times the copy, peak GB")
    for name in ("Polars copy", "ure", "auto"):
        source.with_stem("out").unlink()
        run = copy if name == "Polars copy" else shrink_file(repeats, source, name)
        source.with_stem("out").touch()
        show(name, run.seconds, run.cpu_seconds, run.seconds / copy.seconds, run.gigabytes)


def csv(folder: Path, rows: int) -> None:
    source = folder / "in.csv"
    python("-c", MAKE, source, CSV_ROWS, PART_ROWS)
    bare = best(3, "-c", "import polars").seconds
    copy = best(3, "-c", COPY, source, source.with_stem("out")).seconds - bare
    python("-c", MAKE, tiny := folder / "tiny.csv", 10, PART_ROWS)
    print(
        f"\n{CSV_ROWS:,} CSV rows, in seconds: whole, start-up, fit, the rest, Polars; the rest over Polars"
    )
    for method in ("ure", "auto"):
        whole, start_up = (shrink_file(3, each, method).seconds for each in (source, tiny))
        fit = min(float(python("-c", FIT, source, method).printed) for _ in range(3))
        show(method, whole, start_up, fit, rest := whole - start_up - fit, copy, rest / copy)


def show(name: str, *figures: float) -> None:
    print(
        f"{name:<28}"
        + "".join(f"{each:>12,}" if isinstance(each, int) else f"{each:>12.2f}" for each in figures),
        flush=True,
    )


@contextmanager
def on_polars(folder: Path):
    import polars as pl

    yield pl.scan_parquet(folder / "in"), lambda table: table.sink_parquet(folder / "out-polars")


@contextmanager
def on_duckdb(folder: Path):
    import duckdb

    with duckdb.connect() as connection:
        table = connection.read_parquet(str(folder / "in" / "*.parquet"))
        yield table, lambda table: table.to_parquet(str(folder / "out-duckdb"))


@contextmanager
def on_dask(folder: Path):
    import dask.dataframe as dd
    from distributed import Client

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(host="127.0.0.1", n_workers=os.cpu_count(), threads_per_worker=1, **quiet):
        yield dd.read_parquet(folder / "in"), lambda table: table.to_parquet(folder / "out-dask")


@contextmanager
def on_spark(folder: Path):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master("local[*]").config(map=quiet).getOrCreate() as spark:
        table = spark.read.parquet(str(folder / "in"))
        yield table, lambda table: table.write.parquet(str(folder / "out-spark"), mode="overwrite")


def engines(folder: Path, rows: int) -> None:
    import polars as pl

    import shrinkwise as sw

    def nanoseconds(work, *arguments, **options):
        start = time.perf_counter()
        outcome = work(*arguments, **options)
        return round((time.perf_counter() - start) / rows * 1e9), outcome

    python("-c", MAKE, folder / "whole.parquet", rows, PART_ROWS)
    (folder / "in").mkdir()
    for start in range(0, rows, PART_ROWS):
        part = pl.scan_parquet(folder / "whole.parquet").slice(start, PART_ROWS)
        part.sink_parquet(folder / "in" / f"{start}.parquet")
    observed = sw.Normal("y", "se")
    print(
        f"\n{rows:,} rows on each engine, in nanoseconds a row: fit, then transform and write; ure, then auto"
    )
    for engine in (on_polars, on_duckdb, on_dask, on_spark):
        with engine(folder) as (table, write):
            # Workers start, and import what they need, before the clock does.
            sw.fit_model(observed, table, method="ure")
            figures = []
            for method in ("ure", "auto"):
                fitting, model = nanoseconds(sw.fit_model, observed, table, method=method)
                figures += [fitting, nanoseconds(write, model.transform(observed, table))[0]]
        show(engine.__name__.removeprefix("on_"), *figures)


def summaries(folder: Path, rows: int) -> None:
    import numpy as np
    import polars as pl

    import shrinkwise as sw
    from shrinkwise.methods.registry import METHODS

    sizes = []

    class Metered(sw.Batches):
        def scan(self, summarise):
            summary = super().scan(summarise)
            sizes.append(len(pickle.dumps(summary)))
            return summary

    rng, size = np.random.default_rng(0), SUMMARY_ROWS
    labels = {
        name: rng.integers(count, size=size)
        for name, count in {"kind": 20, "store": 1000, "school": 10**4}.items()
    }
    se, trials, x = np.exp(rng.normal(0, 0.5, size)), rng.integers(1, 500, size), rng.normal(size=(10, size))
    truth = rng.standard_t(5, size) + x[0] / 2 + rng.normal(size=10**4)[labels["school"]] / 2
    numbers = {f"x{j}": column for j, column in enumerate(x)}
    hits = rng.binomial(trials, 1 / (1 + np.exp(2 - truth / 3)))
    table = pl.DataFrame(
        {"y": rng.normal(truth, se), "se": se, "hits": hits, "trials": trials, **numbers, **labels}
    )
    normal, counts = sw.Normal("y", "se"), sw.Binomial("hits", "trials")
    features = {
        "binomial": (counts, {}),
        "10 covariates": (normal, {"covariates": list(numbers)}),
        "combine": (normal, {"biased": "x0"}),
        "by 20 groups": (normal, {"by": "kind"}),
        "by 1,000 groups": (normal, {"by": "store"}),
    }
    cases = {
        name: (normal, {"method": name}) for name, method in METHODS.items() if "fitted" in method.targets
    }
    for method in ("ure", "auto"):
        cases |= {
            f"{method}, {name}": (observed, {"method": method, **options})
            for name, (observed, options) in features.items()
        }
    cases |= {
        "regress, 10 covariates": (normal, {"method": "regress", "covariates": list(numbers)}),
        "within 10,000 groups": (normal, {"within": "school"}),
        "binomial within them": (counts, {"within": "school"}),
        "Grouped, 10,000 units": (sw.Grouped("y", unit="school"), {"method": "ure"}),
    }
    print(f"\nFitting {size:,} rows in batches: passes, largest summary in kB, CPU nanoseconds a row")
    for name, (observed, options) in cases.items():
        sizes.clear()
        start = time.process_time()
        sw.fit_model(observed, Metered(lambda: table.iter_slices(2**19)), **options)
        show(name, len(sizes), max(sizes) // 1000 + 1, round((time.process_time() - start) / size * 1e9))


# Those that measure the peak memory of other processes come first.
PARTS = {"parquet": parquet, "csv": csv, "summaries": summaries, "engines": engines}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--rows", default=10**7, show_default=True, help="For the Parquet file and the engines.")
def main(parts: tuple[str, ...], rows: int) -> None:
    for name in PARTS:
        if name in parts or not parts:
            with TemporaryDirectory(prefix="shrinkwise-scale-") as folder:
                PARTS[name](Path(folder), rows)


if __name__ == "__main__":
    main()
