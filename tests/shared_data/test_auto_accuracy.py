import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from benchmarks.accuracy import shared as cases
from benchmarks.accuracy import worlds
from benchmarks.accuracy.scores import draws_of, error, mean_regret, score
from scripts import forestry_study


def test_real_tables_have_no_regret_on_average(shared):
    regrets = list(cases.real_regrets(shared).values())
    assert mean_regret(regrets) <= 0
    assert max(regrets) <= 0.1


@pytest.mark.parametrize(("p", "draws", "regret", "coverage"), [(500, 6, -0.08, 0.92), (20, 40, 0.08, 0.9)])
def test_simulated_problems_have_little_regret_and_honest_intervals(shared, p, draws, regret, coverage):
    problems = cases.simulated(shared, p).values()
    scores = [(score(draws_of(problem, draws)), best) for problem, best in problems]
    assert mean_regret([found.error / best - 1 for found, best in scores]) <= regret
    assert min(found.coverage for found, _ in scores) >= coverage
    assert sum(found.width for found, _ in scores) <= 0.75 * len(scores)


def test_a_slice_of_the_worlds_is_safe(shared):
    found = worlds.verdict(shared, range(1000, 1050))
    assert found["any fault"] <= 0.08
    assert found["over plain"] <= 0.9
    assert found["covered"] >= 0.94
    assert found["width"] <= 0.58


def test_every_known_fault_is_within_its_limits(shared):
    assert [figures for is_within, figures in worlds.faults(shared) if not is_within] == []


def test_the_default_scores_as_well_as_the_first_talks_best_on_all_batters(shared):
    table = pl.read_csv(shared / "data" / "baseball2005_arcsine.csv")
    fit = sw.shrink(sw.Normal("estimate", se="se", n="n"), table)
    later, noise = table["truth"].to_numpy(), table["truth_se"].to_numpy() ** 2
    shrunk, raw = (np.nansum((each - later) ** 2 - noise) for each in (fit.estimate, fit.raw))
    assert shrunk / raw <= 0.43


def test_no_trap_is_sprung(shared):
    for name, (problem, limit) in cases.traps(shared).items():
        draws = draws_of(problem, 30)
        assert error(draws, "auto") <= limit * error(draws, "naive"), name


@pytest.mark.parametrize("plots", [5, 100])
@pytest.mark.parametrize("name", ["oregon", "wyoming"])
def test_combine_keeps_up_with_james_stein_in_forests(shared, name, plots):
    forest = forestry_study.read_forest(shared / "data", name)
    risks = dict(forestry_study.risks(forest, "given", plots, draws=60).select("method", "risk").rows())
    assert risks["auto"] <= 1.05 * risks["james-stein"]
