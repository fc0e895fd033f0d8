"""`near`, from the table to the answers."""

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from benchmarks.structure import problems

VALUE = sw.Normal("value", se="se")
XY = ["x", "y"]
# Below and above the size at which nearest neighbours take over.
SIZES = [150, 700]


def survey(rng, p, kind=problems.points):
    pattern = kind(rng, p)
    truth, se = rng.normal(pattern.effect, 0.2), rng.uniform(0.6, 1.4, p)
    columns = pattern.columns | {"value": rng.normal(truth, se), "se": se, "truth": truth}
    return pl.DataFrame(columns), pattern.options["near"]


def error(estimate, table):
    return np.mean((estimate - table["truth"].to_numpy()) ** 2)


def covered(fit, table):
    return np.mean(np.abs(fit.lower + fit.upper - 2 * table["truth"].to_numpy()) < fit.upper - fit.lower)


@pytest.mark.parametrize("kind", [problems.points, problems.areas])
@pytest.mark.parametrize("p", SIZES)
def test_neighbours_lower_the_error_whatever_the_order_of_the_rows(rng, p, kind):
    table, near = survey(rng, p, kind)
    fit, order = sw.shrink(VALUE, table, near=near), rng.permutation(p)
    assert error(fit.estimate, table) < 0.85 * error(sw.shrink(VALUE, table).estimate, table)
    assert covered(fit, table) > 0.88
    assert sw.shrink(VALUE, table[order], near=near).estimate == pytest.approx(fit.estimate[order], abs=1e-4)


@pytest.mark.parametrize("p", SIZES)
@pytest.mark.parametrize("unit", [1e-9, 1e7])
def test_the_unit_of_distance_makes_no_difference(rng, p, unit):
    table = survey(rng, p)[0].with_columns(pl.col(XY).round(2))
    other = table.with_columns((pl.col(XY) + 500) * unit)
    expected = sw.shrink(VALUE, table, near=XY).estimate
    assert sw.shrink(VALUE, other, near=XY).estimate == pytest.approx(expected, abs=1e-3)


def test_the_date_line_is_no_border(rng):
    table = survey(rng, 150)[0]
    globe = table.with_columns(lat=pl.col("y") - 0.5, lon=(pl.col("x") + 359.5) % 360 - 180)
    fit = sw.shrink(VALUE, globe, near=sw.LatLon("lat", "lon"))
    assert fit.estimate == pytest.approx(sw.shrink(VALUE, table, near=XY).estimate, abs=0.01)
    assert " km" in str(fit)
    levels = np.array([level.split(",") for level in fit.effects()["level"]], float)
    assert np.sort(levels, axis=0) == pytest.approx(np.sort(globe["lat", "lon"].to_numpy(), axis=0))


@pytest.mark.parametrize("p", SIZES)
def test_new_places_are_predicted_in_the_table_and_by_a_saved_model(rng, p, tmp_path):
    table = survey(rng, p + 100)[0]
    old, new = table[:p], table[p:].with_columns(value=np.nan)
    fit = sw.shrink(VALUE, old, near=XY)
    fit.model.save(tmp_path / "model.json")
    model = sw.load(tmp_path / "model.json")
    assert model.apply(VALUE, old).estimate == pytest.approx(fit.estimate)

    predicted = model.apply(VALUE, new)
    assert error(predicted.estimate, new) < 0.75 * new["truth"].var()
    assert covered(predicted, new) > 0.85
    together = sw.shrink(VALUE, pl.concat([old, new]), near=XY)
    assert together.estimate[p:] == pytest.approx(predicted.estimate)


def test_an_area_with_no_row_is_predicted_from_its_neighbours(rng):
    table, near = survey(rng, 500, problems.areas)
    new = table[400:].with_columns(value=np.nan)
    predicted = sw.shrink(VALUE, table[:400], near=near).model.apply(VALUE, new)
    assert error(predicted.estimate, new) < 0.75 * new["truth"].var()
    assert covered(predicted, new) > 0.85


LAYOUTS = {
    "one place": lambda x, y: (x * 0, y * 0),
    "two places": lambda x, y: (x.round(), y * 0),
    "a line": lambda x, y: (x, 2 * x),
    "almost repeated": lambda x, y: (x.round(1) + 1e-8 * y, y.round(1)),
    "one far away": lambda x, y: (np.append(x[1:], 1e6), y),
    "half missing": lambda x, y: (np.where(x < 0.5, np.nan, x), y),
    "all but one missing": lambda x, y: (np.append(x[1:] * np.nan, 1), y),
    "all missing": lambda x, y: (x * np.nan, y),
}


@pytest.mark.parametrize("method", ["auto", "reml"])
@pytest.mark.parametrize("p", [150, 1100])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_odd_layouts_do_no_harm(rng, layout, p, method):
    table = survey(rng, p)[0]
    x, y = LAYOUTS[layout](*table[XY].to_numpy().T)
    fit = sw.shrink(VALUE, table.with_columns(x=x, y=y), near=XY, method=method)
    assert error(fit.estimate, table) < 1.08 * error(sw.shrink(VALUE, table, method=method).estimate, table)
    assert covered(fit, table) > 0.85


@pytest.mark.parametrize("kind", [problems.points, problems.areas])
@pytest.mark.parametrize("p", SIZES)
def test_draws_and_totals_hold_the_error_that_neighbours_share(rng, p, kind):
    table, near = survey(rng, p, kind)
    fit = sw.shrink(VALUE, table, near=near)
    draws, total = fit.draws(1000), fit.total()
    assert draws.sum(axis=1).std() == pytest.approx(total.se, rel=0.1)
    assert total.se > 1.3 * np.sqrt(np.sum(fit.se**2))
    assert (draws.std(axis=0) / fit.se).mean() == pytest.approx(1, abs=0.05)
