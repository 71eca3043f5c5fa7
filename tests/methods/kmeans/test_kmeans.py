from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc
from generators.workloads import WORKLOADS, Workload
from tests.data import generate_base, is_same_partition, load_public_set, write_zarr
from tests.stores import create_counted_array

SQUARE = np.random.default_rng(0).random((3000, 2))


def compute_inertia(rows, model, weight=1):
    gaps = rows.astype(np.float64) - model.cluster_centers_[np.asarray(model.labels_)]
    return (weight * (gaps**2).sum(axis=1)).sum()


@pytest.mark.parametrize("sample_size", [None, 500])
@pytest.mark.parametrize("wrap", [np.asarray, lambda rows: da.from_array(rows, chunks=700)])
def test_inertia_and_sizes_cover_all_rows(sample_size, wrap):
    model = dc.KMeans(8, sample_size=sample_size).fit(wrap(SQUARE))
    assert model.inertia_ == pytest.approx(compute_inertia(SQUARE, model), rel=1e-9)
    assert 60 < model.inertia_ < 72
    assert_array_equal(model.cluster_sizes_, np.bincount(np.asarray(model.labels_)))


def test_a_whole_input_gives_lloyds_result():
    start = SQUARE[:8]
    model = dc.KMeans(8, init=start).fit(SQUARE)
    reference = sklearn.cluster.KMeans(8, init=start, n_init=1, tol=0).fit(SQUARE)
    assert is_same_partition(model.labels_, reference.labels_)
    assert model.inertia_ == pytest.approx(reference.inertia_)


def test_given_centers_are_in_the_inputs_units():
    rows, truth = generate_base()
    rows += 1000
    with pytest.warns(dc.ClusterWarning, match="max_iter"):
        stopped = dc.KMeans(8, init=SQUARE[:8], max_iter=1).fit(SQUARE)
    assert not stopped.converged_
    assert stopped.inertia_ == pytest.approx(compute_inertia(SQUARE, stopped))
    model = dc.KMeans(3, init=rows[::1000], scale="range").fit(rows)
    assert is_same_partition(model.labels_, truth)
    assert model.n_iter_ <= 2


def test_an_empty_cluster_takes_a_row():
    rows, truth = generate_base()
    model = dc.KMeans(3, init=[[0, 0, 0, 0], [20, 0, 0, 0], [-900, 0, 0, 0]]).fit(rows)
    assert is_same_partition(model.labels_, truth)


def test_each_refine_pass_is_one_exact_step(tmp_path):
    array, reads = create_counted_array(tmp_path / "in.zarr", SQUARE, 500)
    start = dc.KMeans(8, sample_size=200).fit(array)
    before = reads.total()
    refined = dc.KMeans(8, sample_size=200, refine=3).fit(array)
    assert reads.total() == 2 * before + 3 * 6
    steps = sklearn.cluster.KMeans(8, init=start.cluster_centers_, n_init=1, max_iter=3, tol=0)
    expected = steps.fit(SQUARE).cluster_centers_
    assert_allclose(np.sort(refined.cluster_centers_, axis=0), np.sort(expected, axis=0))


def test_refining_stops_once_nothing_moves():
    model = dc.KMeans(3, sample_size=200, refine=50).fit(generate_base()[0])
    assert model.model_.fit.info["refine_passes"] == 2


def test_weights_count_like_repeated_rows():
    weight = np.random.default_rng(1).integers(0, 4, len(SQUARE))
    weighted = dc.KMeans(8, init=SQUARE[:8]).fit(SQUARE, sample_weight=weight)
    repeated = dc.KMeans(8, init=SQUARE[:8], sample_size=9000).fit(SQUARE.repeat(weight, axis=0))
    assert is_same_partition(weighted.labels_.repeat(weight), repeated.labels_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_a_few_heavy_rows_are_kept_in_the_sample():
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    weight = np.ones(len(rows))
    weight[[5, 50_000]] = 1e7
    lazy = da.from_array(rows, chunks=(7000, 2)), da.from_array(weight, chunks=9000)
    model = dc.KMeans(1, sample_size=1000).fit(lazy[0], sample_weight=lazy[1])
    assert_allclose(model.cluster_centers_[0], np.average(rows, axis=0, weights=weight), atol=0.01)
    assert model.inertia_ == pytest.approx(compute_inertia(rows, model, weight))


@pytest.mark.parametrize("weight", [np.ones(5), -np.ones(3000), np.full(3000, np.nan), 0])
def test_invalid_weights_are_rejected(weight):
    with pytest.raises(dc.InputError, match="sample_weight"):
        dc.KMeans(3).fit(SQUARE, sample_weight=weight)


@pytest.mark.parametrize("distinct", [5, 1])
def test_fewer_distinct_rows_than_clusters(distinct):
    rows = SQUARE[:distinct].repeat(1000 // distinct, axis=0)
    with pytest.warns(dc.ClusterWarning, match=f"{distinct} distinct rows"):
        model = dc.KMeans(8).fit(rows)
    assert_allclose(np.sort(model.cluster_centers_, axis=0), np.sort(SQUARE[:distinct], axis=0))


def test_cosine_ignores_length():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=30_000)
    rows = (np.eye(3)[truth] + rng.normal(0, 0.05, (30_000, 3))) * rng.lognormal(0, 3, (30_000, 1))
    rows[7] = 0
    model = dc.KMeans(3, metric="cosine").fit(rows)
    assert model.labels_[7] == -2
    assert is_same_partition(np.delete(model.labels_, 7), np.delete(truth, 7))
    cosine = rows[0] @ model.cluster_centers_[model.labels_[0]] / np.linalg.norm(rows[0])
    assert model.distances(rows[:1])[0] == pytest.approx(1 - cosine)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(("name", "rows"), [("small", 10**5), ("medium", 10**6), ("wide", 400_000)])
def test_finds_the_classes_of_skewed_data(name, rows, is_sorted):
    workload = replace(WORKLOADS[name], rows=rows, seed=11, sorted=is_sorted)
    X, truth = workload.generate_data()
    labels = dc.KMeans(workload.classes).fit(X).labels_
    assert dc.metrics.classes_found(truth, labels) >= 0.95 * workload.classes


def test_the_inertia_objective_trades_rare_groups_for_inertia():
    X, truth = replace(WORKLOADS["medium"], rows=300_000).generate_data()
    balanced, lowest = (dc.KMeans(32, objective=o).fit(X) for o in ("balanced", "inertia"))
    assert lowest.inertia_ < balanced.inertia_ < 1.045 * lowest.inertia_
    found = [dc.metrics.classes_found(truth, model.labels_) for model in (lowest, balanced)]
    assert found[0] < found[1] == 32


@pytest.mark.parametrize("name", ["flow_gvhd", "kddcup99_10pct", "letter", "shuttle", "skin"])
def test_inertia_on_public_sets_is_near_scikit_learns(name, tmp_path):
    rows, _ = load_public_set(f"large/{name}")
    store = write_zarr(tmp_path / "in.zarr", rows, 50_000)
    model = dc.cluster(store, tmp_path / "out.zarr", method="kmeans", n_clusters=20)
    reference = sklearn.cluster.KMeans(20, random_state=0).fit(rows.astype(np.float64))
    assert model.summary["inertia"] <= 1.05 * reference.inertia_


def test_finds_groups_whose_noise_is_wider_than_their_gaps():
    rng = np.random.default_rng(0)
    truth = rng.integers(60, size=4000)
    rows = rng.normal(0, 0.6, (60, 768))[truth] + rng.normal(size=(4000, 768))
    assert dc.metrics.classes_found(truth, dc.KMeans(60).fit(rows).labels_) >= 57


def test_finds_far_more_classes_than_the_sampler_has_anchors():
    rows, truth = Workload(300_000, 32, 400, 20).generate_data()
    assert dc.metrics.classes_found(truth, dc.KMeans(400).fit(rows).labels_) >= 390
