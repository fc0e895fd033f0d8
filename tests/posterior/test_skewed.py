import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkwise.posterior.skewed import SkewedMixture


@pytest.mark.parametrize("parts", [1, 8])
@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_the_quick_survival_is_close_to_the_exact_one_far_into_the_tail(parts, unit):
    rng, shape = np.random.default_rng(0), (parts, 20_000)
    mixture = SkewedMixture.of(
        rng.dirichlet(np.ones(parts), shape[1]).T,
        unit * (1000 + rng.normal(size=shape)),
        unit**2 * rng.lognormal(size=shape),
        rng.uniform(-1, 1, shape),
    )
    x = mixture.mean + mixture.sd * rng.uniform(-8, 8, shape[1])
    exact, quick = 1 - mixture.cdf(x), mixture.survival(x)
    assert_allclose(quick, exact, rtol=0, atol=1e-4)
    assert_allclose(quick[exact > 1e-5], exact[exact > 1e-5], rtol=0.03)
