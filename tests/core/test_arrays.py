import numpy as np

from shrinkwise.core.arrays import joined


def test_only_consecutive_slices_are_joined_without_a_copy():
    table = np.arange(60.0).reshape(20, 3)
    for whole in table, table[:, 1], table[::-1], np.asfortranarray(table):
        found = joined([whole[:5], whole[5:12], whole[12:]])
        assert np.array_equal(found, whole)
        assert np.shares_memory(found, whole)
        for parts in [whole[:5], whole[6:]], [whole[5:], whole[:5]], [whole[:4], whole[4::2]]:
            assert np.array_equal(joined(parts), np.concatenate(parts))
