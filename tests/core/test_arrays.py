import numpy as np
import pytest

from shrinkwise.core.arrays import arcsinh, joined


def test_only_consecutive_slices_are_joined_without_a_copy():
    table = np.arange(60.0).reshape(20, 3)
    for whole in table, table[:, 1], table[::-1], np.asfortranarray(table):
        found = joined([whole[:5], whole[5:12], whole[12:]])
        assert np.array_equal(found, whole)
        assert np.shares_memory(found, whole)
        for parts in [whole[:5], whole[6:]], [whole[5:], whole[:5]], [whole[:4], whole[4::2]]:
            assert np.array_equal(joined(parts), np.concatenate(parts))


@pytest.mark.parametrize(("precision", "error"), [(np.float64, 1e-14), (np.float32, 1e-5)])
def test_arcsinh_is_that_of_numpy_up_to_its_limit(precision, error):
    x = np.array([-np.inf, -1e300, -3e17, -2, -1e-9, 0, 0.3, 1e6, np.nan])
    np.testing.assert_allclose(arcsinh(x, precision), np.arcsinh(x.clip(-1e18, 1e18)), atol=error)
