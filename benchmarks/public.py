"""Time k-means with 20 clusters on public sets: `python -m benchmarks.public DATA_DIRECTORY`.

The directory holds `large/NAME.npz`, each with its rows as `X`.
"""

import sys
from pathlib import Path

import numpy as np
import zarr

from benchmarks.inputs import compute_inertia, read_labels
from benchmarks.measure import (
    WORK_DIRECTORY,
    compare_commands,
    create_cluster_command,
    create_peer_command,
    prepare_caches,
)
from benchmarks.tables import print_header, print_row

PEERS = "scikit-learn", "faiss"


def main(data_directory: Path) -> None:
    prepare_caches()
    time_columns = (f"{tool} s" for tool in ("daskclust", *PEERS))
    print_header("set", "rows × columns", *time_columns, "our inertia", "faiss's")
    ratios = []
    for file in sorted((data_directory / "large").glob("*.npz")):
        rows, path = np.load(file)["X"], WORK_DIRECTORY / "public.zarr"
        zarr.create_array(
            path, data=rows, chunks=(min(len(rows), 2**17), rows.shape[1]), overwrite=True
        )
        commands = {"daskclust": create_cluster_command(path, "--method", "kmeans", "-k", 20)}
        commands |= {peer: create_peer_command(peer, path, 20) for peer in PEERS}
        seconds = [f"{cost.seconds:.2f}" for cost in compare_commands(commands, rounds=2).values()]
        our_inertia, sklearn_inertia, faiss_inertia = (
            compute_inertia(path, read_labels(command.output)) for command in commands.values()
        )
        ratios.append(our_inertia / sklearn_inertia)
        inertias = f"{ratios[-1]:.3f}", f"{faiss_inertia / sklearn_inertia:,.3f}"
        print_row(file.stem, "{:,} × {}".format(*rows.shape), *seconds, *inertias)
    print(f"\nInertia over scikit-learn's: median {np.median(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
