"""Run a daskclust command on workers that Slurm starts. Needs dask-jobqueue and cryptography.

    python deploy/slurm.py --jobs 10 --interface ib0 -- cluster points.zarr result.zarr

This process holds the scheduler and does the fit, so give it its own allocation. The working
directory, the input and the output must be on a file system that all nodes share, or in an object
store. The cluster uses TLS with keys generated for this run, and its dashboard stays on loopback.

Status: run on a one-node Slurm 22.05, by `python -m tests.execution.real_slurm`.
"""

import argparse
import signal
import sys

import dask.config
from dask_jobqueue import SLURMCluster

from daskclust.cli import run


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--jobs", type=int, default=2, help="Slurm jobs, with one worker each [2].")
    parser.add_argument("--cores", type=int, default=4, help="Threads of a worker [4].")
    parser.add_argument("--memory", default="4GB", help="Memory of a worker [4GB].")
    parser.add_argument("--walltime", default="02:00:00", help="A worker's time limit [02:00:00].")
    parser.add_argument("--queue", help="The partition.")
    parser.add_argument("--account", help="The account to charge.")
    parser.add_argument(
        "--interface",
        help="The network interface between nodes, such as ib0. Without it the scheduler listens "
        "on loopback, which works only with a single node.",
    )
    parser.add_argument("command", nargs="+", help="After --, the arguments of daskclust.")
    return parser.parse_args(arguments)


def make_cluster(settings: argparse.Namespace) -> SLURMCluster:
    loopback = {} if settings.interface else {"host": "127.0.0.1"}
    return SLURMCluster(
        job_name="daskclust",
        cores=settings.cores,
        processes=1,  # kernels release the GIL, and one process holds one copy of the model
        memory=settings.memory,
        walltime=settings.walltime,
        queue=settings.queue,
        account=settings.account,
        interface=settings.interface,
        security=True,
        shared_temp_directory=".",
        log_directory="daskclust-logs",
        scheduler_options={"dashboard_address": "127.0.0.1:0", **loopback},
        worker_extra_args=[
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            *(f"--host={host}" for host in loopback.values()),
        ],
        # A node-local cache, since processors and shared file system locks vary.
        job_script_prologue=[
            'export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-$(mktemp -d)}"',
        ],
    )


def main() -> int:
    settings = parse_arguments(sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers are cancelled
    with make_cluster(settings) as cluster:
        cluster.scale(jobs=settings.jobs)
        tls_config = cluster.security.get_tls_config_for_role("client")
        client_config = {
            "distributed.comm.tls.ca-file": tls_config["ca_file"],
            "distributed.comm.tls.client": {"cert": tls_config["cert"], "key": tls_config["key"]},
            "distributed.dashboard.link": "http://127.0.0.1:{port}/status",
        }
        with dask.config.set(client_config):
            return run([*settings.command, "--scheduler", cluster.scheduler_address])


if __name__ == "__main__":
    sys.exit(main())
