"""Kou's talk: the unbiased estimate of risk tracks the loss, so its minimiser tracks the oracle."""

import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.simulation.problems import PROBLEMS

NOISES = {
    "t": stats.t(7),
    "logistic": stats.logistic(),
    "uniform": stats.uniform(0, 3),
    "laplace": stats.laplace(),
    "pareto": stats.pareto(12, scale=10),
    "extreme value": stats.gumbel_r(),
}


def location_scale(noise):
    return lambda rng, truth, n: sw.LocationScale(
        truth + (noise.rvs(len(n), rng) - noise.mean()) / np.sqrt(n), n, noise=noise
    )


FAMILIES = {
    "normal": lambda rng, truth, n: sw.Normal(rng.normal(truth, n**-0.5), variance=1 / n),
    "binomial": lambda rng, truth, n: sw.Binomial(rng.binomial(n, truth), n),
    "poisson": lambda rng, truth, n: sw.Poisson(rng.poisson(n * truth), n),
    "negative binomial": lambda rng, truth, n: sw.NegativeBinomial(
        rng.negative_binomial(n / 2, 1 / (1 + 2 * truth)), n, dispersion=2
    ),
    "gamma": lambda rng, truth, n: sw.Gamma(rng.gamma(1.5 * n, truth / (1.5 * n)), n, shape=1.5),
    "quadratic": lambda rng, truth, n: sw.Quadratic(
        rng.normal(truth, np.sqrt((1 + truth + truth**2) / n)), n, coefficients=(1, 1, 1)
    ),
} | {name: location_scale(noise) for name, noise in NOISES.items()}


def family_problem(name):
    def problem(rng, p):
        truth, n = rng.uniform(0.1, 0.9, p), rng.integers(2, 12, p)
        return sw.Draw(FAMILIES[name](rng, truth, n), truth)

    return problem


def terms(draw):
    """Each row's value, noise and error, and the estimate of its variance that the methods use."""
    rows = sw.shrink(draw.observed, method="naive")._estimates.rows
    variance = draw.observed.distribution.unbiased_variance(rows.value, rows.noise)
    return rows.value, rows.noise, rows.value - draw.truth, variance


def excess(shrinkage, residual, error, variance):
    """Each row's estimate of risk, less its loss."""
    return (shrinkage * residual) ** 2 + (1 - 2 * shrinkage) * variance - (error - shrinkage * residual) ** 2


@pytest.mark.parametrize("name", FAMILIES)
def test_the_estimate_of_a_fixed_rules_risk_is_unbiased(rng, name):
    value, noise, error, variance = terms(family_problem(name)(rng, 200_000))
    for spread in (0.02, 2):
        gaps = excess(noise / (noise + spread), value - 0.4, error, variance)
        assert abs(gaps.mean()) < 4 * stats.sem(gaps) < 0.05 * variance.mean()


def largest_gap(draw, monotone, fitted):
    """The gap is linear in the shrinkage and in the target, so its extremes are at the class's corners."""
    value, noise, error, variance = terms(draw)
    if monotone:
        shrinkage = 1.0 * (noise >= np.append(np.unique(noise), np.inf)[:, None])
    else:
        shrinkage = noise / (noise + np.append(0, np.geomspace(1e-3, 1e3, 30))[:, None])
    at_0, at_1 = (excess(b, value - 0.4, error, variance) for b in (0, 1))
    fixed = at_0.sum() + shrinkage @ (at_1 - at_0)
    # A fitted target may have any coefficients within 3 of the fixed one's.
    design = np.column_stack([np.ones(len(value)), *np.transpose(draw.options.get("covariates", []))])
    moved = 2 * 3 * np.abs((shrinkage * error) @ design).sum(axis=1) if fitted else 0
    return np.max(np.abs(fixed) + moved) / len(value)


def largest_regression_gap(draw, monotone):
    value, _, error, variance = terms(draw)
    x = draw.options["covariates"]
    precision, turn = np.linalg.eigh(x.T / variance @ x)
    rotated = x @ turn / np.sqrt(precision)
    scores, overlap = rotated.T @ (value / variance), np.sum(rotated**2, axis=0)
    spreads = np.geomspace(1e-6, 1e3, 30)[:, None]
    kept = 1 - (np.tri(11, 10, -1) if monotone else 1 / (1 + spreads * precision))
    estimates = (kept * scores) @ rotated.T
    risk = np.sum((estimates - value) ** 2, axis=1) + 2 * kept @ overlap - variance.sum()
    return np.abs(risk - np.sum((estimates - value + error) ** 2, axis=1)).max() / len(value)


CLASSES = {
    "fixed target": (PROBLEMS["dependent"], {"toward": 0.4}),
    "fitted target": (PROBLEMS["dependent"], {}),
    "covariates": (PROBLEMS["covariates"], {}),
} | {name: (family_problem(name), {}) for name in ("binomial", "poisson", "negative binomial", "gamma", "t")}


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("name", [*CLASSES, "regression"])
def test_the_largest_gap_between_the_estimate_and_the_loss_closes(rng, name, monotone):
    def gap(p):
        if name == "regression":
            return largest_regression_gap(PROBLEMS[name](rng, p), monotone)
        problem, options = CLASSES[name]
        return largest_gap(problem(rng, p), monotone, fitted=not options)

    few, many = (np.mean([gap(p) for _ in range(draws)]) for p, draws in ((25, 40), (1600, 8)))
    assert many < few / 4  # It should fall as 1/√p: by 8.


@pytest.mark.parametrize("suffix", ["", "-monotone"])
@pytest.mark.parametrize("name", [*CLASSES, "regression"])
def test_the_loss_approaches_the_oracles(name, suffix):
    problem, options = CLASSES.get(name, (name, {}))
    method = ("regress" if name == "regression" else "ure") + suffix

    def regret(p, draws):
        table = sw.simulate(problem, methods=[method, f"oracle-{method}"], p=p, draws=draws, **options)
        return -table["relative_risk"].diff()[1]

    few, many = regret(25, 15), regret(2000, 4)
    assert 0 < many < min(few / 5, 0.02)


def test_maximum_likelihood_never_reaches_the_oracle_when_means_follow_variances():
    table = sw.simulate("dependent", methods=["ml", "ure", "oracle-ure"], p=3000, draws=4)
    likelihood, unbiased, best = table["risk"]
    assert likelihood > 1.2 * best
    assert unbiased < 1.05 * best
