import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.core.model import Sample
from daskclust.methods.tree.cuts import build_density_tree, cut_tree
from daskclust.methods.tree.graph import build_connected_graph
from daskclust.methods.tree.kernels import rank_balanced_edges
from tests.data import generate_blobs, is_same_partition
from tests.methods.shapes import generate_rings

CUTS = ("valleys", "balanced", "longest")


@pytest.mark.parametrize("cut", CUTS)
def test_rings_are_recovered(cut):
    rows, truth = generate_rings([500, 600, 700])
    assert is_same_partition(dc.SpanningTree(3, cut=cut).fit_predict(rows), truth)


@pytest.mark.parametrize("n_clusters", [2, 5, 12])
def test_longest_cut_equals_single_linkage(n_clusters):
    rows, _ = generate_blobs(np.random.default_rng(1).uniform(0, 200, (12, 3)), 30)
    expected = fcluster(linkage(rows, "single"), n_clusters, "maxclust")
    assert is_same_partition(dc.SpanningTree(n_clusters, cut="longest").fit_predict(rows), expected)


def compute_reference_order(edges, inequality):
    component, remaining, order = np.arange(len(edges) + 1), list(range(len(edges))), []
    while remaining:
        size = np.bincount(component)
        sizes = size[size > 0]
        gini = np.abs(sizes[:, None] - sizes).sum() / 2 / ((len(sizes) - 1) * sizes.sum())
        incident = (edge for edge in remaining if size[component[edges[edge]]].min() == sizes.min())
        order.append(next(incident) if gini > inequality else remaining[0])
        remaining.remove(order[-1])
        component[component == component[edges[order[-1], 0]]] = component[edges[order[-1], 1]]
    return order


@pytest.mark.parametrize("inequality", [0.0, 0.13, 0.31, 0.71, 1.0])
def test_balanced_order_follows_its_definition(inequality):
    rng = np.random.default_rng(0)
    edges = rng.permutation([(row, rng.integers(row)) for row in range(1, 150)]).astype(np.int32)
    order = np.empty(len(edges), np.int32)
    rank_balanced_edges(edges, inequality, order)
    assert order.tolist() == compute_reference_order(edges, inequality)


def test_density_cut_ignores_outliers_and_keeps_a_small_group():
    rows, truth = generate_blobs([[0, 0], [6, 0], [0, 15]], [1000, 1000, 30])
    outliers = np.random.default_rng(0).uniform(-200, 200, (10, 2))
    labels = dc.SpanningTree(3).fit_predict(np.vstack([rows, outliers]))[: len(rows)]
    assert dc.metrics.classes_found(truth, labels) == 3


def test_rounded_rows_do_not_form_density_modes():
    rows, truth = generate_blobs([[0, 0], [10, 0], [0, 10]], 1500, noise=1.5)
    assert adjusted_rand_score(truth, dc.SpanningTree(3).fit_predict(rows.round())) > 0.97


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("n_clusters", [1, 2, 20, 25])
def test_duplicate_rows_share_a_label_with_the_requested_cluster_count(cut, n_clusters):
    rows = np.repeat(np.indices((5, 5)).reshape(2, -1).T, 12, axis=0).astype(float)
    labels = dc.SpanningTree(n_clusters, cut=cut).fit_predict(rows).reshape(25, 12)
    assert len(np.unique(labels)) == n_clusters
    assert (labels == labels[:, :1]).all()


def test_isolated_group_is_scored_by_its_weight():
    rows, truth = generate_blobs([[0, 0], [20, 0], [300, 300]], [1000, 1000, 5])
    sample = Sample(rows, np.arange(len(rows)), np.where(truth == 2, 10.0, 100.0), whole=False)
    tree = build_density_tree(build_connected_graph(sample, 10, threads=1), 10)
    assert is_same_partition(cut_tree(tree.edges, 3), truth)
    assert tree.z_scores[-2] > 5
