"""Tables with a known truth, one kind for each family."""

import numpy as np

import shrinkwise as sw


def _normal(rng, size):
    truth, se = rng.normal(0, 1, len(size)), 4 / np.sqrt(size + 10)
    return truth, sw.Normal(rng.normal(truth, se), se)


def _estimated_variances(rng, size):
    truth, n = rng.normal(0, 0.5, len(size)), size % 8 + 4
    variance = rng.chisquare(n - 1) / (n - 1) / n
    return truth, sw.Normal(rng.normal(truth, n**-0.5), variance=variance, n=n, df=n - 1)


def _ratio(rng, size):
    truth, se = rng.normal(0, 0.3, len(size)), 1 / np.sqrt(size + 5)
    seen = rng.normal(truth, se)
    return np.exp(truth), sw.Ratio(*np.exp([seen, seen - 1.96 * se, seen + 1.96 * se]))


def _binomial(rng, size):
    truth = rng.beta(3, 12, len(size))
    return truth, sw.Binomial(rng.binomial(size, truth), size)


def _poisson(rng, size):
    truth = rng.gamma(4, 0.05, len(size))
    return truth, sw.Poisson(rng.poisson(size * truth), size)


def _negative_binomial(rng, size):
    truth = rng.gamma(8, 0.12, len(size))
    return truth, sw.NegativeBinomial(rng.negative_binomial(2 * size, 2 / (2 + truth)), size, dispersion=0.5)


def _gamma(rng, size):
    truth = 11 / rng.gamma(12, 1, len(size))
    return truth, sw.Gamma(rng.gamma(size, truth / size), size, shape=1)


def _location_scale(rng, size):
    truth = rng.normal(0, 0.4, len(size))
    return truth, sw.LocationScale(truth + rng.logistic(size=len(size)) / size**0.5, size, noise=np.pi**2 / 3)


def _quadratic(rng, size):
    truth = rng.gamma(20, 0.1, len(size))
    return truth, sw.Quadratic(rng.poisson(size * truth) / size, size, coefficients=(0, 1, 0))


_KINDS = (
    _normal,
    _estimated_variances,
    _ratio,
    _binomial,
    _poisson,
    _negative_binomial,
    _gamma,
    _location_scale,
    _quadratic,
)
FAMILIES = {kind.__name__.lstrip("_"): kind for kind in _KINDS}


def draw(family, rows, rng):
    """The true values, and what was observed."""
    return FAMILIES[family](rng, rng.integers(2, 60, rows))


def awkward(rng, rows=60, **options):
    """A result with a row of every kind: 0 exact, 1 predicted, 2 lacking a covariate, 3 and 4 in no fit."""
    x, se, group = rng.normal(size=rows), rng.uniform(0.5, 1.5, rows), ["a", "b"] * (rows // 2)
    y = rng.normal(x + rng.normal(size=rows), se)
    se[0], y[1], x[2], group[3:5], y[4] = 0, np.nan, np.nan, ["c", "c"], np.nan
    table = {"y": y, "se": se, "x": x, "group": group}
    return sw.shrink(sw.Normal("y", "se"), table, covariates=["x"], by="group", **options)
