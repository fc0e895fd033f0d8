"""The solver against the same model written out as dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkwise.core.labels import Labels
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Factors, Rows, Structure
from shrinkwise.prior.terms import layout
from shrinkwise.prior.terms.base import Covariance, Independent
from shrinkwise.prior.terms.choice import useful_terms
from shrinkwise.prior.terms.series import Series
from shrinkwise.prior.terms.system import System

COUNT = 240


def labels(codes):
    return Labels(codes, np.arange(codes.max() + 1).astype(str))


def design(kind, rng):
    a, b = rng.integers(40, size=COUNT), rng.integers(30, size=COUNT)
    time = rng.choice([0, 1, 2, 3.5, 7, 8, np.nan], COUNT)
    return {
        "one factor": ([a], None, None),
        "nested": ([a, a // 4, a // 20], None, None),
        "crossed": ([a, b, a // 5], None, None),
        "missing labels": ([np.where(b < 3, -1, a), b], None, None),
        "panel": ([a // 8, b % 3], a, time),
        "one series": ([], None, time),
        "wide panel": ([a // 2 % 10, a % 9], a, time),
        "wide": ([(3 * a + b) % 100, (a + 3 * b) % 90, a, b], None, None),
    }[kind]


class Case:
    def __init__(self, kind, rng, plain=False, limits=layout.GREATEST):
        factors, units, time = design(kind, rng)
        self.values, self.noise = rng.normal(size=COUNT), rng.uniform(0.2, 2, COUNT)
        factors = Factors(tuple("abc"[: len(factors)]), tuple(map(labels, factors)))
        within = None if units is None else labels(units)
        rows = Rows(self.values, self.noise, within=within, factors=factors, time=time)
        terms = useful_terms(rows, Structure(), plain, has_intercept=False)
        regression = Matrix(
            np.vstack([np.ones(COUNT), rng.normal(size=COUNT)]), (rng.integers(2, 5, COUNT),), 4
        )
        variances, ridge = rng.uniform(0.1, 1, len(terms)), np.full(4, 0.01)
        arranged = layout.Layout(terms, regression, limits)
        covariances = {arranged.regression: Covariance(1, Independent(4, 1 / ridge))}
        for term, variance in zip(terms, variances, strict=True):
            covariances[term] = Covariance(variance, term.correlation(np.log([3.0])))
        self.system = System(arranged, covariances, 1 / self.noise)

        self.prior = regression.dense() / ridge @ regression.dense().T
        self.shares = {}
        for term, variance in zip(terms, variances, strict=True):
            correlation = np.eye(term.size)
            if isinstance(term, Series):
                unit, period = np.divmod(term.cells, len(term.unfitted.times))
                time, known = term.unfitted.times[period], slice(term.known)
                correlation[known, known] = np.exp(-np.abs(time - time[:, None]) / 3) * (
                    unit == unit[:, None]
                )
            self.shares[term] = variance * correlation[:, term.codes]
            self.prior += self.shares[term][term.codes]
        self.precision = np.linalg.inv(self.prior + np.diag(self.noise))
        self.posterior = self.prior - self.prior @ self.precision @ self.prior
        self.left_out = self.values - self.precision @ self.values / self.precision.diagonal()
        self.variance = 1 / self.precision.diagonal() - self.noise
        self.log_determinant = -np.linalg.slogdet(self.precision)[1]


KINDS = pytest.mark.parametrize(
    "kind", ["one factor", "nested", "crossed", "missing labels", "panel", "one series", "wide panel", "wide"]
)


@KINDS
def test_elimination_is_exact(kind, rng):
    case = Case(kind, rng)
    solution = case.system.solution(case.values)
    assert case.system.is_exact
    assert case.system.layout.runs is not None or not kind.startswith("wide")
    assert_allclose(solution.linear, case.left_out, atol=1e-7)
    assert_allclose(solution.variance, case.variance, atol=1e-7)
    assert case.system.log_determinant == pytest.approx(case.log_determinant)
    for term, share in case.shares.items():
        assert_allclose(solution.effects[term][0], share @ case.precision @ case.values, atol=1e-7)


@pytest.mark.parametrize("kind", ["crossed", "missing labels", "panel"])
def test_iteration_has_exact_effects_and_close_predictions(kind, rng, monkeypatch):
    monkeypatch.setattr(layout, "LEAST", (4, np.inf, np.inf))
    case = Case(kind, rng, plain=True, limits=layout.LEAST)
    solution = case.system.solution(case.values)
    assert not case.system.is_exact
    for term, share in case.shares.items():
        assert_allclose(solution.effects[term][0], share @ case.precision @ case.values, atol=5e-3)
    assert np.mean((solution.linear - case.left_out) ** 2 / case.variance) < 0.01
    assert np.mean(solution.variance / case.variance) == pytest.approx(1, abs=0.1)


@KINDS
def test_the_joint_error_is_the_posteriors(kind, rng):
    case = Case(kind, rng)
    error, weights = case.system, rng.normal(size=COUNT)
    first, second = np.triu_indices(COUNT, 1)
    scale = case.posterior.diagonal().max()
    assert error.variance_of_sum(weights) == pytest.approx(weights @ case.posterior @ weights)
    assert_allclose(error.covariance(*[np.arange(COUNT)] * 2), case.posterior.diagonal(), atol=1e-7)
    # With a series, covariances come from draws.
    slack = 0.2 * scale if kind in ("panel", "one series", "wide panel") else 1e-7
    assert_allclose(error.covariance(first, second), case.posterior[first, second], atol=slack)
    assert_allclose(np.cov(error.draw(rng, 8000).T), case.posterior, atol=0.07 * scale)
