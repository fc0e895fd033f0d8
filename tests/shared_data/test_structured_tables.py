"""A quick slice of benchmarks/structure."""

import numpy as np
import pytest

from benchmarks.structure import forecasts, problems, tables


@pytest.fixture(scope="module")
def regrets(shared):
    return {case: tables.regret(shared, case) for case in tables.cases(shared)}


def test_no_real_table_is_far_behind_its_best_baseline(regrets):
    assert len(regrets) == 8
    assert {case: regret for case, regret in regrets.items() if regret > 0.05} == {}


def test_the_real_tables_are_ahead_on_average(regrets):
    assert np.mean(list(regrets.values())) <= -0.02


@pytest.mark.parametrize("case", ["glasgow_admissions", "bonanza_canopy"])
def test_borders_serve_nearly_as_well_as_coordinates(shared, case):
    assert tables.regret(shared, case, areas=True) <= 0.05


@pytest.mark.parametrize("kind", problems.KINDS)
def test_intervals_cover(kind):
    """So few tables make the share of totals that are covered uncertain by about 4 points."""
    found = [
        problems.coverage(kind, each, range(3 * k, 3 * k + 3), 200)
        for k, each in enumerate(problems.FAMILIES)
    ]
    rows, totals, lifts = np.mean(found, axis=0)
    assert min(rows, lifts) >= 0.92
    assert totals >= 0.85


@pytest.mark.parametrize("kind", problems.KINDS)
def test_naming_a_structure_that_is_not_there_costs_little(kind):
    assert problems.cost_if_absent(kind, "normal", range(5)) <= 0.03


@pytest.mark.parametrize(("case", "step"), [("flights", 1), ("batting", 4)])
def test_a_forecast_is_as_good_as_the_best_weighted_average(case, step):
    read, periods = forecasts.CASES[case]
    found = forecasts.errors(read(), periods[::step])
    assert found["auto"] <= found["average"]
