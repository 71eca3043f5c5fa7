import json

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from generators.shapes import iter_shape_sets
from generators.workloads import Workload
from tests.data import (
    BASE_CENTERS,
    generate_base,
    generate_blobs,
    get_public_path,
    is_same_partition,
)
from tests.methods.shapes import generate_rings, generate_slanted_gaussians, generate_spirals

ESTIMATORS = {"kmeans": dc.KMeans, "mixture": dc.GaussianMixture, "tree": dc.SpanningTree}


def generate_mixed_units():
    rows, truth = generate_blobs([[0, 0, 0], [0, 9, 0], [0, 0, 9]], 2000)
    return rows * [1000, 1, 0.01], truth


@pytest.mark.parametrize(
    ("data", "method"),
    [
        (generate_base(2000), "kmeans"),
        (generate_slanted_gaussians(2000), "mixture"),
        (generate_rings([2000, 2000, 2000]), "tree"),
        (generate_mixed_units(), "kmeans"),
    ],
)
@pytest.mark.parametrize("n_clusters", [None, 3])
def test_selected_method_and_options_reproduce_the_labels(data, method, n_clusters):
    rows, truth = data
    model = dc.AutoCluster(n_clusters, sample_size=1500, random_state=5).fit(rows)
    choice = json.loads(json.dumps(model.choice_))
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    assert (choice["method"], choice["options"]["scale"]) == (method, "auto")
    assert [row["method"] for row in model.candidates_ if row["chosen"]] == [method]
    assert (ESTIMATORS[method](**choice["options"]).fit_predict(rows) == model.labels_).all()


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize(
    "shape", [(1, 2), (2, 1), (15, 3), (200, 2), (200, 100), (2000, 8), (50_000, 1), (50_000, 3)]
)
def test_unimodal_data_form_one_cluster(distribution, shape):
    rows = getattr(np.random.default_rng(0), distribution)(size=shape)
    assert dc.AutoCluster().fit(rows).n_clusters_ == 1


@pytest.mark.parametrize(
    "transform",
    [np.exp, np.round, np.zeros_like, lambda rows: rows[:400].repeat(6, axis=0)],
    ids=["skewed", "rounded", "constant", "repeated"],
)
def test_skew_and_ties_do_not_create_clusters(transform):
    rows = transform(np.random.default_rng(0).normal(size=(3000, 3)))
    assert dc.AutoCluster().fit(rows).n_clusters_ == 1


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("seed", range(2))
def test_unimodal_data_in_two_columns_are_not_split(distribution, seed):
    rows = getattr(np.random.default_rng(seed), distribution)(size=(10_000, 2))
    assert dc.AutoCluster().fit(rows).n_clusters_ == 1


@pytest.mark.parametrize(("n_clusters", "turns"), [(None, 1), (3, 1.3)])
def test_sparse_spirals_are_recovered(n_clusters, turns):
    rows, truth = generate_spirals(turns)
    assert is_same_partition(dc.AutoCluster(n_clusters).fit_predict(rows), truth)


@pytest.mark.parametrize(
    ("name", "min_score"),
    [
        ("core_in_a_shell_1", 0.99),
        ("smile_1", 0.99),
        ("waves_7", 0.99),
        ("overlapping_ellipses_6", 0.7),
    ],
)
def test_groups_with_shallow_density_minima_are_recovered(name, min_score):
    rows, truth = next(data for set_name, *data in iter_shape_sets("tuning") if set_name == name)
    assert adjusted_rand_score(truth, dc.AutoCluster().fit_predict(rows)) > min_score


def test_one_ring_is_one_cluster():
    assert dc.AutoCluster().fit(generate_rings([50_000], noise=0.1)[0]).n_clusters_ == 1


def test_three_skewed_rings_are_recovered():
    rows, truth = generate_rings([900_000, 95_000, 5_000])
    assert is_same_partition(dc.AutoCluster().fit_predict(rows), truth)


def test_distant_group_of_fifty_rows_gets_a_cluster():
    rows, truth = generate_blobs(
        [*BASE_CENTERS, [300, 300, 0, 0]], [66_650] * 3 + [50], dtype=np.float32
    )
    assert is_same_partition(dc.AutoCluster().fit_predict(rows), truth)


def test_skewed_classes_are_recovered():
    rows, truth = Workload(500_000, 16, 32, 1000).generate_data()
    model = dc.AutoCluster().fit(rows)
    assert dc.metrics.classes_found(truth, model.labels_) >= 30
    assert model.n_clusters_ <= 36


@pytest.mark.parametrize(
    "data",
    [
        make_moons(800, noise=0.08, random_state=0),
        generate_blobs(4.5 * np.indices((4, 4)).reshape(2, -1).T, 150),
        generate_blobs(np.random.default_rng(0).normal(scale=0.7, size=(6, 50)), 250),
        (np.repeat([[0, 0], [10, 0], [0, 10]], 40, axis=0), np.repeat([0, 1, 2], 40)),
    ],
    ids=["moons", "overlapping", "many columns", "three points"],
)
def test_cluster_count_equals_the_group_count(data):
    rows, truth = data
    model = dc.AutoCluster().fit(rows)
    assert model.n_clusters_ == truth.max() + 1
    assert adjusted_rand_score(truth, model.labels_) > 0.85


@pytest.mark.parametrize(("factor", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_labels_are_invariant_to_scale_and_offset(factor, offset):
    rows, truth = generate_base(150)
    assert is_same_partition(dc.AutoCluster().fit_predict(rows * factor + offset), truth)


def test_cosine_metric_groups_directions():
    rows, truth = generate_blobs(10 * np.eye(4), 300)
    rows *= np.random.default_rng(0).lognormal(sigma=2, size=(len(rows), 1))
    assert is_same_partition(dc.AutoCluster(metric="cosine").fit_predict(rows), truth)


def test_explicit_scale_is_used():
    rows, truth = generate_mixed_units()
    model = dc.AutoCluster(scale="robust", sample_size=1000).fit(rows)
    assert model.choice_["options"]["scale"] == "robust"
    assert adjusted_rand_score(truth, model.labels_) > 0.99


@pytest.mark.parametrize(("is_count_given", "min_score"), [(True, 0.81), (False, 0.75)])
def test_mean_score_on_the_public_shapes(is_count_given, min_score):
    scores = []
    for path in sorted(get_public_path("shapes").glob("*.npz")):
        with np.load(path) as archive:
            rows, truth = archive["X"], archive["y"]
        labels = dc.AutoCluster(int(truth.max()) + 1 if is_count_given else None).fit_predict(rows)
        scores.append(dc.metrics.adjusted_rand_score(truth, labels))
    assert np.mean(scores) >= min_score
