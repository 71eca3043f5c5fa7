import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.methods.snn.variants import compute_lower_quantile, run_splicing
from generators.papers import compute_best_f1, generate_rings
from generators.workloads import Workload
from tests.data import (
    BASE_CENTERS,
    generate_base,
    generate_blobs,
    is_same_partition,
    load_reference,
)

VARIANTS = ["density", "jarvis-patrick", "splicing"]
LINE = np.array([0, 1, 2.5, 4.5, 20, 21, 22.5, 24.5, 40])[:, None]


def assert_labels(labels, expected):
    assert is_same_partition(labels, expected)
    assert_array_equal(labels == -1, np.asarray(expected) == -1)


def fit_without_min_size(rows, **options):
    return dc.SNN(min_cluster_size=1, **options).fit_predict(rows)


def compute_snn_matrices(rows, n_neighbors):
    """Return the kNN adjacency matrix, and the matrix of shared-neighbour counts."""
    nearest = np.argsort(cdist(rows, rows), axis=1, kind="stable")[:, 1 : n_neighbors + 1]
    adjacency = np.zeros((len(rows), len(rows)), int)
    np.put_along_axis(adjacency, nearest, 1, axis=1)
    return adjacency.astype(bool), adjacency @ adjacency.T


def test_labels_match_worked_examples():
    jarvis_patrick, splicing = {"variant": "jarvis-patrick"}, {"variant": "splicing"}
    pairs = [0, 0, 0, 0, 1, 1, 1, 1]
    assert_labels(
        fit_without_min_size(LINE, n_neighbors=3, min_shared=2, **jarvis_patrick), [*pairs, 2]
    )
    assert_labels(
        fit_without_min_size(LINE, n_neighbors=3, min_shared=2, min_density=4), [*pairs, -1]
    )
    assert_labels(fit_without_min_size(LINE, n_neighbors=3, **splicing), [*pairs, 1])
    assert_labels(
        fit_without_min_size(LINE[:8], n_neighbors=2, min_shared=1, **jarvis_patrick),
        [0, 0, 1, 1, 2, 2, 3, 3],
    )
    assert_labels(fit_without_min_size(LINE[:8], n_neighbors=2, **splicing), pairs)


def test_labels_match_reference_implementations():
    reference = load_reference("snn")
    rows = np.array(reference["X"])
    cases = [("jarvis-patrick", case) for case in reference["jarvis_patrick"]]
    cases += [("splicing", case) for case in reference["smooth_splicing"]]
    for variant, case in [*cases, ("density", reference["snn_density"])]:
        options = {name: value for name, value in case.items() if not name.startswith("labels")}
        assert_labels(fit_without_min_size(rows, variant=variant, **options), case["labels"])


@pytest.mark.parametrize("seed", range(4))
def test_links_and_core_rows_follow_the_definition(seed):
    rows = np.random.default_rng(seed).normal(size=(300, 2 + seed))
    is_neighbor, shared = compute_snn_matrices(rows, 10)
    linked = is_neighbor & is_neighbor.T & (shared >= 5)
    options = {"n_neighbors": 10, "min_shared": 5}
    expected = connected_components(linked)[1]
    assert_labels(fit_without_min_size(rows, variant="jarvis-patrick", **options), expected)

    core = 1 + linked.sum(axis=1) >= 5
    expected = connected_components(linked & core & core[:, None])[1]
    scores = np.where(linked & core, shared, -1)[~core]
    expected[~core] = np.where(scores.max(axis=1) >= 0, expected[scores.argmax(axis=1)], -1)
    assert_labels(fit_without_min_size(rows, min_density=5, **options), expected)


@pytest.mark.parametrize("smoothness", [0, 1, 2, 3])
def test_splicing_follows_the_definition(smoothness):
    rows = np.random.default_rng(smoothness).uniform(size=(70, 2))
    shared, distance = compute_snn_matrices(rows, 4)[1], cdist(rows, rows)
    pairs = np.argwhere(np.triu(shared, 1)).tolist()
    forest, hops = np.zeros(shared.shape), np.where(np.eye(70), 0, np.inf)
    for a, b in sorted(pairs, key=lambda pair: (-shared[*pair], distance[*pair])):
        smooth = shared[a, hops[b] <= smoothness].all() and shared[b, hops[a] <= smoothness].all()
        if smooth and np.isinf(hops[a, b]):
            forest[a, b] = 1
            hops = shortest_path(forest, directed=False)
    labels = fit_without_min_size(rows, variant="splicing", n_neighbors=4, smoothness=smoothness)
    assert_labels(labels, connected_components(forest)[1])


@pytest.mark.parametrize("level", [0.1, 0.15, 0.25])
def test_quantiles_take_the_lower_value(level):
    for size in (1, 2, 7, 11, 500):
        counts = np.random.default_rng(size).integers(20, size=size)
        assert compute_lower_quantile(counts, level) == np.quantile(counts, level, method="lower")


@pytest.mark.parametrize("variant", VARIANTS[:2])
@pytest.mark.parametrize("seed", range(3))
def test_blobs_have_no_noise_rows(variant, seed):
    rows, truth = generate_base(seed=seed)
    assert_labels(dc.SNN(variant=variant).fit_predict(rows), truth)


@pytest.mark.parametrize("variant", VARIANTS)
def test_new_rows_take_the_labels_of_a_sample(variant):
    rows, truth = make_moons(20_000, noise=0.05, random_state=0)
    model = dc.SNN(variant=variant, sample_size=4000).fit(rows)
    assert model.n_clusters_ == 2 and set(model.labels_) <= {-1, 0, 1}
    assert adjusted_rand_score(truth, model.labels_) >= 0.98
    assert_array_equal(model.predict(model.sample_.rows), model.model_.fit.arrays["point_labels"])
    assert_array_equal(model.predict([[50, 50], [np.nan, 0]]), [-1, -2])


@pytest.mark.parametrize(
    ("radii", "noise"), [((1, 2, 3), 0), ((1, 2, 3), 0.01), ((1, 2, 3), 0.1), ((3, 2, 1), 0.05)]
)
def test_rings_of_very_unequal_size_are_recovered(radii, noise):
    rows, truth = generate_rings(1_000_000, radii, noise, seed=7)
    assert compute_best_f1(truth, dc.SNN().fit_predict(rows)).min() >= 0.97


def test_skewed_classes_in_sixteen_columns_are_recovered():
    rows, truth = Workload(500_000, 16, 32, 1000).generate_data()
    model = dc.SNN().fit(rows)
    assert model.n_clusters_ == 32 and compute_best_f1(truth, model.labels_).min() > 0.95
    assert np.mean(model.labels_ == -1) < 1e-4


@pytest.mark.parametrize("options", [{}, {"sample_size": 2000, "n_clusters": 4}])
@pytest.mark.parametrize("seed", range(3))
def test_distant_group_of_fifty_rows_gets_a_cluster(options, seed):
    rows, truth = generate_blobs([*BASE_CENTERS, [300, 300, 0, 0]], [66_650] * 3 + [50], seed=seed)
    assert_labels(dc.SNN(random_state=seed, **options).fit_predict(rows), truth)


def test_border_points_do_not_form_a_cluster():
    for seed in range(12):
        rows, truth = generate_blobs(BASE_CENTERS[:, :2], 1000, seed=seed)
        assert_labels(dc.SNN().fit_predict(rows), truth)


def test_overlapping_blobs_are_split_at_the_density_minimum():
    rows, truth = generate_blobs([[0, 0], [5, 0]], 2000)
    assert adjusted_rand_score(truth, dc.SNN().fit_predict(rows)) > 0.9


def test_outliers_are_noise_unless_assigned():
    rows, truth = generate_base()
    rows = np.vstack([rows, [[60, 0, 0, 0], [0, 90, 0, 0], [-70, -70, 0, 0]]])
    assert_labels(dc.SNN().fit_predict(rows), [*truth, -1, -1, -1])
    model = dc.SNN(assign_noise=True).fit(rows)
    assert_labels(model.labels_, [*truth, 1, 2, 0])
    assert model.predict([[1e6, 0, 0, 0]]) == model.labels_[1000]


@pytest.mark.parametrize(("columns", "row_count"), [(3, 100_000), (5, 20_000), (10, 100_000)])
@pytest.mark.parametrize("seed", range(2))
def test_uniform_background_is_noise_and_forms_no_cluster(columns, row_count, seed):
    rows, truth = generate_blobs(20 * np.eye(3, columns), row_count // 3, seed=seed)
    outliers = np.random.default_rng(seed).uniform(-30, 50, (row_count // 50, columns))
    model = dc.SNN().fit(np.vstack([rows, outliers]))
    assert (
        model.n_clusters_ == 3 and compute_best_f1(truth, model.labels_[: len(rows)]).min() > 0.999
    )
    assert np.mean(model.labels_[len(rows) :] == -1) > 0.7


def test_sparse_ring_close_to_a_dense_one_is_not_noise():
    rows, truth = generate_rings(1_000_000, (2, 1, 3), 0.12, seed=3)
    assert compute_best_f1(truth, dc.SNN().fit_predict(rows)).min() >= 0.97


@pytest.mark.parametrize("seed", range(2))
def test_spurious_links_do_not_merge_classes_in_many_columns(seed):
    centers = np.random.default_rng(seed).normal(0, 0.55, (12, 200))
    rows, truth = generate_blobs(centers, 800, seed=seed)
    assert compute_best_f1(truth, dc.SNN().fit_predict(rows)).min() > 0.97


def test_one_dimensional_ring_is_not_split_beside_a_wider_one():
    rows, truth = generate_rings(1_000_000, (4, 6, 1.3), 0.005, seed=0)
    assert compute_best_f1(truth, dc.SNN().fit_predict(rows)).min() >= 0.97


def test_duplicating_rows_does_not_change_labels():
    rows = make_moons(300, noise=0.08, random_state=0)[0]
    expected = dc.SNN(min_shared=12).fit_predict(rows)
    assert_labels(dc.SNN(min_shared=12).fit_predict(rows.repeat(30, axis=0)), expected.repeat(30))


def test_duplicates_of_a_distant_row_form_a_cluster():
    rows, truth = generate_base()
    rows = np.vstack([rows, np.full((50, 4), 300)])
    assert_labels(dc.SNN().fit_predict(rows), [*truth, *[3] * 50])
    corners = np.repeat([[0, 0], [10, 0], [0, 10]], 40, axis=0)
    assert_labels(dc.SNN().fit_predict(corners), np.repeat([0, 1, 2], 40))


@pytest.mark.parametrize("variant", VARIANTS)
def test_constant_and_very_small_inputs_get_a_cluster(variant):
    model = dc.SNN(variant=variant).fit(np.ones((100, 3)))
    assert not model.labels_.any() and model.predict([[1, 1, 2]]) == -1
    for row_count in range(1, 12):
        rows = np.random.default_rng(row_count).normal(size=(row_count, 2))
        assert dc.SNN(variant=variant).fit(rows).n_clusters_ >= 1


def test_small_groups_of_a_small_input_are_separated():
    rows, truth = generate_base(rows_per_blob=7)
    assert_labels(dc.SNN().fit_predict(rows), truth)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_labels_are_scale_invariant(factor):
    rows, truth = generate_base()
    assert_labels(dc.SNN().fit_predict(rows * factor), truth)


def test_n_clusters_tunes_the_threshold():
    rows = np.random.default_rng(0).uniform(size=(400, 2))
    assert dc.SNN(variant="jarvis-patrick").fit(rows).n_clusters_ == 1
    expected = dc.SNN(variant="jarvis-patrick", min_shared=14).fit(rows).n_clusters_
    assert (
        expected > 1
        and dc.SNN(expected, variant="jarvis-patrick").fit(rows).n_clusters_ == expected
    )


def test_unattainable_n_clusters_warns_and_keeps_the_groups():
    rows, truth = generate_base()
    with pytest.warns(dc.ClusterWarning, match="found 3 clusters, not n_clusters=2"):
        assert_labels(dc.SNN(2).fit_predict(rows), truth)


def test_errors_name_the_option():
    with pytest.raises(dc.FitError, match=r"Every row is noise.*min_shared=20"):
        dc.SNN(min_shared=20).fit(generate_base()[0])
    with pytest.raises(dc.InputError, match="'splicing' does not support n_clusters=3"):
        dc.SNN(3, variant="splicing").fit(generate_base()[0])
    with pytest.raises(dc.MemoryBudgetError, match="n_neighbors"):
        run_splicing(np.zeros((1000, 1)), np.zeros((1000, 1), np.int32), 1, memory=10**6)


@pytest.mark.parametrize(("columns", "degrees_of_freedom"), [(12, 3), (30, 3), (30, 5)])
def test_minor_modes_of_heavy_tails_do_not_form_clusters(columns, degrees_of_freedom):
    rng = np.random.default_rng(0)
    rows, truth = generate_blobs(rng.normal(0, 20 / columns**0.5, (4, columns)), 15_000, seed=1)
    model = dc.SNN().fit(rows + 0.6 * rng.standard_t(degrees_of_freedom, rows.shape))
    assert model.n_clusters_ == 4
    assert adjusted_rand_score(truth, model.labels_) > 0.995
