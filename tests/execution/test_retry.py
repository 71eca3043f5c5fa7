"""Retries of failed tasks, on the threaded scheduler."""

import errno
import itertools
import operator
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.execution import retry
from daskclust.execution.executor import open_executor
from daskclust.execution.graph import MapReduce, Partition
from tests.execution import support


def run_pass(read, partitions):
    """Call `read` on each block index. Return their sum, and the number of rows reported."""

    def sum_indices(common, indices, inputs, report_progress):
        for index in indices:
            report_progress(1)
            read(index)
        return sum(indices)

    recorder = support.Recorder()
    job = MapReduce(
        "sum",
        sum_indices,
        operator.add,
        None,
        [Partition(part, len(part)) for part in partitions],
        {},
    )
    with open_executor(listener=recorder) as executor:
        return executor.run(job, is_local=True), recorder.stages[0][2]


@pytest.mark.parametrize("partitions", [[range(64)], [range(30), range(30, 64)]])
def test_partition_completes_if_every_block_fails_once(partitions, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.0, 0.001))
    reads = Counter()

    def read(index):
        reads[index] += 1
        if reads[index] == 1:
            raise ConnectionResetError

    assert run_pass(read, partitions) == (sum(range(64)), 64)


def create_run_error(cause):
    error = dc.RunError("Cannot write.")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "attempt_count"),
    [
        (dc.InputError("A chunk is corrupt."), 1),
        (create_run_error(OSError(errno.ENOSPC, "The disk is full.")), 1),
        (create_run_error(PermissionError()), 1),
        (ZeroDivisionError(), 1),
        (create_run_error(TimeoutError()), 4),
        (OSError(errno.EIO, "The disk does not respond."), 4),
    ],
)
def test_only_transient_errors_are_retried(error, attempt_count, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.0, 0.001, 0.002))
    reads = []

    def read(index):
        reads.append(index)
        raise error

    with pytest.raises(type(error)) as raised:
        run_pass(read, [range(5)])
    assert raised.value is error
    assert reads == [0] * attempt_count


def test_job_completes_on_a_flaky_store(points, expected, output):
    array = zarr.open_array(support.FlakyStore(zarr.storage.LocalStore(points, read_only=True)))
    recorder = support.Recorder()
    support.fail_writes(every=3)
    try:
        assert_array_equal(support.run_job(array, output, listener=recorder), expected)
    finally:
        support.restore_writes()
    assert all(done == (rows or 0) for _, rows, done in recorder.stages)


@pytest.mark.parametrize("name", ["rows.zarr", "raster.zarr", "rows.parquet", "rows.npy"])
def test_every_format_retries_failed_requests(name, expected, output, s3, monkeypatch):
    import botocore.exceptions
    import s3fs

    rows, url = support.make_rows(), f"{s3}/{name}"
    if name == "rows.parquet":
        with s3fs.S3FileSystem().open(url, "wb") as file:
            pd.DataFrame(rows, columns=list("abcd")).to_parquet(file, row_group_size=5000)
    elif name == "rows.npy":
        with s3fs.S3FileSystem().open(url, "wb") as file:
            np.save(file, rows)
    else:
        data = rows if name == "rows.zarr" else rows.reshape(-1, 10, 4)
        zarr.create_array(url, data=data, chunks=(len(data) // 4, *data.shape[1:]))
    recorder, counter, call = support.Recorder(), itertools.count(1), s3fs.S3FileSystem._call_s3
    failures = []

    async def call_with_failures(system, method, *args, **kwargs):
        if method == "get_object" and recorder.stages and next(counter) % 7 == 0:
            failures.append(recorder.stages[-1][0])
            raise botocore.exceptions.BotoCoreError  # botocore's errors are not OSError
        return await call(system, method, *args, **kwargs)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", call_with_failures)
    assert_array_equal(support.run_job(url, output, listener=recorder).ravel(), expected)
    assert failures
