"""Raw rows with times, factors and places, and a total that the model keeps, on every engine."""

from datetime import date, timedelta

import numpy as np
import polars as pl

import shrinkwise as sw

RNG = np.random.default_rng(0)
UNIT, WEEK, RATER = (RNG.integers(0, count, 2000) for count in (25, 5, 40))
ROWS = pl.DataFrame(
    {
        "y": RNG.normal(np.sin(UNIT / 4) + WEEK / 5 + RNG.normal(size=40)[RATER]),
        "unit": UNIT,
        "week": [date(2024, 1, 1) + timedelta(7 * int(each)) for each in WEEK],
        "rater": [f"r{each}" if each else None for each in RATER],
        "east": UNIT * 1.0,
        "north": UNIT % 2,
    }
)


def test_raw_rows_are_followed_and_adjusted_as_in_memory(engine):
    observed, keys = sw.Grouped("y", unit="unit"), ["unit", "week"]
    options = {"over": "week", "factors": ["rater", "north"], "near": ["east", "north"], "method": "reml"}
    expected, lazy = sw.shrink(observed, ROWS, **options).to_frame().sort(keys), engine.lazy(ROWS)
    found = engine.collect(sw.fit_model(observed, lazy, **options).transform(None, lazy)).sort(keys)
    np.testing.assert_allclose(found["shrunk"], expected["shrunk"], atol=1e-3)


def test_a_total_is_met_on_a_lazy_table(engine):
    observed, lazy = sw.Normal("y", se=1), engine.lazy(ROWS)
    model = sw.fit_model(observed, lazy, method="reml", total=500, total_weights="east", total_by="north")
    found = engine.collect(model.transform(None, lazy))
    np.testing.assert_allclose(found.group_by("north").agg(pl.col("shrunk").dot("east"))["shrunk"], 500)
