import logging

import dask.config
import pytest
from distributed import Client, LocalCluster

from tests.execution import support


@pytest.fixture(scope="package")
def shared_client():
    """Two worker processes. The client is not the default, so other tests stay on threads."""
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),  # tests kill many
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(2, timeout=120)
    yield shared_client
    shared_client.run(support.restore_writes, on_error="ignore")


@pytest.fixture(scope="package")
def points(tmp_path_factory):
    return support.store_rows(tmp_path_factory.mktemp("input") / "points.zarr")


@pytest.fixture(scope="package")
def expected(points, tmp_path_factory):
    """The labels of a job without faults on threads."""
    return support.run_job(points, tmp_path_factory.mktemp("threads") / "result.zarr")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "result.zarr"


@pytest.fixture
def gate(tmp_path):
    """A file whose creation unblocks the writes that `block_writes` stopped."""
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()
