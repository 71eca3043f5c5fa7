from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_moons
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture

import daskclust as dc
from daskclust.predictors import validate_fit
from tests.data import generate_base, is_same_partition


@pytest.mark.parametrize(
    "estimator",
    [HDBSCAN(50, copy=True), GaussianMixture(3), DBSCAN(eps=4), AgglomerativeClustering(3)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_sample_labels_are_extended_to_all_rows(estimator):
    rows, truth = generate_base(10_000)
    model = dc.SampledClusterer(estimator, sample_size=1000).fit(da.from_array(rows, (7000, 4)))
    assert isinstance(model.labels_, da.Array) and is_same_partition(model.labels_, truth)
    assert model.estimator_.n_features_in_ == 4 and not hasattr(estimator, "n_features_in_")


def test_small_input_gets_the_labels_of_the_estimator():
    rows = make_moons(500, noise=0.1, random_state=0)[0]
    expected = DBSCAN(eps=0.1).fit_predict(rows)
    model = dc.SampledClusterer(DBSCAN(eps=0.1)).fit(rows)
    assert is_same_partition(model.labels_, expected) and (expected == -1).any()
    assert_array_equal(model.labels_ == -1, expected == -1)
    assert model.predict([[50, 50]]) == -1


def test_rows_take_the_label_of_their_nearest_sample_row():
    rows = np.random.default_rng(0).uniform(size=(5000, 3))
    model = dc.SampledClusterer(AgglomerativeClustering(5), sample_size=600).fit(rows)
    new = np.vstack([rows, [[50, 50, 50]]])
    distance, nearest = KDTree(model.sample_.rows).query(new)
    assert is_same_partition(model.predict(new), model.estimator_.labels_[nearest])
    assert_allclose(model.distances(new), distance)


def test_random_state_is_passed_to_an_unseeded_estimator():
    rows = np.random.default_rng(0).uniform(size=(500, 2))
    first, second = (dc.SampledClusterer(KMeans(9), random_state=5).fit(rows) for _ in range(2))
    assert_array_equal(first.labels_, second.labels_)
    assert dc.SampledClusterer(KMeans(random_state=3)).fit(rows).estimator_.random_state == 3


def test_loaded_model_predicts_without_the_estimator(tmp_path):
    rows = generate_base()[0]
    model = dc.SampledClusterer(GaussianMixture(3), scale="range", sample_size=500).fit(rows)
    model.save(tmp_path / "model.zarr")
    loaded = dc.load(tmp_path / "model.zarr")
    assert_array_equal(loaded.predict(rows), model.labels_)
    with pytest.raises(dc.InputError, match="loaded model has none"):
        loaded.fit(rows)


@pytest.mark.parametrize("estimator", [Ridge(), KMeans, "hdbscan", IsolationForest()])
def test_estimator_that_is_not_a_clusterer_is_rejected(estimator):
    with pytest.raises(dc.InputError, match="clusterer"):
        dc.SampledClusterer(estimator).fit(generate_base()[0])


def test_sample_that_is_all_noise_raises():
    with pytest.raises(dc.FitError, match="sample rows noise"):
        dc.SampledClusterer(DBSCAN(eps=1e-6)).fit(generate_base()[0])


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("points", lambda points: points[:, 1:]),
        ("points", lambda points: points * np.nan),
        ("point_labels", lambda labels: labels[1:]),
        ("point_labels", lambda labels: labels + 1),
        ("point_labels", lambda labels: labels - 2),
        ("point_labels", lambda labels: labels / 2),
        ("reach", lambda reach: reach[1:]),
        ("reach", lambda reach: reach * np.nan),
    ],
)
def test_corrupt_point_arrays_are_rejected(name, corrupt):
    fit = dc.SNN().fit(generate_base(100)[0]).model_.fit
    validate_fit(fit, 4)
    with pytest.raises(ValueError, match=r"point|reach"):
        validate_fit(replace(fit, arrays={**fit.arrays, name: corrupt(fit.arrays[name])}), 4)
