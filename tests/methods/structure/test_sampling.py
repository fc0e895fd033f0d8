"""The variances of a long table come from a sample, which neither its order nor its names change."""

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw


@pytest.mark.parametrize(
    "options",
    [
        {"within": "unit"},
        {"factors": ["week", "kind"]},
        {"factors": ["unit", "kind"]},
        {"within": "unit", "over": "week"},
    ],
)
def test_shuffling_and_renaming_a_long_table_moves_no_estimate(rng, options):
    unit, week = np.indices((3000, 10)).reshape(2, -1)
    kind = rng.integers(30, size=len(unit))
    rate = 3 * np.exp(rng.normal(0, 0.5, 3000)[unit] + rng.normal(0, 0.1, 30)[kind])
    frame = pl.DataFrame({"unit": unit, "week": week, "kind": kind, "count": rng.poisson(rate)})
    order = rng.permutation(len(frame))
    other = frame.with_columns(unit=rng.permutation(3000)[unit], kind=rng.permutation(30)[kind])[order]
    fit, shuffled = (sw.shrink(sw.Poisson("count"), each, **options) for each in (frame, other))
    np.testing.assert_allclose(shuffled.estimate, fit.estimate[order], rtol=1e-4)
