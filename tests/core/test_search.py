import numpy as np
from numpy.testing import assert_allclose

from shrinkwise.core.search import first_root, minimise


def test_many_searches_at_once_each_find_their_deepest_minimum():
    deep, shallow = np.array([0.5, 300, 7]), np.array([200, 2, 1e4])

    def two_wells(spreads):
        wells = (np.exp(-(np.log((1 + spreads) / (1 + at)) ** 2)) for at in (deep, shallow))
        return -next(wells) - 0.9 * next(wells)

    assert_allclose(minimise(two_wells, np.ones(3), np.array([1e3, 1e4, 1e6])), deep, rtol=1e-5)


def test_a_root_may_be_at_zero_inside_or_nowhere():
    roots = np.array([-1, 3.7, 1e9])
    found = first_root(lambda spreads: roots - spreads, np.ones(3), np.full(3, 100.0))
    assert_allclose(found, [0, 3.7, np.inf], rtol=1e-7)
