import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax

from daskclust.methods.fuzzy.kernels import FuzzyRows, compute_memberships


def compute_reference_memberships(rows, centers, m):
    return softmax(-np.log(cdist(rows, centers, "sqeuclidean")) / (m - 1), axis=1)


@pytest.mark.parametrize("m", [1.001, 1.3, 2, 50])
@pytest.mark.parametrize("columns", [1, 4, 7, 600])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 5e6)])
def test_memberships_and_sums_match_the_formulas(m, columns, scale, offset):
    rng = np.random.default_rng(0)
    rows, centers = np.split(rng.normal(size=(305, columns)) * scale + offset, [300])
    weight, expected = rng.uniform(size=300), compute_reference_memberships(rows, centers, m)
    assert_allclose(compute_memberships(rows, centers, m), expected, atol=1e-9)

    sums, powered = FuzzyRows(rows, weight).compute_sums(centers, m), expected.T**m * weight
    assert_allclose(sums.weight, powered.sum(axis=1), rtol=1e-8)
    residual = np.einsum("ji,ijk->jk", powered, rows[:, None] - centers)
    assert_allclose(sums.residual, residual, atol=1e-8 * abs(residual).max())
    assert_allclose(sums.objective, (powered * cdist(centers, rows, "sqeuclidean")).sum())


def test_worked_memberships():
    assert_allclose(
        compute_memberships(np.array([[1.0]]), np.array([[0.0], [4.0]]), 2), [[0.9, 0.1]]
    )


@pytest.mark.parametrize("m", [1.1, 2, 50])
def test_rows_on_centers_and_missing_rows(m):
    rows = np.array([[0], [4], [np.nan], [np.inf]], np.float32)
    u = compute_memberships(rows, np.array([[0.0], [4.0], [4.0]]), m)
    assert_array_equal(u, [[1, 0, 0], [0, 0.5, 0.5], [np.nan] * 3, [np.nan] * 3])
    assert u.dtype == np.float32


def test_results_depend_on_neither_threads_nor_row_position():
    rows = np.random.default_rng(0).normal(size=(30_000, 16))
    one, three = (FuzzyRows(rows, None, threads).compute_sums(rows[:32], 1.4) for threads in (1, 3))
    assert_array_equal(one.residual, three.residual)
    u = compute_memberships(rows, rows[:5], 1.4)
    assert_array_equal(compute_memberships(rows[37:100], rows[:5], 1.4), u[37:100])


def test_convergence_and_the_partition_coefficient_match_the_memberships():
    rng = np.random.default_rng(0)
    rows, weight = rng.normal(size=(3001, 3)) + 9, rng.uniform(size=3001)
    before = rng.normal(size=(4, 3)) + 9
    after, data = before + rng.normal(scale=0.01, size=(4, 3)), FuzzyRows(rows, weight)
    u = compute_reference_memberships(rows, before, 1.5)
    change = abs(u - compute_reference_memberships(rows, after, 1.5)).max()
    assert data.has_converged(before, after, 1.5, change * 1.001)
    assert not data.has_converged(before, after, 1.5, change * 0.999)
    expected = np.average((u**2).sum(axis=1), weights=weight)
    assert data.compute_partition_coefficient(before, 1.5) == pytest.approx(expected)
