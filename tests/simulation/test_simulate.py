import numpy as np
import pandas as pd
import pytest

import shrinkwise as sw
from shrinkwise.simulation.problems import PROBLEMS


def test_a_seed_fixes_the_draws_whatever_else_is_asked_for():
    alone = sw.simulate(methods="ure", p=20, draws=5, seed=3)
    among = sw.simulate(methods=["ml", "ure"], p=[10, 20], draws=5, seed=3)
    assert alone.row(0) == among.row(3)
    assert alone.row(0) != sw.simulate(methods="ure", p=20, draws=5, seed=4).row(0)


def test_the_standard_errors_are_those_of_the_draws():
    table = sw.simulate("combine", methods=["naive", "inverse-variance"], p=8, bias=0, draws=400)
    assert table["risk_se"].to_list() == pytest.approx([0.5 / 20, 0.25 / 20], rel=0.15)
    # Each unit's two errors have correlation² ½, so the ratio's variance is ¼ · (4/p) · ½ a draw.
    assert table["relative_risk_se"].to_list() == pytest.approx([0, 0.25 / 20], rel=0.15)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_built_in_problem_runs_with_its_usual_methods(name):
    table = sw.simulate(name, p=40, draws=3)
    assert table["relative_risk"].is_between(0, 1.2).all()
    assert table.sort("risk")["method"][0].startswith(("oracle", "auto"))


def test_a_function_can_be_the_problem_and_another_a_method():
    def problem(rng, p, bias):
        return sw.Draw(sw.Normal(rng.normal(size=p), 1), np.zeros(p), {"toward": bias})

    methods = {"target": {"method": "pooled"}, "half": lambda draw: draw.observed.estimate / 2}
    table = sw.simulate(problem, methods=methods, p=5, bias=[1, 3], draws=3)
    assert table.filter(method="target")["risk"].to_list() == [1, 9]
    assert table.filter(method="half")["relative_risk"].to_list() == pytest.approx([0.25, 0.25])


@pytest.mark.parametrize(
    ("observed", "variance"),
    [
        (sw.Normal("y", 0.5), 0.25),
        (sw.LocationScale("y", "n", noise=2), 2 / 10),
        (sw.Ratio("y", 0.4 / np.e, 0.4 * np.e), 1 / 1.96**2),
        (sw.Binomial(trials="n", rate="y"), 0.3 * 0.7 / 10),
        (sw.Poisson(exposure="n", rate="y"), 0.3 / 10),
        (sw.NegativeBinomial(exposure="n", rate="y", dispersion=4), (0.3 + 4 * 0.09) / 10),
        (sw.Gamma("y", "n", shape=2), 0.09 / 20),
        (sw.Quadratic("y", "n", coefficients=(0, 3, 0)), 0.9 / 10),
        (sw.Quadratic("y", "n", coefficients=(0, 2, -1)), 0.51 / 10),
        (sw.Quadratic("y", "n", coefficients=(1, 0, 1)), 1.09 / 10),
    ],
)
def test_your_own_table_is_observed_afresh_with_its_own_noise(observed, variance):
    table = pd.DataFrame({"y": [np.nan] + [0.4] * 499, "n": 10, "true": 0.3})
    result = sw.simulate(observed, table, truth="true", methods=["naive"], draws=20)
    assert result["risk"].iloc[0] == pytest.approx(variance, rel=0.08)


def test_without_true_values_the_table_suggests_its_own(rng):
    table = {"y": rng.normal(0, np.sqrt(2), 1000), "se": np.append(0, np.ones(999))}
    result = sw.simulate(sw.Normal("y", "se"), table, methods=["ml"], draws=10)
    assert result["relative_risk"][0] == pytest.approx(0.5, abs=0.07)


def test_rates_per_thousand_scale_the_risk():
    observed, options = sw.Poisson([3, 9, 0, 20], 1000), {"methods": ["moments"], "draws": 5}
    plain, scaled = (
        sw.simulate(observed, truth=0.008, **options),
        sw.simulate(observed, truth=8, per=1000, **options),
    )
    assert scaled["risk"][0] == pytest.approx(1e6 * plain["risk"][0])


def test_nothing_is_printed_off_a_terminal(capsys):
    sw.simulate(methods="ure", draws=2)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"problem": "binomal"}, 'did you mean "binomial"'),
        ({"methods": ["oracle-ur"]}, 'did you mean "oracle-ure"'),
        ({"methods": []}, "methods is empty"),
        ({"methods": ["regress"]}, "needs covariates"),
        ({"methods": {"mine": lambda draw: 0}}, "shape"),
        ({"p": 2.5}, "p must be a whole number"),
        ({"draws": 1}, "draws must be"),
        ({"bias": 1}, "bias is for"),
        ({"truth": [1, 2]}, "table of your own"),
        ({"problem": lambda rng, p: None}, "must return sw.Draw"),
        ({"problem": sw.Normal([1, 2, 3], 1), "truth": [1, None, 3]}, "truth, row 2"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.simulate(**{"methods": ["ure"]} | options)
