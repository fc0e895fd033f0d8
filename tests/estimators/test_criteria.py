"""The criteria on sums are the formulas on rows."""

import numpy as np
import pytest

from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.likelihood import deviance, restricted_deviance
from shrinkwise.estimators.ure import unbiased_risk
from shrinkwise.summaries.bins import Terms, exact_bins
from tests import dense


@pytest.mark.parametrize("spread", [0, 0.3, 40])
def test_each_criterion_is_its_formula(rng, spread):
    y, noise = rng.normal(size=20), rng.choice([0.2, 0.5, 1, 3], 20)
    X = np.column_stack([np.ones(20), rng.normal(size=20)])
    bins = exact_bins(Rows(y, noise), Terms(y, noise, None, Matrix(X.T, (), 2)), 2)
    spreads = np.array([spread])
    total = noise + spread
    risk = dense.risk(y, noise, X, "fitted", noise / total)[0]
    assert unbiased_risk(bins, spreads) == pytest.approx(risk - noise.sum())
    plain = np.sum(np.log(total) + (y - dense.hat(X, 1 / total) @ y) ** 2 / total)
    assert deviance(bins, spreads) == pytest.approx(plain)
    assert restricted_deviance(bins, spreads) == pytest.approx(plain + np.linalg.slogdet(X.T / total @ X)[1])
