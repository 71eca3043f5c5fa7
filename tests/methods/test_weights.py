"""sample_weight in the methods that work on a neighbour graph or wrap another clusterer."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_moons

import daskclust as dc
from tests.data import is_same_partition

ESTIMATORS = {
    "auto": dc.AutoCluster,
    "snn": lambda **options: dc.SNN(assign_noise=True, **options),
    "tree": lambda **options: dc.SpanningTree(2, **options),
    "sampled": lambda **options: dc.SampledClusterer(
        AgglomerativeClustering(2, linkage="single"), **options
    ),
}
ROWS, TRUTH = make_moons(3000, noise=0.05, random_state=0)


@pytest.mark.parametrize("sample_size", [None, 800])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_equal_weights_give_the_unweighted_labels(name, sample_size):
    # Groups of three rows are clusters only if a weight counts them as more.
    small_groups = np.repeat([[5.0, 5], [-5, 5]], 3, axis=0) + np.arange(6)[:, None] / 100
    rows = np.vstack([ROWS, small_groups])
    estimator = ESTIMATORS[name](sample_size=sample_size)
    expected = estimator.fit_predict(rows)
    for weight in 0.001, 1000.0:
        labels = estimator.fit_predict(rows, sample_weight=np.full(len(rows), weight))
        np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_centers_are_weighted_means(name):
    weights = np.exp(ROWS[:, 0] / 2)
    model = ESTIMATORS[name]().fit(ROWS, sample_weight=weights)
    assert is_same_partition(model.labels_, TRUTH)
    members = [model.labels_ == label for label in range(2)]
    expected = [np.average(ROWS[mask], axis=0, weights=weights[mask]) for mask in members]
    np.testing.assert_allclose(model.cluster_centers_, expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_inertia_is_weighted(name):
    weights = np.random.default_rng(0).uniform(5, 10, len(ROWS))
    model = ESTIMATORS[name](sample_size=800).fit(ROWS, sample_weight=weights)
    assert model.inertia_ == pytest.approx(weights @ model.distances(ROWS) ** 2)
    assert model.inertia_ > 0


@pytest.mark.parametrize("name", ESTIMATORS)
def test_rows_of_weight_zero_do_not_affect_the_fit(name):
    rows = np.vstack([ROWS, ROWS[:300] + 20])
    model = ESTIMATORS[name]().fit(rows, sample_weight=np.repeat([1, 0], [len(ROWS), 300]))
    expected = ESTIMATORS[name]().fit(ROWS)
    np.testing.assert_array_equal(model.labels_[: len(ROWS)], expected.labels_)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)


def test_snn_weights_equal_repeated_rows():
    rows = np.vstack([ROWS, [[5, 5], [5.01, 5]]])
    counts = np.append(np.random.default_rng(0).choice([1, 1, 1, 2, 3], len(ROWS)), [20, 20])
    model = dc.SNN().fit(rows, sample_weight=counts)
    expected = dc.SNN().fit(np.repeat(rows, counts, axis=0)).predict(rows)
    assert is_same_partition(model.labels_, expected)
    assert model.labels_[-1] == 2
    assert dc.SNN().fit_predict(rows)[-1] == -1


@pytest.mark.parametrize("name", ["auto", "tree"])
def test_heavy_rows_count_as_a_cluster(name):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(1000, 2)), rng.normal(30, 0.1, size=(4, 2))])
    model = ESTIMATORS[name]().fit(rows, sample_weight=np.repeat([1, 100], [1000, 4]))
    np.testing.assert_array_equal(model.labels_, np.repeat([0, 1], [1000, 4]))


def test_wrapped_clusterer_receives_the_weights():
    weights = np.where(TRUTH == 0, 3.0, 0.01)
    clusterer = DBSCAN(eps=0.15, min_samples=10)
    labels = dc.SampledClusterer(clusterer).fit_predict(ROWS, sample_weight=weights)
    np.testing.assert_array_equal(labels, clusterer.fit_predict(ROWS, sample_weight=weights))
    np.testing.assert_array_equal(labels, -TRUTH)
