"""Time every feature beside a peer or a plain read: `python -m benchmarks.matrix [GROUP ...]`.

Each case runs at its size and at a tenth of it, to expose superlinear growth.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.inputs import store_workload
from benchmarks.measure import (
    DASKCLUST,
    WORK_DIRECTORY,
    Command,
    compare_commands,
    create_cluster_command,
    create_peer_command,
    measure_command,
    prepare_caches,
)
from benchmarks.tables import print_header, print_row
from daskclust.core.shared_options import SAMPLER
from daskclust.methods import METHOD_NAMES
from generators.workloads import WORKLOADS, Workload

SEED = 2027
MEDIUM = replace(WORKLOADS["medium"], seed=SEED)
Job = Callable[[Path, int], Command]  # from the input's path and the cluster count


def create_job(*flags: object, method: str = "kmeans") -> Job:
    def create_command(path: Path, cluster_count: int) -> Command:
        count_flags = [] if method in ("snn", "auto") else ["-k", cluster_count]
        return create_cluster_command(path, "--method", method, *count_flags, *flags)

    return create_command


KMEANS_JOB = create_job()


def create_sample_command(sampler: str, path: Path, cluster_count: int) -> Command:
    output = WORK_DIRECTORY / "sample.zarr"
    return Command([*DASKCLUST, "sample", path, output, "--sampler", sampler], output)


def create_predict_command(path: Path, cluster_count: int) -> Command:
    """Fit a k-means model to `path`, and return the command that predicts with it."""
    flags, output = ("--method", "kmeans", "-k", cluster_count), WORK_DIRECTORY / "predicted.zarr"
    fit_command = create_cluster_command(path, *flags, output_name="fitted.zarr")
    measure_command(fit_command)
    return Command([*DASKCLUST, "predict", fit_command.output, path, output], output)


@dataclass(frozen=True)
class Case:
    name: str
    job: Job = KMEANS_JOB
    workload: Workload = MEDIUM
    peer: str = "faiss"
    extension: str = "zarr"
    get_chunks: Callable[[int], tuple[int, int] | None] = lambda row_count: None


def create_shape_case(
    row_count: int, column_count: int, class_count: int, skew: float = 100, dtype: str = "float32"
) -> Case:
    name = f"{column_count} columns, {class_count:,} clusters"
    name += "" if dtype == "float32" else f", {dtype}"
    name += ", unskewed" if skew == 1 else ""
    workload = Workload(row_count, column_count, class_count, skew, SEED, dtype=dtype)
    return Case(name, workload=workload)


GROUPS = {
    "methods": [Case(name, create_job(method=name), peer="read") for name in METHOD_NAMES],
    "samplers": [
        Case(f"sample, {name}", partial(create_sample_command, name), peer="read")
        for name in SAMPLER.choices[1:]
    ],
    "interfaces": [
        Case("dc.cluster", partial(create_peer_command, "dc.cluster")),
        Case("dc.KMeans", partial(create_peer_command, "dc.KMeans")),
        Case("--workers 2", create_job("--workers", 2, "--quiet")),
        Case("predict", create_predict_command, peer="read"),
        Case("--distances", create_job("--distances")),
        Case("--distances --memory 1GB", create_job("--distances", "--memory", "1GB")),
        Case("--metric cosine", create_job("--metric", "cosine")),
        Case("--refine 3", create_job("--refine", 3)),
        Case("fcm --memberships", create_job("--memberships", method="fcm"), peer="read"),
    ],
    # Scaling disables the assignment cache, as groups that are not well separated do.
    "two-reads": [
        Case("--scale standard", create_job("--scale", "standard"), replace(workload, seed=SEED))
        for workload in (WORKLOADS["large"], WORKLOADS["huge"])
    ],
    "formats": [
        Case("raster", extension="raster.zarr"),
        Case("NPY", extension="npy"),
        Case("Parquet", extension="parquet"),
        Case("CSV", workload=replace(MEDIUM, rows=2_000_000), extension="csv"),
    ],
    "chunks": [
        Case("chunks of 1,000 rows", get_chunks=lambda row_count: (1000, 16)),
        Case("one chunk", get_chunks=lambda row_count: (row_count, 16)),
        Case("one chunk per column", get_chunks=lambda row_count: (row_count, 1)),
    ],
    "shapes": [
        create_shape_case(10_000, 8, 10),
        create_shape_case(20_000_000, 2, 2),
        create_shape_case(4_000_000, 16, 32, skew=1),
        create_shape_case(4_000_000, 16, 32, dtype="float64"),
        create_shape_case(4_000_000, 16, 32, dtype="uint8"),
        Case("sorted by class", workload=replace(MEDIUM, sorted=True)),
        create_shape_case(2_000_000, 32, 1024),
        create_shape_case(300_000, 768, 64),
    ],
}


def run_case(case: Case) -> float:
    """Print the table row of `case`, and return the peer's time over ours."""
    workload = case.workload
    path, tenth_path = (
        store_workload(replace(workload, rows=count), case.extension, case.get_chunks(count))
        for count in (workload.rows, workload.rows // 10)
    )
    commands = {
        "ours": case.job(path, workload.classes),
        "peer": create_peer_command(case.peer, path, workload.classes),
        "tenth": case.job(tenth_path, workload.classes),
    }
    our_cost, peer_cost, tenth_cost = compare_commands(commands, rounds=2).values()
    speedup = peer_cost.seconds / our_cost.seconds
    our_cells, peer_cells = (
        (f"{cost.seconds:.2f}", f"{cost.megabytes:,.0f}") for cost in (our_cost, peer_cost)
    )
    ratios = f"{speedup:.2f}", f"{our_cost.seconds / tenth_cost.seconds:.1f}×"
    print_row(case.name, f"{workload.rows:,}", *our_cells, case.peer, *peer_cells, *ratios)
    return speedup


def main(groups: list[str]) -> None:
    prepare_caches()
    peer_columns = "peer", "its seconds", "its MB", "peer ÷ ours"
    print_header("case", "rows", "seconds", "peak MB", *peer_columns, "growth")
    speedups = {case.name: run_case(case) for group in groups or GROUPS for case in GROUPS[group]}
    print("\nLowest speedups:", "; ".join(sorted(speedups, key=speedups.__getitem__)[:5]))
    with tempfile.TemporaryDirectory() as empty_cache:
        command = KMEANS_JOB(store_workload(MEDIUM), MEDIUM.classes)
        seconds, megabytes = measure_command(command, NUMBA_CACHE_DIR=empty_cache)
    print(f"First k-means job, compiling its kernels: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
