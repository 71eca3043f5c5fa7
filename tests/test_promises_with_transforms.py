"""Every method keeps the same promises with each transform, and with missing values."""

import html
import pickle
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc
from daskclust.cli import run
from tests.data import generate_blobs, is_same_partition, remove_values, write_zarr
from tests.io.writers.common import record_writes
from tests.stores import create_counted_array, read_labels
from tests.test_promises import ESTIMATORS

pytestmark = pytest.mark.filterwarnings("error")

# Any two groups differ in every column, and in their proportions.
CENTERS = 100.0 * np.array([[1, 3, 9, 1, 3, 9], [3, 9, 1, 9, 1, 3], [9, 1, 3, 3, 9, 1]])
RARE_CENTER = [2700, 2700, 30, 30, 30, 30]


class Case(NamedTuple):
    options: dict
    steps: list  # the names in the model's chain
    missing_fraction: float = 0
    has_category: bool = False

    def generate(self, centers=CENTERS, sizes=1000):
        """Return shuffled rows with 3% noise, and their groups."""
        logarithms, truth = generate_blobs(np.log(centers), sizes, noise=0.03)
        rows = np.exp(logarithms)
        if self.has_category:
            rows = np.c_[rows, 10 * truth + 5]
        rows = remove_values(rows, self.missing_fraction, keeps_first=True)
        order = np.random.default_rng(0).permutation(len(rows))
        return rows[order], truth[order]


CASES = {
    "log1p": Case({"feature_transform": "log1p"}, ["log1p"]),
    "arcsinh": Case({"feature_transform": "arcsinh:5"}, ["arcsinh"]),
    "lognorm": Case({"feature_transform": "lognorm"}, ["lognorm"]),
    "pca": Case({"pca": 3}, ["pca"]),
    "missing": Case({}, ["imputation"], 0.1),
    "categories": Case({"categorical_columns": [6]}, ["one_hot"], has_category=True),
    "all": Case(
        {"categorical_columns": [6], "feature_transform": "log1p", "scale": "standard", "pca": 4},
        ["one_hot", "log1p", "scaling", "imputation", "pca"],
        0.1,
        has_category=True,
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(params=ESTIMATORS)
def create_estimator(request, case):
    return lambda k=3, **options: ESTIMATORS[request.param](
        k, **{"sample_size": 600, **case.options, **options}
    )


def test_reads_labels_centres_and_storage(create_estimator, case, tmp_path):
    rows, truth = case.generate()
    array, reads = create_counted_array(tmp_path / "in.zarr", rows, 47)
    model = create_estimator().fit(array)
    labels = np.asarray(model.labels_)
    assert reads.total() <= 2.2 * array.nchunks
    assert is_same_partition(labels, truth)
    assert set(case.steps) <= {step.name for step in model.model_.transform.steps}
    centers = model.cluster_centers_[[labels[truth == group][0] for group in range(3)]]
    assert_allclose(centers[:, :6], CENTERS, rtol=0.1)  # an exemplar is a single row
    assert_array_equal(centers[:, 6:].ravel(), [5, 15, 25] * case.has_category)

    assert_array_equal(create_estimator().fit_predict(rows), labels)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(rows), labels)
    model.save(tmp_path / "model.zarr")
    loaded = dc.load(tmp_path / "model.zarr")
    assert_array_equal(loaded.predict(rows), labels)
    assert_array_equal(loaded.distances(rows), model.distances(rows))
    assert_array_equal(loaded.cluster_centers_, model.cluster_centers_)


def test_a_rare_group_survives(create_estimator, case):
    rows, truth = case.generate([*CENTERS, RARE_CENTER], [20_000] * 3 + [50])
    model = create_estimator(4, sample_size=1500).fit(rows)
    assert_array_equal(model.labels_ == model.n_clusters_ - 1, truth == 3)
    assert dc.metrics.classes_found(truth, model.labels_) == 4


@pytest.mark.parametrize("method", ["auto", "kmeans"])
def test_resume_predict_report_and_printed_command(method, case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, truth = case.generate()
    rows[::500, 1] = np.nan
    write_zarr("in.zarr", rows, 250)
    options = {"method": method, "n_clusters": 3, "sample_size": 600, **case.options}
    expected = dc.cluster("in.zarr", "expected.zarr", **options).summary
    labels = read_labels(tmp_path / "expected.zarr")
    assert is_same_partition(labels[labels >= 0], truth[labels >= 0])

    with pytest.MonkeyPatch.context() as patch:
        record_writes(patch, fail_at=7)
        with pytest.raises(dc.RunError, match="interrupted"):
            dc.cluster("in.zarr", "resumed.zarr", **options)
    with pytest.raises(dc.InputError, match="feature_transform was"):
        dc.cluster("in.zarr", "resumed.zarr", **options | {"feature_transform": "arcsinh:7"})
    resumed = dc.cluster("in.zarr", "resumed.zarr", report="report.html", **options).summary
    assert resumed["resumed"]
    assert "; ".join(resumed["transforms"]) in html.unescape((tmp_path / "report.html").read_text())
    predicted = dc.predict("expected.zarr", "in.zarr", "predicted.zarr").summary
    for key in ("transforms", "cluster_sizes", "imputed_rows", "skipped_by_column"):
        assert resumed[key] == predicted[key] == expected[key]
    assert run([*shlex.split(expected["command"])[1:], "--quiet"]) == 0
    for name in ("resumed.zarr", "predicted.zarr", "OUTPUT"):
        assert_array_equal(read_labels(tmp_path / name), labels)


def test_sweep_scores_and_plot(case):
    rows, _ = case.generate()
    scores = pd.DataFrame(dc.sweep(rows, [2, 3, 4], resamples=2, sample_size=600, **case.options))
    assert scores.silhouette.argmax() == 1
    assert scores.stability[1] == pytest.approx(1)
    model = dc.KMeans(3, sample_size=600, **case.options).fit(rows)
    quality = dc.metrics.quality_scores(model, resamples=0)
    assert quality.estimated_inertia == pytest.approx(model.inertia_, rel=0.15)
    figure = pytest.importorskip("matplotlib.figure").Figure()
    assert len(model.plot(figure.add_subplot()).collections[0].get_offsets()) == 600


def test_a_cluster_gives_the_labels_of_threads(tmp_path):
    case = CASES["all"]
    store = write_zarr(tmp_path / "in.zarr", case.generate()[0], 250)
    options = {"method": "kmeans", "n_clusters": 5, "sample_size": 600, **case.options}
    summaries = [
        dc.cluster(store, tmp_path / f"{workers}", workers=workers, **options).summary
        for workers in (None, 2)
    ]
    assert summaries[0]["imputed_rows"] == summaries[1]["imputed_rows"] > 0
    assert_array_equal(read_labels(tmp_path / "2"), read_labels(tmp_path / "None"))
