import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.methods.expansion.kernels import UNLABELLED, expand_all_clusters
from generators.papers import FUZZY_SETS
from tests.data import (
    BASE_CENTERS,
    generate_base,
    generate_blobs,
    is_same_partition,
    load_reference,
)


@pytest.mark.parametrize("name", FUZZY_SETS)
def test_scores_match_the_paper(name):
    case = FUZZY_SETS[name]
    for options in ({"delta": case.delta, "min_pts": 2}, {}):
        labels = dc.NeighborFuzzyCMeans(case.class_count, m=2, **options).fit_predict(case.rows)
        assert adjusted_rand_score(case.truth, labels) == pytest.approx(case.nne_fc_ari, abs=1e-4)


@pytest.mark.parametrize("name", ["blobs50", "moons20", "moons400"])
def test_scores_match_a_reference_implementation(name):
    case = load_reference("fuzzy")[name]
    for key, options in (("nne_fc", {"delta": case["delta"], "min_pts": 2}), ("nne_fc_auto", {})):
        labels = dc.NeighborFuzzyCMeans(case["n_clusters"], m=2, **options).fit_predict(case["X"])
        assert adjusted_rand_score(case["y"], labels) == pytest.approx(case["ari"][key], abs=1e-5)


@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize(("delta", "min_pts"), [(0, 1), (0.05, 2), (0.08, 6), (0.3, 1000)])
def test_expansion_by_radius_follows_the_definition(delta, min_pts):
    rows = np.random.default_rng(min_pts).uniform(size=(200, 2))
    to_centers = cdist(dc.FuzzyCMeans(4).fit(rows).cluster_centers_, rows)
    expected = np.full(200, -1)
    for center in np.argsort(to_centers.min(axis=1)):
        within = cdist(rows, rows) <= to_centers[center].min() + delta
        reached = (np.arange(200) == to_centers[center].argmin()) & (expected < 0)
        while reached.any():
            expected[reached] = center
            reached = within[reached & (within.sum(axis=1) >= min_pts)].any(axis=0) & (expected < 0)
    expected = np.where(expected < 0, to_centers.argmin(axis=0), expected)
    model = dc.NeighborFuzzyCMeans(4, delta=delta, min_pts=min_pts)
    assert is_same_partition(model.fit_predict(rows), expected)


@pytest.mark.parametrize("seeds", [[0, 1, 2], [5, 78, 79], [10, 40]])
def test_concurrent_expansion_takes_the_minimum_cost_step(seeds):
    rng = np.random.default_rng(seeds[0])
    rows, core, scale = rng.normal(size=(80, 3)), rng.uniform(0, 1, 80), rng.uniform(1, 2, 80)
    cost = np.maximum(cdist(rows, rows, "sqeuclidean"), core[:, None])
    cost *= np.maximum(scale, scale[:, None])
    labels = np.full(80, UNLABELLED, np.int32)
    labels[seeds] = range(len(seeds))
    expected = labels.copy()
    while (expected < 0).any():
        steps = np.where((expected >= 0)[:, None] & (expected < 0), cost, np.inf)
        row, source = divmod(steps.T.argmin(), 80)
        expected[row] = expected[source]
    expand_all_clusters(rows.T.copy(), np.array(seeds), core, scale, labels)
    assert_array_equal(labels, expected)


@pytest.mark.parametrize("noise", [0.05, 0.1])
def test_two_moons_of_a_million_rows_are_recovered(noise):
    rows, truth = make_moons(1_000_000, noise=noise, random_state=3)
    assert adjusted_rand_score(truth, dc.NeighborFuzzyCMeans(2).fit_predict(rows)) >= 0.99


@pytest.mark.parametrize("seed", range(3))
def test_distant_group_of_fifty_rows_gets_a_cluster(seed):
    rows, truth = generate_blobs([*BASE_CENTERS, [300, 300, 0, 0]], [66_650] * 3 + [50], seed=seed)
    model = dc.NeighborFuzzyCMeans(4, sample_size=2000, random_state=seed)
    assert is_same_partition(model.fit_predict(rows), truth)


def test_memberships_equal_those_of_fuzzy_c_means():
    rows, truth = generate_blobs(BASE_CENTERS, [300, 500, 400])
    model = dc.NeighborFuzzyCMeans(3).fit(rows)
    assert is_same_partition(model.labels_, truth)
    assert_allclose(model.predict_proba(rows), dc.FuzzyCMeans(3).fit(rows).predict_proba(rows))


def test_delta_that_empties_clusters_warns():
    with pytest.warns(dc.ClusterWarning, match="Only 1 of 3 clusters.*delta=100"):
        model = dc.NeighborFuzzyCMeans(3, delta=100).fit(generate_base()[0])
    assert model.n_clusters_ == 1 and not model.converged_


@pytest.mark.parametrize("min_pts", [1, "auto", 1000])
def test_duplicate_rows_are_clustered_at_the_bounds_of_min_pts(min_pts):
    rows = np.repeat([[0, 0], [10, 0], [0, 10]], 40, axis=0)
    labels = dc.NeighborFuzzyCMeans(3, min_pts=min_pts).fit_predict(rows)
    assert is_same_partition(labels, np.repeat([0, 1, 2], 40))
    assert not dc.NeighborFuzzyCMeans(1, min_pts=min_pts).fit_predict(rows[:1]).any()


def test_group_smaller_than_min_pts_keeps_all_its_rows():
    rows, truth = generate_blobs([[0, 0], [20, 0], [300, 300]], [600, 600, 7])
    assert is_same_partition(dc.NeighborFuzzyCMeans(3).fit_predict(rows), truth)
