"""Every use of a private Dask API, and every change to the state of a process that Dask runs in."""

import ctypes
import operator
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

from dask.task_spec import Task

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_DASK_TRIM_BYTES, _DEFAULT_MMAP_BYTES = 2**16, 2**17
_MAX_MMAP_BYTES = 2**25  # the limit of glibc's dynamic threshold


def create_task(key: Any, *call: Any, is_root: bool = False) -> Task:
    """Return a task that calls `call[0]` with the rest.

    Root tasks go to idle workers. Other tasks queue on the worker that holds their dependencies.
    """
    return Task(key, operator.call, *call, _data_producer=is_root)


def is_task_cancelled(worker: Any) -> bool:
    """Return whether the calling task was released. Dask would still run it to completion."""
    return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")


def add_http_application(scheduler: Any, application: Any) -> None:
    """Serve a Tornado application. The public setting for routes is read only at start-up."""
    scheduler.http_application.add_application(application)


def set_memory_reuse(is_enabled: bool) -> None:
    """Let a worker reuse freed memory, or restore Dask's setting. A user's own is left alone.

    With Dask's MALLOC_TRIM_THRESHOLD_, every array above 128 kB is mapped and paged in anew.
    """
    is_dask_default = os.environ.get("MALLOC_TRIM_THRESHOLD_") == str(_DASK_TRIM_BYTES)
    if is_dask_default and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 2 * _MAX_MMAP_BYTES if is_enabled else _DASK_TRIM_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_BYTES if is_enabled else _DEFAULT_MMAP_BYTES)


@contextmanager
def disable_main_import() -> Iterator[None]:
    """Keep new workers from running the user's script, which may have no `__main__` guard.

    multiprocessing imports the main module in every child, unless its spec is named "__main__".
    """
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
