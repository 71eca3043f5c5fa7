"""Measure a job on a cluster, fit the cost model, and print the tables of docs/figures.md.

    python -m benchmarks.sizing [--directory benchmarks/work] [--repeats 3] [--update]

It needs two idle cores and 2 GB of disk. --update also writes the tables into the page.
"""

import argparse
import math
import pickle
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import zarr
from distributed import Client, LocalCluster
from scipy.optimize import nnls

import daskclust as dc
from benchmarks.inputs import store_workload
from benchmarks.measure import DASKCLUST, WORK_DIRECTORY
from benchmarks.tables import format_table
from daskclust.execution.executor import Executor, open_executor
from daskclust.execution.graph import MapReduce, Partition
from daskclust.io.readers.open import open_source
from daskclust.pipeline.reading import BlockReader, plan_block_grid
from generators.workloads import CHUNK_BYTES, WORKLOADS

PAGE = Path(__file__).parents[1] / "docs" / "figures.md"
LARGE = WORKLOADS["large"]
READ_STAGES = ("sample", "label")
TASK_COUNTS = {8: (2, 8), 24: (2, 8, 24)}  # for each chunk count, the task counts to time
MIN_TASKS_PER_THREAD = 4  # as `Executor.count_tasks` has on a cluster

# Assumptions of the projection, which one machine cannot measure.
INPUT_BYTES = 1e12
WORKER_THREADS = 4
WORKER_BYTES_PER_SECOND = 500e6
REQUEST_SECONDS = 0.03
CONCURRENT_REQUESTS = 10
CLIENT_REQUESTS_PER_CHUNK = 10 / 1000  # bulk listing and deletion of the staged objects


@dataclass(frozen=True)
class Costs:
    per_chunk: float  # seconds of a worker's thread, over both reads
    per_task: float  # the same, beyond the task's chunks
    scheduling: float  # seconds of the scheduler for a task and its part of the reduction
    partial_bytes: int
    serial: float  # seconds outside the two reads
    max_error: float  # the largest relative error of the fitted reads


@contextmanager
def start_cluster(worker_count: int) -> Iterator[Client]:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=worker_count, threads_per_worker=1, memory_limit="1GB", **local
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run_job(input_path: Path, client: Client, repeats: int) -> tuple[float, float]:
    """Return the lowest seconds of the two reads, and of the rest of the job."""
    options = {
        "method": "kmeans",
        "n_clusters": LARGE.classes,
        "overwrite": True,
        "scheduler": client,
    }
    runs = [
        dc.cluster(input_path, input_path.with_name("sized.zarr"), **options).summary
        for _ in range(repeats)
    ]
    reads = [sum(run["stage_seconds"][name] for name in READ_STAGES) for run in runs]
    return min(reads), min(run["seconds"] - read for run, read in zip(runs, reads, strict=True))


def run_command(input_path: Path, repeats: int, *flags: str) -> float:
    command = [*DASKCLUST, "cluster", input_path, input_path.with_name("sized.zarr")]
    command += ["--method=kmeans", f"-k{LARGE.classes}", "--overwrite", "--quiet", *flags]
    seconds = []
    for _ in range(repeats + 1):  # the first warms the workers and the page cache
        started = time.perf_counter()
        subprocess.run(command, check=True)
        seconds.append(time.perf_counter() - started)
    return min(seconds[1:])


def run_empty_task(context: Any, part: Any, inputs: Any, report_progress: Any) -> int:
    return 0


def measure_scheduling_seconds(client: Client, task_count: int = 1000) -> float:
    """Return the CPU time per task of this process, which runs the scheduler."""
    with open_executor(client) as executor:
        started = time.process_time()
        executor.run(
            MapReduce("idle", run_empty_task, max, None, [Partition(0, 1)] * task_count, {}),
            is_local=False,
        )
        return (time.process_time() - started) / task_count


def measure_partial_bytes(input_path: Path, client: Client) -> int:
    """Return the pickled size of the largest result of a read, which bounds each task's."""
    run, sizes = Executor.run, []

    def run_and_record_size(executor: Executor, job: MapReduce, *args: Any, **kwargs: Any) -> Any:
        result = run(executor, job, *args, **kwargs)
        sizes.append(len(pickle.dumps(result)) if job.name in READ_STAGES else 0)
        return result

    with patch.object(Executor, "run", run_and_record_size):
        run_job(input_path, client, 1)
    return max(sizes)


def fit_costs(directory: Path, client: Client, repeats: int) -> Costs:
    counts, seconds = [], []
    for chunk_count, task_counts in TASK_COUNTS.items():
        input_path = store_workload(
            replace(LARGE, rows=chunk_count * LARGE.chunk_rows), directory=directory
        )
        partial_bytes = measure_partial_bytes(input_path, client)  # which also warms the worker
        for task_count in task_counts:
            with patch.object(Executor, "count_tasks", return_value=task_count):
                reads, serial = run_job(input_path, client, repeats)
            counts.append((chunk_count, task_count))
            seconds.append(reads)
    fitted, _ = nnls(counts, seconds)
    max_error = max(abs(counts @ fitted / seconds - 1))
    return Costs(*fitted, measure_scheduling_seconds(client), partial_bytes, serial, max_error)


def count_planned_tasks(chunk_count: int, thread_count: int) -> int:
    """Return the number of tasks per read, on a cluster with `thread_count` threads."""
    shape = (chunk_count * LARGE.chunk_rows, LARGE.columns)
    array = zarr.create_array({}, shape=shape, chunks=(LARGE.chunk_rows, shape[1]), dtype="f4")
    source = open_source(array)
    reader = BlockReader(source, plan_block_grid(source))
    return len(reader.partition_blocks(MIN_TASKS_PER_THREAD * thread_count))


def project_seconds(costs: Costs, worker_count: int) -> dict[str, float]:
    chunk_count, thread_count = math.ceil(INPUT_BYTES / CHUNK_BYTES), worker_count * WORKER_THREADS
    task_count = count_planned_tasks(chunk_count, thread_count)
    bandwidth = worker_count * WORKER_BYTES_PER_SECOND
    requests = chunk_count * (CLIENT_REQUESTS_PER_CHUNK + 1 / (thread_count * CONCURRENT_REQUESTS))
    terms = {
        "work on chunks": chunk_count * costs.per_chunk / thread_count,
        "work per task": task_count * costs.per_task / thread_count,
        "fetching the input twice": 2 * INPUT_BYTES / bandwidth,
        "moving partial samples": task_count * costs.partial_bytes / bandwidth,
        "scheduler": 2 * task_count * costs.scheduling,
        "pilot and fit": costs.serial,
        "publishing the result": requests * REQUEST_SECONDS,
    }
    return {**terms, "**total**": sum(terms.values())}


def measure_tables(directory: Path, repeats: int) -> dict[str, str]:
    large = store_workload(LARGE, directory=directory)
    on_threads = run_command(large, repeats)
    with start_cluster(2) as client:
        on_two = run_command(large, repeats, f"--scheduler={client.scheduler.address}")
        reads_on_two, _ = run_job(large, client, repeats)
        spills = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
        spilled = sum(metrics.get(("disk-write", "bytes"), 0) for metrics in spills.values())
    with start_cluster(1) as client:
        costs = fit_costs(directory, client, repeats)
        reads_on_one, _ = run_job(large, client, repeats)
    on_10, on_100 = project_seconds(costs, 10), project_seconds(costs, 100)
    return {
        "measured": format_table(
            ("20 million rows × 16, k-means", "measured"),
            ("the command on two threads", f"{on_threads:.1f} s"),
            ("the command on two running workers", f"{on_two:.1f} s ({on_two / on_threads:.2f}×)"),
            ("the two reads on one worker", f"{reads_on_one:.1f} s"),
            ("on two", f"{reads_on_two:.1f} s ({reads_on_one / reads_on_two:.2f}× as fast)"),
            ("spilled to disk", f"{spilled:,.0f} bytes"),
        ),
        "costs": format_table(
            ("symbol", "cost", "value"),
            ("c", "a thread's time for a 32 MiB chunk, both reads", f"{costs.per_chunk:.3f} s"),
            ("t", "a thread's additional time for a task, both reads", f"{costs.per_task:.3f} s"),
            ("s", "the scheduler's time for a task and its merges", f"{costs.scheduling:.4f} s"),
            ("p", "a partial sample", f"{costs.partial_bytes / 1e6:.1f} MB"),
            ("f", "the pilot, the fit and the rest of the client's work", f"{costs.serial:.2f} s"),
            ("", "largest error of c and t on the runs that they fit", f"{costs.max_error:.0%}"),
        ),
        "projection": format_table(
            ("projected, 1 TB", "10 workers", "100 workers"),
            *((name, f"{on_10[name]:,.1f} s", f"{on_100[name]:,.1f} s") for name in on_10),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", type=Path, default=WORK_DIRECTORY)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--update", action="store_true")
    arguments = parser.parse_args()
    page = PAGE.read_text(encoding="utf-8")
    for name, text in measure_tables(arguments.directory.resolve(), arguments.repeats).items():
        print(text, end="\n\n")
        pattern = f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        page = re.sub(pattern, f"{text}\n", page, count=1, flags=re.DOTALL)
    if arguments.update:
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
