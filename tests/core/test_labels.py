import numpy as np

from shrinkwise.core.labels import Labels


def test_chunks_that_share_their_names_are_joined_under_sorted_ones():
    labels = Labels(np.array([0, 1, -1, 2, 0]), np.array(["c", "a", "b"]))
    joined = Labels.concatenate([labels[:2], labels[2:]])
    assert joined.names.tolist() == ["a", "b", "c"]
    assert joined.codes.tolist() == [2, 0, -1, 1, 2]
