import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw
from shrinkwise.methods.registry import METHODS
from shrinkwise.models import table

CASES = [(name, toward) for name, method in METHODS.items() if method.stacks for toward in method.targets]


@pytest.mark.parametrize(("method", "toward"), CASES)
@pytest.mark.parametrize("weighted", [False, True])
def test_stacked_groups_get_the_fits_that_they_would_alone(rng, monkeypatch, method, toward, weighted):
    group = rng.permutation(np.repeat(np.arange(36), rng.choice([1, 2, 3, 4, 6, 7, 23, 24, 26], 36)))
    p, unit = len(group), 10.0 ** rng.integers(-3, 4, 36)[group]
    se = np.where(group % 3, rng.lognormal(0, 1.5, p), rng.integers(1, 3, p))
    y = rng.normal(group % 4 * rng.standard_t(3, p), se)
    y[:5], se[5] = np.nan, 0
    observed = sw.Normal(y * unit, se * unit)
    options = {"method": method, "by": group, "loss_weights": rng.uniform(0.1, 2, p) if weighted else None}

    def fit():
        if toward == "biased":
            return sw.combine(observed, unit, **options)
        return sw.shrink(observed, toward=unit if toward == "given" else toward, **options)

    sizes, stack = [], table.fit_stacks
    monkeypatch.setattr(table, "fit_stacks", lambda *given: sizes.append(len(made := stack(*given))) or made)
    together = fit()
    monkeypatch.setattr(table, "fit_stacks", lambda *_: {})
    alone = fit()
    assert sizes[0] > 10
    assert list(together.status) == list(alone.status)
    for name in "estimate", "se", "lower", "upper", "target":
        assert_allclose(getattr(together, name) / unit, getattr(alone, name) / unit, rtol=1e-5, atol=1e-5)
    assert together.risk == pytest.approx(alone.risk, rel=1e-5, nan_ok=True)
