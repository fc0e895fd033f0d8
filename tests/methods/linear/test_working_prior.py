import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkwise as sw
from shrinkwise.methods.linear import working_prior


def coverage(fit, truth):
    return np.mean((fit.lower <= truth) & (truth <= fit.upper))


@pytest.mark.parametrize("method", ["ure", "moments", "ml"])
@pytest.mark.parametrize("p", [500, 20_000])
def test_gamma_intervals_cover_means_that_span_orders_of_magnitude(rng, method, p):
    truth, n = rng.lognormal(0, 1.5, p), rng.integers(1, 7, p)
    fit = sw.shrink(sw.Gamma(rng.gamma(2 * n, truth / (2 * n)), n, shape=2), method=method)
    assert coverage(fit, truth) > 0.88


@pytest.mark.parametrize("method", ["ure", "ml"])
def test_overdispersed_counts_cover_with_few_rows(rng, method):
    covered = []
    for _ in range(60):
        truth, exposure = rng.lognormal(0, 1, (2, 20))
        count = rng.poisson(rng.gamma(2 * exposure, truth / 2))
        fit = sw.shrink(sw.NegativeBinomial(count, exposure, dispersion=0.5), method=method)
        covered.append(coverage(fit, truth))
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("method", ["ure", "ml", "moments"])
def test_no_events_in_twenty_units_of_exposure_bound_each_rate_near_the_rule_of_three(method):
    fit = sw.shrink(sw.Poisson(np.zeros(20)), method=method)
    assert 0.5 * 3 / 20 < fit.upper[0] < 2 * 3 / 20


@pytest.mark.parametrize("method", ["ure", "ure-monotone"])
def test_rows_that_count_for_nothing_in_the_loss_still_inform_the_intervals(rng, method):
    matters = np.arange(2000) < 200
    truth = rng.normal(0, np.where(matters, 0.1, 2))
    fit = sw.shrink(sw.Normal(rng.normal(truth), 1), method=method, loss_weights=matters)
    assert coverage(fit, truth) > 0.93


@pytest.mark.parametrize("method", ["reml", "james-stein"])
def test_intervals_allow_for_an_unknown_common_scale(rng, method):
    covered = []
    for _ in range(100):
        truth = rng.normal(size=500)
        observed = sw.Normal(rng.normal(truth), variance=rng.chisquare(4) / 4, df=4)
        covered.append(coverage(sw.shrink(observed, method=method), truth))
    assert np.mean(covered) > 0.9


def test_raw_intervals_are_jeffreys_even_where_the_posterior_has_no_mean():
    amounts = sw.shrink(sw.Gamma([2.0, 5.0], [1, 8], shape=0.5), method="naive")
    assert_allclose(amounts.lower, stats.invgamma.ppf(0.025, [0.5, 4], scale=[1, 20]))
    counts = sw.shrink(sw.NegativeBinomial([3, 9], [1, 4], dispersion=2), method="naive")
    assert_allclose(counts.upper, stats.betaprime.ppf(0.975, [3.5, 9.5], [0.5, 2]) / 2)


def test_the_raw_risk_of_gamma_means_is_their_variance(rng):
    fit = sw.shrink(sw.Gamma(rng.gamma(2, 3 / 2, 20_000), shape=2), method="naive")
    assert fit.risk == pytest.approx(3**2 / 2, rel=0.05)


@pytest.mark.parametrize("method", ["ure", "ml", "moments"])
@pytest.mark.parametrize("p", [300, 3000])
def test_a_target_at_the_end_of_the_range_leaves_room_for_doubt(rng, method, p):
    truth = rng.beta(2, 10, p)
    last_year, this_year = rng.binomial(6, truth, (2, p))
    assert (last_year == 0).mean() > 0.25
    assert coverage(sw.combine(sw.Binomial(this_year, 6), last_year / 6, method=method), truth) > 0.9
    assert coverage(sw.shrink(sw.Binomial(this_year, 6), toward=0, method=method), truth) > 0.9


@pytest.mark.parametrize("method", ["ure", "ml"])
@pytest.mark.parametrize("giant_rate", [1e-4, 30])
def test_one_giant_row_does_not_set_the_others_intervals(rng, method, giant_rate):
    truth, exposure = rng.gamma(2, 0.5, 3000), np.full(3000, 2.0)
    truth[0], exposure[0] = giant_rate, 1e8
    fit = sw.shrink(sw.Poisson(rng.poisson(truth * exposure), exposure), method=method)
    assert 0.92 < coverage(fit, truth) < 0.98


def test_a_prediction_covers_where_taking_the_spread_as_known_does_not(rng):
    se = rng.uniform(0.1, 0.6, (600, 14))
    truth = rng.normal(0, 0.3, se.shape)
    y = np.where(np.arange(14) < 13, rng.normal(truth, se), np.nan)
    fit = sw.shrink(sw.Normal(y.ravel(), se.ravel()), by=np.repeat(np.arange(600), 14), method="reml")
    new, groups = truth[:, -1], fit.model.groups
    known = [groups[str(i)].spread + groups[str(i)].coefficient_se["intercept"] ** 2 for i in range(600)]
    assert np.mean((fit.lower[13::14] < new) & (new < fit.upper[13::14])) > 0.93
    assert np.mean((new - fit.estimate[13::14]) ** 2 < 1.96**2 * np.array(known)) < 0.9


@pytest.mark.parametrize("family", ["gamma", "negative binomial"])
@pytest.mark.parametrize(
    ("size", "spread", "slope"), [(2, 1.5, 0), (5, 0.3, 1), (3000, 0.01, 0), (300, 0.1, 1)]
)
def test_cells_give_the_errors_that_the_rows_would(rng, monkeypatch, family, size, spread, slope):
    p = 20_000
    n, biased = 1 + rng.geometric(1 / size, p), 3 * rng.lognormal(0, slope, p)
    amount = rng.gamma(2 * n, biased * rng.lognormal(0, spread, p) / (2 * n))
    counts = sw.NegativeBinomial(rng.poisson(n * amount), n, dispersion=0.5)
    observed = sw.Gamma(amount, n, shape=2) if family == "gamma" else counts
    from_cells = sw.shrink(observed, toward=biased if slope else "fitted", method="ure")
    monkeypatch.setattr(working_prior, "EXACT_ROWS", p)
    from_rows = sw.shrink(observed, toward=biased if slope else "fitted", method="ure")
    assert 0 < np.abs(from_cells.se / from_rows.se - 1).max() < 0.01
