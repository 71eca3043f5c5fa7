import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import complete, cut_tree, ward
from scipy.spatial.distance import pdist, squareform

from daskclust.algorithms.agglomeration import MicroClusters, merge_by_criterion, merge_by_ward
from tests.data import is_same_partition


@pytest.mark.parametrize("target", [1, 2, 7, 59])
def test_merging_single_rows_equals_scipy(target):
    rows = np.random.default_rng(target).normal(size=(60, 3))
    singletons = MicroClusters(rows, np.ones(60), np.zeros(60), np.ones(60))
    merged, merges = merge_by_ward(singletons, target, 1, 0, np.inf)
    labels = cut_tree(ward(rows), target).ravel()
    groups = sorted((rows[labels == c] for c in set(labels)), key=lambda group: group[:, 0].mean())
    order = np.argsort(merged.means[:, 0])
    assert_allclose(merged.means[order], [group.mean(axis=0) for group in groups])
    assert_allclose(merged.variance[order], [group.var(axis=0).sum() for group in groups])
    assert_allclose(merged.effective_size[order], [len(group) for group in groups])
    assert is_same_partition(merges.labels, labels)
    assert_allclose(merges.costs, ward(rows)[: 60 - target, 2] ** 2 / 2)


class CompleteLinkage:
    def __init__(self, rows):
        self.distances = squareform(pdist(rows))
        np.fill_diagonal(self.distances, np.inf)

    def compute_costs(self, cluster):
        return self.distances[cluster]

    def merge(self, kept, removed):
        self.distances[kept] = self.distances[:, kept] = self.distances[[kept, removed]].max(axis=0)
        self.distances[:, removed] = np.inf


@pytest.mark.parametrize("target", [1, 7, 60])
def test_merging_by_a_custom_criterion_equals_scipy(target):
    rows = np.random.default_rng(target).normal(size=(60, 3))
    merges = merge_by_criterion(CompleteLinkage(rows), 60, target)
    assert is_same_partition(merges.labels, cut_tree(complete(rows), target))
    assert_allclose(merges.costs, complete(rows)[: 60 - target, 2])
