"""The cases in the shared folder: real tables with hold-outs, simulated problems, and traps."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import shrinkwise as sw
from benchmarks.accuracy.scores import Draw, Problem

BASELINES = ("raw", "reml", "ure", "ure-monotone", "conjugate-ml", "ashr", "npmle")


def real_regrets(folder: Path) -> dict[str, float]:
    """A case whose name ends in + uses the table's covariates."""
    data = folder / "data"
    index = {row["file"]: row for row in pl.read_csv(data / "index.csv").iter_rows(named=True)}
    regrets = {}
    for baseline in pl.read_csv(data / "baselines.csv").iter_rows(named=True):
        case = baseline["case"]
        about = index[f"{case.removesuffix('+')}.csv"]
        table = pl.read_csv(data / about["file"], infer_schema_length=None)
        covariates = about["covariates"].split() if case.endswith("+") else None
        fit = sw.shrink(_observed(about["family"], table), table, covariates=covariates)
        shrunk, raw = (
            np.nanmean((each - table["truth"].to_numpy()) ** 2) for each in (fit.estimate, fit.raw)
        )
        regrets[case] = shrunk / raw / min(baseline[name] for name in BASELINES) - 1
    return regrets


def _observed(family: str, table: pl.DataFrame):
    return {
        "normal": sw.Normal("estimate", se="se", n="n" if "n" in table.columns else None),
        "binomial": sw.Binomial("successes", "trials"),
        "poisson": sw.Poisson("count", "exposure"),
    }[family]


def simulated(folder: Path, p: int) -> dict[str, tuple[Problem, float]]:
    """Each problem, with the least error of any baseline on it."""
    baselines = pl.read_csv(folder / "data" / "baselines_simulated.csv").filter(p=p)

    def problem(name: str) -> Problem:
        def draw(rng: np.random.Generator) -> Draw:
            truth, estimate, variance, n = _scenarios(folder)["draw"](name, p, rng)
            return Draw(sw.Normal(estimate, variance=variance, n=n), truth)

        return draw

    return {
        row["case"]: (problem(row["case"]), min(row[name] for name in BASELINES))
        for row in baselines.iter_rows(named=True)
    }


def traps(folder: Path) -> dict[str, tuple[Problem, float]]:
    """Each trap, with the most error allowed on it, as a share of the raw error."""

    def problem(trap) -> Problem:
        def draw(rng: np.random.Generator) -> Draw:
            truth, columns = trap(rng)
            options = {"covariates": columns.pop("covariates", None)}
            return Draw((sw.Binomial if "trials" in columns else sw.Normal)(**columns), truth, options)

        return draw

    return {trap.__name__: (problem(trap), limit) for trap, limit in _scenarios(folder)["TRAPS"].items()}


@cache
def _scenarios(folder: Path) -> dict:
    return runpy.run_path(str(folder / "scenarios.py"))
