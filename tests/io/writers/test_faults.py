"""A storage error is never mistaken for an absent file, and success means published."""

import os
import re
import socket

import dask.array as da
import pytest
from fsspec.registry import known_implementations

import daskclust as dc
from daskclust.cli import run as run_command
from daskclust.io.directory import Directory
from tests.data import is_same_partition
from tests.io.writers.common import run_job
from tests.io.writers.fault_sweep import (
    ROWS,
    TRUTH,
    get_objects,
    read_labels,
    sweep_faults,
    upload_partitions,
)

FAULTS = (503, 403, "disconnect", 500, "applied")


def choose_each_request(requests):
    """Return one fault for each request, except those that repeat an earlier pair of requests."""
    kinds = [re.sub(r"cluster_(model|sample)/.*", "", request) for request in requests]
    pairs = list(zip(["", *kinds], kinds, strict=False))
    indices = [index for index, pair in enumerate(pairs) if pairs.index(pair) == index]
    return [(index, FAULTS[index % len(FAULTS)]) for index in indices]


def choose_every_fault(requests):
    return [(index, fault) for index in range(len(requests)) for fault in FAULTS]


def test_each_request_of_a_job_fails_in_turn(s3, s3_faults):
    assert sweep_faults(s3, s3_faults, ROWS, "out.parquet", choose_each_request, overwrite=True)


@pytest.mark.skipif("DASKCLUST_ALL_FAULTS" not in os.environ, reason="takes hours")
@pytest.mark.timeout(0)
@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.zarr"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_every_fault_at_every_request(s3, s3_faults, name, overwrite):
    settings = {"model": f"{s3}/model.zarr", "report": f"{s3}/report.html", "overwrite": overwrite}
    assert sweep_faults(s3, s3_faults, upload_partitions(s3), name, choose_every_fault, **settings)


@pytest.mark.parametrize(
    ("name", "ignored_key"), [("out.csv", "/out.csv"), ("out.zarr", "/out.zarr/labels/c/0")]
)
def test_a_copy_without_effect_is_not_reported_as_success(s3, s3_faults, name, ignored_key):
    ignored_request = f"PUT /{s3.removeprefix('s3://')}{ignored_key}"
    s3_faults.reset(lambda request: request == ignored_request, "ignored")
    with pytest.raises(dc.RunError, match="does not match the staged output"):
        run_job(ROWS, f"{s3}/{name}")
    assert read_labels(get_objects(s3), name) is None
    s3_faults.reset()
    assert run_job(ROWS, f"{s3}/{name}")["resumed"]
    assert is_same_partition(read_labels(get_objects(s3), name), TRUTH)


def test_a_job_restarts_if_its_staged_output_is_lost(s3, s3_faults):
    s3_faults.reset(lambda request: re.fullmatch(r"PUT /[^/]+/out.csv", request))
    with pytest.raises(dc.RunError):
        run_job(ROWS, f"{s3}/out.csv")
    s3_faults.reset()
    Directory(s3).remove([key for key in get_objects(s3) if key.endswith("/output/out.csv")])
    assert not run_job(ROWS, f"{s3}/out.csv")["resumed"]
    assert is_same_partition(read_labels(get_objects(s3), "out.csv"), TRUTH)


def test_a_job_that_cannot_resume_is_repeated_after_a_failed_swap(s3, s3_faults):
    s3_faults.reset(lambda request: re.fullmatch(r"PUT /[^/]+/out.csv", request))
    with pytest.raises(dc.RunError):
        dc.sample(da.from_array(ROWS), 10, output=f"{s3}/out.csv")
    s3_faults.reset()
    dc.sample(da.from_array(ROWS), 10, output=f"{s3}/out.csv")
    assert len(get_objects(s3)["out.csv"].splitlines()) == 11


def test_a_retried_lease_request_does_not_lock_out_its_sender(s3, s3_faults, monkeypatch):
    def should_fail(request):
        return request.startswith("PUT") and not s3_faults.failed_requests

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    s3_faults.reset(should_fail, "applied")
    run_job(ROWS, f"{s3}/out.csv")
    assert "/lock/" in s3_faults.failed_requests[0]
    assert is_same_partition(read_labels(get_objects(s3), "out.csv"), TRUTH)


def test_a_failed_cleanup_is_a_warning(s3, s3_faults):
    s3_faults.reset(lambda request: re.match(r"DELETE .*/lock/", request))
    with pytest.warns(dc.ClusterWarning, match="is complete, but the staging directory"):
        run_job(ROWS, f"{s3}/out.csv")
    assert is_same_partition(read_labels(get_objects(s3), "out.csv"), TRUTH)


@pytest.mark.parametrize("role", ["in.zarr", "in.parquet", "in.npy", "output", "model"])
@pytest.mark.parametrize(
    ("problem", "exit_code", "cause"),
    [
        ("credentials", 1, "Unable to locate credentials"),
        ("denied", 1, "Forbidden"),
        ("endpoint", 1, "Could not connect to the endpoint"),
        ("bucket", 2, "bucket does not exist"),
        ("driver", 2, "Install absentfs"),
    ],
)
def test_the_root_cause_is_reported(
    s3, s3_faults, points, output_path, monkeypatch, capsys, role, problem, exit_code, cause
):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))  # bound but not listening, so connections are refused
        if problem == "credentials":
            monkeypatch.delenv("AWS_ACCESS_KEY_ID")
            monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        elif problem == "denied":
            s3_faults.reset(lambda request: True, 403)
        elif problem == "endpoint":
            port = closed_port.getsockname()[1]
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        elif problem == "bucket":
            s3 += "-absent"
        else:
            driver = {"class": "absentfs.FileSystem", "err": "Install absentfs"}
            monkeypatch.setitem(known_implementations, "absent", driver)
            s3 = "absent://bucket"
        arguments = {
            "output": ["cluster", points, f"{s3}/out.zarr"],
            "model": ["predict", f"{s3}/model.zarr", points, output_path],
        }.get(role, ["cluster", f"{s3}/{role}", output_path])
        assert run_command(list(map(str, arguments))) == exit_code
    message = capsys.readouterr().err
    assert cause in message and "corrupt" not in message
