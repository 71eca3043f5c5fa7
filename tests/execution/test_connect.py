"""Connect to a cluster, start one, and reject one that cannot run the job."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.config
import psutil
import pytest
from distributed import Client, Security
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.execution.executor import open_executor
from tests.execution import support
from tests.execution.support import (
    COMMAND,
    FLAGS,
    LOOPBACK,
    OPTIONS,
    QUIET,
    Recorder,
    patch_worker,
    run_job,
    wait_until,
)


@pytest.fixture
def short_timeout():
    with dask.config.set({"daskclust.connect-timeout": "300ms"}):
        yield


def test_unreachable_scheduler_is_rejected(short_timeout, points, output):
    with socket.socket() as unused:  # holds a port without list_listening_addresses on it
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(dc.InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            run_job(points, output, scheduler=address)
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize("content", [None, "", "[]", '{"id": 1}'])
def test_invalid_scheduler_file_is_rejected(content, short_timeout, points, output, tmp_path):
    file = tmp_path / "scheduler.json"
    if content is not None:
        file.write_text(content)
    with pytest.raises(dc.InputError, match="neither an address"):
        run_job(points, output, scheduler=str(file))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scheduler": ""}, "must be an address"),
        ({"scheduler": 8786}, "must be an address"),
        ({"scheduler": "a.json", "workers": 2}, "not both"),
        ({"workers": 0}, "workers"),
        ({"workers": 4, "memory": "1GB"}, "4 worker processes need at least 1.4 GB"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message, points, output):
    with pytest.raises(dc.InputError, match=message):
        run_job(points, output, **arguments)


@pytest.mark.parametrize(
    ("replacement", "description"), [("None", "no daskclust"), ("Old", "daskclust 0.0.1")]
)
def test_version_mismatch_is_reported_before_any_stage(
    replacement, description, client, points, output
):
    change = (
        "import sys, daskclust\nclass Old: __version__ = '0.0.1'\n"
        f"sys.modules.update(kept=daskclust, daskclust={replacement})"
    )
    undo = "import sys; sys.modules['daskclust'] = sys.modules.pop('kept')"
    recorder = Recorder()
    with patch_worker(client, change, undo) as address, pytest.raises(dc.InputError) as raised:
        run_job(points, output, scheduler=client, listener=recorder)
    assert f"but worker {address} has {description}. Install" in str(raised.value)
    assert not recorder.stages


def test_task_reports_a_version_mismatch_that_the_client_missed(client, points, output):
    format_patch = "from daskclust.execution import workers; workers.__version__ = {!r}".format
    with (
        patch_worker(client, format_patch("0.0.1"), format_patch(dc.__version__)) as address,
        pytest.raises(dc.RunError, match=f"{address} joined with daskclust 0.0.1"),
    ):
        run_job(points, output, scheduler=client)


@pytest.mark.parametrize("missing_name", ["points.zarr", "result.zarr"])
def test_path_that_a_worker_lacks_is_rejected(missing_name, client, points, output):
    # On one machine, this simulates a worker with a disk of its own.
    restore = "import os, genericpath as g; g.exists = exists = os.path.exists"
    hide = f"{restore}; g.exists = lambda path: {missing_name!r} not in str(path) and exists(path)"
    with (
        patch_worker(client, hide, restore) as address,
        pytest.raises(dc.InputError, match=f"{missing_name}.* but not on worker {address}. Use"),
    ):
        run_job(points, output, scheduler=client)
    assert not output.exists()


def test_started_workers_divide_the_budget_and_listen_on_loopback_only():
    parent = psutil.Process()

    def list_listening_addresses():
        processes = [parent, *parent.children(recursive=True)]
        sockets = [
            each for member in processes if member.is_running() for each in _list_sockets(member)
        ]
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    before = list_listening_addresses()
    with open_executor(workers=2, memory="1GB") as executor:
        workers = executor.cluster.client.scheduler_info()["workers"].values()
        assert [worker["memory_limit"] for worker in workers] == [500_000_000] * 2
        assert {address.ip for address in list_listening_addresses() - before} == {"127.0.0.1"}
        processes = executor.cluster.client.run(os.getpid).values()
    assert not any(map(psutil.pid_exists, processes))


def _list_sockets(process):
    return [] if process.status() == psutil.STATUS_ZOMBIE else process.net_connections()


def test_command_starts_workers_and_prints_the_link(points, expected, output):
    command = [*COMMAND, "cluster", points, output, *FLAGS, "--workers", "2", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["n_clusters"] == 4
    (link,) = result.stderr.splitlines()
    assert link.startswith("Dashboard: http://127.0.0.1:") and link.endswith("/daskclust")
    assert_array_equal(support.read_labels(output), expected)


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """Dask's own TLS settings, for this process and its children."""
    security = Security.temporary()
    (certificate := tmp_path / "certificate.pem").write_text(security.tls_ca_file)
    (key := tmp_path / "key.pem").write_text(security.tls_client_key)
    roles = ("client", "scheduler", "worker")
    files = {role: {"cert": str(certificate), "key": str(key)} for role in roles}
    comm = {"require-encryption": True, "tls": {"ca-file": str(certificate), **files}}
    (settings := tmp_path / "dask.json").write_text(json.dumps({"distributed": {"comm": comm}}))
    monkeypatch.setenv("DASK_CONFIG", str(settings))
    return {
        "distributed.comm.require-encryption": True,
        "distributed.comm.tls.ca-file": str(certificate),
        "distributed.comm.tls.client": files["client"],
    }


def test_job_resumes_after_losing_a_tls_scheduler_while_labelling(
    tls, points, expected, output, gate, tmp_path
):
    file, dask_command = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    shared = [*LOOPBACK, "--scheduler-file", file, "--protocol", "tls"]
    recorder = Recorder()
    with (
        ThreadPoolExecutor() as pool,
        support.start_process(
            *dask_command, "scheduler", "--port", 0, *shared, **QUIET
        ) as scheduler,
        support.start_process(*dask_command, "worker", "--no-nanny", *shared, **QUIET),
    ):
        with dask.config.set(tls):
            with Client(scheduler_file=str(file), set_as_default=False) as client:
                client.wait_for_workers(1)
                client.run(support.block_writes, gate, after=3)
            job = pool.submit(run_job, points, output, scheduler=str(file), listener=recorder)
            wait_until(lambda: job.done() or "label" in recorder.names)
        with pytest.raises(dc.InputError, match="With TLS"):
            open_executor(str(file)).__enter__()
        scheduler.kill()
        with pytest.raises(dc.RunError, match=r"scheduler is lost.*resumes"):
            job.result()
    assert dc.cluster(points, output, **OPTIONS).summary["resumed"]
    assert_array_equal(support.read_labels(output), expected)


def test_job_resumes_after_losing_the_scheduler_during_the_fit(points, expected, output, tmp_path):
    file, dask_command = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    shared = [*LOOPBACK, "--scheduler-file", file]
    with (
        support.start_process(
            *dask_command, "scheduler", "--port", 0, *shared, **QUIET
        ) as scheduler,
        support.start_process(*dask_command, "worker", "--no-nanny", *shared, **QUIET),
    ):
        wait_until(file.exists)
        with pytest.raises(dc.RunError, match="scheduler is lost"):
            run_job(points, output, scheduler=file, listener=Recorder(fit=scheduler.kill))
    assert dc.cluster(points, output, **OPTIONS).summary["resumed"]
    assert_array_equal(support.read_labels(output), expected)
