"""However the precision is stated, the answer is the same."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkwise as sw


@pytest.fixture
def table(rng):
    se = rng.uniform(0.1, 0.5, 40)
    return rng.normal(0, np.hypot(se, 0.3)), se


def test_every_way_to_give_a_normal_precision_agrees(table):
    y, se = table
    z90, z95 = stats.norm.ppf([0.95, 0.975])
    expected = sw.shrink(sw.Normal(y, se), method="reml")
    for observed in (
        sw.Normal(y, variance=se**2),
        sw.Normal(y, sd=se * 3, n=9),
        sw.Normal(y, lower=y - z95 * se, upper=y + z95 * se),
        sw.Normal(y, margin=z90 * se, level=0.9),
        sw.Normal(np.ma.masked_invalid(y), list(se)),
    ):
        found = sw.shrink(observed, method="reml")
        assert_allclose([found.estimate, found.lower], [expected.estimate, expected.lower], atol=1e-9)


def test_limits_with_degrees_of_freedom_are_t_limits(table):
    y, se = table
    found = sw.shrink(sw.Normal(y, margin=stats.t.ppf(0.975, 4) * se, df=4), method="ure")
    assert_allclose(found.estimate, sw.shrink(sw.Normal(y, se, df=4), method="ure").estimate, atol=1e-8)


def test_ratios_are_shrunk_as_logs_and_returned_as_ratios(table):
    y, se = table
    margin = stats.norm.ppf(0.975) * se
    logs = sw.shrink(sw.Normal(y, se), method="ure", toward=0)
    ratios = sw.shrink(sw.Ratio(*np.exp([y, y - margin, y + margin])), method="ure", toward=1)
    for name in "estimate", "lower", "upper", "target":
        assert_allclose(getattr(ratios, name), np.exp(getattr(logs, name)))
    assert_allclose(ratios.se, ratios.estimate * logs.se)


@pytest.mark.parametrize("family", [sw.Binomial, sw.Poisson])
def test_a_rate_stands_in_for_a_count_and_per_scales_the_results(rng, family):
    size = rng.integers(200, 2000, 40)
    count = rng.binomial(size, rng.beta(4, 200, 40))
    plain = sw.shrink(family(count, size), method="ml")
    for observed in family(count, size), family(None, size, rate=1000 * count / size):
        scaled = sw.shrink(observed, method="ml", per=1000)
        for name in "estimate", "se", "lower", "upper", "target", "raw":
            assert_allclose(getattr(scaled, name), 1000 * getattr(plain, name), rtol=1e-6)
        assert scaled.risk == pytest.approx(1e6 * plain.risk)
    assert f"{1000 * count.sum() / size.sum():.4g} per 1,000" in str(scaled)
    assert_allclose(scaled.to_frame()["shrunk_raw"], 1000 * count / size)


@pytest.mark.parametrize(
    "noise", [stats.t(5), stats.pareto(4), stats.gumbel_r(scale=2), stats.Uniform(a=0, b=3)]
)
def test_location_scale_noise_enters_through_its_variance(table, noise):
    y, se = table
    variance = noise.var() if hasattr(noise, "var") else noise.variance()
    found = sw.shrink(sw.LocationScale(y, variance / se**2, noise=noise), method="ure")
    assert_allclose(found.estimate, sw.shrink(sw.Normal(y, se), method="ure").estimate, atol=1e-8)


def test_an_array_is_not_taken_for_a_family_s_one_parameter():
    with pytest.raises(sw.InputError, match="one SciPy distribution"):
        sw.LocationScale([1, 2, 3], noise=np.array([1.0, 2, 3]))
    with pytest.raises(sw.InputError, match="dispersion"):
        sw.NegativeBinomial([1, 2, 3], dispersion=np.array([1.0, 2, 3]))


def test_a_level_that_applies_to_nothing_is_refused():
    with pytest.raises(sw.InputError, match="give it to shrink"):
        sw.Normal([1, 2, 3], 1, level=0.9)
