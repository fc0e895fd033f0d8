"""Fit a method to many draws of a problem, and average what it got right."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import shrinkwise as sw


@dataclass(frozen=True)
class Draw:
    observed: object
    truth: np.ndarray
    options: dict = field(default_factory=dict)

    def fit(self, method: str):
        call = sw.combine if "biased" in self.options else sw.shrink
        return call(self.observed, method=method, **self.options)


Problem = Callable[[np.random.Generator], Draw]


@dataclass(frozen=True)
class Score:
    """Means over rows and draws."""

    error: float
    raw_error: float
    coverage: float
    width: float
    """Over that of the raw 95% intervals."""
    risk: float


def draws_of(problem: Problem, count: int) -> list[Draw]:
    return [problem(np.random.default_rng(seed)) for seed in range(count)]


def error(draws: list[Draw], method: str) -> float:
    return float(np.mean([(draw.fit(method).estimate - draw.truth) ** 2 for draw in draws]))


def score(draws: list[Draw], method: str = "auto") -> Score:
    return Score(*np.mean([_score(draw, method) for draw in draws], axis=0).tolist())


def _score(draw: Draw, method: str) -> list[float]:
    fit, raw, truth = draw.fit(method), draw.fit("naive"), draw.truth
    return [
        np.mean((fit.estimate - truth) ** 2),
        np.mean((raw.estimate - truth) ** 2),
        np.mean((fit.lower <= truth) & (truth <= fit.upper)),
        np.mean(fit.upper - fit.lower) / np.mean(raw.upper - raw.lower),
        fit.risk,
    ]


def mean_regret(regrets: list[float]) -> float:
    """The geometric mean."""
    return float(np.expm1(np.mean(np.log1p(regrets))))
