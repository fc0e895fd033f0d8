"""Large tables are binned. That must not show in the answers."""

import numpy as np
import pytest

import shrinkwise as sw
from shrinkwise.core.plan import gather
from shrinkwise.methods.linear import fitting
from shrinkwise.summaries.bins import exact_bins

NOISES = {
    "narrow": lambda rng, p: rng.uniform(0.1, 1, p),
    "few values": lambda rng, p: 1 / rng.integers(1, 8, p),
    "wide": lambda rng, p: np.exp(rng.uniform(-8, 8, p)),
}


def exact_plan(overview, terms, width):
    rows = yield from gather()
    return exact_bins(rows, terms(rows), width)


@pytest.fixture
def binned_and_exact(monkeypatch):
    def fit_both(*arguments, **options):
        binned = sw.shrink(*arguments, **options)
        with monkeypatch.context() as patch:
            patch.setattr(fitting, "grid_bins", exact_plan)
            return binned, sw.shrink(*arguments, **options)

    return fit_both


@pytest.mark.parametrize("noises", NOISES)
@pytest.mark.parametrize(
    ("method", "toward"),
    [("ure", "fitted"), ("ure", "wls"), ("reml", "fitted"), ("moments", "fitted"), ("james-stein", "fitted")],
)
@pytest.mark.parametrize("covariates", [0, 3])
def test_binning_moves_no_estimate_by_a_thousandth_of_its_se(
    rng, binned_and_exact, noises, method, toward, covariates
):
    p = 20_000
    noise, x = NOISES[noises](rng, p), rng.normal(size=(p, covariates))
    y = rng.normal(5 * x.sum(axis=1) + rng.standard_t(3, p), np.sqrt(noise))
    binned, exact = binned_and_exact(sw.Normal(y, variance=noise), method=method, toward=toward, covariates=x)
    assert np.abs((binned.estimate - exact.estimate) / np.sqrt(noise)).max() < 1e-3


@pytest.mark.parametrize("method", ["ure", "reml", "james-stein", "minimax"])
def test_binning_is_as_close_when_one_outlier_decides_the_fit(rng, binned_and_exact, method):
    noise = rng.uniform(0.1, 1, 50_000)
    y = np.append(700, rng.normal(0, np.sqrt(1 + noise[1:])))
    binned, exact = binned_and_exact(sw.Normal(y, variance=noise), method=method, toward=0)
    assert np.abs((binned.estimate - exact.estimate) / np.sqrt(noise)).max() < 1e-3


@pytest.mark.parametrize("noises", ["narrow", "wide"])
@pytest.mark.parametrize("method", ["ure", "reml"])
def test_a_wide_design_with_rare_categories_is_refined_to_the_exact_fit(
    rng, binned_and_exact, noises, method
):
    p = 12_000
    noise, group = NOISES[noises](rng, p), np.minimum(rng.geometric(0.08, p), 70)
    y = rng.normal(rng.normal(0, 20, 71)[group] + rng.normal(size=p), np.sqrt(noise))
    binned, exact = binned_and_exact(
        sw.Normal(y, variance=noise), {"g": group}, method=method, categories=["g"]
    )
    assert np.abs((binned.estimate - exact.estimate) / np.sqrt(noise)).max() < 1e-3


@pytest.mark.parametrize("noises", NOISES)
def test_binning_moves_the_monotone_risk_by_under_a_thousandth(rng, binned_and_exact, noises):
    p = 120_000
    noise = NOISES[noises](rng, p)
    y = rng.normal(rng.normal(size=p), np.sqrt(noise))
    binned, exact = (
        np.sum((fit.estimate - y) ** 2 + noise * (1 - 2 * fit.shrinkage))
        for fit in binned_and_exact(sw.Normal(y, variance=noise), method="ure-monotone")
    )
    assert binned == pytest.approx(exact, rel=1e-3)


def test_rows_sorted_by_precision_give_the_same_fit(rng):
    noise = 1 / rng.integers(1, 40, 30_000)
    y, order = rng.normal(0, np.sqrt(1 + noise)), np.argsort(noise)
    mixed, ordered = (
        sw.shrink(sw.Normal(y[at], variance=noise[at]), method="ure") for at in (slice(None), order)
    )
    np.testing.assert_allclose(ordered.estimate, mixed.estimate[order], atol=1e-8)


@pytest.mark.parametrize(
    ("method", "toward"), [("ure", "wls"), ("reml", "fitted"), ("moments", "fitted"), ("pooled", "wls")]
)
@pytest.mark.parametrize(
    ("orders", "covariates", "spread"), [(9, 0, 1), (16, 3, 0), (20, 12, 0), (12, 12, 1)]
)
def test_binning_is_as_close_when_the_variances_span_many_orders(
    rng, binned_and_exact, method, toward, orders, covariates, spread
):
    p = 11_000
    noise, x = 10 ** rng.uniform(-orders / 2, orders / 2, p), rng.normal(size=(p, covariates))
    y = rng.normal(x.sum(axis=1) + spread * rng.standard_t(4, p), np.sqrt(noise))
    binned, exact = binned_and_exact(sw.Normal(y, variance=noise), method=method, toward=toward, covariates=x)
    assert np.abs((binned.estimate - exact.estimate) / np.minimum(exact.se, np.sqrt(noise))).max() < 1e-3


@pytest.mark.parametrize(("orders", "covariates"), [(1, 3), (5, 0), (7, 3)])
def test_binning_is_as_close_when_a_pooled_target_fits_badly(rng, binned_and_exact, orders, covariates):
    p = 11_000
    noise, x = 10 ** rng.uniform(0, orders, p), rng.normal(size=(p, covariates))
    observed = sw.Normal(rng.normal(0, np.sqrt(noise + 1e7)), variance=noise)
    binned, exact = binned_and_exact(observed, method="pooled", toward="wls", covariates=x)
    assert np.abs((binned.estimate - exact.estimate) / np.sqrt(noise)).max() < 1e-3


@pytest.mark.parametrize("method", ["ure", "reml", "james-stein"])
@pytest.mark.parametrize(("rows", "slope"), [(15_000, 300), (15_000, 1e5), (500, 1e7)])
def test_a_steep_slope_changes_nothing_even_with_an_outlier(rng, method, rows, slope):
    x, se = rng.normal(size=(rows, 2)), np.append(2.5, rng.lognormal(0, 1, rows - 1))
    y = rng.normal(0, np.hypot(se, 0.5)) + 500 * (np.arange(rows) == 0)
    se[1:20] = 2.5 * rng.uniform(0.9995, 1.0005, 19)
    level, steep = (
        sw.shrink(sw.Normal(y + line, se), method=method, covariates=x).estimate - line
        for line in (0, slope * x[:, 0])
    )
    assert np.abs((steep - level) / se).max() < 1e-3
