"""Stores that daskclust 0.1.0 wrote, in format version 1.

`expected.npz` holds their input rows, a grid of probe rows, and the labels that 0.1.0 predicted.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.api.report import report
from daskclust.io.writers.group import open_group
from daskclust.io.writers.result import Result
from tests.io.writers.common import read_files, run_job

RELEASED = Path(__file__).parents[2] / "stored" / "release-0.1.0"
EXPECTED = dict(np.load(RELEASED / "expected.npz"))
ROWS = EXPECTED["rows"]


@pytest.mark.parametrize("predictor", ["centers", "points", "minkowski", "mixture"])
def test_model_predicts_the_released_labels(tmp_path, predictor):
    rows = np.vstack([ROWS, EXPECTED["probes"]])
    estimator = dc.load(RELEASED / f"{predictor}.zarr")
    assert estimator.model_.fit.predictor == predictor
    assert_array_equal(estimator.predict(rows), EXPECTED[predictor])
    estimator.save(tmp_path / "model.zarr")
    assert_array_equal(dc.load(tmp_path / "model.zarr").predict(rows), EXPECTED[predictor])


def test_every_array_of_a_raster_result_opens():
    result = Result(RELEASED / "centers.zarr")
    group = open_group(RELEASED / "centers.zarr", "result")
    labels = EXPECTED["centers"][: len(ROWS)].reshape(10, 12)
    assert_array_equal(result.labels[...], labels)
    assert_array_equal(np.isnan(group.open_array("distances")[...]), labels == -2)
    is_labelled = labels >= 0
    assert_array_equal(
        group.open_array("memberships")[...].argmax(-1)[is_labelled], labels[is_labelled]
    )
    assert group.open_array("y")[...].tolist() == [f"line {index}" for index in range(10)]
    assert_array_equal(result.sample.rows, ROWS[is_labelled.ravel()])


def test_sample_opens():
    arrays = open_group(RELEASED / "sample.zarr", "sample").load_arrays("")
    assert_array_equal(arrays["index"], EXPECTED["sample_index"])
    assert_array_equal(arrays["weight"], EXPECTED["sample_weight"])
    assert_array_equal(arrays["rows"], ROWS[arrays["index"]])


@pytest.mark.parametrize("name", ["centers", "points"])
def test_result_can_be_reported(tmp_path, name):
    report(RELEASED / f"{name}.zarr", tmp_path / "report.html")
    assert "Silhouette" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["centers", "mixture", "sample"])
def test_overwrite_leaves_no_released_file(tmp_path, output_path, name):
    shutil.copytree(RELEASED / f"{name}.zarr", output_path)
    run_job(ROWS, output_path, overwrite=True)
    run_job(ROWS, tmp_path / "fresh.zarr")
    assert set(read_files(output_path)) == set(read_files(tmp_path / "fresh.zarr"))
    assert open_group(output_path, "result").manifest["format_version"] == 2
    assert not any(b"crc32c" in content for content in read_files(output_path).values())
