import json
from pathlib import Path

import numpy as np
import pytest

import shrinkwise as sw

CASES = json.loads(Path(__file__).with_name("metafor.json").read_text())["cases"]


@pytest.mark.parametrize("method", ["reml", "ml", "dersimonian-laird"])
@pytest.mark.parametrize("name", CASES)
def test_the_fit_is_metafors(name, method):
    case, expected = CASES[name], CASES[name][method]
    observed = sw.Normal(case["y"], variance=case["variance"])
    fit = sw.shrink(observed, method=method, covariates=case["covariates"] and np.array(case["covariates"]))
    assert fit.model.spread == pytest.approx(expected["tau2"], rel=1e-5, abs=1e-8)
    assert list(fit.model.coefficients.values()) == pytest.approx(expected["coefficients"], rel=1e-5)
    assert list(fit.model.coefficient_se.values()) == pytest.approx(expected["coefficients_se"], rel=1e-5)
    assert fit.estimate == pytest.approx(expected["blup"], abs=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_remls_error_is_metafors_plus_the_doubt_in_the_spread(name):
    """metafor leaves out Datta and Lahiri's third term, which is built here from their formula."""
    case, expected = CASES[name], CASES[name]["reml"]
    variance = np.array(case["variance"])
    total = variance + expected["tau2"]
    third_term = variance**2 / total**3 * 2 / np.sum(total**-2.0)
    observed = sw.Normal(case["y"], variance=variance)
    fit = sw.shrink(observed, method="reml", covariates=case["covariates"] and np.array(case["covariates"]))
    assert fit.se**2 == pytest.approx(np.square(expected["blup_se"]) + 2 * third_term, rel=1e-4)


@pytest.mark.parametrize("method", ["reml", "ml", "dersimonian-laird", "auto", "ure-monotone"])
@pytest.mark.parametrize("name", CASES)
def test_heterogeneity_is_metafors_whatever_the_method(name, method):
    case = CASES[name]
    expected = case.get(method, case["dersimonian-laird"])
    observed = sw.Normal(case["y"], variance=case["variance"])
    fit = sw.shrink(observed, method=method, covariates=case["covariates"] and np.array(case["covariates"]))
    found = vars(fit.heterogeneity())
    for figure in "q", "p_value", "i_squared", "lower", "upper":
        assert found[figure] == pytest.approx(expected[figure], rel=1e-5, abs=1e-9), figure
    assert found["tau_squared"] == pytest.approx(expected["tau2"], rel=1e-5, abs=1e-8)
