import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

from daskclust.algorithms.minkowski import Measure
from daskclust.core.model import MISSING
from daskclust.numeric.tiles import raise_to_power

ALL_COLUMNS = np.ones(5, bool)


def compute_dissimilarities(rows, centers, factors, p, eta):
    def normalize(points):
        length = np.linalg.norm(points, axis=1, keepdims=True)
        return points / np.where(length > 0, length, 1)

    rows = rows.astype(np.float64)
    terms = (
        abs(rows[:, None] - centers) ** p
        + eta / 2 * (normalize(rows)[:, None] - normalize(centers)) ** 2
    )
    return (factors * terms).sum(axis=2)


def make_single_cluster(values):
    rows = np.array(values, np.float64).reshape(len(values), -1)
    return rows, np.zeros(len(rows), np.int32), np.ones(len(rows))


@pytest.mark.parametrize("exponent", [0.02, 0.5, 1, 2.3, 20, 1e6])
def test_power_matches_numpy(exponent):
    values = np.exp(np.random.default_rng(0).uniform(-600, 600, 1001) / max(exponent, 1))
    values[:2] = 0, 1
    expected = values**exponent
    raise_to_power(values, exponent)
    assert_allclose(values, expected, rtol=1e-12)


@pytest.mark.parametrize("p", [1, 1.2, 2, 2.7, 4.9, 20])
@pytest.mark.parametrize("eta", [0, 3])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e9, 0), (1, 5e6)])
def test_labels_are_the_least_dissimilar(p, eta, scale, offset):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(1001, 5)) * scale + offset
    rows[-1] = offset
    centers, weights = rows[:7].copy(), rng.dirichlet(np.ones(5), 7)
    labels, squared = Measure(ALL_COLUMNS, p, 2, eta).assign(rows, centers, weights)
    expected = compute_dissimilarities(rows, centers, weights**2, p, eta)
    assert_allclose(expected[np.arange(len(rows)), labels], expected.min(axis=1), rtol=1e-9)
    assert_allclose(squared, ((rows - centers[labels]) ** 2).sum(axis=1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("p", [1.5, 2])
@pytest.mark.parametrize("eta", [0, 1])
def test_ties_go_to_the_lowest_index_and_non_finite_rows_are_missing(p, eta):
    rows = np.zeros((4, 5), np.float32)
    rows[1, 4], rows[2, 0], rows[3] = np.nan, -np.inf, -1
    centers = np.array([[1.0] * 5, [-1.0] * 5])
    labels, squared = Measure(ALL_COLUMNS, p, 2, eta).assign(rows, centers, np.ones((2, 5)))
    assert_array_equal(labels, [0, MISSING, MISSING, 1])
    assert_array_equal(squared, [5, np.nan, np.nan, 0])


@pytest.mark.parametrize(("p", "expected"), [(1, 1), (1.5, 1.45644), (2, 2), (3, 2.32456)])
def test_worked_centers(p, expected):
    center = Measure(np.ones(1, bool), p).compute_centers(*make_single_cluster([0, 1, 5]), 1)
    assert center.item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("p", [1.2, 2, 4.9])
def test_weighted_center_minimises_the_sum(p):
    rng = np.random.default_rng(2)
    values, weight = rng.exponential(size=2000), rng.uniform(size=2000)
    rows, labels, _ = make_single_cluster(values)
    center = Measure(np.ones(1, bool), p).compute_centers(rows, labels, weight, 1)
    best = minimize_scalar(lambda v: weight @ abs(values - v) ** p)
    assert center.item() == pytest.approx(best.x, abs=1e-6)


@pytest.mark.parametrize(
    ("dispersions", "beta", "offset", "expected"),
    [
        ((2, 8), 2, 0, (0.8, 0.2)),
        ((2, 8), 2, 1, (0.65, 0.35)),
        ((0, 0), 2, 1, (0.5, 0.5)),
        ((0, 8), 2, 0, (1, 0)),
        ((2e-200, 8), 1.0001, 0, (1, 0)),
    ],
)
def test_worked_weights(dispersions, beta, offset, expected):
    measure = Measure(np.ones(2, bool), beta=beta, dispersion_offset=offset)
    assert_allclose(measure.compute_weights(np.array([dispersions], np.float64)), [expected])


def test_worked_cosine_term():
    measure = Measure(np.ones(2, bool), p=2, beta=2, eta=1)
    terms = measure.compute_dispersions(*make_single_cluster([[3, 4]]), np.array([[4.0, 3.0]]))
    assert_allclose(terms, [[1.02, 1.02]])
    assert (np.array([0.8, 0.2]) ** 2 * terms).sum() == pytest.approx(0.6936)
