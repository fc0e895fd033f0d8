import numpy as np
import pytest

import shrinkwise as sw
from shrinkwise.methods.linear import working_prior


@pytest.mark.parametrize("family", ["gamma", "negative binomial"])
@pytest.mark.parametrize(
    ("size", "spread", "slope"), [(2, 1.5, 0), (5, 0.3, 1), (3000, 0.01, 0), (300, 0.1, 1)]
)
def test_cells_give_the_errors_that_the_rows_would(rng, monkeypatch, family, size, spread, slope):
    p = 20_000
    n, biased = 1 + rng.geometric(1 / size, p), 3 * rng.lognormal(0, slope, p)
    amount = rng.gamma(2 * n, biased * rng.lognormal(0, spread, p) / (2 * n))
    counts = sw.NegativeBinomial(rng.poisson(n * amount), n, dispersion=0.5)
    observed = sw.Gamma(amount, n, shape=2) if family == "gamma" else counts
    from_cells = sw.shrink(observed, toward=biased if slope else "fitted", method="ure")
    monkeypatch.setattr(working_prior, "EXACT_ROWS", p)
    from_rows = sw.shrink(observed, toward=biased if slope else "fitted", method="ure")
    assert 0 < np.abs(from_cells.se / from_rows.se - 1).max() < 0.01
