import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw

DEATHS = sw.Poisson("count", "births")


@pytest.fixture
def counties(shared):
    return pl.read_csv(shared / "data/nc_sids.csv").with_columns(births=1000 * pl.col("exposure"))


def test_rates_per_100_000_carry_through_intervals_thresholds_and_saving(counties, tmp_path):
    fit, plain = sw.shrink(DEATHS, counties, per=100_000), sw.shrink(DEATHS, counties)
    assert "Overall rate: 202.1 per 100,000." in str(fit)
    assert_allclose(fit.to_frame()["shrunk_raw"], 1e5 * counties["count"] / counties["births"])
    assert_allclose([fit.lower, fit.upper], [1e5 * plain.lower, 1e5 * plain.upper])
    assert_allclose(fit.probability(above=250), plain.probability(above=0.0025))
    fit.model.save(tmp_path / "model.json")
    assert_allclose(sw.load(tmp_path / "model.json").apply(None, counties).upper, fit.upper)


def test_shrunken_death_rates_are_nearer_to_the_next_five_years(counties):
    fit, later = sw.shrink(DEATHS, counties, per=1000), counties["truth"].to_numpy()
    assert np.sum((fit.estimate - later) ** 2) < 0.7 * np.sum((fit.raw - later) ** 2)


def test_districts_with_no_lip_cancer_get_a_ratio_above_zero(shared):
    districts = pl.read_csv(shared / "data/scottish_lip_cancer.csv")
    fit = sw.shrink(sw.Poisson("count", "exposure"), districts, covariates=["AFF"])
    without_cases = fit.estimate[fit.raw == 0]
    assert 0.1 < without_cases.min() < without_cases.max() < 1.5
    assert fit.coefficients["AFF"] > 2 * fit.model.coefficient_se["AFF"]
