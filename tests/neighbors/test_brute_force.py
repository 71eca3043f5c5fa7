import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from daskclust.neighbors.brute_force import BruteForceIndex


@given(
    rows=st.integers(1, 200),
    columns=st.integers(1, 40),
    points=st.integers(1, 30),
    dtype=st.sampled_from([np.float32, np.float64]),
    offset=st.sampled_from([0, 1e3, 5e6]),
    unit=st.sampled_from([1e-25, 1, 1e25]),
    seed=st.integers(0, 99),
)
def test_query_equals_a_float64_search(rows, columns, points, dtype, offset, unit, seed):
    rng = np.random.default_rng(seed)
    X = ((rng.normal(size=(rows, columns)) + offset) * unit).astype(dtype)
    centers = (rng.normal(size=(points, columns)) + offset) * unit
    squared = cdist(X, centers, "sqeuclidean")
    nearest, actual, margin = BruteForceIndex(centers).query_with_margin(X)
    assert_array_equal(nearest, squared.argmin(axis=1))
    assert_allclose(actual, squared.min(axis=1), rtol=1e-12)
    if points > 1:
        assert (margin <= np.diff(np.sort(squared)[:, :2]).ravel() * 1.001).all()


def test_close_points_with_a_large_offset_are_distinguished():
    centers = np.array([[0.0, 0], [1, 0], [2, 0], [1e7, 1e7], [1e7 + 1, 1e7]])
    rows = np.array([[1e7 + 0.49, 1e7], [1e7 + 0.51, 1e7], [0.51, 0]] * 30)
    assert_array_equal(BruteForceIndex(centers).query(rows)[0], [3, 4, 1] * 30)


def test_ties_go_to_the_lowest_index():
    nearest, _ = BruteForceIndex(np.array([[1.0], [-1], [1]])).query(np.array([[0.0], [1]] * 40))
    assert not nearest.any()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_row_does_not_affect_other_rows(value):
    rows = np.random.default_rng(0).normal(size=(100, 5)).astype(np.float32)
    index = BruteForceIndex(rows[:7])
    expected, _ = index.query(rows)
    rows[31, 0], expected[31] = value, -2
    assert_array_equal(index.query(rows)[0], expected)


def test_distances_are_independent_of_thread_count_and_row_position():
    rows = np.random.default_rng(0).normal(size=(70_001, 19)).astype(np.float32)
    index = BruteForceIndex(rows[:50])
    assert_array_equal(index.query(rows)[1][13:], index.query(rows[13:], threads=2)[1])


def test_processor_without_avx512_gives_the_same_result(tmp_path):
    rows = np.random.default_rng(0).normal(size=(1001, 19)).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    code = """
import numpy as np
from daskclust.neighbors.brute_force import BruteForceIndex
from daskclust.numeric import simd
rows = np.load("rows.npy")
np.save("actual.npy", BruteForceIndex(rows[:50]).query(rows))
assert simd.WIDE_LANES == 8
"""
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert_allclose(
        np.load(tmp_path / "actual.npy"), BruteForceIndex(rows[:50]).query(rows), rtol=1e-14
    )
