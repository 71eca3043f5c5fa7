import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import daskclust as dc
from tests.data import BASE_CENTERS, generate_base, generate_blobs, is_same_partition

pytestmark = pytest.mark.filterwarnings("error")

WORKED = np.array([0.0, 1, 10, 4, 11, 30])[:, None]


def run_reference_mbsas(rows, weight, threshold, max_clusters):
    seeds = [0]
    for row in range(len(rows)):
        if len(seeds) < max_clusters and cdist(rows[[row]], rows[seeds]).min() > threshold:
            seeds.append(row)
    centers, totals = rows[seeds], weight[seeds]
    for row in np.delete(np.arange(len(rows)), seeds):
        cluster = cdist(rows[[row]], centers).argmin()
        totals[cluster] += weight[row]
        centers[cluster] += (rows[row] - centers[cluster]) * weight[row] / totals[cluster]
    return centers


def test_worked_example():
    model = dc.MBSAS(threshold=5, max_clusters=3).fit(WORKED)
    assert model.labels_.tolist() == [0, 0, 1, 0, 1, 2]
    assert_allclose(model.cluster_centers_.ravel(), [1.667, 10.5, 30], atol=1e-3)


@pytest.mark.parametrize(
    ("threshold", "max_clusters"), [(None, 20), (2.5, 100), (0, 7), (1e300, 5), (1, 1)]
)
def test_matches_the_reference_implementation(threshold, max_clusters):
    rng = np.random.default_rng(0)
    rows, weight = rng.normal(size=(500, 3)), rng.uniform(0.5, 2, 500)
    model = dc.MBSAS(threshold=threshold, max_clusters=max_clusters).fit(rows, sample_weight=weight)
    if threshold is None:
        threshold = np.sqrt(np.cov(rows.T, aweights=weight, bias=True).trace())
    assert model.threshold_ == pytest.approx(threshold)
    expected = run_reference_mbsas(rows, weight, threshold, max_clusters)
    assert_allclose(np.sort(model.cluster_centers_, axis=0), np.sort(expected, axis=0))
    assert is_same_partition(model.labels_, cdist(rows, expected).argmin(axis=1))


def test_a_row_at_exactly_the_threshold_starts_no_cluster():
    assert dc.MBSAS(threshold=5).fit([[0, 0], [3, 4]]).n_clusters_ == 1


@pytest.mark.parametrize("count", [1, 50])
def test_identical_rows_are_one_cluster(count):
    assert dc.MBSAS().fit(np.full((count, 2), 0.1)).cluster_centers_.tolist() == [[0.1, 0.1]]


@pytest.mark.parametrize("n_clusters", [None, 3])
def test_separated_groups_are_recovered(n_clusters):
    rows, truth = generate_base()
    assert is_same_partition(dc.MBSAS(n_clusters).fit_predict(rows), truth)


def test_the_threshold_decreases_until_there_are_n_clusters():
    rows, truth = generate_blobs(30 * np.arange(25)[:, None], 40)
    assert is_same_partition(dc.MBSAS(25).fit_predict(rows), truth)


def test_the_users_threshold_is_kept_with_a_warning():
    with pytest.warns(dc.ClusterWarning, match="2 clusters, not n_clusters=3, with threshold=15"):
        dc.MBSAS(3, threshold=15).fit(WORKED)


@pytest.mark.parametrize("n_clusters", [None, 2, 4])
def test_a_rare_group_at_the_end_survives(n_clusters):
    rows, truth = generate_blobs(
        [*BASE_CENTERS, [300, 300, 0, 0]], [66_650] * 3 + [50], dtype=np.float32
    )
    labels = dc.MBSAS(n_clusters, sample_size=2000).fit_predict(rows)
    assert is_same_partition(labels == labels[-1], truth == 3)


def test_cosine_groups_by_direction():
    rows, truth = generate_blobs(20 * np.eye(3), 300)
    rows *= np.random.default_rng(0).lognormal(sigma=3, size=(900, 1))
    assert is_same_partition(dc.MBSAS(metric="cosine").fit_predict(rows), truth)
