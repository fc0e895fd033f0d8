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
    fit = reml("milk", "major_area")
    assert [fit.model.spread, fit.coefficients["intercept"]] == pytest.approx([0.01855, 0.96819], abs=1e-5)
    # Datta and Lahiri's g₁ + g₂ + 2g₃, worked out in R from metafor's fit.
    assert fit.se[:4] ** 2 == pytest.approx([0.01346026, 0.00537288, 0.00570199, 0.00854175], rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "errors"),
    [
        (("milk", "major_area"), [0.0693622, 0.1030009, 0.0923300, 0.0816172]),
        (("bcg", "ablat", "year"), [29.0956222, 0.0102339, 0.0146837]),
    ],
)
def test_the_summary_prints_metafors_standard_errors_of_the_coefficients(reml, arguments, errors):
    table = [line.split() for line in str(reml(*arguments)).splitlines() if line.startswith("  ")]
    assert table[0] == ["coefficient", "estimate", "se"]
    assert [float(row[-1]) for row in table[1:]] == pytest.approx(errors, rel=1e-4)
