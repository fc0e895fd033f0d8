"""Raw rows with times, factors and places."""

import pickle

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw

SCORES = sw.Grouped("y", unit="unit")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    unit, year = rng.integers(0, 20, 900), rng.integers(2000, 2006, 900)
    truth = rng.normal(size=(20, 6)).cumsum(axis=1)[unit, year - 2000]
    columns = {"y": rng.normal(truth, 2), "unit": unit, "year": year, "rater": rng.integers(0, 30, 900)}
    return pl.DataFrame(
        columns | {"region": unit % 3, "east": unit * 1.0, "north": unit % 2, "area": unit + 1}
    )


def summed(rows, *keys):
    figures = {"y": pl.mean("y"), "sd": pl.std("y").fill_null(0), "n": pl.len(), "df": pl.len() - 1}
    firsts = pl.col("region", "east", "north").first()
    return rows.group_by(keys, maintain_order=True).agg(firsts, **figures)


@pytest.mark.parametrize(
    ("keys", "options", "implied"),
    [
        (["unit", "year"], {"over": "year"}, {"within": "unit"}),
        (["unit", "year"], {"over": "year", "factors": ["region", "year"]}, {"within": "unit"}),
        (["unit"], {"factors": ["region"]}, {}),
        (["unit"], {"near": ["east", "north"]}, {}),
        (["unit"], {"near": sw.Neighbours("unit", [(i, i + 1) for i in range(19)])}, {}),
    ],
)
def test_raw_rows_give_what_their_summaries_give(rows, keys, options, implied):
    fit, table = sw.shrink(SCORES, rows, **options), summed(rows, *keys)
    expected = sw.shrink(sw.Normal("y", sd="sd", n="n", df="df"), table, **options, **implied)
    assert fit.to_frame().select(keys).equals(table.select(keys))
    np.testing.assert_allclose(fit.estimate, expected.estimate, atol=1e-4)


def test_a_row_with_no_time_is_kept_and_one_with_no_value_is_a_forecast(rows):
    odd = pl.DataFrame({"y": [1.0, 3.0, None], "unit": 4, "year": [None, None, 2006]})
    fit = sw.shrink(SCORES, pl.concat([rows, odd], how="diagonal_relaxed"), over="year")
    timeless, future = fit.to_frame().tail(2).to_dicts()
    assert (timeless["year"], timeless["shrunk_n"], timeless["shrunk_raw"]) == (None, 2, 2)
    assert future["shrunk_status"] == "predicted"
    assert future["shrunk"] == pytest.approx(fit.model.predict({"unit": [4], "year": [2006]}).estimate[0])


def test_a_table_of_units_may_set_the_periods_or_leave_them_to_the_rows(rows):
    periods = pl.DataFrame({"unit": [3, 3, 5], "year": [2005, 2007, 2000]})
    fit = sw.shrink(sw.Grouped("y", unit="unit", units=periods), rows, over="year")
    assert (fit.to_frame()["shrunk_n"] > 0).to_list() == [True, False, True]
    units = pl.DataFrame({"unit": [5, 99, 3], "name": ["e", "new", "c"]})
    found = sw.shrink(sw.Grouped("y", unit="unit", units=units), rows, over="year").to_frame()
    assert found["name"].to_list() == ["e"] * 6 + ["new"] + ["c"] * 6
    assert found["year"].head(6).sort().to_list() == list(range(2000, 2006))


@pytest.mark.parametrize(
    "options", [{"over": "year"}, {"factors": ["rater", "region"]}, {"over": "year", "factors": "rater"}]
)
def test_order_pieces_and_saving_change_nothing(rows, options, tmp_path):
    keys = ["unit", "year"] if "over" in options else ["unit"]
    expected = sw.shrink(SCORES, rows, **options).to_frame().sort(keys)["shrunk"]
    for table in (rows.reverse().lazy(), sw.Batches(lambda: rows.iter_slices(200))):
        sw.fit_model(SCORES, table, **options).save(tmp_path / "model.json")
        found = sw.load(tmp_path / "model.json").transform(None, rows.lazy()).collect()
        np.testing.assert_allclose(found["shrunk"], expected, atol=1e-3)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_column_that_is_constant_in_each_unit_serves_wherever_a_column_does(rows, lazy):
    fit = sw.shrink(SCORES, rows.lazy() if lazy else rows, total=30, total_weights="area", total_by="region")
    unit = fit.to_frame()["unit"].to_numpy()
    np.testing.assert_allclose(np.bincount(unit % 3, (unit + 1) * fit.estimate), 30)
    np.testing.assert_array_equal(fit.probability(above="north"), fit.probability(above=unit % 2))
    with pytest.raises(sw.InputError, match='"rater" varies within the unit'):
        fit.total(weights="rater")
    with pytest.raises(sw.InputError, match='did you mean "area"'):
        fit.total(weights="areas")


def test_a_result_is_pickled_without_the_reader_of_its_rows(rows):
    fit = sw.shrink(SCORES, sw.Batches(lambda: [rows]))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).upper, fit.upper)


def films(rng):
    film, busy = np.repeat(np.arange(200), rng.geometric(1 / 8, 200)), rng.lognormal(size=100)
    return film, rng.choice(100, len(film), p=busy / busy.sum())


def teachers(rng):
    """Pupils have three teachers each, all of their own school."""
    school, teacher, pupil = np.indices((30, 3, 25)).reshape(3, -1)
    return 3 * school + teacher, 25 * school + pupil


def strangers(rng):
    return np.repeat(np.arange(150), 8), np.arange(1200)


def rated(design, family, sd, seed):
    rng = np.random.default_rng(seed)
    unit, rater = design(rng)
    quality, harshness = rng.normal(0, 0.6, unit.max() + 1), rng.normal(0, sd, rater.max() + 1)
    mean = {"normal": lambda x: x, "binomial": lambda x: 1 / (1 + np.exp(-x)), "poisson": np.exp}[family]
    expected = mean(quality[unit] + harshness[rater])
    draw = {"normal": rng.normal, "binomial": lambda p: rng.binomial(1, p), "poisson": rng.poisson}[family]
    truth = mean(quality[:, None] + harshness[np.unique(rater)]).mean(axis=1)
    return {"y": draw(expected), "unit": unit, "rater": rater}, truth


@pytest.mark.parametrize(
    ("design", "family", "sd", "most_error"),
    [
        (films, "normal", 1, 0.8),
        (films, "normal", 0, 1.03),
        (films, "poisson", 0.7, 0.7),
        (films, "binomial", 1.5, 1),
        (teachers, "normal", 1.5, 1),
        (teachers, "poisson", 1.2, 1),
        (strangers, "normal", 1, 1.03),
        (strangers, "binomial", 1, 1.03),
    ],
)
def test_units_are_adjusted_for_a_factor_that_varies_within_them(design, family, sd, most_error):
    observed, errors, covered = sw.Grouped("y", unit="unit", family=family), [], []
    for seed in range(6):
        table, truth = rated(design, family, sd, seed)
        fits = [sw.shrink(observed, table, factors=each, method="ml") for each in (["rater"], None)]
        errors.append([np.mean((fit.estimate - truth) ** 2) for fit in fits])
        covered.append(np.mean((fits[0].lower < truth) & (truth < fits[0].upper)))
    adjusted, plain = np.mean(errors, axis=0)
    assert adjusted < most_error * plain
    assert 0.92 < np.mean(covered) < 0.98


def test_the_effects_are_those_of_the_mixed_model_equations():
    table, _ = rated(films, "normal", 1, 0)
    fit = sw.shrink(SCORES, table, factors=["rater"])
    adjustment, effects = fit.model._layout.adjustment, fit.effects()
    of_units, of_raters = (
        np.eye(200)[table["unit"]],
        table["rater"][:, None] == effects["level"].cast(int).to_numpy(),
    )
    design, standard = np.column_stack([of_raters, of_units, np.ones(len(of_units))]), adjustment.standard
    prior = np.repeat(
        [1 / adjustment.factors[0].variance, 1 / standard.unit_variance, 0], [len(effects), 200, 1]
    )
    covariance = np.linalg.inv(design.T @ design / standard.dispersion + np.diag(prior))
    solution, centring = (
        covariance @ design.T @ table["y"] / standard.dispersion,
        np.eye(len(effects)) - 1 / len(effects),
    )
    np.testing.assert_allclose(effects["estimate"], solution[: len(effects)], atol=0.005)
    se = np.sqrt(np.diag(centring @ covariance[: len(effects), : len(effects)] @ centring))
    np.testing.assert_allclose(effects["se"], se, rtol=0.15)


@pytest.mark.parametrize("family", ["normal", "binomial", "poisson"])
def test_a_model_adjusts_new_units_for_the_raters_that_it_knows(family):
    fit = sw.shrink(
        sw.Grouped("y", unit="unit", family=family), rated(films, family, 1, 0)[0], factors="rater"
    )
    harsh, mild = fit.effects().sort("estimate")["level"].gather([0, -1])
    new = {"y": [0, 1] * 3, "unit": list("aabbcc"), "rater": [harsh, harsh, "new", "new", mild, mild]}
    found = fit.model.apply(None, new).to_frame()
    assert found["shrunk_unadjusted"].to_list() == [0.5] * 3
    assert found["shrunk"][0] > found["shrunk"][1] > found["shrunk"][2]


@pytest.mark.parametrize("family", ["normal", "binomial", "poisson"])
@pytest.mark.parametrize("values", [[0] * 6, [1] * 6, [1, 0, None, 1, None, None], [None] * 5 + [1]])
def test_tables_with_next_to_nothing_in_them_are_adjusted_without_a_fault(family, values):
    table = {"y": values, "unit": list("aabbcc"), "rater": ["p", "q", "p", None, "q", "r"]}
    observed = sw.Grouped("y", unit="unit", family=family)
    found, plain = (sw.shrink(observed, table, factors=each) for each in ("rater", None))
    np.testing.assert_allclose(found.estimate, plain.estimate, atol=0.2)


def test_adjusted_estimates_scale_with_their_units():
    table, _ = rated(films, "normal", 1, 0)
    plain = sw.shrink(SCORES, table, factors="rater", method="reml")
    scaled = sw.shrink(SCORES, table | {"y": 1e6 + 1e-3 * table["y"]}, factors="rater", method="reml")
    np.testing.assert_allclose((scaled.estimate - 1e6) * 1e3, plain.estimate, atol=1e-3)
