import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from daskclust.algorithms.projection import project
from tests.data import generate_blobs


def measure_recall(rows, labels):
    """Return per cluster the 1-nearest-neighbour recall of the projected points."""
    points = project(rows, labels, np.ones(len(rows)))
    predicted = cross_val_predict(KNeighborsClassifier(1), points, labels, cv=5)
    return np.bincount(labels, predicted == labels) / np.bincount(labels)


@pytest.mark.parametrize(("count", "columns"), [(3, 3), (32, 16), (200, 128), (10, 768)])
def test_clusters_of_every_size_are_separated(count, columns):
    centers = np.random.default_rng(1).normal(0, 4 if columns > 3 else 20, (count, columns))
    recalls = measure_recall(
        *generate_blobs(centers, np.geomspace(9000 / count, 15, count).astype(int))
    )
    assert recalls.min() > 0.8
    assert recalls.mean() > 0.98


def test_gap_in_a_low_variance_column_is_preserved():
    rows, labels = generate_blobs([[0, 0, 0, 0], [0, 0, 0, 10]], 500)
    assert measure_recall(rows * [300, 200, 100, 1], labels).min() > 0.99


def test_rings_keep_their_shape():
    rng = np.random.default_rng(0)
    labels, angle = np.repeat([0, 1, 2], 500), rng.uniform(0, 2 * np.pi, 1500)
    flat = np.column_stack([np.cos(angle), np.sin(angle)]) * (labels[:, None] + 1)
    rows = flat @ np.linalg.qr(rng.normal(size=(6, 2)))[0].T + rng.normal(0, 0.05, (1500, 6))
    assert measure_recall(rows, labels).min() > 0.99


@pytest.mark.parametrize("columns", [5, 768])
def test_random_labels_are_not_separated(columns):
    rng = np.random.default_rng(0)
    assert measure_recall(rng.normal(size=(900, columns)), rng.integers(3, size=900)).mean() < 0.5


def test_distant_cluster_does_not_collapse_the_others():
    rows, labels = generate_blobs([[0, 0, 0], [20, 0, 0], [0, 20, 0], [1e7, 1e7, 1e7]], 200)
    points = project(rows, labels, np.ones(800))
    assert np.ptp(points[labels < 3], axis=0).max() > 0.1 * np.ptp(points, axis=0).max()


@pytest.mark.parametrize(("factor", "shift"), [(1e130, 0), (1e-150, 0), (1, 1e9)])
def test_magnitude_and_offset_do_not_matter(factor, shift):
    rows, labels = generate_blobs(np.eye(4) * 20, 100)
    assert measure_recall(rows * factor + shift, labels).min() == 1


def test_one_or_two_columns_stay_as_they_are():
    rows, labels = generate_blobs([[0, 5], [20, 9]], 50)
    assert np.array_equal(project(rows, labels, np.ones(100)), rows)
    points = project(rows[:, :1], labels, np.ones(100))
    assert np.array_equal(points[:, 0], rows[:, 0])
    assert len(np.unique(points[:, 1])) == 100


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (np.ones((5, 4)), [0, 0, 0, 0, 0]),
        (np.ones((4, 100)), [0, 1, 0, 1]),
        (np.ones((1, 400)), [0]),
        (np.eye(3), [0, 1, 2]),
        (np.eye(3), [-1, -1, -1]),
        (np.eye(5), [0, 0, 7, -1, 7]),
        (np.random.default_rng(0).random((5000, 3)), np.arange(5000)),
    ],
)
def test_degenerate_rows_give_finite_points(rows, labels):
    points = project(rows, np.array(labels), np.ones(len(rows)))
    assert points.shape == (len(rows), 2)
    assert np.isfinite(points).all()
