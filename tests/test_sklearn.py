import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkwise as sw
from shrinkwise.sklearn import ShrinkageEncoder


@parametrize_with_checks([ShrinkageEncoder()])
def test_the_encoder_passes_the_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.fixture
def shops(rng):
    shop = rng.integers(0, 400, 1500)
    chance = rng.beta(6, 14, 400)[shop]
    return shop[:, None], 1 * (rng.random(1500) < chance), chance


def test_a_binary_target_is_encoded_by_its_shrunken_rate(shops):
    X, y, _ = shops
    expected = sw.shrink(sw.Grouped(y, unit=X[:, 0]), method="ml").to_frame()
    found = ShrinkageEncoder().fit(X, y).transform(expected["unit"].to_numpy()[:, None])[:, 0]
    assert_allclose(found, expected["shrunk"], rtol=1e-6)
    assert 0.1 < found.min() < found.max() < 0.7


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_encodings_are_nearer_the_truth_than_the_target_encoders(shops, kind):
    X, y, chance = shops
    ours, theirs = (
        each(target_type=kind).fit(X, y).transform(X)[:, 0] for each in (ShrinkageEncoder, TargetEncoder)
    )
    assert np.mean((ours - chance) ** 2) < 0.5 * np.mean((theirs - chance) ** 2)


def test_fit_transform_hides_each_rows_own_target(rng):
    X, y = rng.integers(0, 2000, (4000, 1)), rng.normal(size=4000)
    y += rng.normal(size=2000)[X[:, 0]]
    own = y - pd.Series(y).groupby(X[:, 0]).transform("mean").to_numpy()
    crossed = ShrinkageEncoder(cv=KFold(4)).fit_transform(X, y)[:, 0]
    alone = ~np.isin(X[:1000, 0], X[1000:, 0])
    assert np.ptp(crossed[:1000][alone]) == 0
    assert np.corrcoef(crossed, own)[0, 1] < 0
    assert np.corrcoef(crossed, y)[0, 1] > 0.3


def test_a_splitter_gets_its_groups_and_must_hold_out_each_row_once(shops):
    X, y, _ = shops
    assert np.ptp(ShrinkageEncoder(cv=GroupKFold(3)).fit_transform(X, y, groups=X[:, 0])) == 0
    with pytest.raises(sw.InputError, match="each row once"):
        ShrinkageEncoder(cv=TimeSeriesSplit()).fit_transform(X, y)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_missing_is_a_category_and_unseen_gets_the_prior(make):
    X = make({"town": ["a", "b", "c", None] * 50})
    y = np.tile([1.0, 2.0, 3.0, 9.0], 50) + np.linspace(-0.1, 0.1, 200)
    found = ShrinkageEncoder().fit(X, y).transform(make({"town": ["b", None, "new"]}))[:, 0]
    assert_allclose(found[:2], [2, 9], atol=0.01)
    assert 2 < found[2] < 5


def test_two_categories_are_still_shrunk():
    found = (
        ShrinkageEncoder().fit([["a"], ["b"], ["b"], ["b"]], [1, 0, 0, 0]).transform([["a"], ["b"], ["c"]])
    )
    assert 0 < found[1] < found[2] < found[0] < 1


@pytest.mark.parametrize("y", [[1, 0, 0, 0], [1, 1, 1, 0, 0, 0, 1, 0], [0.5, 3, 1, 2, 1.5, 1]])
def test_with_two_categories_the_mean_counts_as_a_row_of_each(y):
    halves = np.reshape(y, (2, -1))
    found = (
        ShrinkageEncoder().fit(np.repeat([["a"], ["b"]], len(y) // 2, axis=0), y).transform([["a"], ["b"]])
    )
    assert found.ravel() == pytest.approx((halves.sum(axis=1) + np.mean(y)) / (len(y) / 2 + 1))


@pytest.mark.parametrize("scale", [1, 2.5])
def test_a_few_similar_categories_stay_apart(scale):
    y = scale * (np.arange(100) < np.array([[46], [50], [54]]))
    encoder = ShrinkageEncoder().fit(np.repeat([[0], [1], [2]], 100, axis=0), y.ravel())
    assert (np.diff(encoder.transform([[0], [1], [2]]).ravel()) > 0.005 * scale).all()


def test_each_class_gets_a_named_column(rng):
    X = pd.DataFrame({"town": rng.choice(list("abcd"), 600), "year": rng.integers(0, 9, 600)})
    y = np.where(X["town"] == "a", "red", rng.choice(["blue", "green"], 600))
    encoder = ShrinkageEncoder().set_output(transform="pandas")
    encoded = encoder.fit_transform(X, y)
    assert list(encoded) == [f"{name}_{each}" for name in X for each in ("blue", "green", "red")]
    assert_array_equal(encoded["town_red"] > 0.5, y == "red")
    assert_array_equal(encoder.transform(X)["town_red"] > 0.5, y == "red")


def test_only_a_feature_that_always_determines_the_class_is_left_unshrunk():
    many, once = (np.repeat([0, 1, 2], [20, 20, ones])[:, None] for ones in (20, 1))
    assert ShrinkageEncoder().fit(many, many[:, 0] == 2).transform([[2]]) == 1
    assert ShrinkageEncoder().fit(once, once[:, 0] == 2).transform([[2]]) < 0.9


@pytest.mark.parametrize(
    ("features", "target", "message"),
    [
        (pl.DataFrame({"shop": [{"id": 1}, {"id": 2}]}), [0.5, 1.5], 'column "shop" has cells of several'),
        ([["a"], ["b"]], [0.5, 1e160], "y, row 2: 1e.160 is too large"),
    ],
)
def test_what_cannot_be_encoded_is_refused_by_name(features, target, message):
    with pytest.raises(sw.InputError, match=message):
        ShrinkageEncoder(target_type="continuous").fit(features, target)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "continuous"])
def test_a_weight_is_as_good_as_that_many_repeats(shops, rng, kind):
    X, y, _ = shops
    y = {
        "binary": y,
        "multiclass": y + rng.integers(0, 2, len(y)),
        "continuous": y + rng.normal(size=len(y)),
    }[kind]
    weight, fold = rng.integers(0, 4, len(y)), np.arange(len(y)) % 3
    again = np.repeat(np.arange(len(y)), weight)
    weighted, repeated = (ShrinkageEncoder(cv=PredefinedSplit(each)) for each in (fold, fold[again]))
    crossed = weighted.fit_transform(X, y, sample_weight=weight)
    assert_allclose(crossed[again], repeated.fit_transform(X[again], y[again]), atol=1e-6)
    assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_a_row_may_be_split_into_fractions(shops, rng, kind):
    X, y, _ = shops
    share, encoder = rng.random(len(y)), ShrinkageEncoder(target_type=kind)
    expected = encoder.fit(X, y).transform(X)
    crossed = encoder.fit_transform(np.tile(X, (2, 1)), np.tile(y, 2), np.append(share, 1 - share))
    assert_allclose(encoder.transform(X), expected, atol=1e-4)
    assert 0 < crossed.min() < crossed.max() < 1


@pytest.mark.parametrize(
    ("weight", "message"), [([1, -1], "row 2: -1 is negative"), ([1, np.nan], "is missing")]
)
def test_a_bad_weight_is_refused(weight, message):
    with pytest.raises(sw.InputError, match=message):
        ShrinkageEncoder().fit([["a"], ["b"]], [0, 1], sample_weight=weight)


@pytest.mark.parametrize("name", ["groups", "visitor"])
def test_a_pipeline_routes_groups_and_weights(shops, rng, name):
    X, y, _ = shops
    groups, weight = rng.integers(0, 50, len(y)), rng.integers(1, 4, len(y))
    expected = ShrinkageEncoder(cv=GroupKFold(3)).fit_transform(X, y, weight, groups=groups)
    with config_context(enable_metadata_routing=True):
        encoder = ShrinkageEncoder(cv=GroupKFold(3).set_split_request(groups=name))
        pipeline = make_pipeline(encoder.set_fit_request(sample_weight=True), FunctionTransformer())
        assert_array_equal(pipeline.fit_transform(X, y, sample_weight=weight, **{name: groups}), expected)
        assert make_pipeline(ShrinkageEncoder(), FunctionTransformer()).fit_transform(X, y).shape == X.shape


@pytest.mark.parametrize("world", ["sparse", "trend"])
def test_effects_that_no_conjugate_prior_describes_get_the_full_default(rng, world):
    shop = (500 * rng.random(5000) ** 2).astype(int)
    sparse, trend = 4.0 * (rng.random(500) < 0.05), 0.3 * np.log1p(np.bincount(shop, minlength=500))
    truth = {"sparse": sparse, "trend": trend}[world]
    y, every = truth[shop] + rng.normal(size=5000), np.arange(500)[:, None]
    default, plain = (
        ShrinkageEncoder(method=each).fit(shop[:, None], y).transform(every) for each in ("auto", "reml")
    )
    assert np.mean((default[:, 0] - truth) ** 2) < 0.8 * np.mean((plain[:, 0] - truth) ** 2)
