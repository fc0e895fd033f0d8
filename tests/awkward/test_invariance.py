"""The answer doesn't depend on the order of the rows, their units, or the door that they came through."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import shrinkwise as sw
from tests.awkward.cases import FAMILIES, assert_same, assert_sound, every, interfaces, quick, seeds


def covariates_for(case, wanted):
    return {"covariates": ["x"]} if wanted and case.method != "minimax" else {}


@every()
@quick
@given(seeds, interfaces, st.booleans())
def test_row_order_and_interface_change_nothing(case, seed, interface, with_covariates):
    table, options = case.table(seed), covariates_for(case, with_covariates)
    order = np.random.default_rng(seed).permutation(30)
    fit = case.shrink(table, **options)
    assert_sound(fit, case)
    shuffled = case.shrink({name: values[order] for name, values in table.items()}, interface, **options)
    assert_same(shuffled, fit, np.argsort(order))


@every(lambda case: case.family == "normal")
@quick
@given(seeds, st.booleans())
def test_normal_answers_scale_and_shift_with_the_data(case, seed, with_covariates):
    table, options = case.table(seed), covariates_for(case, with_covariates)
    fit = case.shrink(table, **options)
    for scale, shift, tolerance in (1e100, 0, 1e-5), (1e-100, 0, 1e-5), (1, 1e9, 1e-3):
        moved = {"y": table["y"] * scale + shift, "n": table["n"] * scale, "x": table["x"] * scale + shift}
        toward = {"toward": 0.3 * scale + shift} if case.method == "minimax" else {}
        other = case.shrink(moved, **options, **toward)
        assert_same(other, fit, scale=scale, shift=shift, tolerance=tolerance)
        assert np.isclose(other.risk / scale**2, fit.risk, rtol=1e-2)


@every(lambda case: case.family in ("poisson", "gamma"))
@quick
@given(seeds)
def test_rates_and_amounts_scale_with_their_units(case, seed):
    table = case.table(seed)
    for scale in 1e100, 1e-100:
        moved = {"n": table["n"] / scale} if case.family == "poisson" else {"y": table["y"] * scale}
        assert_same(case.shrink(table | moved), case.shrink(table), scale=scale, tolerance=1e-4)


@every()
def test_the_callers_arrays_are_neither_changed_nor_relied_on(case):
    table = case.table(0)
    kept = {name: values.copy() for name, values in table.items()}
    with np.errstate(all="raise"):
        fit, reference = case.shrink(table), case.shrink(kept)
        assert_sound(reference, case)
    for name, values in table.items():
        assert_array_equal(values, kept[name])
        values += 1
    assert_same(fit, reference, tolerance=0)


@every()
def test_a_saved_model_gives_its_rows_the_same_answers(case, tmp_path):
    table = case.table(1) | {"g": np.arange(30) % 2}
    fit = case.shrink(table, "polars", by="g", **covariates_for(case, True))
    fit.model.save(tmp_path / "model.json")
    again = sw.load(tmp_path / "model.json").apply(FAMILIES[case.family][0]("y", "n"), table)
    assert_same(again, fit, tolerance=0)
