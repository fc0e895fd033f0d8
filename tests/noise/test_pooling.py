import numpy as np
import pytest

import shrinkwise as sw


@pytest.mark.parametrize("n", [1, 2])
def test_errors_that_were_pooled_beforehand_are_trusted_however_small_the_samples(rng, n):
    se = np.repeat([0.4, 0.7], 300)
    value = rng.normal(rng.normal(size=600), se)
    given_n, plain = (sw.shrink(sw.Normal(value, se, n=each)) for each in (n, None))
    np.testing.assert_allclose(given_n.se, plain.se, rtol=0.1)


def test_a_sample_that_caught_one_wild_value_is_not_taken_at_its_word(rng):
    values = rng.lognormal(0, 1, (400, 10)) - 2
    values[0, 0] = 150
    fit = sw.shrink(sw.Normal(values.mean(axis=1), sd=values.std(axis=1, ddof=1), n=10))
    assert fit.raw[0] > 14
    assert abs(fit.estimate[0]) < 1.5


def test_every_method_gets_the_same_prior_of_the_variances(rng):
    unit = np.repeat(np.arange(200), 6)
    observed = sw.Grouped(rng.lognormal(0, 1, 1200) - 2, unit=unit)
    auto, ure = (sw.shrink(observed, method=each).model._fitted.overall.noise for each in ("auto", "ure"))
    assert (auto.variance, auto.df, auto.pooling) == pytest.approx((ure.variance, ure.df, ure.pooling))
