import numpy as np
import pytest
from scipy import stats

from shrinkwise.families.quantiles import beta_quantile, gamma_quantile


@pytest.mark.parametrize("probability", [0.005, 0.025, 0.5, 0.975])
def test_tabulated_quantiles_are_within_a_thousandth_of_an_sd(rng, probability):
    a, b = 10 ** rng.uniform(-1, 7, (2, 5000))
    for found, exact in (
        (beta_quantile(a, b, probability), stats.beta(a, b)),
        (gamma_quantile(a, probability), stats.gamma(a)),
    ):
        assert (np.abs(found - exact.ppf(probability)) / exact.std()).max() < 1e-3
