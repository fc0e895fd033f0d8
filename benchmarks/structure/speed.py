"""Fit and estimates on large simulated tables, side by side with GPBoost and glmmTMB."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import shrinkwise as sw
from benchmarks.speed.peers import RSCRIPT
from benchmarks.speed.timing import process
from benchmarks.structure.problems import Pattern, panel, points

# The peers fit one variance for the noise and the rows' own scatter together, so the noise is constant.
SE, OWN_SD = 1.0, 0.3

_GLMMTMB = """
library(glmmTMB)
file <- commandArgs(TRUE)[1]
d <- read.csv(file)
d$time <- factor(d$time)
d$unit <- factor(d$unit)
seconds <- system.time(effect <- predict(glmmTMB(value ~ ar1(0 + time | unit), data = d) -> fit))[[3]]
write.csv(data.frame(effect, variance = sigma(fit)^2, seconds), file)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    error: float


Peer = Callable[[pl.DataFrame], tuple[float, np.ndarray, float]]
"""Gives its seconds, each row's fitted effects, and the variance about them."""


def _crossed(rng: np.random.Generator, p: int) -> Pattern:
    a, b = rng.integers(p // 20, size=p), rng.integers(p // 100, size=p)
    effect = 0.8 * rng.normal(size=p // 20)[a] + 0.6 * rng.normal(size=p // 100)[b]
    return Pattern({"a": a, "b": b}, {"factors": ["a", "b"]}, effect)


def _gpboost(table: pl.DataFrame) -> tuple[float, np.ndarray, float]:
    import gpboost

    start, ones = time.perf_counter(), np.ones((len(table), 1))
    if "x" in table.columns:
        places = table["x", "y"].to_numpy()
        model = gpboost.GPModel(
            gp_coords=places, cov_function="exponential", gp_approx="vecchia", num_neighbors=20
        )
    else:
        model = gpboost.GPModel(group_data=table["a", "b"].to_numpy())
    model.fit(table["value"].to_numpy(), ones)
    effects = np.asarray(model.predict_training_data_random_effects()).reshape(len(table), -1).sum(axis=1)
    fitted = effects + np.ravel(model.get_coef())[0]
    return time.perf_counter() - start, fitted, float(np.ravel(model.get_cov_pars())[0])


def _glmmtmb(table: pl.DataFrame) -> tuple[float, np.ndarray, float]:
    if not RSCRIPT:
        raise FileNotFoundError("put Rscript on the PATH, or its path in RSCRIPT")
    with tempfile.TemporaryDirectory() as folder:
        file, script = Path(folder, "table.csv"), Path(folder, "fit.R")
        table.write_csv(file)
        script.write_text(_GLMMTMB)
        process(RSCRIPT, script, file, capped=True)
        found = pl.read_csv(file)
    return found["seconds"][0], found["effect"].to_numpy(), found["variance"][0]


@dataclass(frozen=True)
class Work:
    pattern: Callable[[np.random.Generator, int], Pattern]
    rows: int
    peer_name: str
    peer: Peer
    goal: float
    """How many times faster than the peer."""

    def table(self, scale: float) -> tuple[pl.DataFrame, dict, np.ndarray]:
        rng = np.random.default_rng(0)
        pattern = self.pattern(rng, round(self.rows * scale))
        truth = rng.normal(pattern.effect, OWN_SD)
        return pl.DataFrame(pattern.columns | {"value": rng.normal(truth, SE)}), pattern.options, truth

    def ours(self, scale: float = 1) -> tuple[Run, float]:
        """Also gives the further seconds that intervals take."""
        table, options, truth = self.table(scale)
        # Loading libraries is off the clock, as it is for the peers.
        sw.shrink(sw.Normal("value", se=SE), table[:500], **options)
        start = time.perf_counter()
        fit = sw.shrink(sw.Normal("value", se=SE), table, **options)
        estimate, middle = fit.estimate, time.perf_counter()
        assert (fit.lower < fit.upper).all()
        return Run(middle - start, float(np.mean((estimate - truth) ** 2))), time.perf_counter() - middle

    def theirs(self, scale: float = 1) -> Run:
        """The peer's effects are finished, off the clock, with the share of the residual that isn't noise."""
        table, _, truth = self.table(scale)
        seconds, fitted, variance = self.peer(table)
        estimate = fitted + max(1 - SE**2 / variance, 0) * (table["value"].to_numpy() - fitted)
        return Run(seconds, float(np.mean((estimate - truth) ** 2)))


WORKS = {
    "factors": Work(_crossed, 10**6, "GPBoost", _gpboost, 4),
    "places": Work(lambda rng, p: points(rng, p, reach=0.05), 10**5, "GPBoost", _gpboost, 4),
    "periods": Work(lambda rng, p: panel(rng, p, periods=20), 10**5, "glmmTMB", _glmmtmb, 20),
}
