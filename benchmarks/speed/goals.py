"""The ratios that the project holds itself to. Each yields its name, its measured ratio and its limit."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import shrinkwise as sw
from benchmarks.speed import inputs, peers
from benchmarks.speed.timing import peak_bytes, process, seconds

LINEAR = ["ure", "ure-monotone", "ml", "reml", "moments", "james-stein", "minimax", "pooled", "naive"]


def normal(table, method="auto", **options):
    options |= {"toward": 0} if method == "minimax" else {}
    return lambda: sw.shrink(sw.Normal(table["y"], table["se"]), method=method, **options)


def counts(family, table, method):
    return lambda: sw.shrink(family(table["k"], table["n"]), method=method)


def ratio(ours, theirs):
    """By turns, so that a slow spell of the machine doesn't fall on one side alone."""
    rounds = [(seconds(ours), seconds(theirs)) for _ in range(3)]
    return min(first for first, _ in rounds) / min(second for _, second in rounds)


def ten_million_rows():
    table = inputs.table(10**7)
    formula, size = peers.formula(table), table["y"].nbytes + table["se"].nbytes
    slowest = max(ratio(normal(table, method), formula) for method in LINEAR)
    yield "10⁷ rows, the slowest linear method / the formula", slowest, 3
    yield (
        "10⁷ rows, their most extra memory / the input",
        max(peak_bytes(normal(table, each)) for each in LINEAR) / size,
        1.5,
    )
    combine = partial(sw.combine, sw.Normal(table["y"], table["se"]), table["biased"], method="james-stein")
    yield "10⁷ rows, `combine` by James-Stein / the formula", ratio(combine, formula), 3
    for family in sw.Binomial, sw.Poisson:
        yield (
            f"10⁷ {family.__name__} rows, `ure` / the formula",
            ratio(counts(family, table, "ure"), formula),
            5,
        )
    yield "10⁷ rows, `auto` / the formula", ratio(normal(table), formula), 40


def growth():
    costs = []
    for rows in 10**6, 10**7:
        jobs = [normal(inputs.table(rows), method) for method in ("ure", "auto")]
        nested = inputs.with_groups(rows, rows // 5)
        jobs.append(normal(nested, within=nested["g"]))
        costs.append([cost(job) for job in jobs for cost in (seconds, peak_bytes)])
    names = [f"`{method}`, {what}" for method in ("ure", "auto", "within") for what in ("time", "memory")]
    for name, small, large in zip(names, *costs, strict=True):
        yield f"{name} at 10⁷ rows / at 10⁶", large / small, 12


def against_pymare():
    table = inputs.table(1000)
    for method, limit in ("reml", 0.5), ("ure", 0.5), ("auto", 10):
        yield (
            f"10³ rows, `{method}` / PyMARE's REML",
            ratio(normal(table, method), peers.pymare("REML")(table)),
            limit,
        )
    table = inputs.table(10**6)
    yield "10⁶ rows, `auto` / PyMARE's REML", ratio(normal(table), peers.pymare("REML")(table)), 1
    yield "10⁶ rows, `auto` with intervals / without", ratio(lambda: normal(table)().lower, normal(table)), 4
    table = inputs.with_covariates(10**6, 5)
    for method, peer, limit in ("reml", "DL", 0.25), ("ure", "DL", 0.25), ("auto", "REML", 0.5):
        ours = normal(table, method, covariates=inputs.design(table))
        yield (
            f"10⁶ rows, 5 covariates, `{method}` / PyMARE's {peer}",
            ratio(ours, peers.pymare(peer)(table)),
            limit,
        )


def against_others():
    table = inputs.table(10**5)
    glmer = peers.glmer(table)
    theirs = glmer and seconds(glmer)
    for method, limit in ("ml", 0.01), ("auto", 0.05):
        ours = theirs and seconds(counts(sw.Binomial, table, method)) / theirs
        yield f"10⁵ binomial rows, `{method}` / lme4's `glmer`", ours, limit
    table = inputs.with_covariates(10**6, 20)
    regress = partial(sw.regress, sw.Normal(table["y"], table["se"]), covariates=inputs.design(table))
    yield "`regress` on 10⁶ × 20 / one `lstsq`", ratio(regress, peers.lstsq(table)), 2


def interfaces():
    table = inputs.with_groups(100_000, 2000)
    ready = [
        {name: part[name].to_numpy() for name in ("y", "se")}
        for part in pl.DataFrame(table).partition_by("g")
    ]
    loop = ratio(normal(table, "reml", by=table["g"]), lambda: [normal(part, "reml")() for part in ready])
    yield "`by` with 2,000 groups / a loop over ready arrays", loop, 1.5
    table = inputs.table(10**6)
    for library, frame in ("Polars", pl.DataFrame(table)), ("pandas", pl.DataFrame(table).to_pandas()):
        ours = partial(sw.shrink, sw.Normal("y", "se"), frame, method="ure")
        yield f"10⁶ rows, `ure` on a {library} frame / on arrays", ratio(ours, normal(table, "ure")), 1.3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pl.DataFrame(inputs.table(50)).write_csv(path)
        ours = partial(
            process, sys.executable, "-m", "shrinkwise", "shrink", path, "--estimate", "y", "--se", "se"
        )
        theirs = partial(process, sys.executable, "-c", "import pymare.estimators")
        yield "the command line on 50 rows / `import pymare.estimators`", ratio(ours, theirs), 0.5


def measure(goals):
    return list(goals())


GOALS = [ten_million_rows, growth, against_pymare, against_others, interfaces]
