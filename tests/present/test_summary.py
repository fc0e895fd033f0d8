import re

import numpy as np
import pytest

import shrinkwise as sw


def centre(fit):
    return float(re.search(r"The centre is ([\d,.]+) ", str(fit))[1].replace(",", ""))


def test_a_lone_centre_is_given_in_the_users_units(rng):
    ratio, size = np.exp(rng.normal(1, 0.5, 50)), rng.integers(50, 500, 50)
    counts = rng.binomial(size, rng.beta(4, 12, 50))
    for fit in (
        sw.shrink(sw.Ratio(ratio, ratio / 1.5, ratio * 1.5), method="ml"),
        sw.shrink(sw.Binomial(counts, size), method="ml", per=1000),
        sw.shrink(sw.Poisson(counts, size), method="ure", per=100_000),
    ):
        assert centre(fit) == pytest.approx(fit.target[0], rel=1e-3)
        assert "intercept" not in str(fit)
        assert "e+0" not in str(fit)


def test_a_stray_unit_is_called_by_its_id(rng):
    plots = {"stand": np.repeat([f"s{each}" for each in range(60)], 8), "volume": rng.normal(0, 1, 480)}
    plots["volume"] += np.repeat(np.append(rng.normal(0, 1, 59), 40), 8)
    assert 'mistakes: "s59".' in str(sw.shrink(sw.Grouped("volume", unit="stand"), plots))


@pytest.mark.parametrize(("values", "method"), [([1], "auto"), (range(20), "naive")])
def test_where_no_row_moves_no_gain_is_put_at_anything(values, method):
    assert "No gain: nothing was shrunk." in str(sw.shrink(sw.Normal(values, 1), method=method))


def test_a_gain_that_a_few_noisy_rows_dominate_is_given_for_a_typical_row(rng):
    truth = rng.normal(0, 1, 500)
    for se, is_lopsided in ((np.ones(500), False), (np.repeat([1, 30], [480, 20]), True)):
        text = str(sw.shrink(sw.Normal(rng.normal(truth, se), se), method="reml"))
        assert "lower than the raw" in text
        assert ("the 20 noisiest rows" in text) == is_lopsided
        assert int(re.search(r"about (\d+)% lower", text)[1]) == pytest.approx(50, abs=8)
