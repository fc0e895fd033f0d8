import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from scripts import forestry_study


@pytest.mark.parametrize("model", ["given", "log"])
@pytest.mark.parametrize("name", forestry_study.FORESTS)
def test_james_stein_beats_five_plots_alone(shared, name, model):
    forest = forestry_study.read_forest(shared / "data", name)
    row = (
        forestry_study.risks(forest, model, plots=5, draws=15).filter(method="james-stein").row(0, named=True)
    )
    assert row["relative_risk"] + 2 * row["relative_risk_se"] < 1


def oregon(shared, seed=0):
    """Five plots in each county but the first three, and one plot with a mistyped id."""
    stands = pl.read_csv(shared / "data/forest_oregon_m5.csv").select("id", "biased", "truth")
    plots = pl.read_csv(shared / "data/forest_oregon_plots.csv").filter(pl.col("id") > stands["id"][2])
    plots = plots.sample(fraction=1, shuffle=True, seed=seed).group_by("id", maintain_order=True).head(5)
    plots = pl.concat([plots, plots[:1].with_columns(id=pl.lit(7, pl.Int64))])
    return sw.combine(sw.Grouped("biomass", unit="id", units=stands), "biased", plots, bounds=(0, None))


def test_stands_without_plots_are_predicted_and_stray_plots_are_reported(shared):
    fit = oregon(shared)
    assert list(fit.status) == ["predicted"] * 3 + ["ok"] * 31
    assert np.isfinite(fit.estimate).all()
    assert fit.unmatched["id"].to_list() == [7]


def test_a_stand_of_bare_plots_is_not_exact_and_nothing_is_below_zero(shared):
    fit = oregon(shared)
    assert fit.upper[fit.raw == 0].min() > 1
    assert 0 <= fit.lower.min() < 1e-3


def test_plots_and_predictions_together_beat_the_plots_and_cover_the_total(shared):
    fits, area = [oregon(shared, seed) for seed in range(30)], np.arange(1, 35)
    truth = fits[0].to_frame()["truth"].to_numpy()
    shrunk, raw = np.mean([(np.array([fit.estimate, fit.raw]) - truth)[:, 3:] ** 2 for fit in fits], (0, 2))
    assert shrunk < 0.6 * raw
    totals = [fit.total(weights=area) for fit in fits]
    assert totals[0].estimate == pytest.approx(fits[0].estimate @ area)
    assert np.mean([total.lower < truth @ area < total.upper for total in totals]) >= 0.8
