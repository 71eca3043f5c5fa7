import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.methods.fuzzy.initialization import estimate_fuzzifier
from daskclust.methods.fuzzy.kernels import FuzzyRows
from daskclust.methods.fuzzy.solver import optimize_centers
from tests.data import (
    BASE_CENTERS,
    generate_base,
    generate_blobs,
    generate_skewed_classes,
    is_same_partition,
    load_reference,
)
from tests.methods.fuzzy.test_kernels import compute_reference_memberships

pytestmark = pytest.mark.filterwarnings("error")


def sort_centers(centers):
    return centers[np.argsort(centers[:, 0])]


def run_reference_steps(rows, centers, m, steps, weight=1):
    for _ in range(steps):
        powered = compute_reference_memberships(rows, centers, m).T ** m * weight
        centers = powered @ rows / powered.sum(axis=1, keepdims=True)
    return centers


def generate_overlapping(rows_per_blob):
    return generate_blobs([[0, 0], [3, 0.5], [1, 3]], rows_per_blob)[0]


def generate_wide_blobs():
    return generate_blobs(np.random.default_rng(1).normal(size=(10, 100)), 100)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_worked_centers(init):
    model = dc.FuzzyCMeans(2, m=2, init=init).fit([[0], [1], [9], [10]])
    assert_allclose(sort_centers(model.cluster_centers_), [[0.49974], [9.50026]], atol=1e-5)


@pytest.mark.parametrize("name", ["blobs50", "moons20", "moons400"])
def test_reference_centers_and_the_papers_scores(name):
    case = load_reference("fuzzy")[name]
    rows, truth = np.array(case["X"]), case["y"]
    model = dc.FuzzyCMeans(case["n_clusters"], m=2).fit(rows)
    assert_allclose(sort_centers(model.cluster_centers_), case["centers"], atol=1e-3)
    assert adjusted_rand_score(truth, model.labels_) == pytest.approx(case["ari"]["fcm"], abs=1e-4)
    labels = dc.FuzzyCMeans("auto", m=2).fit_predict(rows)
    assert labels.max() + 1 == case["auto_k"]
    assert adjusted_rand_score(truth, labels) == pytest.approx(case["ari"]["fcm_auto_k"], abs=1e-4)


@pytest.mark.parametrize("m", [1.2, 2, 3])
def test_weighted_fit_converges_to_the_reference_centers(m):
    rows = generate_overlapping(300)
    weight = np.random.default_rng(0).uniform(0.1, 3, len(rows))
    model = dc.FuzzyCMeans(3, m=m, tol=1e-10).fit(rows, sample_weight=weight)
    expected = run_reference_steps(rows, rows[::300] + 0.1, m, 300, weight)
    assert_allclose(sort_centers(model.cluster_centers_), sort_centers(expected), atol=1e-7)


def test_a_large_whole_input_keeps_a_rare_group():
    rows, truth = generate_blobs([*BASE_CENTERS, [300, 300, 0, 0]], [30_000] * 3 + [50])
    assert is_same_partition(dc.FuzzyCMeans(4, sample_size=len(rows)).fit_predict(rows), truth)


def test_a_sample_estimates_the_centers_of_all_rows():
    rows = generate_overlapping(30_000)
    centers = dc.FuzzyCMeans(3).fit(rows).cluster_centers_
    assert_allclose(centers, run_reference_steps(rows, centers, 2, 20), atol=0.05)


@pytest.mark.parametrize("passes", [1, 3])
def test_each_refining_pass_is_one_exact_step(passes):
    rows = generate_overlapping(2000)
    weight = np.random.default_rng(0).uniform(0.1, 3, len(rows))
    start, refined = (
        dc.FuzzyCMeans(3, m=1.7, sample_size=300, refine=refine)
        .fit(da.from_array(rows, chunks=(700, 2)), sample_weight=weight)
        .cluster_centers_
        for refine in (0, passes)
    )
    assert_allclose(
        sort_centers(refined), sort_centers(run_reference_steps(rows, start, 1.7, passes, weight))
    )


@pytest.mark.parametrize(("columns", "expected"), [(1, 2), (5, 2), (10, 1.3219), (50, 1.0569)])
def test_automatic_fuzzifier_ignores_constant_columns(columns, expected):
    rows = np.random.default_rng(0).normal(size=(2000, columns))
    padded = np.column_stack([rows, np.full((2000, 3), 0.1)])
    assert estimate_fuzzifier(padded) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_many_groups_are_recovered(seed):
    rows, truth = generate_blobs(
        np.random.default_rng(seed).uniform(-100, 100, (25, 8)), 200, noise=2
    )
    assert is_same_partition(dc.FuzzyCMeans(25, m=2, random_state=seed).fit_predict(rows), truth)


@pytest.mark.parametrize("m", [1.2, "auto"])
def test_a_small_fuzzifier_does_not_collapse_in_many_columns(m):
    rows, truth = generate_wide_blobs()
    assert adjusted_rand_score(truth, dc.FuzzyCMeans(10, m=m).fit_predict(rows)) >= 0.99


def test_a_collapse_from_the_users_fuzzifier_warns():
    with pytest.warns(dc.ClusterWarning, match="collapsed.*m=2.*smaller m"):
        model = dc.FuzzyCMeans(10, m=2).fit(generate_wide_blobs()[0])
    assert not model.converged_
    assert model.cluster_sizes_.all()


def test_a_collapse_under_defaults_is_repaired():
    rows = np.random.default_rng(0).normal(size=(1500, 5))
    model = dc.FuzzyCMeans(8).fit(rows)
    assert model.converged_
    assert model.m_ < estimate_fuzzifier(rows)
    assert (model.predict_proba(rows) ** 2).sum(axis=1).mean() > 1.35 / 8


def test_too_few_steps_warn():
    with pytest.warns(dc.ClusterWarning, match="max_iter=1 "):
        model = dc.FuzzyCMeans(3, max_iter=1, tol=0).fit(generate_overlapping(100))
    assert (model.converged_, model.n_iter_) == (False, 1)


def test_a_center_without_weight_moves_to_the_farthest_row():
    rows, start = np.array([[0.0], [1], [9], [10]]), np.array([[5.0], [1e6]])
    centers, _, _ = optimize_centers(FuzzyRows(rows, None), start, 1.001, 50, 1e-9, spherical=False)
    assert_allclose(centers, [[9.5], [0.5]])


@pytest.mark.parametrize("distinct", [1, 5])
def test_fewer_distinct_rows_than_clusters(distinct):
    points = sort_centers(np.random.default_rng(0).normal(size=(distinct, 2)))
    rows = np.repeat(points, 1000 // distinct, axis=0)
    with pytest.warns(dc.ClusterWarning, match=f"{distinct} distinct"):
        assert_allclose(sort_centers(dc.FuzzyCMeans(8).fit(rows).cluster_centers_), points)
    assert_allclose(sort_centers(dc.FuzzyCMeans("auto").fit(rows).cluster_centers_), points)


def test_a_row_on_a_center_belongs_to_it_alone():
    model = dc.FuzzyCMeans(3).fit(generate_base()[0])
    assert_array_equal(model.predict_proba(model.cluster_centers_), np.eye(3))
    points = np.repeat([[0.0, 0], [10, 0], [0, 10]], 40, axis=0)
    model = dc.FuzzyCMeans(3).fit(points)
    assert_array_equal(model.predict_proba(points), np.eye(3)[model.labels_])


def test_memberships_are_lazy_and_follow_the_labels():
    rows = generate_blobs(BASE_CENTERS, [100, 900, 500])[0]
    model = dc.FuzzyCMeans(3, scale="standard").fit(rows)
    rows[7, 1] = np.nan
    lazy = model.predict_proba(da.from_array(rows, chunks=(400, 3)))
    assert isinstance(lazy, da.Array)
    memberships = lazy.compute()
    assert np.isnan(memberships[7]).all()
    assert_allclose(memberships[8:].sum(axis=1), 1, rtol=1e-6)
    assert_array_equal(memberships[8:].argmax(axis=1), model.labels_[8:])


@pytest.mark.parametrize("count", [2, 4, 7])
@pytest.mark.parametrize("seed", range(3))
def test_the_number_of_separated_groups_is_found(count, seed):
    rows, truth = generate_blobs(np.random.default_rng(seed).uniform(-30, 30, (count, 4)), 100)
    assert is_same_partition(dc.FuzzyCMeans("auto").fit_predict(rows), truth)


def test_cosine_groups_by_direction():
    rows, truth = generate_blobs(20 * np.eye(3), 300)
    rows *= np.random.default_rng(0).lognormal(sigma=3, size=(900, 1))
    model = dc.FuzzyCMeans(3, metric="cosine", sample_size=300, refine=2).fit(rows)
    assert is_same_partition(model.labels_, truth)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)


def test_twelve_groups_are_recovered_in_two_hundred_columns():
    centers = np.random.default_rng(1).normal(size=(12, 200))
    rows, truth = generate_blobs(centers, 3000, dtype=np.float32)
    assert is_same_partition(dc.FuzzyCMeans(12).fit_predict(rows), truth)


@pytest.mark.parametrize("seed", range(2))
def test_large_classes_do_not_displace_a_rare_center(seed):
    rows, truth = generate_skewed_classes(seed)
    labels = dc.FuzzyCMeans(5).fit_predict(rows)
    assert dc.metrics.classes_found(truth, labels) == 5


@pytest.mark.parametrize("options", [{"m": 1 + 1e-12}, {"tol": 1e300}, {"init": "random"}])
def test_boundary_values_of_options(options):
    rows, truth = generate_base(200)
    assert is_same_partition(dc.FuzzyCMeans(3, **options).fit_predict(rows), truth)


@pytest.mark.parametrize("count", [1, 6])
def test_one_cluster_and_one_per_row(count):
    rows = generate_base(2)[0]
    model = dc.FuzzyCMeans(count).fit(rows)
    expected = sort_centers(rows) if count > 1 else rows.mean(axis=0, keepdims=True)
    assert_allclose(sort_centers(model.cluster_centers_), expected)


@pytest.mark.parametrize("options", [{"m": 1}, {"m": 51}, {"max_clusters": 1}, {"init": "best"}])
def test_options_beyond_their_range_are_rejected(options):
    with pytest.raises(dc.InputError, match=f"{next(iter(options))} must be"):
        dc.FuzzyCMeans(3, **options).fit(generate_base(5)[0])
