"""A job neither harms nor blocks a cluster that it partitions, and computes its input there."""

import logging
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, get_client, get_worker
from distributed.protocol import pickle as distributed_pickle
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import daskclust as dc
from daskclust.numeric.threads import limit_blas_threads
from tests.data import is_same_partition
from tests.execution.support import (
    LOOPBACK,
    OPTIONS,
    QUIET,
    SIZES,
    Recorder,
    make_rows,
    patch_worker,
    run_job,
    start_process,
    wait_until,
)

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}


@contextmanager
def start_empty_cluster(**settings):
    with (
        LocalCluster(n_workers=0, **LOCAL, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def start_worker(client, *prefix, preload):
    """Start a worker process without a nanny, so that a crash is final."""
    command = [sys.executable, "-m", "dask", "worker", client.scheduler.address, "--no-nanny"]
    return start_process(
        *prefix, *command, *LOOPBACK, "--nthreads", 1, "--preload", preload, **QUIET
    )


@pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.call(["unshare", "-m", "true"], **QUIET) != 0,
    reason="needs a mount namespace",
)
@pytest.mark.parametrize("form", ["path", "dask", "inlined", "frame"])
def test_late_worker_without_the_input_is_named(form, points, output):
    # An empty file system at the input's path, like a mount point that was never mounted.
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', points]
    array = da.from_zarr(points, inline_array=form == "inlined") + 1
    data = {"path": points, "frame": dd.from_dask_array(array, list("abcd"))}.get(form, array)
    with start_empty_cluster() as client, ThreadPoolExecutor() as pool:
        job = pool.submit(run_job, data, output, scheduler=client)
        wait_until(lambda: job.done() or client.cluster.scheduler.tasks)
        with start_worker(client, *hide, preload="import os\n"):
            error = job.exception()
            (address,) = client.nthreads()
    assert isinstance(error, dc.InputError)
    assert f"{points} is on this machine, but not on worker {address}" in str(error)
    assert not output.exists()


@pytest.mark.parametrize("other_worker_count", [0, 1])
def test_late_worker_without_daskclust_is_named_and_survives(other_worker_count, points, output):
    hide = "import sys\nsys.modules['daskclust'] = None\n"
    with start_empty_cluster(threads_per_worker=1) as client, ThreadPoolExecutor() as pool:
        client.cluster.scale(other_worker_count)
        wait_until(lambda: len(client.nthreads()) == other_worker_count)
        before, joined = set(client.nthreads()), threading.Event()
        recorder = Recorder(pilot=joined.wait)
        job = pool.submit(run_job, points, output, scheduler=client, listener=recorder)
        wait_until(lambda: job.done() or recorder.stages)
        with start_worker(client, preload=hide):
            client.wait_for_workers(other_worker_count + 1)
            joined.set()
            (address,) = set(client.nthreads()) - before
            with pytest.raises(dc.RunError, match=f"worker {address} has no daskclust"):
                job.result()
            assert client.submit(abs, -1, workers=[address]).result() == 1


def test_worker_with_another_python_is_rejected(client, points, output):
    change = (
        "import platform, sys; sys.kept = platform._sys_version\n"
        "platform._sys_version = lambda: ('CPython', '3.99.1')"
    )
    undo = "import platform, sys; platform._sys_version = sys.kept"
    with (
        patch_worker(client, change, undo) as address,
        pytest.raises(dc.InputError, match=f"worker {address} has Python 3.99"),
    ):
        run_job(points, output, scheduler=client)


def test_job_sends_no_bytecode(client, points, expected, output, monkeypatch):
    by_value, dump_by_value = [], distributed_pickle.cloudpickle.dumps

    def record(value, **settings):
        by_value.append(dump_by_value(value, **settings))
        return by_value[-1]

    monkeypatch.setattr(distributed_pickle.cloudpickle, "dumps", record)
    assert_array_equal(run_job(points, output, scheduler=client), expected)
    assert not any(b"CodeType" in content for content in by_value)
    client.run(lambda: None)
    assert any(b"CodeType" in content for content in by_value)  # the recorder does see bytecode


def fit_in_task(form, points, output):
    client = get_client()  # it becomes the worker's default client
    if form == "scheduler":
        return np.bincount(run_job(points, output, scheduler=client.scheduler.address))
    data = da.from_zarr(points) + 0 if form == "dask" else points
    return dc.KMeans(4, sample_size=1000).fit(data).cluster_sizes_


def test_fits_inside_tasks_finish(points, tmp_path):
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for form in ("path", "dask", "scheduler"):
            outputs = [tmp_path / f"{index}.zarr" for index in range(2)]
            fits = client.map(fit_in_task, [form] * 2, [points] * 2, outputs)
            assert [tuple(fit.result(timeout=200)) for fit in fits] == [SIZES] * 2


def test_overlapping_fits_restore_the_blas_threads():
    def count_threads():
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    with threadpool_limits(2, user_api="blas"):
        first, second = limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert count_threads() == {1}
        second.__exit__(None, None, None)
        assert count_threads() == {2}


def require_worker(chunk, address=None):
    assert get_worker().address == (address or get_worker().address)
    return chunk


@pytest.mark.parametrize("annotated", ["rows", "weights"])
def test_annotations_are_kept(annotated, client, points):
    address = max(client.nthreads())
    arrays = {"rows": da.from_zarr(points), "weights": da.ones(sum(SIZES), chunks=1500)}
    with dask.annotate(workers=[address]):
        array = arrays[annotated]
        arrays[annotated] = array.map_blocks(require_worker, address, meta=array._meta)
    with Client(client.scheduler.address):
        model = dc.KMeans(4, sample_size=1000).fit(arrays["rows"] * 1, None, arrays["weights"] * 2)
        assert tuple(model.cluster_sizes_) == SIZES


def test_unknown_chunk_lengths_are_counted_on_the_given_cluster(client, points, expected, output):
    rows = da.from_zarr(points)
    rows = rows.map_blocks(require_worker, meta=rows._meta)
    with dask.config.set(scheduler="threads"):
        assert_array_equal(run_job(rows[rows[:, 0] > -100], output, scheduler=client), expected)


def test_annotations_are_kept_while_chunk_lengths_are_counted(client, points, expected, output):
    address, rows = max(client.nthreads()), da.from_zarr(points)
    with dask.annotate(workers=[address]):
        rows = rows.map_blocks(require_worker, address, meta=rows._meta)
    assert_array_equal(run_job(rows[rows[:, 0] > -100], output, scheduler=client), expected)


@pytest.mark.parametrize("name", ["out.zarr", "out.parquet"])
def test_lazy_coordinates_are_computed_on_the_given_cluster(name, client, tmp_path):
    latitude = da.ones((160, 200), chunks=80).map_blocks(require_worker, meta=np.empty((0, 0)))
    scene = xr.DataArray(make_rows().reshape(160, 200, 4), dims=("y", "x", "band")).chunk(y=80)
    scene = scene.assign_coords(latitude=(("y", "x"), latitude))
    dc.cluster(scene, tmp_path / name, scheduler=client, **OPTIONS)
    result = (xr.open_zarr if name == "out.zarr" else pd.read_parquet)(tmp_path / name)
    assert np.sum(result["latitude"].to_numpy()) == sum(SIZES)


def test_merged_frame_is_computed_on_the_given_cluster(client, expected, tmp_path):
    table = pd.DataFrame(make_rows(), columns=list("abcd")).assign(id=np.arange(sum(SIZES)))
    left, right = (dd.from_pandas(table[["id", *names]], 4) for names in ("ab", "cd"))
    merged = left.map_partitions(require_worker, meta=left._meta).merge(right, on="id")
    dc.cluster(merged, tmp_path / "out.parquet", scheduler=client, **OPTIONS)
    labelled = pd.read_parquet(tmp_path / "out.parquet").sort_values("id")
    assert_array_equal(labelled["id"], table["id"])
    assert is_same_partition(labelled["label"], expected)
    # The shuffle for threads passes partitions through a local disk, which other hosts lack.
    tasks = client.cluster.scheduler.task_prefixes
    assert any("p2p" in name or "hash-join" in name for name in tasks)
    assert not any("partd" in name for name in tasks)
