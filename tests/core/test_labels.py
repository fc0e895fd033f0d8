import numpy as np

from shrinkwise.core.labels import Labels


def test_joined_chunks_keep_their_labels_whether_or_not_they_share_names():
    labels = Labels(np.array([0, 1, -1, 2, 0]), np.array(["c", "a", "b"]))
    for second in labels[2:], Labels(np.array([-1, 0, 1]), np.array(["b", "c"])):
        joined = Labels.concatenate([labels[:2], second])
        assert joined.locate(np.array(["a", "b", "c"])).tolist() == [2, 0, -1, 1, 2]
