"""Run a job on a Dask cluster, kill a worker during it, and check that the labels are unchanged.

    python examples/cluster_job.py DIRECTORY

The cluster here is two processes on this machine. On a real one, only the address changes. The
job's dashboard page is available while the example runs.
"""

import sys
from pathlib import Path

import numpy as np
import zarr
from distributed import Client, LocalCluster

import daskclust as dc
from daskclust.core.progress import Listener

GROUP_SIZES = [1_500_000, 400_000, 90_000, 9_000, 1_000]
COLUMN_COUNT = 8


def write_points(path: Path) -> None:
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(len(GROUP_SIZES)), GROUP_SIZES))
    centers = rng.normal(0, 8, (len(GROUP_SIZES), COLUMN_COUNT)).astype(np.float32)
    rows = centers[groups] + rng.standard_normal((len(groups), COLUMN_COUNT), np.float32)
    zarr.create_array(path, data=rows, chunks=(100_000, COLUMN_COUNT), overwrite=True)


class WorkerKiller(Listener):
    """Print the job's progress, and restart a worker once the first labels are written."""

    def __init__(self, client: Client) -> None:
        self.client, self.current_stage, self.has_killed_worker = client, "", False

    def note(self, text: str) -> None:
        print(text)

    def stage(self, name: str, rows: int | None) -> None:
        self.current_stage = name
        print(f"Stage: {name}")

    def advance(self, rows: int) -> None:
        if self.current_stage == "label" and not self.has_killed_worker:
            self.has_killed_worker = True
            worker = min(self.client.nthreads())
            print(f"Killing the worker at {worker}")
            self.client.restart_workers([worker])


def main(directory: Path) -> None:
    points = directory / "points.zarr"
    write_points(points)
    options = {"method": "kmeans", "n_clusters": len(GROUP_SIZES), "overwrite": True}
    dc.cluster(points, directory / "threads.zarr", **options)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        address, listener = cluster.scheduler_address, WorkerKiller(client)
        job = dc.cluster(
            points, directory / "result.zarr", scheduler=address, listener=listener, **options
        )
    cluster_labels = zarr.open_array(directory / "result.zarr/labels", mode="r")[:]
    thread_labels = zarr.open_array(directory / "threads.zarr/labels", mode="r")[:]
    print(f"Cluster sizes: {job.summary['cluster_sizes']}")
    mismatch_count = np.count_nonzero(cluster_labels != thread_labels)
    print(f"Rows labelled otherwise than on threads: {mismatch_count}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
