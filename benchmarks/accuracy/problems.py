"""Simulated problems beyond the shared ones. Each takes a random generator and the number of rows."""

import numpy as np

import shrinkwise as sw
from benchmarks.accuracy.scores import Draw


def normal(rng, truth, variance, **options):
    return Draw(sw.Normal(rng.normal(truth, np.sqrt(variance)), variance=variance), truth, options)


def binomial(rng, truth, trials, **options):
    return Draw(sw.Binomial(rng.binomial(trials, truth), trials), truth, options)


def poisson(rng, truth, exposure, **options):
    return Draw(sw.Poisson(rng.poisson(exposure * truth), exposure), truth, options)


def no_differences(rng, p):
    return normal(rng, np.zeros(p), rng.uniform(0.1, 1, p))


def skewed_with_equal_se(rng, p):
    return normal(rng, rng.lognormal(0, 0.8, p), np.ones(p))


def gross_outliers(rng, p):
    return normal(rng, rng.normal(0, 0.3, p) + 1000 * (rng.random(p) < 0.15), rng.uniform(0.1, 1, p))


def scatter_grows_with_se(rng, p):
    variance = np.exp(rng.uniform(-3, 3, p))
    return normal(rng, rng.normal(0, np.sqrt(variance)), variance)


def one_covariate_in_eight(rng, p):
    covariates = rng.normal(size=(p, 8))
    return normal(rng, rng.normal(3 * covariates[:, 0], 0.4), rng.uniform(0.1, 1, p), covariates=covariates)


def beta_rates(rng, p):
    return binomial(rng, rng.beta(4, 12, p), rng.integers(5, 60, p))


def tiny_trials(rng, p):
    return binomial(rng, rng.beta(2, 5, p), rng.integers(1, 4, p))


def rare_events(rng, p):
    return binomial(rng, rng.beta(1, 500, p), rng.integers(20, 500, p))


def logistic_rates(rng, p):
    covariates = rng.normal(size=(p, 2))
    truth = 1 / (1 + np.exp(rng.normal(1 - 1.5 * covariates[:, 0], 0.4)))
    return binomial(rng, truth, rng.integers(2, 40, p), covariates=covariates)


def overdispersed_counts(rng, p):
    return poisson(rng, rng.lognormal(0, 1.5, p), rng.lognormal(0, 1, p))


def many_zeros(rng, p):
    return poisson(rng, 0.01 + rng.gamma(4, 0.5, p) * (rng.random(p) < 0.3), rng.uniform(0.3, 4, p))


def gamma_means(rng, p):
    truth, n = rng.lognormal(0, 0.5, p), rng.integers(1, 15, p)
    return Draw(sw.Gamma(rng.gamma(n, truth / n), n, shape=1), truth)


def negative_binomial_counts(rng, p):
    truth, exposure = rng.lognormal(1, 0.6, p), rng.uniform(0.5, 6, p)
    counts = rng.poisson(rng.gamma(2 * exposure, truth / 2))
    return Draw(sw.NegativeBinomial(counts, exposure, dispersion=0.5), truth)


NORMAL = (no_differences, skewed_with_equal_se, gross_outliers, scatter_grows_with_se, one_covariate_in_eight)
OTHER_FAMILIES = (
    beta_rates,
    tiny_trials,
    rare_events,
    logistic_rates,
    overdispersed_counts,
    many_zeros,
    gamma_means,
    negative_binomial_counts,
)

# How a biased estimate departs from the truth, in standard errors of the unbiased one.
BIASES = {
    "offset 3, scatter 0.3": lambda rng, truth: rng.normal(truth + 3, 0.3),
    "none, scatter 1": lambda rng, truth: rng.normal(truth, 1),
    "half the slope, scatter 0.3": lambda rng, truth: rng.normal(truth / 2, 0.3),
    "30 in one unit": lambda rng, truth: truth + 30 * (np.arange(len(truth)) == 0),
    "scatter 3": lambda rng, truth: rng.normal(truth, 3),
    "scatter 30": lambda rng, truth: rng.normal(truth, 30),
}


def combined(bias, rng, p=25):
    truth = rng.normal(10, 20, p)
    return normal(rng, truth, np.ones(p), biased=bias(rng, truth))
