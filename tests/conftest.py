"""Fixtures and settings that all tests share."""

import asyncio
import logging
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,  # a first call may compile a kernel
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log every request


@pytest.fixture(scope="session")
def s3_server():
    """An S3 server on loopback, behind a FaultInjector."""
    from moto.server import create_backend_app

    from tests.fault_server import serve_with_faults

    with serve_with_faults(create_backend_app("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def s3_endpoint(s3_server):
    """The URL of the S3 server."""
    return s3_server.url


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """The URL of an empty bucket. Child processes reach it too, through the environment."""
    import s3fs

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    bucket = f"bucket-{uuid.uuid4().hex[:12]}"
    s3fs.S3FileSystem().mkdir(bucket)
    # Zarr creates an asynchronous client for an s3:// URL and never closes it.
    clients, set_session = {}, s3fs.S3FileSystem.set_session

    async def record_client(system, *args, **kwargs):
        client = await set_session(system, *args, **kwargs)
        if system.asynchronous:
            clients[system._s3creator] = asyncio.get_running_loop()
        return client

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(s3fs.S3FileSystem, "set_session", record_client)
        yield f"s3://{bucket}"
    for client, loop in clients.items():
        asyncio.run_coroutine_threadsafe(client.__aexit__(None, None, None), loop).result()
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def s3_faults(s3, s3_server, monkeypatch):
    """The FaultInjector of the `s3` bucket. Clients do not retry, and no lease is waited for."""
    import s3fs

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    monkeypatch.setattr("daskclust.execution.retry._BACKOFF_SECONDS", (0.0,))
    monkeypatch.setattr("daskclust.io.writers.lock.MAX_MISSED_HEARTBEATS", 0)
    monkeypatch.setattr("daskclust.io.writers.lock.HEARTBEAT_SECONDS", 3600)
    s3fs.S3FileSystem.clear_instance_cache()
    s3_server.reset()
    yield s3_server
    s3_server.reset()
