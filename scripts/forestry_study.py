"""Green and Strawderman's study, on public forests: a few plots a stand, and a model that may be biased."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import shrinkwise as sw

FORESTS = ("bartlett", "bonanza", "oregon", "wyoming")
PLOTS_A_STAND = (5, 10, 30, 100)
METHODS = ("inverse-variance", "james-stein", "auto")


@dataclass(frozen=True)
class Forest:
    """Each stand's plots, and each model's prediction of their mean."""

    stands: list[np.ndarray]
    models: dict[str, np.ndarray]


def read_forest(folder: Path, name: str) -> Forest:
    """The plots have an id, the measurement, then covariates. The stands have `id` and `biased`."""
    plots, stands = (
        pl.read_csv(
            folder / f"forest_{name}_{part}.csv", schema_overrides={"id": pl.String}, infer_schema_length=None
        )
        for part in ("plots", "m5")
    )
    numbers = plots.drop("id").to_numpy().astype(float)
    inside = [(plots["id"] == stand).to_numpy() for stand in stands["id"]]
    from_logs = np.array([log_regression(numbers[~rows], numbers[rows]) for rows in inside])
    return Forest(
        [numbers[rows, 0] for rows in inside], {"given": stands["biased"].to_numpy(), "log": from_logs}
    )


def log_regression(others: np.ndarray, own: np.ndarray) -> float:
    """Fit log(1 + measurement) on the other stands. Transforming back is what biases the prediction."""
    fitted = np.linalg.lstsq(np.c_[np.ones(len(others)), others[:, 1:]], np.log1p(others[:, 0]))[0]
    return float(np.expm1(fitted[0] + own[:, 1:] @ fitted[1:]).mean())


def risks(forest: Forest, model: str, plots: int, draws: int) -> pl.DataFrame:
    """As in the talk, the true means and the pooled variance come from all the plots."""
    truth, biased = np.array([stand.mean() for stand in forest.stands]), forest.models[model]
    variance = np.mean([stand.var() for stand in forest.stands]) / plots
    # Weighting by precision is told the model's true scatter, but not its average bias.
    options = {"biased": biased, "biased_se": float(np.std(biased - truth))}

    def problem(rng: np.random.Generator, p: int) -> sw.Draw:
        means = [stand[rng.integers(len(stand), size=plots)].mean() for stand in forest.stands]
        return sw.Draw(sw.Normal(means, variance=float(variance)), truth, options)

    return sw.simulate(problem, methods=METHODS, p=len(truth), draws=draws)


def study(folder: Path, draws: int) -> pl.DataFrame:
    forests = {name: read_forest(folder, name) for name in FORESTS}
    return pl.concat(
        risks(forest, model, plots, draws).with_columns(forest=pl.lit(name), model=pl.lit(model), plots=plots)
        for name, forest in forests.items()
        for model in forest.models
        for plots in PLOTS_A_STAND
    )
