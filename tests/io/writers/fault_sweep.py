"""Run a job on S3 once for each of its requests, with that request failing."""

import io
import warnings

import numpy as np
import pandas as pd
import zarr
from moto.s3.models import s3_backends

import daskclust as dc
from daskclust.io.directory import Directory
from tests.data import generate_base, is_same_partition
from tests.io.writers.common import run_job

ROWS, TRUTH = generate_base(20)


def get_objects(s3):
    """Return the content of a bucket by key, from the server's own memory."""
    bucket = get_backend().get_bucket(s3.removeprefix("s3://"))
    return {name: key.value for name, key in list(bucket.keys.items())}


def set_objects(s3, objects):
    bucket = s3.removeprefix("s3://")
    for name in get_objects(s3):
        get_backend().delete_object(bucket, name)
    for name, content in objects.items():
        get_backend().put_object(bucket, name, content)


def get_backend():
    return s3_backends["123456789012"]["aws"]


def read_labels(objects, name):
    """Return the labels of the output `name`, or None if it does not open."""
    if name.endswith(".zarr"):
        if f"{name}/zarr.json" not in objects:
            return None
        buffer = zarr.core.buffer.cpu.Buffer
        store = {key: buffer.from_bytes(value) for key, value in objects.items()}
        return zarr.open_array(store, path=f"{name}/labels", mode="r")[:]
    if name not in objects:
        return None
    read = pd.read_csv if name.endswith(".csv") else pd.read_parquet
    return read(io.BytesIO(objects[name]))["label"].to_numpy()


def upload_partitions(s3):
    """Write ROWS as a partitioned Parquet table, and return its URL."""
    for index, rows in enumerate(np.split(ROWS, 2)):
        content = pd.DataFrame(rows, columns=list("abcd")).to_parquet()
        Directory(s3).put(f"input/part={index}/0.parquet", content)
    return f"{s3}/input"


def sweep_faults(s3, server, source, name, choose_faults, **settings):
    """Check that each failure gives the right output, or RunError and then the right output.

    `choose_faults` maps the job's requests to (index, fault) pairs. Returns the number of runs that
    raised RunError.
    """

    def run_quietly():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* staging directory", dc.ClusterWarning)
            run_job(source, f"{s3}/{name}", **settings)

    if settings.get("overwrite"):
        run_job(source, f"{s3}/{name}", **settings, n_clusters=2)
    initial_objects = get_objects(s3)
    old_labels = read_labels(initial_objects, name)
    server.reset()
    run_quietly()
    expected_keys, faults = set(get_objects(s3)), list(choose_faults(server.requests))
    error_count = 0
    for index, fault in faults:
        set_objects(s3, initial_objects)
        server.fail_request(index, fault)
        try:
            try:
                run_quietly()
            except dc.RunError as error:
                error_count += 1
                assert "corrupt" not in str(error)
                check_old_output_is_kept(get_objects(s3), name, old_labels)
                server.should_fail = lambda request: False
                run_quietly()
            objects = get_objects(s3)
            assert is_same_partition(read_labels(objects, name), TRUTH)
            assert {key for key in objects if "-unfinished/" not in key} == expected_keys
        except Exception as error:
            error.add_note(f"Request {index} failed with {fault}: {server.failed_requests[:1]}")
            raise
    return error_count


def check_old_output_is_kept(objects, name, old_labels):
    """The output is the old or the new one. Only a swap of a Zarr group may hide both."""
    labels = read_labels(objects, name)
    if labels is not None:
        assert np.array_equal(labels, old_labels) or is_same_partition(labels, TRUTH)
    elif old_labels is not None:
        assert name.endswith(".zarr") and any(key.endswith("/output/zarr.json") for key in objects)
