from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.algorithms.minkowski import Measure
from daskclust.predictors import validate_fit
from generators.papers import MINKOWSKI_METHODS, MINKOWSKI_SETS, measure_accuracy
from tests.data import (
    BASE_CENTERS,
    generate_base,
    generate_blobs,
    get_public_path,
    is_same_partition,
    load_reference,
)

pytestmark = pytest.mark.filterwarnings("error")

ACCURACIES = {
    "iK-means": [0.880, 0.949, 0.723, 0.855, 0.542, 0.558, 0.536, 0.501],
    "iMWK-means": [0.960, 0.938, 0.774, 0.855, 0.542, 0.543, 0.557, 0.499],
    "iMWK-HD, η = 1": [0.827, 0.910, 0.748, 0.862, 0.513, 0.538, 0.559, 0.502],
}


def generate_overlapping():
    return generate_blobs([[0, 0, 0], [4, 0, 0], [0, 4, 0]], 1500, noise=[1, 0.7, 1.5])[0]


@pytest.mark.parametrize(
    "name", ["ik", "iwk_beta3", "imwk_beta2", "imwk_beta1.2", "imwk_beta3", "imwk_hd_beta2_eta1"]
)
def test_reference_fits_of_iris(name):
    case, rows = load_reference("weighted_kmeans")[name], load_iris().data
    if case["beta"] is None:
        model = dc.KMeans(3, init="anomalous", scale="range").fit(rows)
    else:
        model = dc.MinkowskiKMeans(3, p=case["p"], beta=case["beta"], eta=case["eta"]).fit(rows)
    assert is_same_partition(model.labels_, case["labels"])
    order = [model.labels_[case["labels"].index(cluster)] for cluster in range(3)]
    scaled = (model.cluster_centers_ - rows.mean(axis=0)) / np.ptp(rows, axis=0)
    assert_allclose(scaled[order], case["centers"], atol=1e-4)
    if case["weights"]:
        assert_allclose(model.feature_weights_[order], case["weights"], atol=1e-4)


@pytest.mark.parametrize("method", MINKOWSKI_METHODS)
def test_accuracy_on_the_papers_sets(method):
    model, directory = MINKOWSKI_METHODS[method], get_public_path("")
    scores = [measure_accuracy(model, directory, name) for name in MINKOWSKI_SETS]
    assert_allclose(scores, ACCURACIES[method], atol=1e-3)


def test_worked_fit():
    model = dc.MinkowskiKMeans().fit([[0], [1], [2], [20], [21], [50]])
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [1, 30.333], atol=1e-3)


@pytest.mark.parametrize("sample_size", [None, 600])
def test_weights_suppress_noise_columns(sample_size):
    rows, truth = generate_blobs([[0, 0], [8, 0], [0, 8]], 1000)
    rows = np.column_stack([rows, np.random.default_rng(0).uniform(size=(3000, 3))])
    model = dc.MinkowskiKMeans(3, sample_size=sample_size).fit(rows)
    assert adjusted_rand_score(truth, model.labels_) > 0.98
    assert model.feature_weights_[:, :2].min() > 1.5 * model.feature_weights_[:, 2:].max()
    assert_allclose(model.feature_weights_.sum(axis=1), 1)


@pytest.mark.parametrize("scale", ["range", "none"])
@pytest.mark.parametrize("options", [{}, {"beta": 1.5, "eta": 1}])
def test_constant_columns_change_nothing(scale, options):
    rows = generate_base(200)[0]
    padded = np.column_stack([rows, np.tile([0, 0.1, 1e9], (600, 1))])
    plain, model = (dc.MinkowskiKMeans(3, scale=scale, **options).fit(x) for x in (rows, padded))
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose(model.feature_weights_, np.pad(plain.feature_weights_, [(0, 0), (0, 3)]))
    assert_array_equal(model.cluster_centers_[:, 4:], padded[:3, 4:])


@pytest.mark.parametrize(
    ("p", "eta", "passes"), [(2, 0, 1), (2, 1, 1), (1.2, 0, 60), (3, 0, 60), (1.5, 1, 60)]
)
def test_refining_gives_the_centers_and_weights_of_all_rows(p, eta, passes):
    rows = generate_overlapping()
    weight = np.random.default_rng(0).uniform(0.5, 2, len(rows))
    settings = {"p": p, "eta": eta, "scale": "none", "sample_size": 400}
    model = dc.MinkowskiKMeans(3, refine=passes, **settings)
    model.fit(da.from_array(rows, chunks=(2000, 3)), sample_weight=weight)
    # One exact step uses the labels from before it; the end of many steps uses its own.
    labelled = dc.MinkowskiKMeans(3, **settings).fit(rows, sample_weight=weight)
    labels = (labelled if passes == 1 else model).predict(rows)
    measure = Measure(np.ones(3, bool), p, 2, eta)
    centers = measure.compute_centers(rows, labels, weight, 3)
    weights = measure.compute_weights(measure.compute_dispersions(rows, labels, weight, centers))
    order, tolerance = model.predict(centers), 1e-9 if passes == 1 else 1e-3
    assert_allclose(model.cluster_centers_[order], centers, atol=tolerance)
    assert_allclose(model.feature_weights_[order], weights, atol=tolerance)


def test_a_weight_counts_like_repeats():
    rows = generate_overlapping()[::15]
    repeats = np.random.default_rng(0).integers(1, 4, len(rows))
    model = dc.MinkowskiKMeans(3, beta=2.7)
    expected = model.fit(np.repeat(rows, repeats, axis=0)).cluster_centers_
    centers = model.fit(rows, sample_weight=repeats).cluster_centers_
    assert_allclose(centers[model.predict(expected)], expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_group_survives(seed):
    rows, truth = generate_blobs(
        [*BASE_CENTERS, [300, 300, 0, 0]], [66_650] * 3 + [50], dtype=np.float32
    )
    model = dc.MinkowskiKMeans(4, sample_size=2000, random_state=seed)
    labels = model.fit_predict(rows)
    assert is_same_partition(labels == labels[-1], truth == 3)
    assert is_same_partition(model.set_params(scale="none").fit_predict(rows), truth)


@pytest.mark.parametrize(
    "options",
    [
        {"beta": 1 + 1e-9},
        {"beta": 20},
        {"p": 1},
        {"p": 20},
        {"eta": 1e6},
        {"dispersion_offset": 0},
        {"dispersion_offset": 1e6},
        {"tol": 0},
    ],
)
@pytest.mark.parametrize("sampled", [{}, {"sample_size": 200, "refine": 2}])
def test_boundary_values_of_options(options, sampled):
    rows, truth = generate_blobs([[0, 0], [40, 100], [100, 40]], 200)
    assert is_same_partition(dc.MinkowskiKMeans(3, **options, **sampled).fit_predict(rows), truth)


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("beta", [1.5, 2])
def test_one_cluster_and_one_per_row(count, beta):
    assert dc.MinkowskiKMeans(count, beta=beta).fit(generate_base(2)[0]).n_clusters_ == count


def test_identical_rows_are_one_cluster():
    model = dc.MinkowskiKMeans(beta=3, refine=1, sample_size=5).fit(np.full((10, 2), 0.1))
    assert_array_equal(model.cluster_centers_, [[0.1, 0.1]])


def test_too_few_steps_warn():
    with pytest.warns(dc.ClusterWarning, match="max_iter=1 "):
        assert not dc.MinkowskiKMeans(3, max_iter=1).fit(generate_overlapping()).converged_


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_powers_beyond_floating_point_are_rejected(scale):
    with pytest.raises(dc.InputError, match="scale='range'"):
        dc.MinkowskiKMeans(3, beta=4, scale="none").fit(generate_base(5)[0] * scale)


def test_a_corrupt_model_is_rejected():
    fit = dc.MinkowskiKMeans(3).fit(generate_base(20)[0]).model_.fit
    validate_fit(fit, 4)
    for corruption in (
        {"clusters": {**fit.clusters, "feature_weights": np.ones((3, 2))}},
        {"arrays": {"used": np.ones(3, bool)}},
        {"info": {**fit.info, "p": "two"}},
    ):
        with pytest.raises(ValueError):
            validate_fit(replace(fit, **corruption), 4)


def test_an_outlier_does_not_compress_the_groups_of_a_sample():
    rows, truth = generate_base(20_000)
    rows = np.vstack([rows, np.full((20, 4), [1e4, 1e4, 0, 0])])
    labels = dc.MinkowskiKMeans(4, sample_size=2000).fit_predict(rows)
    assert is_same_partition(labels, [*truth, *[3] * 20])
