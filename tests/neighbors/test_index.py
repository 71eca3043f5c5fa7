"""Every index gives the result of a float64 distance matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from daskclust.core.model import MISSING, Fit
from daskclust.neighbors.brute_force import BruteForceIndex
from daskclust.neighbors.gemm import GemmIndex
from daskclust.neighbors.index import build_index, find_neighbors
from daskclust.neighbors.ivf import IvfIndex
from daskclust.neighbors.kdtree import KdTreeIndex
from daskclust.predictors import build_predictor
from tests.data import generate_blobs


def generate_groups(rng, row_count, columns):
    centers = rng.normal(scale=6, size=(20, columns))
    return centers[rng.integers(20, size=row_count)] + rng.normal(size=(row_count, columns))


def generate_outliers(rng, row_count, columns):
    rows = rng.normal(size=(row_count, columns))
    rows[::37] *= 10.0 ** rng.integers(1, 140, size=(len(rows[::37]), 1))
    return rows


def generate_tight_groups(rng, row_count, columns):
    return rng.normal(scale=1e-3, size=(row_count, columns)) + 1e6 * rng.integers(
        2, size=(row_count, 1)
    )


LAYOUTS = {
    "grouped": generate_groups,
    "ties": lambda rng, row_count, columns: rng.integers(4, size=(row_count, columns)).astype(
        float
    ),
    "identical": lambda rng, row_count, columns: np.full((row_count, columns), 0.5),
    "offset": lambda rng, row_count, columns: rng.normal(size=(row_count, columns)) + 5e9,
    "tiny": lambda rng, row_count, columns: rng.normal(size=(row_count, columns)) * 1e-120,
    "huge": lambda rng, row_count, columns: rng.normal(size=(row_count, columns)) * 1e139,
    "outliers": generate_outliers,
    "tight groups": generate_tight_groups,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("columns", [1, 2, 7, 40, 150])
def test_neighbors_are_exact(layout, columns):
    rows = LAYOUTS[layout](np.random.default_rng(columns), 700, columns)
    squared = cdist(rows, rows, "sqeuclidean")
    np.fill_diagonal(squared, np.inf)
    expected = np.argsort(squared, axis=1, kind="stable")[:, :9]
    indices, actual = find_neighbors(rows, 9)
    assert_allclose(actual, np.take_along_axis(squared, expected, axis=1), rtol=1e-12)
    if layout != "outliers":  # from an outlier, all other rows are equally far to within rounding
        assert_array_equal(indices, expected)


@pytest.mark.parametrize("row_count", [1, 2, 32, 33, 34, 257, 300])
def test_n_neighbors_is_at_most_the_number_of_other_rows(row_count):
    rows = np.random.default_rng(0).normal(size=(row_count, 3)).astype(np.float32)
    indices, squared = find_neighbors(rows, row_count - 1)
    assert indices.dtype == np.int32 and squared.dtype == np.float64
    assert_array_equal(indices, np.argsort(cdist(rows, rows), axis=1)[:, 1:])
    with pytest.raises(ValueError, match="n_neighbors"):
        find_neighbors(rows, row_count)


@pytest.mark.parametrize("columns", [3, 100])
def test_neighbors_are_independent_of_the_thread_count(columns):
    rows = np.random.default_rng(0).normal(size=(2500, columns))
    for serial, parallel in zip(find_neighbors(rows, 5), find_neighbors(rows, 5, 3), strict=True):
        assert_array_equal(serial, parallel)


def test_neighbors_are_exact_in_an_unbalanced_tree():
    rows = 1.05 ** np.arange(1500.0)[:, None]
    assert_array_equal(find_neighbors(rows, 1)[0][1:, 0], np.arange(1499))


@pytest.mark.parametrize("index_type", [KdTreeIndex, IvfIndex, GemmIndex])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("columns", [1, 3, 16])
def test_query_is_exact(index_type, layout, columns):
    data = LAYOUTS[layout](np.random.default_rng(columns), 1500, columns)
    points, rows = data[:900], data[800:]
    squared = cdist(rows, points, "sqeuclidean")
    nearest, actual = index_type(points).query(rows)
    assert_allclose(actual, squared.min(axis=1), rtol=1e-12)
    if layout != "outliers":
        assert_array_equal(nearest, squared.argmin(axis=1))


@pytest.mark.parametrize("index_type", [KdTreeIndex, IvfIndex, GemmIndex])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_query_handles_missing_distant_empty_and_misshapen_rows(index_type, dtype):
    rng = np.random.default_rng(0)
    points = generate_groups(rng, 600, 12)
    rows = rng.normal(scale=30, size=(200, 12)).astype(dtype)
    rows[0, 3], rows[1, 0], rows[2, 11] = np.nan, np.inf, -np.inf
    nearest, squared = index_type(points).query(rows)
    assert (nearest[:3] == MISSING).all() and np.isnan(squared[:3]).all()
    assert_array_equal(nearest[3:], cdist(rows[3:], points).argmin(axis=1))
    assert [len(values) for values in index_type(points).query(rows[:0])] == [0, 0]
    with pytest.raises(ValueError, match="columns"):
        index_type(points).query(rows[:, :5])


@pytest.mark.parametrize("index_type", [BruteForceIndex, KdTreeIndex, IvfIndex, GemmIndex])
def test_query_is_independent_of_the_thread_count(index_type):
    rows = generate_groups(np.random.default_rng(0), 6000, 12)
    index = index_type(rows[:900])
    assert_array_equal(index.query(rows, threads=3), index.query(rows))


def test_build_index_selects_the_implementation():
    rng = np.random.default_rng(0)
    assert isinstance(build_index(rng.normal(size=(5000, 2))), KdTreeIndex)
    assert isinstance(build_index(rng.normal(size=(5000, 40))), BruteForceIndex)
    assert isinstance(build_index(rng.normal(size=(4000, 400))), GemmIndex)
    assert isinstance(build_index(rng.normal(size=(500, 768))), BruteForceIndex)
    assert isinstance(build_index(generate_blobs(rng.normal(0, 3, (30, 32)), 200)[0]), IvfIndex)


def test_build_index_selects_an_implementation_that_finds_several_neighbors():
    rng = np.random.default_rng(0)
    assert isinstance(build_index(rng.normal(size=(300, 2)), n_neighbors=5), KdTreeIndex)
    assert isinstance(build_index(rng.normal(size=(300, 100)), n_neighbors=5), GemmIndex)


def test_many_centers_are_searched_without_building_an_index(monkeypatch):
    monkeypatch.delattr("daskclust.neighbors.index.KdTreeIndex")
    centers = np.random.default_rng(0).normal(size=(1000, 2))
    labels, _ = build_predictor(Fit("centers", {"centers": centers})).predict(centers[:3])
    assert_array_equal(labels, [0, 1, 2])
