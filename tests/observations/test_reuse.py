import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw

OBSERVED = sw.Normal("y", "se")


@pytest.fixture
def table(rng):
    columns = dict(zip("yxabc", rng.normal(0, 2, (5, 40)), strict=True))
    return pd.DataFrame(columns).assign(se=rng.uniform(0.5, 2, 40), n=5, kind=rng.choice(list("uvw"), 40))


def reloaded(fit, tmp_path):
    fit.model.save(tmp_path / "model.json")
    return sw.load(tmp_path / "model.json")


@pytest.mark.parametrize("method", ["ure", "auto"])
@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize(
    ("biased", "message"),
    [
        (["b", "a"], "order of the fit"),
        (["b", "c"], "order of the fit"),
        (["a", "b", "c"], "has 2, but these rows have 3"),
        ("a", "has 2, but these rows have 1"),
        (None, "need biased"),
    ],
)
def test_other_biased_estimates_are_refused(table, tmp_path, method, as_arrays, biased, message):
    fitted = {"a": table["a"], "b": table["b"]} if as_arrays else ["a", "b"]
    model = reloaded(sw.combine(OBSERVED, fitted, table, method=method), tmp_path)
    with pytest.raises(sw.InputError, match=message):
        model.apply(None, table, biased=biased)


def test_renamed_columns_give_the_same_estimates(table):
    fit = sw.combine(OBSERVED, ["a", "b"], table, method="ure", covariates=["kind", "x"])
    other = table.rename(columns={"kind": "sort", "x": "z", "b": "d"})
    again = fit.model.apply(None, other, biased=["a", "d"], covariates=["sort", "z"])
    assert_allclose(again.estimate, fit.estimate)


@pytest.mark.parametrize(("fitted", "given"), [("n", None), (None, "n")])
def test_variances_of_observations_are_not_mixed_up_with_those_of_means(table, fitted, given):
    model = sw.fit_model(sw.Normal("y", "se", n=fitted, df=4), table, method="reml")
    with pytest.raises(sw.InputError, match="moderated with"):
        model.apply(sw.Normal("y", "se", n=given, df=4), table)


def test_a_table_in_the_place_of_the_observations_is_explained(table):
    with pytest.raises(sw.InputError, match="the table comes second"):
        sw.fit_model(OBSERVED, table, method="reml").apply(table)


def test_names_and_single_numbers_are_saved_whatever_holds_them(table, tmp_path):
    fits = [
        sw.shrink(sw.Normal("y", np.array(1.0)), table, method="reml", covariates=pd.Index(["x", "kind"])),
        sw.combine(OBSERVED, ["a", "b"], table, method="inverse-variance", biased_se={"b": 2, "a": "se"}),
    ]
    for fit in fits:
        assert_allclose(reloaded(fit, tmp_path).apply(None, table).estimate, fit.estimate)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ({"method": "reml", "within": "kind"}, {"within": None}),
        ({"method": "minimax", "toward": 0, "loss_weights": "n"}, {"loss_weights": None}),
        ({"method": "minimax", "toward": 0}, {"loss_weights": "n"}),
        ({"method": "inverse-variance", "biased": "a", "biased_se": 1}, {"biased_se": None}),
    ],
)
def test_what_the_rule_reads_can_be_neither_dropped_nor_added(table, fitted, given):
    with pytest.raises(sw.InputError, match=f"fitted with(out)? {next(iter(given))}"):
        sw.fit_model(OBSERVED, table, **fitted).apply(None, table, **given)
