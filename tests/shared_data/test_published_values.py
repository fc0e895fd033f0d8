import polars as pl
import pytest

import shrinkwise as sw


@pytest.fixture
def reml(shared):
    def fit(name, *covariates):
        table = pl.read_csv(shared / "data" / f"{name}.csv")
        return sw.shrink(sw.Normal("estimate", "se"), table, method="reml", covariates=list(covariates))

    return fit


def test_the_bcg_trials_give_viechtbauers_figures(reml):
    plain, adjusted = reml("bcg").model, reml("bcg", "ablat", "year").model
    assert [plain.spread, plain.coefficients["intercept"]] == pytest.approx([0.3132, -0.7145], abs=1e-4)
    assert adjusted.spread == pytest.approx(0.1108, abs=1e-4)
    assert adjusted.coefficients == pytest.approx(
        {"intercept": -3.5455, "ablat": -0.028, "year": 0.0019}, abs=2e-4
    )


def test_the_teacher_expectancy_studies_give_metafors_figures(reml):
    fit = reml("teacher_expectancy")
    assert [fit.model.spread, fit.coefficients["intercept"]] == pytest.approx([0.0188, 0.0837], abs=1e-4)
    assert fit.estimate[:4] == pytest.approx([0.0543, 0.1006, -0.0064, 0.2144], abs=1e-4)
    assert reml("teacher_expectancy", "weeks").model.spread == pytest.approx(0, abs=1e-4)


def test_the_milk_survey_gives_saes_figures(reml):
    model = reml("milk", "major_area").model
    assert [model.spread, model.coefficients["intercept"]] == pytest.approx([0.01855, 0.96819], abs=1e-5)
