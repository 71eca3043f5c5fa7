"""Affinity propagation through the public API."""

import dask.array as da
import numpy as np
import pytest
import zarr

import daskclust as dc
from generators.workloads import Workload
from tests.data import (
    BASE_CENTERS,
    generate_base,
    generate_blobs,
    generate_skewed_classes,
    is_same_partition,
)


@pytest.mark.parametrize("seed", range(10))
def test_every_one_of_five_skewed_classes_is_found(seed):
    rows, truth = generate_skewed_classes(seed)
    labels = dc.AffinityPropagation(5, random_state=seed).fit_predict(rows)
    assert min(dc.metrics.class_f1(truth, labels).values()) >= 0.98


@pytest.mark.parametrize("seed", range(4))
def test_far_rare_group_survives(seed):
    centers = [*BASE_CENTERS, [300, 300, 0, 0]]
    rows, truth = generate_blobs(centers, [66_650] * 3 + [50], seed=seed, dtype=np.float32)
    order = np.random.default_rng(seed).permutation(len(rows)) if seed % 2 else slice(None)
    model = dc.AffinityPropagation(4, sample_size=2000, random_state=seed).fit(rows[order])
    assert is_same_partition(model.labels_, truth[order])


@pytest.mark.parametrize("n_clusters", [None, 2])
def test_indices_are_rows_of_the_input(n_clusters):
    rows, _ = generate_base(3000)
    rows[::50, 1] = np.nan
    model = dc.AffinityPropagation(n_clusters, sample_size=300, scale="standard")
    labels = np.asarray(model.fit(da.from_array(rows, chunks=(700, 4))).labels_)
    np.testing.assert_allclose(rows[model.cluster_centers_indices_], model.cluster_centers_)
    assert np.array_equal(labels[model.cluster_centers_indices_], np.arange(model.n_clusters_))
    assert np.array_equal(labels[model.exemplar_indices_], model.exemplar_labels_)
    assert len(model.merge_scores_) == len(model.exemplar_indices_) - model.n_clusters_


@pytest.mark.parametrize("n_clusters", [None, 2])
def test_saved_model_keeps_its_exemplars(tmp_path, n_clusters):
    rows, _ = generate_base(100)
    model = dc.AffinityPropagation(n_clusters).fit(rows)
    model.save(tmp_path / "model.zarr")
    loaded = dc.load(tmp_path / "model.zarr")
    assert np.array_equal(loaded.predict(rows), model.labels_)
    assert np.array_equal(loaded.cluster_centers_indices_, model.cluster_centers_indices_)
    assert np.array_equal(loaded.merge_scores_, model.merge_scores_)
    assert loaded.preference_ == model.preference_


def test_compact_classes_in_many_columns_do_not_merge_before_diffuse_ones_are_complete():
    rows, truth = Workload(20_000, 128, 64, 10).generate_data()
    labels = dc.AffinityPropagation(64, preference=-350, sample_size=1000).fit_predict(rows)
    assert dc.metrics.classes_found(truth, labels) >= 58


def test_cosine_compares_directions():
    rows, truth = generate_blobs(np.eye(3) * 20, 100)
    rows *= np.random.default_rng(0).lognormal(sigma=2, size=(300, 1))
    assert is_same_partition(dc.AffinityPropagation(3, metric="cosine").fit_predict(rows), truth)


def test_large_input_is_labelled_within_a_memory_limit(tmp_path):
    rows, truth = generate_base(70_000)
    np.save(tmp_path / "rows.npy", rows)
    paths = tmp_path / "rows.npy", tmp_path / "result.zarr"
    with pytest.raises(dc.MemoryBudgetError, match=r"GB.*sample_size to [\d,]+ or fewer"):
        dc.cluster(*paths, method="ap", sample_size=100_000, memory="1GB")
    dc.cluster(*paths, method="ap", memory="1GB")
    table = dc.metrics.contingency_table(truth, zarr.open_group(paths[1], mode="r")["labels"])
    assert table.n_rows == len(rows)
    assert len(table.counts) == len(table.clusters)  # no cluster spans two blobs


def test_too_few_iterations_are_reported():
    rows, truth = (part[::10] for part in generate_base())
    with pytest.warns(dc.ClusterWarning, match="max_iter=2"):
        model = dc.AffinityPropagation(max_iter=2).fit(rows)
    assert not model.converged_
    assert 1 < model.n_clusters_ < 30
    model = dc.AffinityPropagation(preference=-2000, damping=0.9, max_iter=1000).fit(rows)
    assert model.converged_
    assert is_same_partition(model.labels_, truth)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_copies_give_one_cluster_per_point(dtype):
    rows, truth = generate_blobs([[0, 0], [10, 0], [0, 10]], 40, noise=0, dtype=dtype)
    for seed in range(10):
        model = dc.AffinityPropagation(preference=-10, random_state=seed).fit(rows)
        assert is_same_partition(model.labels_, truth)


def test_a_whole_input_in_many_columns_merges_into_its_classes():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(6), [500, 300, 150, 80, 50, 30])
    spread = np.array([1.4, 0.6, 1.2, 0.7, 1, 0.6])[truth, None]
    rows = rng.normal(size=(6, 200))[truth] + spread * rng.normal(size=(len(truth), 200))
    assert is_same_partition(dc.AffinityPropagation(n_clusters=6).fit_predict(rows), truth)
