import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkwise.core.newton import ConvergenceWarning, Newton, find_roots, iterations


def test_a_loop_warns_only_if_it_runs_out_of_steps():
    assert next(step for step in iterations(3, "the count") if step == 2) == 2
    with pytest.warns(ConvergenceWarning, match="the count did not converge in 3 steps"):
        assert list(iterations(3, "the count")) == [0, 1, 2]


def test_roots_are_found_where_plain_newton_diverges_or_has_no_slope():
    roots = np.array([-1e4, -3.0, 0, 0.5, 900])

    def saturating(x, which):
        value = np.tanh(x - roots[which])
        return value, 1 - value**2

    assert_allclose(find_roots(saturating, np.zeros(5), "tanh", tolerance=1e-10), roots, atol=1e-9)


def test_a_root_beyond_the_bracket_gives_its_nearer_end():
    roots = np.array([-5.0, 5.0])
    found = find_roots(
        lambda x, i: (x - roots[i], x * 0 + 1), [0.5, 0.5], "a line", tolerance=0, low=0, high=1
    )
    assert_allclose(found, [0, 1], atol=1e-12)


def rosenbrock(point):
    x, y = np.moveaxis(point, -1, 0)
    gradient = np.stack([400 * x * (y - x**2) + 2 * (1 - x), -200 * (y - x**2)], -1)
    information = np.stack([1200 * x**2 - 400 * y + 2, -400 * x, -400 * x, 200 + 0 * x], -1)
    return -100 * (y - x**2) ** 2 - (1 - x) ** 2, gradient, information.reshape(*x.shape, 2, 2)


@pytest.mark.parametrize("start", [[-1.2, 1.0], [0.0, 3.0], [1.0, 1.0]])
def test_a_maximum_is_found_along_a_curved_valley(start):
    best = Newton("a valley", tolerance=1e-10).maximise(rosenbrock, np.array(start))
    assert_allclose(best.parameters, 1, atol=1e-7)


def test_a_maximum_keeps_within_its_bounds():
    best = Newton("a valley", high=np.array([0.5, np.inf]), tolerance=1e-10).maximise(rosenbrock, np.zeros(2))
    assert_allclose(best.parameters, [0.5, 0.25], atol=1e-7)


def test_a_function_with_no_maximum_is_reported():
    with pytest.warns(ConvergenceWarning, match="a ramp"):
        Newton("a ramp").maximise(lambda x: (x[0], np.ones(1), np.zeros((1, 1))), np.zeros(1))


def test_a_root_is_found_though_the_slope_is_far_overstated():
    found = find_roots(lambda x, _: (x, np.full(len(x), 1e4)), 3.0, "the root", tolerance=1e-6)
    assert_allclose(found, 0, atol=1e-6)
