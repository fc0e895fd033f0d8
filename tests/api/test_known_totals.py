import numpy as np
import polars as pl
import pytest

import shrinkwise as sw

HITS = sw.Binomial("hits", "at_bats")
TOTAL = {"total": "raw", "total_weights": "at_bats", "total_by": "team"}


@pytest.fixture(scope="module")
def players():
    return sw.demo.players()


@pytest.mark.parametrize(
    "form", [lambda t: t, pl.DataFrame.lazy, lambda t: sw.Batches(lambda: t.iter_slices(300))]
)
def test_a_model_keeps_its_total(players, form, tmp_path):
    expected = sw.shrink(HITS, players, method="ml", **TOTAL).estimate
    sw.fit_model(HITS, form(players), method="ml", **TOTAL).save(tmp_path / "model.json")
    model = sw.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.transform(HITS, players.lazy()).collect()["shrunk"], expected)
    np.testing.assert_allclose(model.apply(HITS, players.head(3)).estimate, expected[:3])


def test_weights_that_were_an_array_are_asked_for_again():
    observed, weights = sw.Normal([1.0, 4, 2, 7], se=1), [1, 2, 3, 4]
    model = sw.fit_model(observed, total=50, total_weights=weights)
    assert model.apply(observed, total_weights=weights).estimate @ weights == pytest.approx(50)
    with pytest.raises(sw.InputError, match="pass total_weights"):
        model.apply(observed)


def test_compare_scores_the_estimates_that_add_up(players):
    options = {"method": "ml", "total": 0.3 * len(players)}
    later = players["next_hits"] / players["next_at_bats"]
    errors = (sw.shrink(HITS, players, **options).estimate - later.to_numpy()) ** 2
    found = sw.compare(HITS, players, methods=["ml"], holdout=later, total=options["total"])
    assert found["risk"][0] == pytest.approx(np.nanmean(errors))


@pytest.mark.parametrize("known", [False, True])
def test_without_a_holdout_the_score_allows_for_what_small_totals_fix(known):
    rng, pair = np.random.default_rng(0), np.arange(6000) // 2
    truth = rng.normal(size=6000)
    observed = sw.Normal(rng.normal(truth), se=1)
    options = {"total": np.bincount(pair, truth)[pair] if known else "raw", "total_by": pair}
    error = np.mean((sw.shrink(observed, method="reml", **options).estimate - truth) ** 2)
    assert sw.compare(observed, methods=["reml"], **options)["risk"][0] == pytest.approx(error, abs=0.05)


def test_a_total_is_met_where_groups_learnt_different_families():
    rng, group = np.random.default_rng(0), np.arange(600) % 2
    truth = np.where(group, rng.lognormal(0, 1, 600), rng.normal(size=600))
    value = np.where(group, truth * rng.gamma(9, 1 / 9, 600), rng.normal(truth))
    fit = sw.shrink(sw.Normal(value, se=np.where(group, value / 3, 1)), by=group, total=700)
    fitted = fit.model._fitted
    assert len({each.family(fitted.settings.family) for each in fitted.groups.values()}) == 2
    assert fit.estimate.sum() == pytest.approx(700)
