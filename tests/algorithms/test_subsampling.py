import numpy as np

from daskclust.algorithms.subsampling import select_balanced_subset


def test_balanced_subset_reduces_only_the_large_clusters():
    labels = np.repeat([0, 1, 2, -1], [5000, 1000, 7, 30])
    kept = select_balanced_subset(labels, 237)
    assert np.bincount(labels[kept] + 1).tolist() == [30, 100, 100, 7]
    assert (np.diff(kept) > 0).all()
