"""With an array as `init`, cluster i is the one that starts at init[i]."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.cluster import KMeans as ReferenceKMeans

import daskclust as dc
from tests.stores import read_labels

CENTERS = np.array([[30.0, 0, 0], [0, 30, 0], [0, 0, 30]])
SIZES = np.array([300, 2000, 900])
TRUTH = np.repeat([0, 1, 2], SIZES)
ROWS = CENTERS[TRUTH] + np.random.default_rng(0).normal(size=(len(TRUTH), 3))


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": "standard"}, {"refine": 3, "sample_size": 400}, {"metric": "cosine"}],
    ids=str,
)
def test_labels_follow_the_order_of_init(options):
    for order in map(list, permutations(range(3))):
        model = dc.KMeans(3, init=CENTERS[order] + 2, **options).fit(ROWS)
        np.testing.assert_array_equal(np.take(order, model.labels_), TRUTH)
        np.testing.assert_array_equal(model.cluster_sizes_, SIZES[order])


def test_labels_equal_those_of_scikit_learn():
    rows = np.random.default_rng(1).uniform(size=(2000, 2))
    expected = ReferenceKMeans(7, init=rows[:7], tol=0).fit(rows)
    model = dc.KMeans(7, init=rows[:7]).fit(rows)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)


def test_stored_labels_and_model_keep_the_order(tmp_path):
    output = tmp_path / "result.zarr"
    np.save(tmp_path / "rows.npy", ROWS)
    dc.cluster(tmp_path / "rows.npy", output, method="kmeans", n_clusters=3, init=CENTERS)
    np.testing.assert_array_equal(read_labels(output), TRUTH)
    np.testing.assert_array_equal(dc.load(output).predict(CENTERS), [0, 1, 2])


@pytest.mark.parametrize("offset", [0, 10])
def test_relocating_an_empty_cluster_keeps_the_other_indices(offset):
    model = dc.KMeans(4, init=np.insert(CENTERS + offset, 1, 1000, axis=0)).fit(ROWS)
    assert model.n_clusters_ == 4
    distances = np.linalg.norm(model.cluster_centers_[[0, 2, 3]] - CENTERS, axis=1)
    assert distances.max() < 2


@pytest.mark.parametrize("options", [{}, {"refine": 2}, {"scale": "standard"}], ids=str)
def test_cluster_that_stays_empty_keeps_its_index_and_center(options):
    init = np.array([[99.0, 99], [10, 0], [0, 0]])
    rows = np.repeat(init[1:], [20, 50], axis=0)
    with pytest.warns(UserWarning) as caught:
        model = dc.KMeans(3, init=init, **options).fit(rows)
    assert "2 distinct rows" in str(caught[0].message)
    np.testing.assert_array_equal(model.labels_, np.repeat([1, 2], [20, 50]))
    np.testing.assert_array_equal(model.cluster_sizes_, [0, 20, 50])
    np.testing.assert_allclose(model.cluster_centers_, init, atol=1e-9)
