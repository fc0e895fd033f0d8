import numpy as np
import pytest

from shrinkwise.summaries.histogram import Histogram


@pytest.mark.parametrize("span", [5, 5000])
def test_parts_add_up_to_the_whole_whether_cells_are_dense_or_sparse(rng, span):
    coordinates, values = rng.normal(0, span, (3, 2000)), rng.normal(size=2000)
    whole = Histogram.of(coordinates, {"x": values})
    parts = Histogram.of(coordinates[:, :3], {"x": values[:3]}) + Histogram.of(
        coordinates[:, 3:], {"x": values[3:]}
    )
    np.testing.assert_array_equal([parts.keys, parts.counts], [whole.keys, whole.counts])
    np.testing.assert_allclose(parts.sums, whole.sums)


def test_a_far_row_keeps_a_cell_of_its_own():
    values = np.array([0.1, 0.3, 1e30])
    histogram = Histogram.of([values], {"x": values})
    assert histogram.counts.tolist() == [2, 1]
    np.testing.assert_allclose(histogram.means["x"], [0.2, 1e30])
