import numpy as np
import pytest

from daskclust.algorithms.outliers import flag_outliers

ROWS = np.array([0.0, 1, 50, 51, 52, 100, 200])[:, None]


@pytest.mark.parametrize(
    ("n_neighbors", "max_ignored", "expected"),
    [(2, 0, [5, 6]), (2, 1, [5, 6]), (2, 2, []), (3, 0, [2, 3, 4, 5, 6]), (10, 0, [2, 3, 4, 5, 6])],
)
def test_far_rows_with_few_neighbors_are_flagged(n_neighbors, max_ignored, expected):
    is_outlier = flag_outliers(ROWS, ROWS[:, 0] > 10, 25, n_neighbors, 1, max_ignored)
    assert np.flatnonzero(is_outlier).tolist() == expected
