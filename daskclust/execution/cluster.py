"""Run a job's map-reduce passes on a distributed cluster.

Functions, context and results travel as bytes, which only the tasks unpickle. A worker that fails
to unpickle a task, or a value that it fetches, stalls or shuts down. A failure inside a task is an
ordinary error, so a worker without daskclust keeps running.
"""

import contextvars
import pickle
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

from dask.task_spec import Task
from distributed import Client, Future, get_worker, span
from distributed.protocol.pickle import dumps

from daskclust.core.errors import DaskclustError, RunError
from daskclust.core.progress import Listener
from daskclust.core.version import __version__
from daskclust.execution import workers
from daskclust.execution.dask_internals import is_task_cancelled, set_memory_reuse
from daskclust.execution.graph import MapReduce, build_graph
from daskclust.execution.workers import translate_connection_errors, translate_task_errors
from daskclust.numeric.threads import split_range

_MAX_TRACKED_TASKS = 256  # whose completion the client is told of, however large the input is
_POLL_SECONDS = 0.1
_STALL_SECONDS = 3.0  # without progress, after which the client checks the workers
_CONFIG_LOCK = threading.Lock()
# A worker unpickles a model once, and keeps the search index that the first task builds on it.
_load_context = lru_cache(maxsize=2)(pickle.loads)


class ClusterSession:
    """One job's use of a cluster, which starts with its first work: a fit in memory has none."""

    def __init__(self, client: Client, on_start: Callable[[], None] | None = None) -> None:
        self.client, self._on_start = client, on_start
        self._is_started = False
        self._sentinels: dict[str, str] = {}  # by each local path that the workers must share

    def start(self) -> None:
        if not self._is_started:
            workers.check_versions(self.client)
            self._is_started = True
            if self._on_start:
                self._on_start()

    def close(self) -> None:
        if self._is_started:
            with suppress(RunError), translate_connection_errors(self.client):
                self.client.run(_release_memory, on_error="ignore", callback_timeout=2)

    def count_threads(self) -> int:
        with translate_connection_errors(self.client):
            return max(1, sum(self.client.nthreads().values()))

    def require_shared(self, paths: Iterable[str]) -> None:
        added = {path: workers.find_sentinel(path) for path in paths if path not in self._sentinels}
        workers.check_shared_paths(self.client, added)
        self._sentinels |= added

    def call[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` with this client as Dask's current one."""
        self.start()
        # `as_current` also changes Dask's process-wide configuration, so it is left at once.
        with _CONFIG_LOCK, self.client.as_current():
            context = contextvars.copy_context()
        with translate_task_errors(self.client, "open"):
            return context.run(function)

    def run(self, job: MapReduce, listener: Listener) -> Any:
        # The token keeps a later pass from getting this one's cached object, with its open files.
        context = dumps((self._sentinels, job.work, job.context, uuid4().hex))
        work, combine = partial(_run_task, __version__), partial(_combine_pickled, job.combine)
        job = job._replace(work=work, combine=combine, context=context)
        graph = build_graph(job, _raise_if_cancelled, lambda f: Task(None, pickle.loads, dumps(f)))
        # Tasks run roughly in order, so each tracked one represents those up to the next.
        step = -(-len(job.partitions) // _MAX_TRACKED_TASKS)
        groups = (job.partitions[group] for group in split_range(len(job.partitions), step))
        row_counts = [sum(partition.row_count for partition in group) for group in groups]
        with translate_connection_errors(self.client), span("daskclust", job.name):
            keys = [graph.result_key, *graph.partition_keys[::step]]
            result, *tracked = self.client.get(graph.tasks, keys, sync=False)
        try:
            self._wait_for(result, dict(zip(tracked, row_counts, strict=True)), listener)
            with translate_task_errors(self.client, job.name):
                if result.status == "error":
                    raise result.exception().with_traceback(result.traceback())
                with translate_connection_errors(self.client):
                    payload = result.result()
        finally:
            for future in (result, *tracked):  # after a failure, this cancels the other tasks
                future.release()
        if job.upstream:  # its tasks, which check nothing, may have run on a new worker
            workers.check_shared_paths(self.client, self._sentinels)
        return pickle.loads(payload)

    def _wait_for(self, result: Future, row_counts: dict[Future, int], listener: Listener) -> None:
        last_activity, checked_workers = time.monotonic(), None
        while True:
            with translate_connection_errors(self.client), suppress(TimeoutError):
                result.exception(timeout=_POLL_SECONDS)
            status = result.status
            for future in [each for each in row_counts if "finished" in (status, each.status)]:
                listener.advance(row_counts.pop(future))
                last_activity = time.monotonic()
                if future is not result:
                    future.release()  # a held future keeps its partial result on the worker
            if status not in ("pending", "lost"):
                return
            if time.monotonic() - last_activity > _STALL_SECONDS:
                with translate_connection_errors(self.client):
                    info = self.client.scheduler_info(n_workers=-1)["workers"]
                running = {address for address in info if info[address]["status"] == "running"}
                if running != checked_workers:
                    # A worker that joined with other versions may stall on the input's own tasks.
                    workers.check_versions(self.client, RunError)
                    if not running:
                        listener.note("Waiting for workers: there are none, or all lack memory.")
                last_activity, checked_workers = time.monotonic(), running


def _run_task(version: str, payload: bytes, *arguments: Any) -> Any:
    address = get_worker().address
    sentinels, work, context, _ = _load_context(bytes(payload))
    workers.check_worker(address, version, sentinels)
    set_memory_reuse(True)
    try:
        return dumps(work(context, *arguments))
    except DaskclustError as error:
        raise type(error)(f"{error} (Raised on worker {address}.)") from None


def _combine_pickled(combine: Callable[[Any, Any], Any], first: bytes, second: bytes) -> Any:
    return dumps(combine(pickle.loads(first), pickle.loads(second)))


def _raise_if_cancelled(row_count: int) -> None:
    if is_task_cancelled(get_worker()):
        # Not CancelledError: asyncio would intercept it, and the worker would lose a thread.
        raise RuntimeError("The job has stopped.")


def _release_memory() -> None:
    _load_context.cache_clear()
    set_memory_reuse(False)
