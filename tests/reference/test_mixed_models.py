"""`reml` and `ml` with factors, time and place, against metafor, lme4 and glmmTMB."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw

CASES = json.loads(Path(__file__).with_name("mixed.json").read_text())["cases"]


def fits(counts):
    return [
        pytest.param(case, fit, id=f"{name}, {fit['package']}, {fit['method']}")
        for name, case in CASES.items()
        for fit in case["fits"]
        if counts != ("value" in case["table"])
    ]


def ours(observed, case, expected):
    table = pl.DataFrame(case["table"], strict=False)
    fit = sw.shrink(observed, table, method=expected["method"], covariates=["z"], **case["options"])
    return fit, list(fit.model.coefficients.values()), list(fit.model.coefficient_se.values())


@pytest.mark.parametrize(("case", "expected"), fits(counts=False))
def test_a_normal_fit_is_rs(case, expected):
    fit, coefficients, se = ours(sw.Normal("value", variance="variance"), case, expected)
    assert coefficients == pytest.approx(expected["coefficients"], abs=1e-3)
    assert se == pytest.approx(expected["se"], rel=0.01)
    assert fit.estimate == pytest.approx(expected["estimate"], abs=2e-3)


@pytest.mark.parametrize(("case", "expected"), fits(counts=True))
def test_a_fit_to_counts_is_near_rs(case, expected):
    """R approximates the likelihood by Laplace's method and gives modes, where these are means."""
    is_binomial = "trials" in case["table"]
    observed = sw.Binomial("successes", "trials") if is_binomial else sw.Poisson("count", "exposure")
    fit, coefficients, se = ours(observed, case, expected)
    assert np.abs(np.subtract(coefficients, expected["coefficients"]) / expected["se"]).max() < 0.1
    assert se == pytest.approx(expected["se"], rel=0.05)
    assert np.abs((fit.estimate - expected["estimate"]) / fit.se).max() < 0.2
