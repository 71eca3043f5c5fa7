import dask.array as da
import numpy as np
import pytest
from sklearn import metrics

import daskclust as dc
from tests.data import generate_base, generate_blobs
from tests.stores import create_counted_array

SCORES = ("silhouette_score", "davies_bouldin_score", "calinski_harabasz_score")


def generate_touching_blobs(sizes=(300, 100, 30, 1)):
    return generate_blobs([[0, 0, 0], [3, 0, 0], [0, 4, 0], [9, 9, 9]], sizes)


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("offset", [0, 1e8])
def test_unweighted_scores_are_scikit_learns(name, offset):
    rows, labels = generate_touching_blobs()
    expected = getattr(metrics, name)(rows, labels)
    assert getattr(dc.metrics, name)(rows + offset, labels) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", SCORES)
def test_weights_count_rows(name):
    rows, labels = generate_touching_blobs((300, 300, 300, 300))
    weight = np.random.default_rng(0).integers(3, size=len(rows)) * (1 + 3 * (labels == 1))
    expected = getattr(metrics, name)(rows.repeat(weight, axis=0), labels.repeat(weight))
    score = getattr(dc.metrics, name)(rows, labels, sample_weight=weight)
    # The silhouette leaves out a row's distance to its own copies.
    assert score == pytest.approx(expected, rel=0.01 if name == "silhouette_score" else 1e-6)


@pytest.mark.parametrize("name", SCORES)
def test_noise_and_missing_rows_are_left_out(name):
    rows, labels = generate_touching_blobs()
    score = getattr(dc.metrics, name)
    more = np.vstack([rows, [[50, 50, 50], [np.nan, 0, 0]]]), np.append(labels, [-1, 0])
    assert score(*more) == pytest.approx(score(rows, labels))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(3), [0, 0, 0]), "at least two"),
        ((np.eye(3), [0, 1]), "one label"),
        ((da.eye(3), [0, 1, 1]), "in memory"),
    ],
)
def test_invalid_input_is_named(arguments, message):
    with pytest.raises(dc.InputError, match=message):
        dc.metrics.silhouette_score(*arguments)


def test_a_biased_sample_estimates_the_scores_of_all_rows():
    rows, _ = generate_blobs([[0, 0], [7, 0], [0, 30]], [9000, 2800, 200])
    model = dc.KMeans(3, sample_size=2000).fit(rows)
    scores = dc.metrics.quality_scores(model)
    for name in SCORES:
        expected = getattr(metrics, name)(rows, model.labels_)
        assert getattr(scores, name.removesuffix("_score")) == pytest.approx(expected, rel=0.06)
    assert scores.estimated_inertia == pytest.approx(model.inertia_, rel=0.06)
    thinned = dc.metrics.silhouette_score(rows, model.labels_)
    assert thinned == pytest.approx(scores.silhouette, rel=0.02)


def test_arbitrary_boundaries_are_unstable():
    one_mass = np.random.default_rng(0).normal(size=(1000, 5))
    assert dc.metrics.quality_scores(dc.KMeans(3).fit(one_mass)).stability < 0.7
    assert dc.metrics.quality_scores(dc.KMeans(3).fit(generate_base(200)[0])).stability == 1


@pytest.mark.parametrize("method", ["kmeans", "mixture", "tree", "fcm", "auto"])
def test_a_sweep_peaks_at_the_true_count(method):
    scores = dc.sweep(generate_base(200)[0], range(1, 5), method, resamples=1)
    assert [score.n_clusters for score in scores] == [1, 2, 3, 4]
    assert np.isnan(scores[0].silhouette)
    assert max(scores[1:], key=lambda score: score.silhouette).n_clusters == 3
    assert min(scores[1:], key=lambda score: score.davies_bouldin).n_clusters == 3


def test_a_sweep_reads_no_more_than_one_sample_does(tmp_path):
    rows, _ = generate_base(10_000)
    swept, sweep_reads = create_counted_array(tmp_path / "a.zarr", rows, 1000)
    sampled, sample_reads = create_counted_array(tmp_path / "b.zarr", rows, 1000)
    dc.sweep(swept, range(2, 8), sample_size=500)
    dc.sample(sampled, 500)
    assert 0 < sweep_reads.total() <= sample_reads.total()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 3}, "must list"),
        ({"n_clusters": [0]}, "at least 1"),
        ({"refine": 1}, "once"),
    ],
)
def test_an_invalid_sweep_is_rejected(settings, message):
    with pytest.raises(dc.InputError, match=message):
        dc.sweep(np.eye(20), **settings)
