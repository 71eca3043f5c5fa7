"""A cluster gives the same labels as threads, and transfers little data."""

import os
import pickle
import socket
import socketserver
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.progress import Listener
from daskclust.execution.cluster import ClusterSession
from daskclust.execution.executor import Executor, open_executor
from daskclust.execution.graph import MapReduce, Partition, build_graph
from daskclust.io.readers.open import open_source
from daskclust.methods import METHOD_NAMES, get_method
from daskclust.pipeline.reading import BlockReader, plan_block_grid
from tests.execution.support import SIZES, Recorder, make_rows, read_labels, run_job


def set_environment(variables):
    import s3fs

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(variables)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def s3(s3, client):
    variables = {n: v for n, v in os.environ.items() if n.startswith("AWS_") or n == "no_proxy"}
    client.run(set_environment, variables)
    return s3


def test_client_makes_no_request_per_chunk(client, points, expected, s3, monkeypatch):
    import s3fs

    requests, call = Counter(), s3fs.S3FileSystem._call_s3

    async def count_call(system, method, *arguments, **keywords):
        requests[method] += 1
        return await call(system, method, *arguments, **keywords)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", count_call)
    monkeypatch.setattr("daskclust.pipeline.reading.MAX_OUTPUT_BYTES", 4 * len(expected) // 150)
    for _ in range(2):
        labels = run_job(points, f"{s3}/result.zarr", scheduler=client, overwrite=True)
        assert_array_equal(labels, expected)
    assert zarr.open_array(f"{s3}/result.zarr/labels", mode="r").nchunks >= 150
    assert not s3fs.S3FileSystem().glob(f"{s3}/result.zarr/.*/**")
    assert 0 < requests["copy_object"] + requests["delete_object"] < 100, requests


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_every_method_from_s3_to_s3(method, client, points, output, s3):
    zarr.create_array(f"{s3}/points.zarr", data=make_rows(), chunks=(7000, 4))
    options = {"method": method, "sample_size": 600}
    if method != "auto" and "n_clusters" in {
        each.name for each in get_method(method).options_type.list_options()
    }:
        options["n_clusters"] = 4

    dc.cluster(points, output, **options)
    dc.cluster(f"{s3}/points.zarr", f"{s3}/result.zarr", scheduler=client, **options)
    assert_array_equal(read_labels(f"{s3}/result.zarr"), read_labels(output))
    assert read_labels(output).max() > 0


def test_stages_have_task_names_and_spans_and_report_every_row(client, points, expected, output):
    recorder, scheduler = Recorder(), client.cluster.scheduler
    labels = run_job(points, output, refine=1, scheduler=scheduler.address, listener=recorder)
    assert_array_equal(labels, expected)
    assert all(done == (rows or 0) for _, rows, done in recorder.stages)
    spans = scheduler.extensions["spans"].spans_search_by_name
    for stage in ("pilot", "sample", "refine", "label"):
        groups = spans["daskclust", stage][-1].groups
        names = {f"daskclust-{name}" for name in ("setup", stage, f"{stage}-merge")}
        assert {group.prefix.name for group in groups} == names


@pytest.mark.parametrize("form", ["zarr", "dask", "computed", "persisted"])
def test_estimator_uses_the_active_client(form, client, points, expected):
    spans = client.cluster.scheduler.extensions["spans"].spans_search_by_name
    before = len(spans.get(("daskclust", "sample"), []))
    with Client(client.scheduler.address):
        X = zarr.open_array(points, mode="r") if form == "zarr" else da.from_zarr(points)
        X = X.persist() if form == "persisted" else X + 0 if form == "computed" else X
        model = dc.KMeans(n_clusters=4, sample_size=1000).fit(X)
        assert_array_equal(model.labels_.compute(), expected)
        assert tuple(model.cluster_sizes_) == SIZES
    assert len(spans["daskclust", "sample"]) > before


def test_in_memory_input_does_not_use_the_active_client(client, expected):
    scheduler = client.cluster.scheduler
    with Client(scheduler.address):
        before = scheduler.n_tasks, list(scheduler.get_metadata(["daskclust-jobs"], {}))
        labels = dc.KMeans(n_clusters=4, sample_size=1000).fit_predict(make_rows())
        assert (scheduler.n_tasks, list(scheduler.get_metadata(["daskclust-jobs"], {}))) == before
    assert_array_equal(labels, expected)


def test_sample_equals_the_sample_on_threads(client, points):
    assert_array_equal(dc.sample(points, 500, scheduler=client).index, dc.sample(points, 500).index)


@contextmanager
def start_counting_proxy(address):
    """Yield the address of a proxy to the scheduler, and the byte counts of its responses."""
    host, port = address.removeprefix("tcp://").split(":")
    response_sizes = []

    def copy_stream(source, target, sizes):
        with suppress(OSError):
            while data := source.recv(2**16):
                sizes.append(len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class ProxyHandler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((host, int(port))) as upstream:
                threading.Thread(
                    target=copy_stream, args=(self.request, upstream, []), daemon=True
                ).start()
                copy_stream(upstream, self.request, response_sizes)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.server_address[1]}", response_sizes
        server.shutdown()


def test_bytes_sent_to_the_client_do_not_grow_with_the_rows(client, tmp_path):
    received = []
    for scale in (20, 100):  # both past the size at which the pilot stops growing
        rows = make_rows(scale)
        input = zarr.create_array(tmp_path / f"{scale}.zarr", data=rows, chunks=(20_000, 4))
        with start_counting_proxy(client.scheduler.address) as (address, response_sizes):
            labels = run_job(input, tmp_path / f"result-{scale}.zarr", scheduler=address)
        assert tuple(np.bincount(labels) // scale) == SIZES
        received.append(sum(response_sizes))
    assert 1000 * 16 < received[0] < rows.nbytes / 20  # the sample passed through the proxy
    assert received[1] < 1.1 * received[0]


class LoadCounter:
    """Counts how often each process unpickles it."""

    load_count = 0

    def __reduce__(self):
        return load_counter, ()


def load_counter():
    LoadCounter.load_count += 1
    return LoadCounter()


def get_load_count(context, part, inputs, report_progress):
    return LoadCounter.load_count


def test_context_is_loaded_once_per_worker_and_progress_covers_all_rows(client):
    recorder = Recorder()
    job = MapReduce(
        "count", get_load_count, max, LoadCounter(), [Partition(n, n) for n in range(600)], {}
    )
    with open_executor(client, listener=recorder) as executor:
        assert executor.run(job, is_local=False) == 1
    assert recorder.stages == [["count", sum(range(600)), sum(range(600))]]


def test_graph_of_100_000_chunks_is_small(client, tmp_path):
    shape, chunks = (100_000 * 2**19, 16), (2**19, 16)
    source = open_source(zarr.create_array(tmp_path / "a", shape=shape, chunks=chunks, dtype="f4"))
    task_count = Executor(Listener(), ClusterSession(client), None, 1).count_tasks(False, 1)
    partitions = BlockReader(source, plan_block_grid(source)).partition_blocks(task_count)
    graph = build_graph(MapReduce("count", get_load_count, max, source, partitions, {}), print)
    assert sum(partition.row_count for partition in partitions) == shape[0]
    assert len(graph.tasks) < 5000
    assert len(pickle.dumps(graph.tasks)) < 1_000_000
    assert max(len(task.dependencies) for task in graph.tasks.values()) <= 8


def test_job_with_a_single_block(client, tmp_path, output):
    single = zarr.create_array(tmp_path / "one", data=make_rows(), chunks=(sum(SIZES), 4))
    assert tuple(np.bincount(run_job(single, output, scheduler=client))) == SIZES
