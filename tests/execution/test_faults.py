"""After any fault of a cluster, the job ends with the labels of a run without faults."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zarr
from distributed import LocalCluster
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.execution.executor import open_executor
from daskclust.execution.graph import MapReduce, Partition
from tests.execution import support
from tests.execution.support import (
    BLOCKS,
    COMMAND,
    FLAGS,
    Recorder,
    WorkerKiller,
    run_job,
    wait_until,
)


@pytest.fixture
def kill_at(client, tmp_path):
    """A function that installs the plugin, and returns the directory of its unused tokens."""
    tokens = tmp_path / "tokens"
    tokens.mkdir()

    def install(task, count=1, index=None):
        for token in range(count):
            (tokens / str(token)).touch()
        client.register_plugin(WorkerKiller(task, str(tokens), index))
        return tokens

    yield install
    client.wait_for_workers(2)
    client.unregister_worker_plugin(WorkerKiller.name)


def is_idle(client):
    return not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())


def list_written_chunks(output):
    return {int(path.name) for path in output.parent.glob("**/labels/c/*") if path.name.isdigit()}


@pytest.mark.parametrize(
    ("task", "index"),
    [("pilot", 3), ("sample", 5), ("sample-merge", 1), ("refine", 5), ("label", 5)],
)
def test_job_survives_a_worker_killed_in_a_pass(
    task, index, kill_at, client, points, expected, output
):
    tokens = kill_at(task, index=index)
    summary = dc.cluster(points, output, **support.OPTIONS, refine=1, scheduler=client).summary
    assert not list(tokens.iterdir())
    assert_array_equal(support.read_labels(output), expected)
    assert tuple(summary["cluster_sizes"]) == support.SIZES


def test_job_survives_a_worker_killed_during_the_fit(client, points, expected, output):
    worker = min(client.run(os.getpid).values())
    recorder = Recorder(fit=lambda: os.kill(worker, signal.SIGKILL))
    assert_array_equal(run_job(points, output, scheduler=client, listener=recorder), expected)
    client.wait_for_workers(2)
    assert worker not in client.run(os.getpid).values()


def test_task_that_keeps_killing_workers_raises_and_job_resumes(
    kill_at, client, points, expected, output, monkeypatch
):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 1)
    kill_at("label", count=2, index=5)
    with pytest.raises(dc.RunError, match=r"keep dying.*'label'.*memory.*resumes"):
        run_job(points, output, scheduler=client)
    recorder = Recorder()
    assert_array_equal(run_job(points, output, listener=recorder), expected)
    assert recorder.names == ["label"]


def test_job_waits_for_workers_and_uses_late_ones(points, expected, output, gate):
    recorder = Recorder()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        ThreadPoolExecutor() as pool,
        LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **local) as cluster,
    ):
        support.block_writes(gate, after=0)
        try:
            job = pool.submit(run_job, points, output, scheduler=cluster, listener=recorder)
            wait_until(
                lambda: any("Waiting for workers" in message for message in recorder.messages)
            )
            cluster.scale(1)
            wait_until(lambda: "label" in recorder.names)
            cluster.scale(2)
            wait_until(lambda: 1 in cluster.workers and cluster.workers[1].state.executing_count)
        finally:
            gate.touch()
            support.restore_writes()
        assert_array_equal(job.result(), expected)


def test_transient_store_errors_are_retried(client, points, expected, output):
    input = zarr.open_array(support.FlakyStore(zarr.storage.LocalStore(points, read_only=True)))
    client.run(support.fail_writes, every=3)
    assert_array_equal(run_job(input, output, scheduler=client), expected)


def test_rerun_of_a_killed_client_writes_only_missing_blocks(
    client, points, expected, output, gate, tmp_path
):
    command = [*COMMAND, "cluster", points, output, *FLAGS, "--scheduler", client.scheduler.address]
    client.run(support.block_writes, gate, after=3)
    with support.start_process(*command, stderr=subprocess.DEVNULL):
        wait_until(lambda: len(list_written_chunks(output)) >= 6)
    scheduler = client.cluster.scheduler
    wait_until(lambda: not scheduler.tasks)
    gate.touch()
    wait_until(lambda: is_idle(client))
    written = list_written_chunks(output)
    assert len(written) < BLOCKS
    with pytest.raises(FileNotFoundError):
        support.read_labels(output)

    (log := tmp_path / "log").mkdir()
    client.run(support.log_writes, log)
    rerun = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Resuming" in rerun.stderr
    assert_array_equal(support.read_labels(output), expected)
    assert {int(path.name) for path in log.iterdir()} == set(range(BLOCKS)) - written


def raise_or_run_forever(started, part, inputs, report_progress):
    if part == "fails":
        wait_until(started.exists)
        raise dc.InputError("A chunk is corrupt.")
    started.touch()
    while True:
        report_progress(1)
        time.sleep(0.01)


def test_error_reaches_the_client_and_cancels_the_other_tasks(client, tmp_path):
    partitions = [Partition("fails", 1), Partition("endless", 1)]
    with (
        open_executor(client) as executor,
        pytest.raises(dc.InputError, match="A chunk is corrupt"),
    ):
        executor.run(
            MapReduce("read", raise_or_run_forever, max, tmp_path / "started", partitions, {}),
            False,
        )
    wait_until(lambda: is_idle(client))


def test_example_gives_the_same_labels_after_killing_a_worker(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "cluster_job.py"
    result = subprocess.run([sys.executable, example, tmp_path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Killing the worker" in result.stdout
    assert "[1500000, 400000, 90000, 9000, 1000]" in result.stdout
    assert result.stdout.endswith("otherwise than on threads: 0\n")
