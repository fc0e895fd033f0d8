"""Problems whose true values are known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkwise.observations.base import Observed
from shrinkwise.observations.counts import Binomial, Poisson
from shrinkwise.observations.normal import Normal


@dataclass(frozen=True)
class Draw:
    """One simulated table, as a problem of your own hands it to `simulate`.

    Parameters
    ----------
    observed : Normal, Binomial, ...
        What was observed, as arrays.
    truth : array
        Each row's true value.
    options : dict, optional
        Options for every method: `covariates`, `biased` and so on.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> def nulls(rng, p):
    ...     return sw.Draw(sw.Normal(rng.normal(size=p), se=1), truth=[0.0] * p)
    >>> bool(sw.simulate(nulls, methods=["james-stein"], draws=10)["relative_risk"][0] < 0.1)
    True
    """

    observed: Observed
    truth: Any
    options: Mapping[str, Any] = field(default_factory=dict)


def normal(rng: np.random.Generator, p: int) -> Draw:
    """Normal means that have nothing to do with their variances, as maximum likelihood assumes."""
    return _normal(rng, rng.normal(0, 1, p), rng.uniform(0.1, 1, p))


def dependent(rng: np.random.Generator, p: int) -> Draw:
    """Each mean equals its variance."""
    variance = rng.uniform(0.1, 1, p)
    return _normal(rng, variance, variance)


def groups(rng: np.random.Generator, p: int) -> Draw:
    """Precise units near 2, and noisy ones near 0."""
    precise = rng.random(p) < 0.5
    variance = np.where(precise, 0.1, 0.5)
    return _normal(rng, rng.normal(2 * precise, np.sqrt(variance)), variance)


def covariates(rng: np.random.Generator, p: int) -> Draw:
    """Means that follow two covariates, and rise with their variances."""
    x, variance = rng.normal(size=(p, 2)), rng.uniform(0.1, 1, p)
    return _normal(rng, x @ [1, -0.5] + variance + rng.normal(0, 0.3, p), variance, covariates=x)


def regression(rng: np.random.Generator, p: int) -> Draw:
    """Means that are exactly linear in ten correlated covariates with small slopes."""
    x = rng.normal(size=(p, 10)).cumsum(axis=1) / np.sqrt(np.arange(1, 11))
    return _normal(rng, x @ rng.normal(0, 0.1, 10), rng.uniform(0.1, 1, p), covariates=x)


def binomial(rng: np.random.Generator, p: int) -> Draw:
    """Rates near 0.25, from 2 to 30 trials each."""
    truth, trials = rng.beta(5, 15, p), rng.integers(2, 31, p)
    return Draw(Binomial(rng.binomial(trials, truth), trials), truth)


def poisson(rng: np.random.Generator, p: int) -> Draw:
    """Rates near 1, over exposures from 0.5 to 10."""
    truth, exposure = rng.gamma(4, 0.25, p), rng.uniform(0.5, 10, p)
    return Draw(Poisson(rng.poisson(truth * exposure), exposure), truth)


def combine(rng: np.random.Generator, p: int, bias: float = 1) -> Draw:
    """An unbiased and a biased estimate, each with standard error 1. Every unit has the same bias."""
    truth = rng.normal(0, 5, p)
    return _normal(rng, truth, np.ones(p), biased=rng.normal(truth + bias), biased_se=1)


def _normal(rng: np.random.Generator, truth: Any, variance: Any, **options: Any) -> Draw:
    return Draw(Normal(rng.normal(truth, np.sqrt(variance)), variance=variance), truth, options)


PROBLEMS: dict[str, Callable[..., Draw]] = {
    problem.__name__: problem
    for problem in (normal, dependent, groups, covariates, regression, binomial, poisson, combine)
}
