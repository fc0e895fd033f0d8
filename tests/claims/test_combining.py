"""Strawderman's talk: shrinking an unbiased estimate toward a biased one is safe, whatever the bias."""

import numpy as np
import pytest

import shrinkwise as sw

JAMES_STEIN = ["james-stein", "james-stein-unclipped"]


def assert_matches(table, expected):
    assert np.all(
        np.abs(table["relative_risk"].to_numpy() - expected) < 4 * table["relative_risk_se"].to_numpy()
    )


def test_the_risks_at_25_units_are_the_closed_forms():
    bias = np.array([0, 0.5, 1, 2, 5])
    table = sw.simulate("combine", methods=[*JAMES_STEIN, "inverse-variance"], p=25, bias=bias, draws=150)
    assert_matches(table.filter(method="james-stein"), sw.theory.james_stein_risk(25, bias))
    assert_matches(
        table.filter(method="james-stein-unclipped"), sw.theory.james_stein_unclipped_risk(25, bias)
    )
    assert_matches(table.filter(method="inverse-variance"), sw.theory.inverse_variance_risk(bias))


def mirrored(problem):
    """Follow each draw with one whose errors in X are negated, which cancels most of the Monte Carlo noise.

    With a large bias the gain is a fraction of a percent, and plain draws would need thousands to show it.
    """
    waiting = []

    def paired(rng, p, bias):
        if not waiting:
            seed = rng.integers(2**32)
            waiting.extend(problem(np.random.default_rng(seed), p, bias, sign) for sign in (1, -1))
        return waiting.pop()

    return paired


def normal(rng, p, bias, sign):
    return sw.Draw(sw.Normal(sign * rng.normal(size=p), 1), np.zeros(p), {"biased": rng.normal(bias, 1, p)})


def skewed_biased_estimate(rng, p, bias, sign):
    return sw.Draw(
        sw.Normal(sign * rng.normal(size=p), 1), np.zeros(p), {"biased": bias * rng.lognormal(size=p)}
    )


def unknown_scale_and_t_errors(rng, p, bias, sign):
    """One χ² scales X's errors and the 6 residuals alike, so that together they are multivariate t."""
    errors = 3 * rng.normal(size=p + 6) / np.sqrt(rng.chisquare(5) / 5)
    observed = sw.Normal(sign * errors[:p], variance=np.mean(errors[p:] ** 2), df=6)
    return sw.Draw(observed, np.zeros(p), {"biased": 3 * rng.normal(bias, 1, p)})


def several_biased_estimates(rng, p, bias, sign):
    biased = {
        "high": rng.normal(bias, 1, p),
        "low": rng.normal(-2 * bias, 0.5, p),
        "far": rng.normal(50, 1, p),
    }
    return sw.Draw(sw.Normal(sign * rng.normal(size=p), 1), np.zeros(p), {"biased": biased})


@pytest.mark.parametrize(
    "problem", [normal, skewed_biased_estimate, unknown_scale_and_t_errors, several_biased_estimates]
)
def test_james_stein_beats_the_unbiased_estimate_at_any_bias(problem):
    table = sw.simulate(mirrored(problem), methods=JAMES_STEIN, p=12, bias=[0, 1, 4, 30], draws=80)
    assert (table["relative_risk"] < 1).all(), table


def test_one_good_biased_estimate_among_bad_ones_is_found(rng):
    x, good = rng.normal(size=(2, 25))
    among = sw.combine(
        sw.Normal(x, 1), {"bad": good + 8, "good": good, "worse": good - 20}, method="james-stein"
    )
    assert among.estimate == pytest.approx(sw.combine(sw.Normal(x, 1), good, method="james-stein").estimate)


@pytest.mark.parametrize("p", [6, 40])
def test_the_total_risk_is_twice_one_variance_when_the_target_is_right(p):
    def problem(rng, p):
        return sw.Draw(sw.Normal(rng.normal(7, 3, p), 3), np.full(p, 7))

    table = sw.simulate(problem, methods="james-stein-unclipped", toward=7, p=p, draws=500)
    assert p * table["risk"][0] == pytest.approx(2 * 3**2, abs=4 * p * table["risk_se"][0])
    assert p * table["risk_se"][0] < 2
    assert p * sw.theory.james_stein_unclipped_risk(p, 0, se=3, biased_se=0) == pytest.approx(2 * 3**2)


def near_2(rng, p, bias):
    return sw.Draw(sw.Normal(rng.normal(2, 1, p), 1), np.full(p, 2), {"biased": rng.normal(2 + bias, 1, p)})


def test_the_risks_of_shrinking_toward_y_and_toward_a_fixed_point_cross():
    methods = {"y": {"method": "james-stein"}, "zero": {"method": "james-stein", "biased": None, "toward": 0}}
    table = sw.simulate(near_2, methods=methods, p=25, bias=[0, 5], draws=100)
    unbiased_y, toward_zero, biased_y, _ = table["relative_risk"]
    assert unbiased_y + 0.1 < toward_zero < biased_y - 0.1
    assert_matches(table.filter(method="zero"), sw.theory.james_stein_risk(25, 2, biased_se=0))


def test_shrinking_the_biased_estimate_instead_fails_when_the_bias_is_large():
    def reverse(draw):
        y = sw.Normal(draw.options["biased"], 1)
        return sw.combine(y, draw.observed.estimate, method="james-stein-unclipped").estimate

    table = sw.simulate(near_2, methods={"reversed": reverse}, p=25, bias=[0, 5], draws=100)
    assert_matches(table, sw.theory.reversed_james_stein_risk(25, [0, 5]))
    assert table["relative_risk"][0] < 0.7
    assert table["relative_risk"][1] > 20
