import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from shrinkwise.core.lattice import Axis, Lattice

AXES = [Axis.spanning(0, 1, 40)] * 3


def smooth_and_stepped(x, y, z):
    return np.array([np.sin(x + y * z), (x > 0.512) + y]), np.full((2, len(x)), 0.002)


def test_only_the_points_near_a_step_or_beyond_the_axes_are_missed(rng):
    points = rng.random((3, 5000))
    points[1, :4] = -0.1, 1.1, np.inf, np.nan
    with np.errstate(invalid="ignore"):
        columns, missed = Lattice(smooth_and_stepped, AXES, 2).read(points, [0, 1])
    assert_array_equal(missed[:4], range(4))
    assert np.abs(points[0, missed[4:]] - 0.512).max() < 0.05
    kept = np.delete(points, missed, axis=1)
    assert_allclose(np.delete(columns, missed, axis=1), smooth_and_stepped(*kept)[0], atol=0.0005)


def test_each_column_has_its_own_verdict():
    lattice = Lattice(smooth_and_stepped, AXES, 2)
    entries, shares = lattice.locate(np.array([[0.51], [0], [1]]))
    assert_allclose(lattice.blend(entries, shares), np.sin(0.51), atol=0.0005)
    assert_array_equal(lattice.is_unsound(entries + np.arange(2)), [False, True])
