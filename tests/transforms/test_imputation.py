"""Imputed rows stay in their own groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.core.model import Sample
from daskclust.transforms.imputation.fit import fit_imputation
from tests.data import generate_blobs, is_same_partition, load_public_set, remove_values

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = [[0, 0], [20, 0], [0, 20], [20, 20]]


def to_sample(rows):
    return Sample(rows, np.arange(len(rows)), np.ones(len(rows)))


def test_error_is_near_that_of_the_true_conditional_mean():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(4, 16))
    covariance = factors.T @ factors + 0.1 * np.eye(16)
    rows = rng.multivariate_normal(np.full(16, 100), covariance, 6000)
    incomplete = remove_values(rows, 0.3)
    imputed = fit_imputation(to_sample(incomplete[:5000])).apply(incomplete[5000:])
    expected = incomplete[5000:].copy()
    for row in expected:
        has = np.isfinite(row)
        coefficients = np.linalg.solve(covariance[np.ix_(has, has)], row[has] - 100)
        row[~has] = 100 + covariance[np.ix_(~has, has)] @ coefficients
    error, min_error = (np.linalg.norm(x - rows[5000:]) for x in (imputed, expected))
    mean_error = np.linalg.norm((rows - 100)[5000:][np.isnan(incomplete[5000:])])
    assert error < 1.5 * min_error < 0.4 * mean_error


def test_a_row_depends_on_no_other_and_keeps_its_values():
    rows = remove_values(generate_blobs(np.eye(5) * 9, 200, dtype=np.float32)[0], 0.3)
    rows[0], rows[1, :2] = np.nan, [np.inf, 3]
    original, imputation = rows.copy(), fit_imputation(to_sample(rows[1:]))
    imputed, is_present = imputation.apply(rows), np.isfinite(rows)
    assert_array_equal(rows, original)
    assert_array_equal(imputed[is_present], rows[is_present])
    assert_array_equal(np.isfinite(imputed).all(axis=1), is_present.any(axis=1))
    assert_array_equal(np.vstack([imputation.apply(row[None]) for row in rows]), imputed)


@pytest.mark.parametrize("rows_per_blob", [500, 20_000])
@pytest.mark.parametrize("estimator", [dc.AutoCluster(), dc.KMeans(4), dc.SNN(assign_noise=True)])
def test_rows_are_not_placed_between_uncorrelated_groups(estimator, rows_per_blob):
    rows, truth = generate_blobs(SQUARE, rows_per_blob)
    incomplete = remove_values(rows, 0.2)
    labels, is_present = estimator.fit(incomplete).labels_, np.isfinite(incomplete)
    assert estimator.n_clusters_ == 4
    assert is_same_partition(labels[is_present.all(axis=1)], truth[is_present.all(axis=1)])
    assert_allclose(np.abs(estimator.cluster_centers_ - 10), 10, atol=0.3)
    # One coordinate leaves two groups, and either is right.
    offsets = np.where(is_present, estimator.cluster_centers_[labels] - rows, 0)
    assert np.abs(offsets).max() < 6


@pytest.mark.parametrize("columns", [2, 3, 12])
def test_one_gaussian_stays_one_cluster(columns):
    rows = np.random.default_rng(columns).normal(size=(20_000, columns))
    assert dc.AutoCluster().fit(remove_values(rows, 0.25)).n_clusters_ == 1


def test_curved_groups_are_not_bridged():
    rows, truth = make_moons(4000, noise=0.05, random_state=0)
    incomplete = remove_values(rows, 0.15)
    is_complete = np.isfinite(incomplete).all(axis=1)
    labels = dc.AutoCluster().fit_predict(incomplete)
    assert is_same_partition(labels[is_complete], truth[is_complete])


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_group_is_neither_lost_nor_flooded(seed):
    centers = np.random.default_rng(seed).normal(0, 12, (4, 8))
    centers[3] = centers[0] + [15, 15, 0, 0, 0, 0, 0, 0]
    rows, truth = generate_blobs(centers, [60_000] * 3 + [100], seed=seed, dtype=np.float32)
    incomplete = remove_values(rows, 0.25, seed)
    is_rare = dc.KMeans(4, random_state=seed).fit_predict(incomplete) == 3
    is_identifiable = (truth == 3) & np.isfinite(incomplete[:, :2]).any(axis=1)
    assert is_rare[is_identifiable].all()
    assert is_rare[truth != 3].sum() <= 10


def test_sample_values_of_a_flag_stay_zero_or_one():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(3000, 2)), rng.random(3000) < 0.3, np.full(3000, 7)]
    sample = to_sample(remove_values(rows, 0.3, keeps_first=True))
    completed = fit_imputation(sample).apply_to_sample(sample)
    assert set(completed[:, 2]) == {0, 1}
    assert set(completed[:, 3]) == {7}
    assert_allclose(completed.mean(axis=0), rows.mean(axis=0), atol=0.06)
    assert_allclose(completed.std(axis=0), rows.std(axis=0), atol=0.06)


@pytest.mark.parametrize("value", [9.96e36, -9999])
def test_a_sentinel_does_not_spread_to_other_rows(value):
    rows, _ = generate_blobs(np.eye(4) * 20, 1000, dtype=np.float32)
    incomplete = remove_values(rows, 0.25, keeps_first=True)
    incomplete[::400, 1] = value
    imputed = fit_imputation(to_sample(incomplete)).apply(incomplete)
    assert np.abs(imputed[np.isnan(incomplete) & (incomplete[:, 1:2] != value)]).max() < 30


@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e-100, "f8"), (1e100, "f8"), (1e-30, "f4"), (1e36, "f4")]
)
def test_any_magnitude(unit, dtype):
    rows, truth = generate_blobs([[0] * 5, [20] * 5, [40] * 5], 500)
    incomplete = remove_values(rows * unit, 0.2, keeps_first=True).astype(dtype)
    assert is_same_partition(dc.KMeans(3).fit_predict(incomplete), truth)


@pytest.mark.parametrize("rows", [[[1, np.nan], [np.nan, 2]], [[1, np.nan], [1, 2]], [[3.0]]])
def test_the_smallest_inputs(rows):
    model = dc.KMeans(1, missing_policy="impute").fit(np.array(rows))
    assert not model.labels_.any()
    assert_allclose(model.cluster_centers_[0], np.nanmean(rows, axis=0))


# Of levine13, a classifier that is trained on the complete rows' labels keeps only about 86%.
@pytest.mark.parametrize(("name", "min_fraction"), [("salinas", 0.98), ("levine13", 0.8)])
def test_kmeans_on_public_data_with_a_quarter_removed(name, min_fraction):
    rows, truth = load_public_set(f"real/{name}")
    scores = [
        adjusted_rand_score(truth[truth >= 0], model.fit_predict(values)[truth >= 0])
        for values in (rows, remove_values(rows, 0.25))
        for model in (dc.KMeans(truth.max() + 1, random_state=seed) for seed in range(4))
    ]
    assert sum(scores[4:]) > min_fraction * sum(scores[:4])


@pytest.mark.parametrize("fraction", [0.99, 0.998])
def test_a_nearly_empty_column_adds_no_cluster(fraction):
    rows, truth = generate_blobs(np.eye(6)[:4] * 20 + 5, 2000)
    rows[np.random.default_rng(0).random(len(rows)) < fraction, 3:] = np.nan
    assert adjusted_rand_score(truth, dc.AutoCluster().fit_predict(rows)) > 0.99


def test_a_group_without_a_column_is_not_split_between_its_neighbors():
    rows, truth = generate_blobs([[0, 0, 0], [20, 0, 20], [-20, 0, -20], [0, 30, 0]], 1000)
    rows[truth == 0, 2] = np.nan
    assert is_same_partition(dc.AutoCluster().fit_predict(rows), truth)


@pytest.mark.parametrize("columns", [60, 300])
@pytest.mark.parametrize("pattern", ["random", "block"])
def test_wide_noise_stays_one_cluster(columns, pattern):
    rows = np.random.default_rng(0).standard_normal((2000, columns), np.float32)
    if pattern == "random":
        rows = remove_values(rows, 0.7)
    else:
        rows[:1000, : columns // 2] = np.nan
    assert dc.AutoCluster().fit(rows).n_clusters_ == 1
