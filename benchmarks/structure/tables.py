"""Real tables with groups, a past, neighbours or features, each with a hold-out."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import shrinkwise as sw

BASELINES = ("flat", "by-hand", "glmmTMB", "gpboost", "trees", "mashr")


@cache
def cases(shared: Path) -> dict[str, dict]:
    """What the index says of each table. Those with several outcomes for each unit ask for no option."""
    index = pl.read_csv(shared / "data" / "structured" / "index.csv").filter(pl.col("kind") != "outcomes")
    return {row["file"].removesuffix(".csv"): row for row in index.iter_rows(named=True)}


def regret(shared: Path, case: str, areas: bool = False, method: str = "auto") -> float:
    """The error over that of the best baseline, less 1. With `areas`, neighbours replace coordinates."""
    folder, about = shared / "data" / "structured", cases(shared)[case]
    table = pl.read_csv(folder / about["file"], infer_schema_length=None)
    options = _options(about)
    if areas:
        options["near"] = sw.Neighbours("id", pl.read_csv(folder / about["neighbours"]))
    observed = {
        "normal": sw.Normal("estimate", se="se", n="n"),
        "binomial": sw.Binomial("successes", "trials"),
        "poisson": sw.Poisson("count", "exposure"),
    }[about["family"]]
    fit = sw.shrink(observed, table, method=method, **options)
    truth, truth_se = table["truth"].to_numpy(), table["truth_se"].to_numpy()
    shrunk, raw = (np.mean((each - truth) ** 2 - truth_se**2) for each in (fit.estimate, fit.raw))
    baselines = pl.read_csv(folder / "baselines.csv").filter(case=case).select(BASELINES).row(0)
    return shrunk / raw / min(each for each in baselines if each is not None) - 1


def _options(about: dict) -> dict:
    if about["kind"] == "panel":
        return {"within": about["unit"], "over": about["time"]}
    option, column = {
        "crossed": ("factors", "groups"),
        "spatial": ("near", "coordinates"),
        "features": ("covariates", "covariates"),
    }[about["kind"]]
    return {option: about[column].split()}
