"""Simulated tables with each kind of structure, in each family, and how the answers on them are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import spatial, special

import shrinkwise as sw

FAMILIES = ("normal", "binomial", "poisson")
ARMS = 4


@dataclass(frozen=True)
class Pattern:
    """Columns that describe the rows, the options that name them, and an effect with variance near 1."""

    columns: dict[str, np.ndarray]
    options: dict[str, Any]
    effect: np.ndarray


Kind = Callable[[np.random.Generator, int], Pattern]


def crossed(rng: np.random.Generator, p: int) -> Pattern:
    a, b = rng.integers(p // 10, size=p), rng.integers(12, size=p)
    effect = 0.8 * rng.normal(size=p // 10)[a] + 0.6 * rng.normal(size=12)[b]
    return Pattern({"a": a, "b": b}, {"factors": ["a", "b"]}, effect)


def nested(rng: np.random.Generator, p: int) -> Pattern:
    a = rng.integers(p // 5, size=p)
    effect = 0.7 * rng.normal(size=p // 5)[a] + 0.7 * rng.normal(size=p // 40 + 1)[a // 8]
    return Pattern({"a": a, "b": a // 8}, {"factors": ["a", "b"]}, effect)


def panel(rng: np.random.Generator, p: int, periods: int = 10) -> Pattern:
    series = rng.normal(size=(p // periods, periods))
    for t in range(1, periods):
        series[:, t] = 0.8 * series[:, t - 1] + 0.6 * series[:, t]
    unit, time = np.indices(series.shape).reshape(2, -1)
    return Pattern({"unit": unit, "time": time}, {"within": "unit", "over": "time"}, series.ravel())


def points(rng: np.random.Generator, p: int, reach: float = 0.2) -> Pattern:
    """Waves with Cauchy frequencies add up to a field whose correlation is exp(−distance / reach)."""
    xy, waves = rng.random((p, 2)), 1000
    frequencies = rng.normal(size=(waves, 2)) / np.abs(rng.normal(size=(waves, 1))) / reach
    phases, effect = rng.uniform(0, 2 * np.pi, waves), np.zeros(p)
    for frequency, phase in zip(frequencies, phases, strict=True):
        effect += np.sqrt(2 / waves) * np.cos(xy @ frequency + phase)
    return Pattern({"x": xy[:, 0], "y": xy[:, 1]}, {"near": ["x", "y"]}, effect)


def areas(rng: np.random.Generator, p: int) -> Pattern:
    """The same field, of which only the borders are known. A few areas are islands."""
    field = points(rng, p)
    triangles = spatial.Delaunay(np.c_[field.columns["x"], field.columns["y"]]).simplices
    pairs = np.vstack([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    pairs = pl.DataFrame(pairs[pairs.min(axis=1) >= 3], schema=["a", "b"], orient="row")
    return Pattern({"id": np.arange(p)}, {"near": sw.Neighbours("id", pairs)}, field.effect)


def curves(rng: np.random.Generator, p: int) -> Pattern:
    x = rng.normal(size=(4, p))
    effect = np.sin(2 * x[0]) + np.tanh(x[1]) * np.tanh(x[2]) * 1.5 + 0.3 * x[1]
    names = [f"x{j}" for j in range(4)]
    return Pattern(dict(zip(names, x, strict=True)), {"covariates": names}, effect)


def together(rng: np.random.Generator, p: int) -> Pattern:
    """Places followed through time, with a factor and a covariate."""
    series = panel(rng, p, periods=5)
    field, unit = points(rng, p // 5), series.columns["unit"]
    a, z = rng.integers(15, size=len(unit)), rng.normal(size=len(unit))
    columns = series.columns | {name: each[unit] for name, each in field.columns.items()} | {"a": a, "z": z}
    options = series.options | field.options | {"factors": ["a"], "covariates": ["z"]}
    return Pattern(columns, options, (series.effect + field.effect[unit] + rng.normal(size=15)[a] + z) / 2)


KINDS: dict[str, Kind] = {
    each.__name__: each for each in (crossed, nested, panel, points, areas, curves, together)
}


@dataclass(frozen=True)
class Table:
    observed: Any
    frame: pl.DataFrame
    options: dict[str, Any]
    truth: np.ndarray


def draw(kind: str, family: str, seed: int, p: int = 400, strength: float = 1.0) -> Table:
    """With a `strength` of 0 the structure is named, but isn't there."""
    rng = np.random.default_rng(seed)
    pattern = KINDS[kind](rng, p)
    p = len(pattern.effect)
    linear, size = (
        strength * pattern.effect + rng.normal(0, 0.4 if strength else 1, p),
        rng.lognormal(0, 0.6, p),
    )
    if family == "normal":
        truth = linear
        observed = sw.Normal(rng.normal(truth, size**-0.5), se=size**-0.5)
    elif family == "binomial":
        truth, trials = special.expit(0.6 * linear - 1.5), np.ceil(20 * size).astype(int)
        observed = sw.Binomial(rng.binomial(trials, truth), trials)
    else:
        truth = np.exp(0.5 * linear)
        observed = sw.Poisson(rng.poisson(4 * size * truth), 4 * size)
    return Table(observed, pl.DataFrame(pattern.columns), pattern.options, truth)


def coverage(kind: str, family: str, seeds: range, p: int = 400) -> np.ndarray:
    """The share of 95% intervals that cover: of rows, of totals, and of lifts."""
    return np.mean([_covered(draw(kind, family, seed, p)) for seed in seeds], axis=0)


def _covered(table: Table) -> list[float]:
    fit, truth = sw.shrink(table.observed, table.frame, **table.options), table.truth
    # Rows that are alike in their first column share the most error, so theirs are the hard totals.
    order = np.argsort(table.frame.to_series().to_numpy(), kind="stable")
    rank = np.argsort(order)
    sets = [rank * 4 // len(rank) == quarter for quarter in range(4)] + [rank >= 0]
    totals = [(fit.total(rows), truth[rows].sum()) for rows in sets]
    arm = rank % ARMS
    control = order[rank - arm]
    lift, true_lift = fit.lift(arm == 0, within=rank // ARMS), truth - truth[control]
    return [
        np.mean((fit.lower <= truth) & (truth <= fit.upper)),
        np.mean([total.lower <= true <= total.upper for total, true in totals]),
        np.mean(((lift.lower <= true_lift) & (true_lift <= lift.upper))[arm > 0]),
    ]


def cost_if_absent(kind: str, family: str, seeds: range, p: int = 400) -> float:
    """How much naming a structure that isn't there adds to the squared error."""
    named = flat = 0.0
    for table in (draw(kind, family, seed, p, strength=0) for seed in seeds):
        named += np.sum((sw.shrink(table.observed, table.frame, **table.options).estimate - table.truth) ** 2)
        flat += np.sum((sw.shrink(table.observed).estimate - table.truth) ** 2)
    return named / flat - 1
