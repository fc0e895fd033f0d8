"""`auto` bends numeric covariates, and lets them interact, only where the rows support it."""

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from benchmarks.structure import problems
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves import sample

SHAPES = {
    "parabola": lambda x: x[:, 0] ** 2,
    "step": lambda x: 3.0 * (x[:, 1] > 0.5),
    "product": lambda x: 1.5 * x[:, 0] * x[:, 1],
}


def table(rng, shape, p=400):
    x = rng.normal(size=(p, 3))
    truth = shape(x) + rng.normal(0, 0.3, p)
    return pl.DataFrame(x, schema=["a", "b", "c"]).with_columns(y=rng.normal(truth), truth=truth)


def shrink(frame, method="auto", covariates=("a", "b", "c")):
    return sw.shrink(sw.Normal("y", se=1.0), frame, method=method, covariates=list(covariates))


def error(fit, frame):
    return np.mean((fit.estimate - frame["truth"].to_numpy()) ** 2)


@pytest.mark.parametrize("name", SHAPES)
def test_a_bend_or_an_interaction_is_found(rng, name):
    frame = table(rng, SHAPES[name])
    fit, truth = shrink(frame), frame["truth"].to_numpy()
    assert error(fit, frame) < 0.65 * error(shrink(frame, "reml"), frame)
    assert ((fit.lower < truth) & (truth < fit.upper)).mean() > 0.9
    assert "bend with the covariates" in str(fit)
    assert "no covariate" not in str(fit)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_counts_bend_too(family):
    drawn = problems.draw("curves", family, seed=0, p=1000)
    bent, straight = (
        sw.shrink(drawn.observed, drawn.frame, method=m, **drawn.options) for m in ("auto", "ml")
    )
    assert np.mean((bent.estimate - drawn.truth) ** 2) < 0.8 * np.mean((straight.estimate - drawn.truth) ** 2)


@pytest.mark.parametrize("slope", [0, 1])
def test_a_straight_line_is_left_straight(rng, slope):
    frames = [table(rng, lambda x: slope * x[:, 0] + rng.normal(size=len(x)), p=100) for _ in range(20)]
    fits = [shrink(frame) for frame in frames]
    assert sum(map(error, fits, frames)) < 1.03 * sum(error(shrink(frame, "reml"), frame) for frame in frames)
    assert not any("bend" in str(fit) for fit in fits)


def test_coefficients_are_the_straight_line_part(rng):
    frame = table(rng, lambda x: 5 + x[:, 0] ** 2 + 2 * x[:, 1], p=1000)
    bent, straight = shrink(frame).model, shrink(frame, "reml").model
    assert bent.coefficients == pytest.approx(straight.coefficients, abs=0.1)
    assert bent.coefficient_se["b"] == pytest.approx(1000**-0.5, rel=0.3)


def test_order_and_units_make_no_difference(rng):
    frame = table(rng, SHAPES["product"])
    other = frame.reverse().with_columns(a=1e6 - 30 * pl.col("a"))
    assert shrink(other, covariates="cab").estimate[::-1] == pytest.approx(shrink(frame).estimate, abs=1e-4)


def test_a_rows_target_owes_nothing_to_its_own_value(rng):
    frame = table(rng, SHAPES["parabola"], p=150)
    edge = int(frame["a"].arg_max())
    moved = frame.with_columns(y=pl.col("y") + (np.arange(150) == edge))
    assert abs(shrink(moved).target[edge] - shrink(frame).target[edge]) < 0.15


def test_a_saved_model_bends_new_rows_and_runs_straight_beyond_the_old(rng, tmp_path):
    frame, new = (table(rng, lambda x: x[:, 0] ** 2 + x[:, 1]) for _ in range(2))
    fit = shrink(frame)
    fit.model.save(tmp_path / "model.json")
    model = sw.load(tmp_path / "model.json")
    assert model.apply(sw.Normal("y", se=1.0), frame).estimate == pytest.approx(fit.estimate)
    assert error(model.apply(sw.Normal("y", se=1.0), new), new) < 0.25

    far = pl.DataFrame({"a": [10.0, 20.0, 30.0], "b": 0.0, "c": 0.0, "y": np.nan})
    beyond = model.apply(sw.Normal("y", se=1.0), far)
    assert np.diff(beyond.estimate) == pytest.approx(10 * model.coefficients["a"], rel=0.01)
    assert (beyond.upper - beyond.estimate > 10).all()


def test_a_large_table_is_bent_from_a_sample(rng, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1500)
    frame = table(rng, SHAPES["parabola"], p=6000)
    fit = shrink(frame)
    assert error(fit, frame) < 0.12
    assert shrink(frame.reverse()).estimate[::-1] == pytest.approx(fit.estimate, abs=1e-6)


def test_the_sample_is_the_same_however_the_rows_are_split(rng, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 50)
    rows = Rows(rng.integers(200, size=2000) / 200, np.ones(2000))
    whole, first, second = (
        sample.Sample(each, each.value, np.ones(len(each))) for each in (rows, rows[:700], rows[700:])
    )
    assert (first + second).rows.value.tolist() == whole.rows.value.tolist()
    assert (first + second).copies.tolist() == [np.sum(rows.value == each) for each in whole.rows.value]
    assert whole.worth(2000).sum() < 80


def test_curves_go_with_categories_and_a_biased_estimate(rng):
    frame = table(rng, SHAPES["parabola"])
    kind, signal = rng.integers(4, size=400), rng.normal(size=400)
    frame = frame.with_columns(pl.col("y", "truth") + kind + signal, kind=kind.astype(str), guess=3 * signal)
    options = {"biased": "guess", "data": frame, "covariates": ["a", "b", "kind"]}
    assert error(sw.combine(sw.Normal("y", se=1.0), **options), frame) < 0.2


@pytest.mark.parametrize("bend", [0, 1])
def test_curves_go_with_factors(rng, bend):
    frame, group = table(rng, lambda x: x[:, 1] + bend * x[:, 0] ** 2), rng.integers(30, size=400)
    frame = frame.with_columns(pl.col("y", "truth") + 2 * rng.normal(size=30)[group], group=group)
    bent, straight = (
        sw.shrink(sw.Normal("y", se=1.0), frame, method=method, covariates=["a", "b"], factors=["group"])
        for method in ("auto", "reml")
    )
    assert error(bent, frame) < (0.45 if bend else 1.05) * error(straight, frame)
    assert bent.model.coefficients == pytest.approx(straight.model.coefficients, abs=0.15)


def test_rows_with_one_count_and_covariate_keep_the_targets_of_their_own_categories(rng):
    age, region = np.tile(np.linspace(-1.5, 1.5, 15), 20), np.repeat(np.arange(20), 15)
    truth = np.exp(rng.normal(size=20)[region] - 1.5 * age**2)
    frame = {"count": rng.poisson(3 * truth), "age": age, "region": region.astype(str)}
    fit = sw.shrink(sw.Poisson("count", 3), frame, covariates=["age", "region"])
    assert "bend with the covariates" in str(fit)
    assert np.corrcoef(np.log(fit.target), np.log(truth))[0, 1] > 0.93
    assert ((fit.lower < truth) & (truth < fit.upper)).mean() > 0.92


def test_a_missing_covariate_may_be_anywhere_along_its_bend(rng):
    frame = table(rng, SHAPES["parabola"], p=600)
    gaps, truth = np.arange(600) < 200, frame["truth"].to_numpy()
    fit = shrink(frame.with_columns(a=np.where(gaps, np.nan, frame["a"])))
    assert ((fit.lower < truth) & (truth < fit.upper))[gaps].mean() > 0.9
    assert np.mean((fit.estimate - truth)[gaps] ** 2) < 0.85


def test_the_effects_list_the_bend_and_are_empty_for_a_straight_line(rng):
    frame = table(rng, SHAPES["parabola"])
    along = shrink(frame).effects().filter(pl.col("level").str.starts_with("a = "))
    a = along["level"].str.slice(4).cast(float).to_numpy()
    assert np.polyfit(a, along["estimate"].to_numpy(), 2)[0] == pytest.approx(1, abs=0.3)
    assert shrink(frame, "reml").effects().is_empty()
