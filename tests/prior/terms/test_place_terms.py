"""The correlations of points and of areas, against dense matrices."""

import numpy as np
import pytest
from scipy import spatial

from shrinkwise.core.labels import Labels
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.areas import Areas, Map
from shrinkwise.prior.terms.points import Points


def scattered(rng, count):
    """Clusters of unlike sizes, with a few places repeated and a few missing."""
    place = rng.random((12, 2))[rng.integers(12, size=count)]
    place += rng.normal(size=(count, 2)) * rng.lognormal(-3, 1, (count, 1))
    place[:5], place[5:8] = place[8:13], np.nan
    return place


def areas(rng, count):
    """Two maps that don't touch, two islands, and two rows with no area."""
    triangles = spatial.Delaunay(rng.random((count, 2))).simplices
    pairs = np.unique(np.sort(np.vstack([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])), axis=0)
    pairs = np.vstack([pairs, [[count, count + 1]]]).astype(str)
    area = Labels(np.append(np.arange(count + 4), [-1, -1]), np.arange(count + 4).astype(str))
    return Areas("area", area, Map((pairs[:, 0], pairs[:, 1]), area.names))


TERMS = {
    "few points": lambda rng: Points("xy", scattered(rng, 80), plain=False),
    "many points": lambda rng: Points("xy", scattered(rng, 600), plain=False),
    "areas": lambda rng: areas(rng, 200),
}


@pytest.mark.parametrize("weight", [0, 0.05, 3, 1e6])
@pytest.mark.parametrize("kind", TERMS)
def test_the_posterior_is_that_of_the_dense_matrices(rng, kind, weight):
    term = TERMS[kind](rng)
    correlation = term.correlation(np.array([term.shape[0][1]]))
    weights = weight * rng.lognormal(size=term.size) * (rng.random(term.size) > 0.1)
    precision, right = correlation.precision, rng.normal(size=(term.size, 30))
    covariance, given = np.linalg.inv(precision + np.diag(weights)), correlation.given(weights)
    rough = kind == "many points"

    for columns in right[:, :3], right:
        assert given.solve(columns) == pytest.approx(covariance @ columns, rel=1e-4, abs=1e-6)
    assert correlation.times(right[:, 0]) == pytest.approx(np.linalg.solve(precision, right[:, 0]))
    expected = np.linalg.slogdet(precision + np.diag(weights))[1] - np.linalg.slogdet(precision)[1]
    assert given.log_determinant == pytest.approx(expected, abs=1 if rough else 1e-6)
    found, true = (1 / (1 / each - weights) for each in (given.variances(), covariance.diagonal()))
    assert found == pytest.approx(true, rel=0.3 if rough else 1e-5)
    assert found.mean() == pytest.approx(true.mean(), rel=0.08)


@pytest.mark.parametrize("kind", TERMS)
def test_draws_have_the_correlation(rng, kind):
    term = TERMS[kind](rng)
    correlation = term.correlation(np.array([term.shape[0][1]]))
    covariance = np.linalg.inv(correlation.precision)
    assert np.abs(np.cov(correlation.draw(rng, 8000)) - covariance).max() < 0.1
    assert covariance.diagonal().mean() == pytest.approx(1, abs=0.35)


def test_nearest_neighbours_give_the_exponential_correlation(rng):
    place = rng.random((600, 2)) * 50
    term = Points("xy", place, plain=False)
    found = np.linalg.inv(term.correlation(np.array([2.0])).precision)[np.ix_(term.codes, term.codes)]
    assert np.abs(found - np.exp(-spatial.distance.cdist(place, place) / np.exp(2))).mean() < 0.01


@pytest.mark.parametrize("kind", TERMS)
def test_a_row_with_no_place_or_no_neighbours_stands_alone(rng, kind):
    term = TERMS[kind](rng)
    precision = term.correlation(np.array([term.shape[0][2]])).precision
    alone = term.codes[-4:] if kind == "areas" else term.codes[5:8]
    assert precision[alone] == pytest.approx(np.eye(term.size)[alone], abs=1e-6)


def test_a_new_place_is_kriged_as_if_it_had_been_in_the_fit(rng):
    place, shape = rng.random((350, 2)), np.array([-1.5])
    place[-1] = 40, 40
    place[-2] = place[0]
    term = Points("xy", place[:300], plain=False)
    values, given = rng.normal(size=300), term.correlation(shape).given(np.full(300, 2.0))
    scores = np.bincount(term.codes, 2 * values)[:, None]
    field = term.fitted(1.0, shape, given.solve(scores)[:, 0], given.variances())

    kernel = np.exp(-spatial.distance.cdist(place, place[:300]) / np.exp(shape))
    slopes = np.linalg.solve(kernel[:300] + np.eye(300) / 2, kernel[300:].T).T
    mean, variance = field.predict(Rows(np.zeros(50), np.ones(50), place=place[300:]))
    assert mean == pytest.approx(slopes @ values, abs=0.05)
    assert variance == pytest.approx(1 - np.vecdot(slopes, kernel[300:]), rel=0.08)
