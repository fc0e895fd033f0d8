"""Every family, method and interface, as tables that the tests can spoil."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

import shrinkwise as sw
from shrinkwise.methods.registry import METHODS

OUTPUTS = ("estimate", "se", "lower", "upper", "target", "shrinkage")
INTERFACES = {"arrays": None, "pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}

quick = settings(
    max_examples=3,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
seeds = st.integers(0, 2**32 - 1)
interfaces = st.sampled_from(list(INTERFACES))

# How to read columns y and n, and how to draw y for a true value near 0.3 and a size n.
FAMILIES = {
    "normal": (lambda y, n: sw.Normal(y, se=n), lambda rng, theta, n: rng.normal(theta, n)),
    "binomial": (sw.Binomial, lambda rng, theta, n: rng.binomial(n.astype(int), theta)),
    "poisson": (sw.Poisson, lambda rng, theta, n: rng.poisson(n * theta)),
    "negative binomial": (
        lambda y, n: sw.NegativeBinomial(y, n, dispersion=0.5),
        lambda rng, theta, n: rng.poisson(rng.gamma(2 * n, theta / 2)),
    ),
    "gamma": (lambda y, n: sw.Gamma(y, n, shape=2), lambda rng, theta, n: rng.gamma(2 * n, theta / (2 * n))),
    "location-scale": (
        lambda y, n: sw.LocationScale(y, n, noise=0.2),
        lambda rng, theta, n: rng.laplace(theta, np.sqrt(0.1 / n)),
    ),
    "quadratic": (
        lambda y, n: sw.Quadratic(y, n, coefficients=(0, 2, 0.1)),
        lambda rng, theta, n: 2 * rng.poisson(n * theta / 2) / n,
    ),
}


@dataclass(frozen=True)
class Case:
    family: str
    method: str

    @property
    def range(self):
        return FAMILIES[self.family][0](1, 1).distribution.range

    def table(self, seed, rows=30):
        rng = np.random.default_rng(seed)
        x, n = rng.normal(size=rows), rng.integers(2, 60, rows).astype(float)
        theta = np.clip(rng.beta(4, 9, rows) * np.exp(0.2 * x), 0, 0.95)
        n = 0.5 / np.sqrt(n) if self.family == "normal" else n
        return {"y": FAMILIES[self.family][1](rng, theta, n).astype(float), "n": n, "x": x}

    def shrink(self, table, interface="arrays", **options):
        options = {"method": self.method} | ({"toward": 0.3} if self.method == "minimax" else {}) | options
        observe = FAMILIES[self.family][0]
        if interface != "arrays":
            return sw.shrink(observe("y", "n"), INTERFACES[interface](table), **options)
        if "covariates" in options:
            options["covariates"] = {name: table[name] for name in options["covariates"]}
        if "by" in options:
            options["by"] = table[options["by"]]
        return sw.shrink(observe(table["y"], table["n"]), **options)


CASES = [
    Case(family, name)
    for family, (observe, _) in FAMILIES.items()
    for name, method in METHODS.items()
    if method.suits(observe(1, 1).distribution) and name not in ("inverse-variance", "buhlmann-straub")
]


def every(condition=lambda case: True):
    chosen = [case for case in CASES if condition(case)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: f"{case.family}-{case.method}")


def with_rows(table, **columns):
    """The table with more rows at its end. Columns that aren't given get 0."""
    count = len(next(iter(columns.values())))
    return {name: np.append(values, columns.get(name, np.zeros(count))) for name, values in table.items()}


def assert_same(found, expected, rows=slice(None), scale=1, shift=0, tolerance=1e-5):
    for name in OUTPUTS:
        values = getattr(found, name)[rows]
        if name != "shrinkage":
            values = (values - (name != "se") * shift) / scale
        np.testing.assert_allclose(
            values, getattr(expected, name), rtol=tolerance, atol=tolerance, err_msg=name
        )


def assert_sound(fit, case):
    low, high = case.range
    assert all(np.isfinite(getattr(fit, name)).all() for name in OUTPUTS)
    assert ((low <= fit.lower) & (fit.lower <= fit.estimate)).all()
    assert ((fit.estimate <= fit.upper) & (fit.upper <= high)).all()
    assert ((fit.lower < fit.upper) & (fit.se > 0) | (fit.status == "exact")).all()
    assert fit.risk >= 0
    assert fit.naive_risk >= 0
    assert "nan" not in str(fit)
