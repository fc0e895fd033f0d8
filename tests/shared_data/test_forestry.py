import pytest

from scripts import forestry_study


@pytest.mark.parametrize("model", ["given", "log"])
@pytest.mark.parametrize("name", forestry_study.FORESTS)
def test_james_stein_beats_five_plots_alone(shared, name, model):
    forest = forestry_study.read_forest(shared / "data", name)
    row = (
        forestry_study.risks(forest, model, plots=5, draws=15).filter(method="james-stein").row(0, named=True)
    )
    assert row["relative_risk"] + 2 * row["relative_risk_se"] < 1
