"""Peak resident memory of whole jobs, on an input that is twice the documented bound."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

DEFAULT_BOUND_MB = 500
BUDGETS_MB = {"auto": 400, "kmeans": 800}  # the first drops a thread, the second caches rows
MAX_GROWTH_MB = 60  # for 768 MB of additional rows; repeated runs differ by up to 30 MB
CHUNK_ROWS, COLUMN_COUNT = 250_000, 16
SMALL_CHUNK_COUNT, LARGE_CHUNK_COUNT = 16, 64  # 256 MB and 1,024 MB decoded
GROUP_SIZES = np.array([150_000, 70_000, 25_000, 5_000])
# Every chunk has the same rows. Without -k, copies of one row in the sample would form a cluster.
METHOD_FLAGS = {"auto": ["-k", "4"], "kmeans": ["--method", "kmeans", "-k", "4"]}
# A child inherits its parent's peak RSS, so a small intermediate process starts the job.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the bound is measured on Linux")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Inputs named CHUNK_COUNT.FORMAT. Their chunks are hard links to one file, to save disk."""
    directory = tmp_path_factory.mktemp("peak-memory")
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(4), GROUP_SIZES))
    noise = rng.uniform(-1, 1, (CHUNK_ROWS, COLUMN_COUNT))
    rows = (20 * np.eye(4, COLUMN_COUNT)[groups] + noise).astype(np.float32)
    table = pa.table({f"x{index}": column for index, column in enumerate(rows.T)})
    pq.write_table(table, directory / "part")
    for chunk_count in SMALL_CHUNK_COUNT, LARGE_CHUNK_COUNT:
        store, dataset = directory / f"{chunk_count}.zarr", directory / f"{chunk_count}.parquet"
        shape = chunk_count * CHUNK_ROWS, COLUMN_COUNT
        zarr.create_array(store, shape=shape, chunks=rows.shape, dtype="f4")[:CHUNK_ROWS] = rows
        for index in range(1, chunk_count):
            (store / f"c/{index}").mkdir()
            os.link(store / "c/0/0", store / f"c/{index}/0")
        dataset.mkdir()
        for index in range(chunk_count):
            os.link(directory / "part", dataset / f"part-{index:02}.parquet")
    yield directory
    shutil.rmtree(directory)


def measure_peak_mb(input_directory, file_format, chunk_count, *flags):
    """Run the command on two threads, check its cluster sizes, and return its peak RSS."""
    input_path = input_directory / f"{chunk_count}.{file_format}"
    output_path = input_directory / f"output.{file_format}"
    shutil.rmtree(output_path, ignore_errors=True)
    output_path.unlink(missing_ok=True)
    command = [sys.executable, "-m", "daskclust", "cluster", input_path, output_path, "--quiet"]
    # Without the caller's BLAS and OpenMP limits, which could hide per-thread buffers.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OPENBLAS_", "OMP_"))
    }
    peak_kib = subprocess.check_output(
        [sys.executable, "-S", "-c", PRINT_PEAK_KIB, *command, *flags],
        env=environment | {"DASK_NUM_WORKERS": "2"},
    )
    if file_format == "zarr":
        labels = zarr.open_array(output_path / "labels", mode="r")[:]
    else:
        labels = pq.read_table(output_path, columns=["label"])["label"].to_numpy()
    np.testing.assert_array_equal(np.bincount(labels), chunk_count * GROUP_SIZES)
    return int(peak_kib) * 1024 / 1e6


@pytest.mark.parametrize("method", METHOD_FLAGS)
@pytest.mark.parametrize("file_format", ["zarr", "parquet"])
def test_peak_memory_is_bounded_and_independent_of_row_count(input_directory, file_format, method):
    def measure(chunk_count, *flags):
        flags = (*METHOD_FLAGS[method], *flags)
        return measure_peak_mb(input_directory, file_format, chunk_count, *flags)

    measure(SMALL_CHUNK_COUNT)  # fills the kernel cache, since the compiler's memory is extra
    small_peak_mb, large_peak_mb = measure(SMALL_CHUNK_COUNT), measure(LARGE_CHUNK_COUNT)
    assert large_peak_mb <= DEFAULT_BOUND_MB
    assert large_peak_mb <= small_peak_mb + MAX_GROWTH_MB
    budget_mb = BUDGETS_MB[method]
    assert measure(LARGE_CHUNK_COUNT, "--memory", f"{budget_mb}MB") <= budget_mb
