"""A problem with the rows, precisions and covariates of the user's table."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from shrinkwise.core.arrays import Array
from shrinkwise.decisions.joint import draws
from shrinkwise.errors import InputError
from shrinkwise.families import BinomialFamily, Family
from shrinkwise.observations.base import Observed
from shrinkwise.observations.counts import Binomial, NegativeBinomial, Poisson
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.means import Gamma, Quadratic
from shrinkwise.observations.normal import Normal, Ratio
from shrinkwise.results.estimates import Estimates
from shrinkwise.simulation.problems import Draw


def like(observed: Observed, fit: Estimates) -> Callable[[Generator, int], Draw]:
    """Observe the table afresh. Without a `truth` column, each draw's true values come from the posterior.

    Stated errors are taken as exact. Rows with no estimate or no error stay unobserved, and are not scored.
    """
    if isinstance(observed, Grouped):
        raise InputError("Grouped rows can't be simulated; give one row for each unit")
    rows, family = fit.rows, observed.distribution
    usable = np.isfinite(rows.value) & (rows.noise > 0) & (rows.noise < np.inf)
    if not usable.any():
        raise InputError("no row has both an estimate and an error, so there is nothing to simulate")
    if rows.truth is not None and (gaps := usable & np.isnan(rows.truth)).any():
        raise InputError(
            f"truth, row {gaps.argmax() + 1}: the value is missing; fill it in, or leave the row out"
        )
    size = np.divide(1, rows.noise, out=np.zeros(len(rows)), where=usable)

    def problem(rng: Generator, p: int) -> Draw:
        truth = rows.truth
        if truth is None:
            truth = fit.settings.scale.from_user(draws(fit, 1, int(rng.integers(2**32)))[0])
        filled = np.clip(np.where(usable, truth, truth[usable.argmax()]), *family.range)
        again = _observed_again(observed, rng, filled, size)
        return Draw(again, fit.settings.scale.to_user(np.where(usable, filled, np.nan)))

    return problem


@np.errstate(all="ignore")
def _observed_again(observed: Observed, rng: Generator, truth: Array, size: Array) -> Observed:
    match observed:
        case Binomial():
            trials = np.where(size > 0, np.maximum(np.rint(size), 1), 0)
            return Binomial(rng.binomial(trials.astype(np.int64), truth), trials)
        case NegativeBinomial(dispersion=dispersion) if dispersion:
            expected = rng.gamma(size / dispersion, truth * dispersion)
            return NegativeBinomial(rng.poisson(expected), size, dispersion=dispersion)
        case Poisson():
            return Poisson(rng.poisson(truth * size), size)
        case Gamma(shape=shape):
            ratio = np.maximum(rng.gamma(size * shape) / (size * shape), 1e-100)
            return replace(observed, mean=ratio * truth, n=size)
        case Quadratic():
            return replace(observed, mean=_means(observed.distribution, rng, truth, size), n=size)
    noisy = np.where(size > 0, rng.normal(truth, size**-0.5), np.nan)
    return Ratio(np.exp(noisy), se=size**-0.5) if observed.is_ratio else Normal(noisy, variance=1 / size)


def _means(family: Family, rng: Generator, truth: Array, size: Array) -> Array:
    """Only the mean and variance are known, so any distribution that has them and keeps in range serves."""
    low, high = family.range
    variance = np.maximum(family.variance(truth) / np.where(size > 0, size, 1), 1e-300)
    if math.isfinite(high - low):
        share = np.clip((truth - low) / (high - low), 1e-12, 1 - 1e-12)
        mean = low + (high - low) * BinomialFamily().draw(rng, share, variance / (high - low) ** 2)
    elif math.isfinite(end := min(low, high, key=abs)):
        shape = np.maximum((truth - end) ** 2 / variance, 1e-300)
        mean = end + (truth - end) * rng.gamma(shape) / shape
    else:
        mean = rng.normal(truth, np.sqrt(variance))
    return np.clip(mean, low, high)
