"""Each test fails if Dask, multiprocessing or glibc changes what dask_internals relies on."""

import platform
import resource
import subprocess
import sys
import urllib.request

import numpy as np
import pytest
from dask.task_spec import DataNode, TaskRef
from distributed import Client, get_worker
from numpy.testing import assert_array_equal
from tornado.web import Application, RequestHandler

from daskclust.execution import dask_internals
from tests.execution.support import OPTIONS, read_labels, wait_until


@pytest.mark.parametrize("is_root", [False, True])
def test_scheduler_treats_a_marked_task_as_a_root(is_root, client):
    key, data_key, scheduler = f"task-{is_root}", f"data-{is_root}", client.cluster.scheduler
    task = dask_internals.create_task(key, abs, TaskRef(data_key), is_root=is_root)
    future = client.get({data_key: DataNode(data_key, -1), key: task}, key, sync=False)
    assert future.result() == 1
    assert scheduler.is_rootish(scheduler.tasks[key]) == is_root


def wait_for_cancellation(directory):
    (directory / f"cancelled-{dask_internals.is_task_cancelled(get_worker())}").touch()
    wait_until(lambda: dask_internals.is_task_cancelled(get_worker()))
    (directory / "cancelled-True").touch()


def test_running_task_detects_its_cancellation(client, tmp_path):
    future = client.submit(wait_for_cancellation, tmp_path)
    wait_until((tmp_path / "cancelled-False").exists)
    assert not (tmp_path / "cancelled-True").exists()
    future.release()
    wait_until((tmp_path / "cancelled-True").exists)


def test_running_scheduler_serves_an_added_route(client):
    class Handler(RequestHandler):
        def get(self):
            self.write("served")

    scheduler = client.cluster.scheduler
    dask_internals.add_http_application(scheduler, Application([("/added", Handler)]))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{scheduler.http_server.port}/added") as response:
        assert response.read() == b"served"


def count_page_faults(is_reuse_enabled):
    dask_internals.set_memory_reuse(is_reuse_enabled)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(100):
        np.ones(2**21, np.uint8)
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_worker_reuses_freed_memory_until_the_setting_is_restored():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    # A new worker, since free space in the heap of a used one is reused under either setting.
    with Client(n_workers=1, threads_per_worker=1, **local) as client:
        enabled, restored = (client.submit(count_page_faults, x).result() for x in (True, False))
    assert 10 * enabled < restored


def test_script_with_workers_needs_no_main_guard(points, expected, output, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import daskclust as dc\nprint('once')\n"
        f"dc.cluster({points!r}, {str(output)!r}, workers=1, **{OPTIONS!r})\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("once\n", "")
    assert_array_equal(read_labels(output), expected)
