import json
from pathlib import Path

import numpy as np
import pytest

import shrinkwise as sw

CASES = json.loads(Path(__file__).with_name("limma.json").read_text())["cases"]


@pytest.mark.parametrize("name", CASES)
def test_estimated_variances_are_moderated_as_by_squeezevar(rng, name):
    case = CASES[name]
    observed = sw.Normal(rng.normal(size=40), variance=case["variance"], df=case["df"])
    fit = sw.shrink(observed, method="naive")
    prior = fit.model._fitted.overall.noise
    assert [prior.df, prior.variance] == pytest.approx([float(case["prior_df"]), case["prior_variance"]])
    assert np.square(fit.se) == pytest.approx(case["moderated"])
