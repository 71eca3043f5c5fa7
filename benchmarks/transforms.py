"""Time k-means jobs with and without a `feature_transform`: `python -m benchmarks.transforms`."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from benchmarks.inputs import store_workload
from benchmarks.measure import (
    WORK_DIRECTORY,
    compare_commands,
    create_cluster_command,
    prepare_caches,
)
from benchmarks.tables import print_header, print_row
from generators.workloads import WORKLOADS, Workload

FEATURE_TRANSFORMS = "none", "log1p", "arcsinh:5"
# Scaling disables the assignment cache, so that the job reads and transforms every row twice.
MODES = {"assignment cache": (), "--scale standard": ("--scale", "standard")}
_OFFSET = 200


@dataclass(frozen=True)
class PositiveWorkload(Workload):
    """Lies where a logarithm is nearly linear, so that every job clusters the same groups."""

    def iter_blocks(self, truth: np.ndarray) -> Iterator[np.ndarray]:
        return (block + _OFFSET for block in super().iter_blocks(truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["medium", "large"], metavar="WORKLOAD")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    prepare_caches()
    (directory := WORK_DIRECTORY / "positive").mkdir(exist_ok=True)
    print_header("workload", "mode", "feature_transform", "seconds", "× none", "peak MB")
    for name in arguments.workloads:
        workload = PositiveWorkload(**asdict(WORKLOADS[name]))
        path = store_workload(workload, directory=directory)
        for mode, mode_flags in MODES.items():
            flags = "--method", "kmeans", "-k", workload.classes, *mode_flags
            commands = {
                option: create_cluster_command(path, *flags, "--feature-transform", option)
                for option in FEATURE_TRANSFORMS
            }
            costs = compare_commands(commands, arguments.rounds)
            for option, cost in costs.items():
                ratio = cost.seconds / costs["none"].seconds
                figures = f"{cost.seconds:.2f}", f"{ratio:.2f}", f"{cost.megabytes:,.0f}"
                print_row(name, mode, option, *figures)


if __name__ == "__main__":
    main()
