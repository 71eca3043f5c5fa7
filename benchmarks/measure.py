"""Measure the time and peak memory of whole processes."""

import compileall
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import daskclust

WORK_DIRECTORY = Path(os.environ.get("DASKCLUST_BENCHMARK_FOLDER", Path(__file__).parent / "work"))
DASKCLUST = [sys.executable, "-m", "daskclust"]

_MAX_REPEATED_SECONDS = 60  # a slower command is run only once
_REMOVED_VARIABLES = (
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
)
# A child inherits its parent's peak RSS, so a small intermediate process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Command(NamedTuple):
    arguments: Sequence[object]
    output: Path  # a directory, which is removed before each run


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def create_cluster_command(path: Path, *flags: object, output_name: str = "ours.zarr") -> Command:
    output = WORK_DIRECTORY / output_name
    return Command([*DASKCLUST, "cluster", path, output, *flags], output)


def create_peer_command(peer: str, path: Path, cluster_count: int) -> Command:
    output = WORK_DIRECTORY / f"{peer}.zarr"
    arguments = [sys.executable, "-m", "benchmarks.peers", peer, path, output, cluster_count]
    return Command(arguments, output)


def prepare_caches() -> None:
    """Compile bytecode and kernels, as they are after a user's first run. Print the machine."""
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for package in (daskclust.__file__, __file__):
        compileall.compile_dir(Path(package).parent, quiet=1, maxlevels=3)
    subprocess.run([*DASKCLUST, "warm"], check=True, capture_output=True)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")


def measure_command(command: Command, **environment: str) -> Cost:
    if command.output.exists():
        shutil.rmtree(command.output)
    inherited = {key: value for key, value in os.environ.items() if key not in _REMOVED_VARIABLES}
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command.arguments)]
    seconds, peak_rss = subprocess.check_output(arguments, env=inherited | environment).split()
    return Cost(float(seconds), int(peak_rss) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def compare_commands(commands: Mapping[str, Command], rounds: int = 3) -> dict[str, Cost]:
    """Return each command's fastest run. Runs are interleaved, so machine load affects all."""
    best: dict[str, Cost] = {}
    for _ in range(rounds):
        for name, command in commands.items():
            if name not in best or best[name].seconds < _MAX_REPEATED_SECONDS:
                cost = measure_command(command)
                best[name] = min(cost, best.get(name, cost))
    return best
