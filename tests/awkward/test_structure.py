"""Groups, times and places as tables really have them, in every family."""

import numpy as np
import pytest

import shrinkwise as sw
from tests.awkward.cases import FAMILIES, Case, assert_same, assert_sound

ROW = np.arange(30)
STRUCTURES = {
    "factors": {"factors": ["g", "t"]},
    "series": {"over": "t"},
    "panel": {"within": "g", "over": "t"},
    "plane": {"near": ["east", "north"]},
    "areas": {"near": sw.Neighbours("t", [(0, 1), (1, 2), (2, 3), (7, 8), (8, 99)])},
}
SPOILT = {
    "as they should be": {},
    "all alike": dict.fromkeys(["g", "t", "east", "north"], np.zeros(30)),
    "all different": dict.fromkeys(["g", "t", "east", "north"], ROW * 1.0),
    "some missing": {name: np.where(ROW % 4, ROW % 7, np.nan) for name in ("g", "t", "east")},
    "all missing": dict.fromkeys(["g", "t", "east"], np.full(30, np.nan)),
    "far apart": {"t": np.where(ROW < 29, ROW, 1e12), "east": np.where(ROW < 29, ROW * 1e-6, 1e9)},
}
structures = pytest.mark.parametrize("options", STRUCTURES.values(), ids=STRUCTURES)


def table_of(case, rows=30):
    columns = {"g": ROW % 3 * 1.0, "t": ROW // 3 * 1.0, "east": ROW % 6 * 1.0, "north": ROW // 6 * 1.0}
    return case.table(0, rows) | {name: values[:rows] for name, values in columns.items()}


@structures
@pytest.mark.parametrize("family", FAMILIES)
def test_the_order_of_the_rows_changes_nothing(family, options):
    case, order = Case(family, "auto"), np.random.default_rng(0).permutation(30)
    table = table_of(case)
    fit = case.shrink(table, "polars", **options)
    assert_sound(fit, case)
    shuffled = case.shrink({name: values[order] for name, values in table.items()}, "pandas", **options)
    assert_same(shuffled, fit, np.argsort(order), tolerance=1e-3)


@structures
@pytest.mark.parametrize("columns", SPOILT.values(), ids=SPOILT)
@pytest.mark.parametrize(
    "case", [Case("normal", "reml"), Case("binomial", "auto")], ids=["normal", "binomial"]
)
def test_any_groups_times_and_places_give_sound_answers(case, columns, options):
    assert_sound(case.shrink(table_of(case) | columns, "polars", **options), case)


@structures
@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_tiny_tables_are_shrunk_or_returned_raw(rows, options):
    case = Case("normal", "auto")
    fit = case.shrink(table_of(case, rows), "polars", **options)
    assert np.isfinite([fit.estimate, fit.se, fit.lower, fit.upper]).all()
    assert set(fit.status) <= {"ok", "too few"}


@structures
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_counts_that_are_all_zero_still_leave_room_for_a_rate(family, options):
    case = Case(family, "auto")
    fit = case.shrink(table_of(case) | {"y": np.zeros(30)}, "polars", **options)
    assert_sound(fit, case)
    assert fit.estimate.max() < 0.1


@structures
def test_exact_and_unobserved_rows_keep_their_meaning(options):
    case = Case("normal", "auto")
    table = table_of(case)
    table["n"][0], table["y"][1], table["n"][2] = 0, np.nan, np.nan
    fit = case.shrink(table, "polars", **options)
    assert list(fit.status[:3]) == ["exact", "predicted", "no standard error"]
    np.testing.assert_array_equal(fit.estimate[[0, 2]], table["y"][[0, 2]])
    assert fit.lower[1] < fit.estimate[1] < fit.upper[1]


@structures
def test_answers_scale_with_the_values_and_ignore_the_units_of_time_and_place(options):
    case = Case("normal", "auto")
    table = table_of(case)
    moved = {name: table[name] * 1e50 for name in "yn"} | {
        name: table[name] * 1e3 + 5e6 for name in ("east", "north")
    }
    moved |= {"t": table["t"] * 365 + 2e4} if "over" in options else {}
    found, expected = (case.shrink(each, "polars", **options) for each in (table | moved, table))
    assert_same(found, expected, scale=1e50, tolerance=1e-3)
