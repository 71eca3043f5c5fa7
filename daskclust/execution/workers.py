"""Check that the processes of a cluster can run a job, and explain the cluster's failures."""

import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

from distributed import Client, KilledWorker

from daskclust.core.errors import DaskclustError, InputError, RunError
from daskclust.core.version import __version__

_RESUME_HINT = "The same command then resumes the job."
_SCHEDULER_LOST = f"The connection to the Dask scheduler is lost. Start it again. {_RESUME_HINT}"
_MAX_LISTED_PROCESSES = 5


@contextmanager
def translate_connection_errors(client: Client) -> Iterator[None]:
    """Raise RunError if the scheduler is lost before or during a request."""
    if client.status != "running":
        raise RunError(_SCHEDULER_LOST)
    try:
        yield
    except Exception as error:
        if client.status != "running" or isinstance(error, OSError):
            raise RunError(_SCHEDULER_LOST) from error
        raise


@contextmanager
def translate_task_errors(client: Client, stage: str) -> Iterator[None]:
    """Raise RunError if the cluster is the cause of a computation's failure."""
    try:
        yield
    except DaskclustError:
        raise
    except CancelledError as error:
        if getattr(error, "reason", None) == "scheduler-connection-lost":
            raise RunError(_SCHEDULER_LOST) from error
        raise RunError(
            f"The cluster was restarted or cancelled the job. Check that it runs. {_RESUME_HINT}"
        ) from error
    except KilledWorker as error:
        raise RunError(
            f"Workers keep dying on one task of the stage '{stage}', most recently "
            f"{error.last_worker.address}. The usual cause is too little memory: give each "
            f"worker more memory or fewer threads, and see its log. {_RESUME_HINT}"
        ) from error
    except Exception:
        check_versions(client, RunError)  # a worker that joined late may be unable to load a task
        raise


def check_versions(client: Client, error_type: type[DaskclustError] = InputError) -> None:
    """Reject a cluster on which a process has another daskclust or another minor Python version."""
    python = _format_python(platform.python_version())
    mismatches = [
        f"{process} has {_format_python(version)}"
        for process, version in _call_everywhere(client, platform.python_version)
        if version and _format_python(version) != python
    ]
    mismatches += [
        f"{process} has {f'daskclust {version}' if version else 'no daskclust'}"
        for process, version in _call_everywhere(client, resolve_name, "daskclust:__version__")
        if version != __version__
    ]
    if mismatches:
        raise error_type(
            f"This job needs daskclust {__version__} and {python} on the whole cluster, but "
            f"{_join_first(mismatches)}. Install the same versions there and restart those "
            "processes."
        )


def find_sentinel(path: str) -> str:
    """Return a file at or below `path` to test for, since an empty mount point exists too."""
    for directory, _, names in Path(path).walk(follow_symlinks=True):
        if names:
            return str(directory / min(names, key=lambda name: (name[0] == ".", name)))
    return path


def check_shared_paths(client: Client, sentinels: Mapping[str, str]) -> None:
    """Reject a local path that a worker lacks: it would read fill values, or write elsewhere."""
    for path, sentinel in sentinels.items():
        with translate_connection_errors(client):
            exists = client.run(os.path.exists, sentinel, on_error="ignore")
        if workers := [f"worker {address}" for address in sorted(exists) if not exists[address]]:
            raise _create_unshared_error(path, workers)


def check_worker(address: str, client_version: str, sentinels: Mapping[str, str]) -> None:
    """Repeat the client's checks inside a task, since its worker may have joined after them."""
    if client_version != __version__:
        raise RunError(
            f"Worker {address} joined with daskclust {__version__}, but the job needs "
            f"{client_version}. Install that version there. {_RESUME_HINT}"
        )
    for path, sentinel in sentinels.items():
        if not os.path.exists(sentinel):
            raise _create_unshared_error(path, [f"worker {address}"])


def _call_everywhere(
    client: Client, function: Callable[..., str], *arguments: str
) -> list[tuple[str, str | None]]:
    """Return each process's name and result, which is None if a name could not be imported.

    `function` must come from the standard library, so that it is pickled by name. The bytecode of
    another Python version crashes its receiver.
    """
    with translate_connection_errors(client):
        try:
            results = {"the scheduler": client.run_on_scheduler(function, *arguments)}
        except (ImportError, AttributeError) as error:
            results = {"the scheduler": error}
        workers = client.run(function, *arguments, on_error="return")
    results |= {f"worker {address}": workers[address] for address in sorted(workers)}
    return [
        (process, result if isinstance(result, str) else None)
        for process, result in results.items()
        if isinstance(result, str | ImportError | AttributeError)  # else it is shutting down
    ]


def _create_unshared_error(path: str, workers: Sequence[str]) -> InputError:
    return InputError(
        f"{path} is on this machine, but not on {_join_first(workers)}. Use an object store, or a "
        "file system that all of them share under the same paths."
    )


def _format_python(version: str) -> str:
    return f"Python {'.'.join(version.split('.')[:2])}"


def _join_first(items: Sequence[str]) -> str:
    omitted = len(items) - _MAX_LISTED_PROCESSES
    return "; ".join(items[:_MAX_LISTED_PROCESSES]) + f"; and {omitted} more" * (omitted > 0)
