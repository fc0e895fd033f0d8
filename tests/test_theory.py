import numpy as np
import pytest

from shrinkwise import theory
from shrinkwise.errors import InputError

BIASES = np.array([0, 0.5, 1, 2, 5])


def test_risks_at_25_units_have_their_known_values():
    unclipped = [0.5400, 0.5915, 0.6961, 0.8523, 0.9683]
    clipped = [0.5387, 0.5910, 0.6960, 0.8523, 0.9683]
    assert theory.james_stein_unclipped_risk(25, BIASES) == pytest.approx(unclipped, abs=1e-4)
    assert theory.james_stein_risk(25, BIASES) == pytest.approx(clipped, abs=1e-4)
    assert theory.inverse_variance_risk(BIASES) == pytest.approx([0.5, 0.5625, 0.75, 1.5, 6.75])


@pytest.mark.parametrize(("bias", "se", "biased_se"), [(0, 2, 0), (0.7, 2, 0.5), (3, 0.8, 1.5)])
def test_each_closed_form_agrees_with_brute_force(rng, bias, se, biased_se):
    p, scales = 8, {"se": se, "biased_se": biased_se}
    x = rng.normal(0, se, (100_000, p))
    y = rng.normal(bias, biased_se, x.shape)
    stein = (p - 2) / ((x - y) ** 2).sum(axis=1, keepdims=True)
    shrinkage_and_risk = [
        (se**2 * stein, theory.james_stein_unclipped_risk(p, bias, **scales)),
        (np.minimum(1, se**2 * stein), theory.james_stein_risk(p, bias, **scales)),
        (1 - biased_se**2 * stein, theory.reversed_james_stein_risk(p, bias, **scales)),
        (se**2 / (se**2 + biased_se**2), theory.inverse_variance_risk(bias, **scales)),
        (theory.best_linear_shrinkage(bias, **scales), theory.best_linear_risk(bias, **scales)),
    ]
    for shrinkage, risk in shrinkage_and_risk:
        loss = ((x - shrinkage * (x - y)) ** 2).mean(axis=1)
        assert risk == pytest.approx(loss.mean(), abs=4 * loss.std() / np.sqrt(len(loss)) + 1e-12)


@pytest.mark.parametrize("p", [3, 4, 25, 1000, 10**6])
def test_james_stein_lies_between_the_best_linear_rule_and_its_bound(p):
    bias = np.geomspace(1e-3, 1e3, 40)
    unclipped = theory.james_stein_unclipped_risk(p, bias)
    assert np.all(theory.best_linear_risk(bias) < unclipped)
    assert np.all(theory.james_stein_risk(p, bias) <= unclipped + 1e-12)
    assert np.all(unclipped <= theory.james_stein_bound(p, bias) + 1e-12)
    assert np.all(theory.james_stein_bound(p, bias) < 1)


def test_weighting_by_precision_ties_with_the_unbiased_estimate_at_the_break_even_bias():
    bias = theory.break_even_bias(se=3, biased_se=4)
    assert theory.inverse_variance_risk(bias, se=3, biased_se=4) == pytest.approx(9)


@pytest.mark.parametrize("bad", [{"p": 2}, {"p": 4.5}, {"se": 0}, {"biased_se": -1}, {"bias": [1, np.nan]}])
def test_a_bad_argument_is_named(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))} "):
        theory.james_stein_risk(**{"p": 10, "bias": 1} | bad)
