"""The fit on a sample, against textbook loops, scikit-learn and R's apcluster."""

import re
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import AffinityPropagation

from daskclust import FitError
from daskclust.core.method import Resources
from daskclust.core.model import Sample
from daskclust.methods.affinity import METHOD, AffinityOptions
from daskclust.methods.affinity.distances import compute_median_similarity
from daskclust.methods.affinity.fit import fit
from daskclust.methods.affinity.merging import merge_clusters
from daskclust.methods.affinity.messages import propagate_messages, rank_neighbors
from daskclust.predictors import build_predictor
from tests.data import (
    generate_base,
    generate_blobs,
    is_same_partition,
    load_public_set,
    load_reference,
)


def fit_rows(rows, threads=1, user_weight=None, **options):
    rows = np.array(rows, dtype=np.float64).reshape(len(rows), -1)
    sample = Sample(rows, np.arange(len(rows)), np.ones(len(rows)), user_weight=user_weight)
    result = fit(sample, AffinityOptions(**options), Resources(threads, 2**32))
    return result, build_predictor(result).predict(rows)[0]


def generate_random_blobs(seed, row_count=200):
    rng = np.random.default_rng(seed)
    centers = rng.normal(scale=3, size=(1 + seed % 5, (1, 2, 5, 23)[seed % 4]))
    return generate_blobs(centers, row_count // len(centers), seed=seed)[0]


def iter_dense_exemplars(rows, weight, preference, damping):
    """Yield the exemplars after each iteration, from full matrices."""
    s = -weight[:, None] * cdist(rows, rows, "sqeuclidean")
    np.fill_diagonal(s, preference)
    r, a, own = np.zeros_like(s), np.zeros_like(s), np.eye(len(s), dtype=bool)
    while True:
        second, best = np.sort(a + s)[:, -2:].T[:, :, None]
        r = damping * r + (1 - damping) * (s - np.where(a + s == best, second, best))
        support = np.where(own, r, r.clip(0))
        others = support.sum(axis=0) - support
        a = damping * a + (1 - damping) * np.where(own, others, others.clip(None, 0))
        yield np.flatnonzero((r + a)[own] > 0)


@pytest.mark.parametrize("damping", [0.5, 0.9])
@pytest.mark.parametrize("seed", range(8))
def test_skipping_pairs_changes_no_iteration(seed, damping):
    rows = generate_random_blobs(seed, 80)
    weight = np.random.default_rng(seed).uniform(0.3, 3, len(rows))
    preference = compute_median_similarity(rows, 1) * (0.1, 1, 10)[seed % 3]
    ranks, expected = rank_neighbors(rows, 1), []
    steps = iter_dense_exemplars(rows, weight, preference, damping)
    for n_iter, exemplars in zip(range(1, 61), steps, strict=False):
        expected = exemplars if len(exemplars) else expected
        options = AffinityOptions(
            damping=damping, max_iter=n_iter, convergence_iter=999, jitter=0.0
        )
        run = propagate_messages(rows, weight, ranks, preference, options, 1)
        assert np.array_equal(run.exemplars, expected)
    assert len(expected)


@pytest.mark.parametrize("seed", range(8))
def test_partition_equals_scikit_learn(seed):
    rows = generate_random_blobs(seed)
    settings = {"damping": 0.9, "max_iter": 1000, "convergence_iter": 100}
    settings["preference"] = -np.median(pdist(rows, "sqeuclidean"))
    reference_model = AffinityPropagation(**settings, random_state=0).fit(rows)
    result, labels = fit_rows(rows)
    assert result.info["preference"] == pytest.approx(settings["preference"], rel=1e-12)
    assert is_same_partition(labels, reference_model.labels_)


@pytest.mark.parametrize("case", ["default_preference", "preference_minus_5"])
def test_equals_apcluster(case):
    reference = load_reference("affinity_propagation")
    expected = reference[case]
    settings = {"jitter": 0, "preference": None if case == "default_preference" else -5}
    result, labels = fit_rows(reference["X"], **settings)
    assert result.info["preference"] == pytest.approx(expected["preference"])
    assert result.info["n_iter"] == expected["n_iter"]
    assert result.arrays["point_index"].tolist() == expected["exemplars"]
    assert is_same_partition(labels, expected["labels"])
    merged, _ = fit_rows(reference["X"], n_clusters=1, **settings)
    assert merged.arrays["merge_scores"] == pytest.approx(expected["merge_scores"])
    for count, cut in expected["labels_at_k"].items():
        assert is_same_partition(
            fit_rows(reference["X"], n_clusters=int(count), **settings)[1], cut
        )


@pytest.mark.parametrize(("name", "count"), [("waveform", 139), ("page_blocks", 188)])
def test_finds_the_papers_exemplars(name, count):
    result, _ = fit_rows(load_public_set(f"papers/{name}")[0], threads=2)
    assert (result.n_clusters, result.info["repair"]) == (count, None)


def test_worked_example():
    rows = [0, 1, 2, 10, 11, 12, 30]
    result, labels = fit_rows(rows)
    assert result.info["preference"] == -100
    assert result.clusters["center_index"].tolist() == [1, 4, 6]
    assert labels.tolist() == [0, 0, 0, 1, 1, 1, 2]
    merged, _ = fit_rows(rows, n_clusters=1)
    assert merged.arrays["merge_scores"] == pytest.approx([-41.667, -220.833], abs=1e-3)
    assert merged.clusters["center_index"].tolist() == [3]


@pytest.mark.parametrize("seed", range(4))
def test_merging_follows_its_definition(seed):
    rows, rng = generate_random_blobs(seed, 60), np.random.default_rng(seed)
    labels, weight = rng.permutation(len(rows)) % 14, rng.uniform(1, 4, len(rows))
    squared = cdist(rows, rows, "sqeuclidean")

    def compute_cost(pair):
        union = np.concatenate(pair)
        joint = union[(squared[np.ix_(union, union)] @ weight[union]).argmin()]
        return np.mean(
            [np.average(squared[joint, cluster], weights=weight[cluster]) for cluster in pair]
        )

    clusters, scores = [tuple(np.flatnonzero(labels == label)) for label in range(14)], []
    while len(clusters) > 3:
        pair = min(combinations(map(list, clusters), 2), key=compute_cost)
        scores.append(-compute_cost(pair))
        clusters = [cluster for cluster in clusters if list(cluster) not in pair] + [
            (*pair[0], *pair[1])
        ]
    merged = merge_clusters(rows, weight, labels, 3, by_ward=False)
    assert -merged.costs == pytest.approx(scores)
    assert all(len(set(merged.labels[labels[list(cluster)]])) == 1 for cluster in clusters)


def test_median_skips_pairs_of_equal_rows():
    for count in (5, 6, 70, 71):
        rows = np.random.default_rng(count).integers(9, size=(count, 1)) ** 2.0
        squared = pdist(rows, "sqeuclidean")
        assert compute_median_similarity(rows, 2) == -np.median(squared[squared > 0])


def test_duplicate_rows_share_a_cluster():
    assert fit_rows([0, 0, 0, 5, 5, 5])[1].tolist() == [0, 0, 0, 1, 1, 1]
    result, labels = fit_rows([7] * 20)
    assert (result.n_clusters, result.info["n_iter"], set(labels)) == (1, 0, {0})


def test_weights_determine_the_exemplar():
    weight = np.array([1, 1, 1, 1, 50.0])
    for scale in (1e-6, 1e6):
        result, _ = fit_rows(range(5), user_weight=weight * scale, preference=-1000)
        assert result.clusters["center_index"].tolist() == [4]


@pytest.mark.parametrize("count", [1, 2, 17, 59, 60])
def test_any_number_of_clusters_is_reached(count):
    rows, _ = generate_base(20)
    result, labels = fit_rows(rows, n_clusters=count)
    assert result.n_clusters == len(set(labels)) == count
    assert np.array_equal(labels[result.clusters["center_index"]], np.arange(count))


def test_farthest_rows_are_added_when_halving_is_not_enough():
    _, labels = fit_rows([0, 1, 2, 10, 11, 12, 30], n_clusters=3, preference=-1e15)
    assert is_same_partition(labels, [0, 0, 0, 1, 1, 1, 2])


def test_messages_that_stall_on_every_row_are_repaired():
    angle = np.radians(np.arange(360))
    result, _ = fit_rows(np.c_[np.cos(angle), np.sin(angle)], preference=-2000)
    assert (result.n_clusters, result.converged, result.warnings) == (1, True, ())


def test_oscillation_is_damped_by_a_retry():
    rows, truth = generate_blobs(np.eye(10) * 30, 100)
    result, labels = fit_rows(rows, damping=0.5, max_iter=200, convergence_iter=15)
    assert (result.info["repair"], result.converged) == ("retry", True)
    assert is_same_partition(labels, truth)


@pytest.mark.parametrize(("factor", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_units_and_origin_do_not_matter(factor, offset):
    rows = generate_random_blobs(1)
    expected = fit_rows(rows, n_clusters=3)[1]
    assert np.array_equal(fit_rows(rows * factor + offset, n_clusters=3)[1], expected)


def test_far_outlier_leaves_the_groups_apart():
    rows, truth = generate_base(50)
    _, labels = fit_rows([*rows, [1e30] * 4], n_clusters=4)
    assert is_same_partition(labels, [*truth, 3])


def test_distances_that_underflow_are_rejected():
    with pytest.raises(FitError, match="scale"):
        fit_rows([0, 1e-200, 3e-200])


def test_threads_do_not_change_the_result():
    rows = generate_random_blobs(2, 1700)
    one, three = fit_rows(rows, threads=1)[0], fit_rows(rows, threads=3)[0]
    assert one.info == three.info
    assert np.array_equal(one.centers, three.centers)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("preference", [None, -1e9])
def test_peak_memory_is_within_the_estimate(preference):
    def read_status_bytes(field):
        return 1024 * int(re.search(field + r":\s*(\d+)", Path("/proc/self/status").read_text())[1])

    rows, _ = generate_base(500)
    settings = {"preference": preference, "max_iter": 20, "convergence_iter": 5}
    fit_rows(rows[::10], **settings)  # loads the kernels
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = read_status_bytes("VmRSS")
    fit_rows(rows, **settings)
    assert read_status_bytes("VmHWM") - before <= METHOD.estimate_fit_bytes(None, *rows.shape)
