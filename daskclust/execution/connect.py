"""Connect to a running scheduler, or start worker processes on this machine."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster
from distributed.deploy import Cluster

from daskclust.core.errors import InputError, MemoryBudgetError
from daskclust.core.sizes import format_bytes
from daskclust.execution.dask_internals import disable_main_import

MIN_WORKER_BYTES = 350_000_000  # a worker process with kernels loaded and one block in memory

_LOCAL_SETTINGS = {
    # Nearly all of a worker's memory is its libraries and the current block. Spilling frees none
    # of that, and a worker that paused to wait for it would never resume.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    # By default, a worker that is restarting 15 seconds after any earlier death is removed.
    "distributed.deploy.lost-worker-timeout": "1000h",
}


@contextmanager
def connect(scheduler: Any) -> Iterator[Client]:
    """Connect to an address, a scheduler file or a cluster. A given client is left open."""
    if isinstance(scheduler, Client):
        yield scheduler
        return
    timeout = parse_timedelta(dask.config.get("daskclust.connect-timeout", "10s"))
    target = scheduler if isinstance(scheduler, Cluster) else _resolve_address(scheduler, timeout)
    try:
        client = Client(target, timeout=timeout, set_as_default=False, name="daskclust")
    except Exception as error:  # each transport, and TLS, has errors of its own
        raise InputError(
            f"Cannot reach a Dask scheduler at {target}: {str(error).rstrip('.')}. Check the "
            "address and that the scheduler runs. With TLS, the address starts with tls:// and "
            "Dask's distributed.comm.tls settings name the certificates."
        ) from None
    with client:
        yield client


@contextmanager
def start_workers(count: int, budget: int | None) -> Iterator[Client]:
    """Start `count` workers that divide the cores and `budget`, and listen on loopback only."""
    if budget is not None and budget < count * MIN_WORKER_BYTES:
        raise MemoryBudgetError(
            f"{count} worker processes need at least {format_bytes(count * MIN_WORKER_BYTES)} "
            f"of memory, but the budget is {format_bytes(budget)}. Raise --memory, or leave out "
            "--workers to run on threads."
        )
    with (
        dask.config.set(_LOCAL_SETTINGS),
        disable_main_import(),
        LocalCluster(
            n_workers=count,
            threads_per_worker=max(1, CPU_COUNT // count),
            memory_limit="auto" if budget is None else budget // count,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,  # a task's error reaches the user once, from the client
        ) as cluster,
        Client(cluster, set_as_default=False, name="daskclust") as client,
    ):
        yield client


def _resolve_address(scheduler: Any, timeout: float) -> str:
    if not isinstance(scheduler, str | os.PathLike) or not os.fspath(scheduler):
        raise InputError(
            "scheduler must be an address, a scheduler file, a Dask cluster or a client, "
            f"not {scheduler!r:.60}."
        )
    if isinstance(scheduler, str) and re.fullmatch(r"\w+://.*|[^/]+:\d+", scheduler):
        if "@" in scheduler:
            raise InputError("A scheduler address takes no user name or password. Use TLS instead.")
        return scheduler
    # A batch script starts its scheduler and the job together. Dask itself has no timeout.
    deadline = time.monotonic() + timeout
    while True:
        try:
            return str(json.loads(Path(scheduler).expanduser().read_bytes())["address"])
        except OSError, ValueError, LookupError, TypeError:
            if time.monotonic() > deadline:
                raise InputError(
                    f"{scheduler} is neither an address such as tcp://host:8786 nor a file that "
                    "`dask scheduler --scheduler-file` wrote."
                ) from None
        time.sleep(0.1)
