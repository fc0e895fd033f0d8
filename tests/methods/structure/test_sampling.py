"""The variances of a long table come from a sample, which the order of its rows doesn't change."""

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw


@pytest.mark.parametrize("options", [{"factors": ["week", "kind"]}, {"within": "unit", "over": "week"}])
def test_shuffling_a_long_table_moves_no_estimate(rng, options):
    unit, week = np.indices((3000, 10)).reshape(2, -1)
    kind = rng.integers(30, size=len(unit))
    rate = 3 * np.exp(rng.normal(0, 0.5, 3000)[unit] + rng.normal(0, 0.1, 30)[kind])
    frame = pl.DataFrame({"unit": unit, "week": week, "kind": kind, "count": rng.poisson(rate)})
    order = rng.permutation(len(frame))
    fit, shuffled = (sw.shrink(sw.Poisson("count"), each, **options) for each in (frame, frame[order]))
    np.testing.assert_allclose(shuffled.estimate, fit.estimate[order], rtol=1e-4)
