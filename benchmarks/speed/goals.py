"""The ratios that the project holds itself to. Each yields its name, its measured ratio and its limit."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import shrinkwise as sw
from benchmarks.speed import inputs, peers
from benchmarks.speed.timing import peak_bytes, process, seconds, seconds_once

LINEAR = ["ure", "ure-monotone", "ml", "reml", "moments", "james-stein", "minimax", "pooled", "naive"]
NORMAL = sw.Normal("y", "se")
FLAGS = "--estimate", "y", "--se", "se"
# Work that takes this long is steady enough to time in one round.
_ENOUGH_SECONDS = 2


def normal(table, method="auto", **options):
    options |= {"toward": 0} if method == "minimax" else {}
    return lambda: sw.shrink(sw.Normal(table["y"], table["se"]), method=method, **options)


def counts(family, table, method):
    return lambda: sw.shrink(family(table["k"], table["n"]), method=method)


def ratio(ours, theirs):
    """By turns, so that a slow spell of the machine doesn't fall on one side alone."""
    rounds = []
    while len(rounds) < 3 and sum(map(sum, rounds)) < _ENOUGH_SECONDS:
        rounds.append((seconds(ours), seconds(theirs)))
    return min(first for first, _ in rounds) / min(second for _, second in rounds)


def command(*words):
    return partial(process, sys.executable, "-m", "shrinkwise", *words)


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


def default():
    table = inputs.table(10**7)
    yield "10⁷ rows, `auto` / the formula", ratio(normal(table), peers.formula(table)), 15
    table = inputs.table(1000)
    yield "10³ rows, `auto` / PyMARE's REML", ratio(normal(table), peers.pymare("REML")(table)), 3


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
    for method in "reml", "ure":
        yield (
            f"10³ rows, `{method}` / PyMARE's REML",
            ratio(normal(table, method), peers.pymare("REML")(table)),
            0.5,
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
        ours = partial(sw.shrink, NORMAL, frame, method="ure")
        yield f"10⁶ rows, `ure` on a {library} frame / on arrays", ratio(ours, normal(table, "ure")), 1.3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pl.DataFrame(inputs.table(50)).write_csv(path)
        ours = command("shrink", path, *FLAGS)
        theirs = partial(process, sys.executable, "-c", "import pymare.estimators")
        yield "the command line on 50 rows / `import pymare.estimators`", ratio(ours, theirs), 0.5


def many_groups():
    table = inputs.with_groups(100_000, 2000)
    loop = seconds(peers.pymare_by_group(table))
    for method, limit in ("reml", 0.05), ("auto", 1):
        ours = seconds(normal(table, method, by=table["g"]))
        yield f"`by`, 2,000 groups of 50, `{method}` / a loop of PyMARE's REML", ours / loop, limit


def saved_model():
    model, table = sw.fit_model(NORMAL, inputs.table(1000)), inputs.table(10**6)
    frame, name = (
        pl.DataFrame(table).select("y", "se"),
        "a model of 10³ rows on 10⁶, with intervals / fitting them",
    )
    arrays = sw.Normal(table["y"], table["se"])
    yield f"{name}, arrays", ratio(lambda: model.apply(arrays).lower, lambda: sw.shrink(arrays).lower), 1.5
    fit = partial(sw.shrink, NORMAL, frame)
    yield (
        f"{name}, a data frame",
        ratio(lambda: model.transform(NORMAL, frame), lambda: fit().to_frame()),
        1.5,
    )
    with tempfile.TemporaryDirectory() as folder:
        saved, source, output = (Path(folder, each) for each in ("model.json", "in.parquet", "out.parquet"))
        model.save(saved)
        frame.write_parquet(source)
        applying, fitting = (
            command("apply", saved, source, "-o", output),
            command("shrink", source, *FLAGS, "-o", output),
        )
        yield f"{name}, the command line", ratio(applying, fitting), 1.5


def ranks():
    fit = normal(inputs.table(10**6))
    with_intervals = seconds(lambda: fit().lower)
    ranking = min(seconds_once(fit().ranks) for _ in range(2))
    yield "10⁶ rows, `ranks` / the fit with intervals", ranking / with_intervals, 5


def families():
    table = inputs.table(10**6)
    for name, observed in (
        ("gamma", sw.Gamma(table["amount"], table["n"], shape=2)),
        ("negative binomial", sw.NegativeBinomial(table["k"], table["n"], dispersion=0.5)),
    ):
        ours = partial(sw.shrink, observed, method="ure")
        yield f"10⁶ rows, {name} `ure` / binomial `ure`", ratio(ours, counts(sw.Binomial, table, "ure")), 2


def many_covariates():
    table, names = inputs.with_covariates(10**6, 50), [f"x{j}" for j in range(50)]
    frame, design = pl.DataFrame(table).select("y", "se", *names), inputs.design(table)
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        frame.write_parquet(source)
        flags = *FLAGS, *(f"--covariate={name}" for name in names), "-o", output
        for method in "reml", "auto":
            on_arrays, name = (
                seconds(normal(table, method, covariates=design)),
                f"10⁶ rows, 50 covariates, `{method}`",
            )
            on_frame = seconds(partial(sw.shrink, NORMAL, frame, method=method, covariates=names))
            yield f"{name}, a data frame / arrays", on_frame / on_arrays, 1.3
            on_file = seconds(command("shrink", source, "--method", method, *flags))
            yield f"{name}, the command line / arrays", on_file / on_arrays, 3


def duckdb_transform():
    import duckdb

    frame = pl.DataFrame(inputs.table(10**6)).select("y", "se").with_row_index("id")
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        source, output = (str(Path(folder, each)) for each in ("in.parquet", "out.parquet"))
        frame.write_parquet(source)
        connection.execute("set enable_progress_bar = false")
        for method in "ure", "auto":
            transform = partial(sw.fit_model(NORMAL, frame, method=method).transform, NORMAL)
            on_duckdb = partial(transform(connection.read_parquet(source)).to_parquet, output)
            on_polars = partial(transform(pl.scan_parquet(source)).sink_parquet, output)
            yield f"10⁶ rows, `transform` by `{method}`, DuckDB / Polars", ratio(on_duckdb, on_polars), 2


def encoder():
    from sklearn.preprocessing import TargetEncoder

    from shrinkwise.sklearn import ShrinkageEncoder

    for categories in 100, 1000:
        table = inputs.with_groups(10**4, categories)
        for kind, y in ("continuous", table["y"]), ("binary", 1 * (table["y"] > 1)):
            both = (
                partial(each().fit_transform, table["g"][:, None], y)
                for each in (ShrinkageEncoder, TargetEncoder)
            )
            yield (
                f"the encoder, 10⁴ rows, {categories:,} categories, {kind} / `TargetEncoder`",
                ratio(*both),
                1,
            )


def measure(goals):
    return list(goals())


# The ways in that cost the most beside their yardsticks, and so the first to time after a change.
SLOWEST = [default, many_groups, saved_model, ranks, families, many_covariates, duckdb_transform, encoder]
GOALS = [ten_million_rows, growth, against_pymare, against_others, interfaces, *SLOWEST]
