"""Store workloads as input files, and read and score the labels of a job."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import zarr
from scipy.sparse import csc_array

from benchmarks.measure import WORK_DIRECTORY
from generators.workloads import Workload


def store_workload(
    workload: Workload,
    extension: str = "zarr",
    chunks: tuple[int, int] | None = None,
    directory: Path = WORK_DIRECTORY,
) -> Path:
    """Write `workload` unless it is already stored, and return its path.

    `extension` is "zarr", "raster.zarr", "npy", "parquet" or "csv".
    """
    path = directory / ("-".join(map(str, (*astuple(workload), *(chunks or ())))) + f".{extension}")
    if path.exists():
        return path
    staging_path = path.with_name(f"partial-{path.name}")
    if extension == "zarr":
        shape, step = (workload.rows, workload.columns), workload.chunk_rows
        array = zarr.create_array(
            staging_path,
            shape=shape,
            chunks=chunks or (step, shape[1]),
            dtype=workload.dtype,
            overwrite=True,
        )
        for index, block in enumerate(workload.iter_blocks(workload.generate_truth())):
            array[index * step : index * step + len(block)] = block
    else:
        _write_rows(workload.generate_data()[0], staging_path, extension)
    return staging_path.rename(path)


def _write_rows(rows: np.ndarray, path: Path, extension: str) -> None:
    if extension == "npy":
        np.save(path, rows)
    elif extension == "raster.zarr":
        image = rows.T.reshape(rows.shape[1], -1, 1000)
        zarr.open_group(path, mode="w").create_array(
            "image", data=image, chunks=(1, 500, 500), dimension_names=("band", "y", "x")
        )
    else:
        import pyarrow.csv
        import pyarrow.parquet

        table = pyarrow.table({f"x{index}": column for index, column in enumerate(rows.T)})
        (pyarrow.csv.write_csv if extension == "csv" else pyarrow.parquet.write_table)(table, path)


def read_labels(output: Path) -> np.ndarray:
    return zarr.open_array(output / "labels", mode="r")[:].ravel()


def compute_inertia(path: Path, labels: np.ndarray) -> float:
    """Return the sum of squared distances of the rows at `path` to their cluster's mean."""
    array, sizes = zarr.open_array(path, mode="r"), np.bincount(labels)
    origin = array[0].astype(np.float64)
    sums, sum_of_squares, step = 0, 0.0, array.chunks[0]
    for start in range(0, len(labels), step):
        rows = array[start : start + step] - origin
        entries = np.ones(len(rows)), labels[start : start + step], np.arange(len(rows) + 1)
        sums += csc_array(entries, shape=(len(sizes), len(rows))) @ rows  # one-hot labels
        sum_of_squares += np.vdot(rows, rows)
    return sum_of_squares - ((sums**2).sum(axis=1) / np.maximum(sizes, 1)).sum()
