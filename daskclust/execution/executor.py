"""Choose between threads and a cluster, and run a job's passes as timed stages."""

import operator
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.config
import dask.threaded
from dask.system import CPU_COUNT

from daskclust.core.clients import get_active_client
from daskclust.core.errors import InputError
from daskclust.core.options import Option
from daskclust.core.progress import Listener
from daskclust.core.row_order import RowOrder, probe_chunk
from daskclust.execution.graph import MapReduce, Partition, ProgressCallback, build_graph
from daskclust.execution.memory import parse_budget
from daskclust.execution.retry import run_with_retries
from daskclust.numeric.threads import limit_blas_threads, split_range

if TYPE_CHECKING:
    from daskclust.execution.cluster import ClusterSession

_WORKERS = Option(int, None, "Worker processes.", at_least=1, at_most=1024, name="workers")
_REQUESTS_PER_TASK = 64

# Takes the client and the user's listener. Yields the job's listener and the session's `on_start`.
OpenMonitor = Callable[[Any, Listener], AbstractContextManager[tuple[Listener, Callable[[], None]]]]


@dataclass(frozen=True)
class Executor:
    """Runs passes. `is_local` marks an input that only this process's threads can read."""

    listener: Listener
    cluster: ClusterSession | None
    budget: int | None  # bytes, if the user set `memory`
    threads: int  # of this process
    stage_seconds: dict[str, float] = field(default_factory=dict)
    row_order: RowOrder = field(default_factory=RowOrder)  # of the Dask chunks read so far

    def is_on_cluster(self, is_local: bool) -> bool:
        return self.cluster is not None and not is_local

    def count_tasks(self, is_local: bool, threads: int) -> int:
        """Return a task count that keeps every thread busy, higher on a cluster for stragglers."""
        return 4 * self.cluster.count_threads() if self.cluster and not is_local else 2 * threads

    @contextmanager
    def track_stage(self, name: str, row_count: int | None = None) -> Iterator[None]:
        self.listener.stage(name, row_count)
        started = time.perf_counter()
        yield
        self.stage_seconds[name] = self.stage_seconds.get(name, 0) + time.perf_counter() - started

    def run(self, job: MapReduce, is_local: bool, threads: int | None = None) -> Any:
        """Run `job` as a stage, with retries, and record the row order of its Dask chunks."""
        keys = [key for partition in job.partitions for key in partition.input_keys]
        work = partial(_call_with_probes, partial(run_with_retries, job.work, job.combine))
        job = job._replace(work=work, combine=partial(_combine_probed, job.combine))
        if cluster := None if is_local else self.cluster:
            cluster.start()
        with self.track_stage(job.name, sum(partition.row_count for partition in job.partitions)):
            if cluster:
                result, probes = cluster.run(job, self.listener)
            else:
                result, probes = _run_on_threads(job, threads or self.threads, self.listener)
        self.row_order.record(dict(zip(keys, probes, strict=True)))
        return result

    def call_with_scheduler[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function`, whose Dask computations and shuffles then run on the cluster, if any."""
        return self.cluster.call(function) if self.cluster else function()

    def send_requests(self, request: Callable[[Sequence[str]], None], names: Sequence[str]) -> None:
        """Call `request` on `names` of stored objects, in one task per batch if there are many."""
        if len(names) <= _REQUESTS_PER_TASK:
            return request(names)
        batches = [Partition(names[x], 0) for x in split_range(len(names), _REQUESTS_PER_TASK)]
        self.run(MapReduce("publish", _send_batch, operator.add, request, batches, {}), False)

    def require_shared(self, paths: Iterable[str], is_local: bool) -> None:
        """Ensure that the tasks of every later pass find these existing files or directories."""
        if self.cluster and not is_local:
            self.cluster.require_shared(paths)


@contextmanager
def open_executor(
    scheduler: Any = None,
    workers: int | None = None,
    memory: str | int | None = None,
    listener: Listener | None = None,
    has_graph: bool = False,
    open_monitor: OpenMonitor | None = None,
) -> Iterator[Executor]:
    """Use threads, unless `scheduler` or `workers` is given or a Client is active.

    Inside a task of a Dask worker, use that task's one thread instead of the active Client, unless
    the input is a Dask collection (`has_graph`).
    """
    if scheduler is not None and workers is not None:
        raise InputError("Give either a scheduler or a number of workers, not both.")
    budget, workers = parse_budget(memory), _WORKERS.validate(workers)
    is_in_task = _is_in_worker_task()
    threads = dask.config.get("num_workers", None) or (1 if is_in_task else CPU_COUNT)
    with ExitStack() as stack:
        client = None if is_in_task else get_active_client()
        if is_in_task and (scheduler is not None or has_graph):
            from distributed import worker_client

            # It frees the task's slot, which the job's own tasks may need.
            client = stack.enter_context(worker_client())
        if scheduler is not None or workers is not None:
            from daskclust.execution.connect import connect, start_workers

            opened = connect(scheduler) if workers is None else start_workers(workers, budget)
            client = stack.enter_context(opened)
        listener, cluster, on_start = listener or Listener(), None, None
        if client is not None:
            from daskclust.execution.cluster import ClusterSession

            if open_monitor:
                listener, on_start = stack.enter_context(open_monitor(client, listener))
            cluster = stack.enter_context(closing(ClusterSession(client, on_start)))
        yield Executor(listener, cluster, budget, threads)


def _run_on_threads(job: MapReduce, threads: int, listener: Listener) -> Any:
    stopped, listener_lock = threading.Event(), threading.Lock()

    def report_progress(row_count: int) -> None:
        if stopped.is_set():
            raise CancelledError
        with listener_lock:
            listener.advance(row_count)

    if len(job.partitions) == 1 and not job.upstream:  # a thread would cost more than it saves
        return job.work(job.context, job.partitions[0].part, (), report_progress)
    graph = build_graph(job, report_progress)
    # Not the shared pool: shutting this one down waits for its tasks, so none writes after an
    # error, and a task of the input's graph may itself run a job without deadlock.
    with limit_blas_threads(), ThreadPoolExecutor(threads, "daskclust-read") as pool:
        try:
            return dask.threaded.get(graph.tasks, graph.result_key, pool=pool)
        finally:
            stopped.set()


def _call_with_probes(work: Any, context: Any, part: Any, inputs: Any, callback: Any) -> Any:
    return work(context, part, inputs, callback), list(map(probe_chunk, inputs))


def _combine_probed(combine: Any, first: Any, second: Any) -> Any:
    return combine(first[0], second[0]), first[1] + second[1]


def _send_batch(request: Any, names: Any, inputs: Any, report_progress: ProgressCallback) -> int:
    report_progress(0)  # raises if the job has stopped
    request(names)
    return len(names)


def _is_in_worker_task() -> bool:
    distributed = sys.modules.get("distributed")
    try:
        return distributed is not None and distributed.get_worker() is not None
    except ValueError:
        return False
