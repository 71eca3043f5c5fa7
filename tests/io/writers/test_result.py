"""The output of a job, as other tools read it."""

import json
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client, LocalCluster

import daskclust as dc
from daskclust.io.directory import Directory
from daskclust.io.urls import redact, redact_url, resolve_location
from daskclust.io.writers.result import Result
from daskclust.io.writers.sink import ResultSink
from daskclust.io.writers.staging import Staging
from daskclust.io.writers.targets import select_target
from tests.data import generate_base, is_same_partition, write_zarr
from tests.io.writers.common import read_labels, run_job


def open_without_warnings(path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return xr.open_zarr(path).load()


def test_the_summary_and_arrays_agree_with_numpy(tmp_path, output_path):
    rows, truth = generate_base()
    rows[5, 1], rows[2999, 0] = np.nan, np.inf
    summary = run_job(
        write_zarr(tmp_path / "in.zarr", rows), output_path, distances=True, sample_size=500
    )
    stored, result = open_without_warnings(output_path), Result(output_path)
    labels, is_finite = stored.labels.values, np.isfinite(rows).all(axis=1)
    assert labels.dtype == np.int32 and (labels[~is_finite] == -2).all()
    assert is_same_partition(labels[is_finite], truth[is_finite])
    distances = np.linalg.norm(
        rows[is_finite] - result.model.fit.centers[labels[is_finite]], axis=1
    )
    np.testing.assert_allclose(stored.distances[is_finite], distances)
    assert summary["inertia"] == pytest.approx((distances**2).sum())
    assert summary["cluster_sizes"] == np.bincount(labels[is_finite]).tolist()
    assert (summary["rows"], summary["skipped_rows"], summary["sample_size"]) == (3000, 2, 500)
    assert result.summary == summary == json.loads(json.dumps(summary, allow_nan=False))
    assert np.array_equal(result.sample.rows, rows[result.sample.index])
    assert result.labels.fill_value == -2


def test_the_groups_are_plain_zarr(points, output_path):
    run_job(points, output_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        listed, consolidated = (
            dict(
                zarr.open_group(output_path, mode="r", use_consolidated=use).members(max_depth=None)
            )
            for use in (False, True)
        )
        assert xr.open_datatree(output_path, engine="zarr")["cluster_sample/rows"].shape == (
            3000,
            4,
        )
    assert set(listed) == set(consolidated) > {"labels", "cluster_model/cluster_centers"}


def test_coordinates_and_crs_are_kept_with_reserved_names(output_path):
    raster = xr.DataArray(
        generate_base()[0].reshape(50, 60, 4),
        dims=("sample", "cluster", "band"),
        coords={
            "sample": [f"site {index}" for index in range(50)],
            "cluster": pd.date_range("2020-01-01", periods=60),
            "labels": (("sample", "cluster"), np.arange(3000.0).reshape(50, 60)),
            "spatial_ref": ((), 0, {"crs_wkt": "LOCAL_CS[]", "nodata": np.nan}),
        },
        attrs={"grid_mapping": "spatial_ref"},
    )
    run_job(raster, output_path, method="fcm", memberships=True)
    stored = open_without_warnings(output_path)
    assert stored.labels.dims == ("sample", "cluster")
    for stored_name, input_name in [
        ("sample", "sample"),
        ("cluster", "cluster"),
        ("input_labels", "labels"),
    ]:
        assert (stored.labels[stored_name].values == raster[input_name].values).all()
    assert stored[stored.labels.grid_mapping].crs_wkt == "LOCAL_CS[]"
    assert np.array_equal(stored.memberships.argmax("membership"), stored.labels)


def test_memberships_are_rejected_for_a_method_without_them(points, output_path):
    with pytest.raises(dc.InputError, match=r"no memberships.*fcm"):
        run_job(points, output_path, memberships=True)


def test_a_fit_that_stops_early_warns(output_path):
    rows = np.random.default_rng(0).random((2000, 2))
    with pytest.warns(dc.ClusterWarning, match="max_iter") as caught:
        summary = run_job(rows, output_path, n_clusters=20, max_iter=1)
    assert not summary["converged"] and summary["warnings"] == [str(w.message) for w in caught]


@pytest.mark.parametrize("name", ["out.csv", "OUT.PARQUET"])
def test_a_table_holds_the_same_labels(points, output_path, tmp_path, name):
    run_job(points, output_path)
    run_job(points, tmp_path / name, distances=True)
    table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert list(table) == ["label", "distance"]
    assert np.array_equal(table.label, read_labels(output_path))


@pytest.mark.parametrize("name", ["sample.zarr", "sample.csv", "sample.parquet"])
def test_a_sample_is_written_as_it_is_returned(points, tmp_path, name):
    path = tmp_path / name
    dc.sample(points, 50, output=path)
    with pytest.raises(dc.InputError, match="--overwrite"):
        dc.sample(points, 100, output=path)
    drawn = dc.sample(points, 100, output=path, overwrite=True)
    if name.endswith("zarr"):
        stored = open_without_warnings(path)
        rows = stored["rows"]
    else:
        stored = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(path)
        rows = stored.iloc[:, :4]
    np.testing.assert_allclose(rows, generate_base()[0][stored["index"]], rtol=1e-12)
    np.testing.assert_allclose(stored["weight"], drawn.weight)
    assert np.array_equal(stored["index"], drawn.index) and len(drawn) == 100


@pytest.mark.parametrize("name", ["out.zarr", "out.parquet"])
def test_an_object_store_gets_the_result_and_no_credentials(points, s3, name):
    summary = run_job(points, f"{s3}/{name}", model=f"{s3}/model.zarr")
    labels = dc.load(f"{s3}/model.zarr").predict(generate_base()[0])
    if name.endswith("zarr"):
        assert np.array_equal(Result(f"{s3}/{name}").labels[...], labels)
    else:
        assert np.array_equal(pd.read_parquet(f"{s3}/{name}").label, labels)
    bucket = Directory.from_location(s3)
    assert bucket.list_names() == ["model.zarr", name]
    written = b"".join(bucket.get(file) for file in bucket.list_files() if file.endswith("json"))
    assert b"dummy" not in written + json.dumps(summary).encode()


def test_invalid_urls_are_reported_without_their_secrets(points, s3):
    with pytest.raises(dc.InputError, match="bucket does not exist"):
        run_job(points, f"{s3}-not/out.zarr")
    for password, hint in [("very-secret", "environment"), ("very/secret", "Percent-encode")]:
        with pytest.raises(dc.InputError, match=hint) as caught:
            run_job(points, s3.replace("://", f"://me:{password}@") + "/out.zarr")
        assert "secret" not in str(caught.value)
    assert "dummy" not in redact(f"the key {os.environ['AWS_SECRET_ACCESS_KEY']} is wrong")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://key:se/cr+et@bucket/a.zarr", "s3://bucket/a.zarr"),
        ("https://me:p@ss@host.example/a?sig=secret&x=1", "https://host.example/a"),
        ("https://token@host.example:8080/a@b", "https://host.example:8080/a@b"),
        ("zip://a.zarr::s3://key:secret@bucket/a.zip", "zip://a.zarr::s3://bucket/a.zip"),
        ("s3://bucket/part-?.parquet", "s3://bucket/part-?.parquet"),
        ("data/what?a=b@c.zarr", "data/what?a=b@c.zarr"),
    ],
)
def test_redact_url_removes_secrets(url, expected):
    assert redact_url(url) == expected


@pytest.mark.parametrize("name", ["a [1]*.zarr", "a::b/c#d%20.zarr", "new/deep/ü.zarr"])
def test_unusual_file_names_are_taken_literally(points, tmp_path, name):
    for output in (tmp_path / name, f"file://{tmp_path / name}"):
        run_job(points, output, overwrite=True)
        assert resolve_location(output) == str(tmp_path / name)
        assert Result(output).labels.shape == (3000,)


def test_relative_paths_work_on_workers_in_another_directory(points, tmp_path, monkeypatch):
    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster, Client(cluster):
        monkeypatch.chdir(tmp_path)
        run_job("points.zarr", "out.zarr")
    assert is_same_partition(read_labels(tmp_path / "out.zarr"), generate_base()[1])


def test_blocks_that_never_arrive_are_not_published(points, output_path, monkeypatch):
    monkeypatch.setattr(ResultSink, "write", lambda *_: None)
    with pytest.raises(dc.RunError, match="every worker sees"):
        run_job(points, output_path)
    assert not (output_path / "zarr.json").exists()


def test_scratch_is_picklable_and_is_removed(output_path):
    with Staging(select_target(output_path, overwrite=False)) as staging:
        pickle.loads(pickle.dumps(staging.scratch)).put("strata/3", b"abc")
        assert (staging.scratch.get("strata/3"), staging.scratch.get("strata/4")) == (b"abc", None)
    assert not output_path.exists()


def test_a_zarr_job_loads_no_table_or_raster_library(points, output_path):
    code = (
        "import sys, daskclust as dc; dc.cluster(*sys.argv[1:], method='kmeans', n_clusters=3); "
        "assert not {'xarray', 'pyarrow', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, points, output_path], check=True)
