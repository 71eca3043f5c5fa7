import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc
from daskclust.core.model import Sample
from daskclust.transforms.pca import Projection, fit_projection
from tests.data import generate_blobs, is_same_partition


def fit_step(rows, option, metric="euclidean", weight=None):
    sample = Sample(rows, np.arange(len(rows)), np.ones(len(rows)) if weight is None else weight)
    return fit_projection(sample, option, metric)


def generate_rows(row_count=4000, width=150, dtype=np.float32):
    """Return unit noise, with deviations from 8 down to 4 in the first 20 columns."""
    rows = np.random.default_rng(0).normal(size=(row_count, width))
    rows[:, :20] *= np.linspace(8, 4, 20)
    return rows.astype(dtype)


def add_rare_groups(rows, group_count, size=20):
    """Move the first rows by 15 along random directions of low variance, and return those."""
    directions = np.random.default_rng(1).normal(size=(group_count, rows.shape[1]))
    directions[:, :20] = 0
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    rows[: group_count * size] += 15 * np.repeat(directions, size, axis=0)
    return directions


def measure_overlap(step, directions):
    return np.linalg.norm(directions @ step.axes.T, axis=1)


def test_axes_are_the_principal_axes_of_the_weighted_sample():
    rows = generate_rows(dtype=np.float64) + 100
    weight = np.random.default_rng(1).lognormal(0, 1, len(rows))
    step = fit_step(rows, 5, weight=weight)
    expected = np.linalg.eigh(np.cov(rows.T, aweights=weight))[1].T[::-1][:5]
    assert_allclose(np.abs(step.axes @ expected.T), np.eye(5), atol=1e-6)
    assert_allclose(step.center, np.average(rows, axis=0, weights=weight))
    assert_allclose(step.apply(rows), (rows - step.center) @ step.axes.T, atol=1e-9)
    assert_allclose(step.apply(step.invert(np.eye(5))), np.eye(5), atol=1e-9)


@pytest.mark.parametrize("option", [5, 10, 50, "auto"])
@pytest.mark.parametrize("group_count", [1, 4])
def test_directions_of_rare_groups_are_kept(option, group_count):
    directions = add_rare_groups(rows := generate_rows(), group_count)
    weight = np.where(np.arange(len(rows)) < 20 * group_count, 2.0, 50)
    step = fit_step(rows, option, weight=weight)
    assert option in ("auto", len(step.axes))
    assert_allclose(step.axes @ step.axes.T, np.eye(len(step.axes)), atol=1e-9)
    shares_axes = option == 5 and group_count == 4
    assert measure_overlap(step, directions).min() > (0.6 if shares_axes else 0.85)


@pytest.mark.parametrize("estimator", [dc.KMeans(13, pca=5), dc.AutoCluster(pca=10)])
def test_a_rare_group_keeps_its_own_cluster(estimator):
    centers = np.pad(12 * np.random.default_rng(0).normal(size=(12, 12)), ((0, 0), (0, 88)))
    rare_center = centers[0] + 15 * np.eye(100)[-1]
    rows, truth = generate_blobs([*centers, rare_center], [2500] * 12 + [50], dtype=np.float32)
    labels = np.asarray(estimator.fit(rows).labels_)
    assert is_same_partition(labels == labels[-1], truth == 12)
    assert estimator.cluster_centers_[labels[-1], -1] == pytest.approx(15, abs=2)


@pytest.mark.parametrize("noise", ["outliers", "heavy cells", "heavy rows"])
def test_outliers_and_heavy_tails_take_no_axis(noise):
    rows, rng = generate_rows(), np.random.default_rng(2)
    if noise == "outliers":
        rows[-10 + np.arange(10), 50 + np.arange(10)] = np.geomspace(1e3, 9e36, 10)
    elif noise == "heavy cells":
        rows[:, 20:] = rng.standard_t(3, rows[:, 20:].shape) / 3**0.5
    else:
        rows /= np.sqrt(rng.chisquare(5, (len(rows), 1)) / 3)
    directions = add_rare_groups(rows, 1, size=50)
    step = fit_step(rows, 10)
    assert step.rare_count == 1
    assert measure_overlap(step, directions) > 0.85
    assert np.linalg.norm(step.axes[:9, :20], axis=1).min() > 0.95
    assert np.abs(step.center).max() < 1


@pytest.mark.parametrize(
    ("dtype", "factor", "offset"),
    [("f4", 1e-30, 0), ("f4", 1e36, 0), ("f8", 1e100, 0), ("f8", 1e-100, 0), ("f4", 1, 1e6)],
)
def test_distances_do_not_depend_on_units_or_origin(dtype, factor, offset):
    rows = (generate_rows(500, 30, np.float64) * factor + offset).astype(dtype)
    reference = (rows.astype(np.float64) - offset) / factor
    points, expected = (fit_step(x, 20).apply(x) for x in (rows, reference))
    assert points.dtype == dtype
    actual = np.linalg.norm((points - points[0]).astype(np.float64) / factor, axis=1)
    assert_allclose(actual, np.linalg.norm(expected - expected[0], axis=1), rtol=1e-4)


def test_only_rows_that_are_not_finite_give_nan():
    rows = generate_rows(500, 30)
    rows[:, -1] = 0  # every axis has a zero here
    step = fit_step(rows, 3)
    expected = step.apply(rows)
    rows[0, -1], rows[1, 0], rows[2, -1] = np.nan, np.inf, -np.inf
    rows[3] = 3e38 * np.sign(step.axes[0])
    for points in step.apply(rows), np.vstack([step.apply(row[None]) for row in rows]):
        assert np.isnan(points[:3]).all()
        assert np.isfinite(points[3]).all()
        assert_allclose(points[4:], expected[4:], atol=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("row_count", [1, 3, 12, 200])
@pytest.mark.parametrize("kind", ["random", "constant", "zero", "two values"])
def test_an_integer_gives_that_many_columns_for_any_sample(kind, row_count, metric):
    rows = generate_rows(row_count, 40)
    if kind != "random":
        rows[:] = rows[np.arange(row_count) % (1 + (kind == "two values"))] * (kind != "zero")
    step = fit_step(rows, 30, metric)
    step.validate(40)
    assert_allclose(step.axes @ step.axes.T, np.eye(30), atol=1e-9)
    assert fit_step(rows, 40, metric) is None


def test_cosines_are_preserved_whatever_the_lengths_of_the_rows():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(500, 6)) + 1) @ rng.normal(size=(6, 50))
    rows[0], rows[1] = 0, 1e9 * rng.normal(size=50)
    rows *= rng.lognormal(0, 3, (500, 1))
    points = fit_step(rows, 6, "cosine").apply(rows)
    assert not points[0].any()
    actual, expected = (x[2:] / np.linalg.norm(x[2:], axis=1)[:, None] for x in (points, rows))
    assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-3)


@pytest.mark.parametrize(("group_count", "width", "expected"), [(5, 400, 32), (1000, 400, 200)])
def test_auto_keeps_more_axes_only_if_they_separate_groups(group_count, width, expected):
    centers = np.random.default_rng(1).normal(size=(group_count, width))
    rows, _ = generate_blobs(centers, 4000 // group_count, dtype=np.float32)
    assert len(fit_step(rows, "auto").axes) == pytest.approx(expected, rel=0.25)


def test_auto_leaves_narrow_rows_and_small_samples_alone():
    assert fit_step(generate_rows(width=128), "auto") is None
    assert fit_step(generate_rows(100, 500), "auto") is None


def test_memory_is_of_the_order_of_the_sample():
    rows = generate_rows(100, 30_000)
    fit_step(rows[:, :50].copy(), 5)  # loads the kernels
    tracemalloc.start()
    fit_step(rows, 5)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * rows.nbytes


def test_the_fit_is_repeatable_and_leaves_the_sample_unchanged():
    add_rare_groups(rows := generate_rows(), 2)
    original = rows.copy()
    assert_array_equal(fit_step(rows, 5).axes, fit_step(rows, 5).axes)
    assert_array_equal(rows, original)


@pytest.mark.parametrize("axes", [np.eye(2), np.ones(3), np.ones((0, 3)), np.full((1, 3), np.nan)])
def test_corrupt_axes_are_rejected(axes):
    with pytest.raises(ValueError, match="the transform's axes"):
        Projection(np.zeros(3), axes, 0).validate(3)
