import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.decisions import ranks
from tests.drawn import FAMILIES, awkward, draw


def columns(fit, top=None, within=None, lowest=False):
    return ranks.rank_columns(fit._estimates, top, within, lowest, "rank")


def test_expected_ranks_of_a_short_table_match_the_closed_form(rng):
    y, se = rng.normal(size=8), rng.uniform(0.3, 2, 8)
    found = sw.shrink(sw.Normal(y, se), method="naive").ranks(top=3)
    exact = 0.5 + stats.norm.cdf((y - y[:, None]) / np.hypot(se, se[:, None])).sum(axis=1)
    np.testing.assert_allclose(found["expected_rank"], exact, atol=0.025)
    assert found["rank_top_3"].sum() == pytest.approx(3)


@pytest.mark.parametrize("lowest", [False, True])
@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_the_curve_for_long_tables_agrees_with_simulation(family, lowest, rng, monkeypatch):
    fit = sw.shrink(draw(family, 1000, rng)[1])
    simulated = columns(fit, lowest=lowest)
    monkeypatch.setattr(ranks, "SIMULATED_ROWS", 999)
    curved = columns(fit, lowest=lowest)
    for name, mean, worst in zip(simulated, [3.5, 8, 8, 0.001], [20, 50, 50, 0.05], strict=True):
        gaps = np.abs(curved[name] - simulated[name])
        assert gaps.mean() < mean, name
        assert gaps.max() < worst, name


@pytest.mark.parametrize("family", FAMILIES)
def test_true_ranks_lie_in_their_intervals_and_the_top_is_as_likely_as_said(family, rng, monkeypatch):
    monkeypatch.setattr(ranks, "_DRAWN_VALUES", 400_000)
    truth, observed = draw(family, 2000, rng)
    expected, lower, upper, top = columns(sw.shrink(observed, method="ure"), top=200).values()
    true_rank = stats.rankdata(-truth)
    assert 0.92 < np.mean((lower <= true_rank) & (true_rank <= upper)) < 0.975
    assert expected.mean() == pytest.approx(1000.5, rel=0.005)
    likely = np.argsort(-top)[:300]
    assert (true_rank[likely] <= 200).mean() == pytest.approx(top[likely].mean(), abs=0.07)


@pytest.mark.parametrize("size", [6, 1500])
def test_precise_rows_get_their_plain_ranks(size, rng):
    y = rng.permutation(size) * 1.0
    expected, lower, upper, top = columns(sw.shrink(sw.Normal(y, 1e-4), method="naive"), top=2).values()
    np.testing.assert_allclose(expected, size - y, atol=0.1)
    assert ((lower <= size - y) & (size - y <= upper) & (upper - lower <= 2)).all()
    np.testing.assert_allclose(top, y >= size - 2, atol=1e-6)


def test_exact_ties_share_their_places():
    found = columns(sw.shrink(sw.Normal([5, 5, 1], 0), method="naive"), top=1)
    np.testing.assert_allclose(list(found.values()), [[1.5, 1.5, 3], [1, 1, 3], [2, 2, 3], [0.5, 0.5, 0]])


def test_ranks_depend_on_neither_the_run_nor_the_order_of_the_rows(rng):
    y, se, order = rng.normal(size=12), rng.uniform(0.5, 1, 12), rng.permutation(12)
    first, second = (sw.shrink(sw.Normal(y[at], se[at]), method="ml").ranks() for at in (slice(None), order))
    np.testing.assert_allclose(first.to_numpy()[order], second.to_numpy(), atol=1e-3)


@pytest.mark.parametrize("size", [60, 1200])
def test_only_a_row_without_an_estimate_has_no_rank(size, rng):
    fit = awkward(rng, size, method="ure")
    for column in columns(fit).values():
        np.testing.assert_array_equal(np.isnan(column), np.isnan(fit.estimate))


def test_the_table_keeps_its_columns_and_index():
    table = pd.DataFrame({"y": [1.0, 3, 2, 9]}, index=list("wxyz"))
    found = sw.shrink(sw.Normal("y", 0.1), table).ranks(lowest=True)
    assert list(found) == ["y", "shrunk", "expected_rank", "rank_lower", "rank_upper", "rank_top_1"]
    assert found["rank_top_1"].idxmax() == "w"


@pytest.mark.parametrize("top", [0, 2.5, True])
def test_top_must_be_a_count(top):
    with pytest.raises(sw.InputError, match="whole number"):
        sw.shrink(sw.Normal([1, 2, 3], 1), method="naive").ranks(top)


def test_groups_of_any_size_are_ranked_apart(rng):
    group = rng.permutation(np.repeat([0, 1, 2, 3], [1, 3, 3, 1200]))
    table = pd.DataFrame(
        {"y": rng.permutation(len(group)), "group": np.where(np.arange(len(group)) == 7, np.nan, group)}
    )
    found = sw.shrink(sw.Normal("y", 1e-4), table, method="naive").ranks(2, within="group")
    np.testing.assert_allclose(
        found["expected_rank"], table.groupby("group")["y"].rank(ascending=False), atol=0.1
    )
    assert found.groupby("group")["rank_top_2"].sum().to_list() == pytest.approx([1, 2, 2, 2])
