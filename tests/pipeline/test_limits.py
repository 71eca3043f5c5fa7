"""Input past a stated limit is rejected at once, in a process with little memory and time."""

import subprocess
import sys

import pytest
import zarr

from daskclust.core import limits

CAPPED = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
runpy.run_module("daskclust", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("shape", "chunks", "arguments", "cause"),
    [
        ((10**6, limits.MAX_COLUMNS + 1), (1, 1000), [], "columns, and the limit"),
        ((10**11, 4), (10**10, 4), [], "fewer rows per chunk"),
        ((10**9, 4), (10**6, 4), ["-k", str(limits.MAX_CLUSTERS + 1)], "at most"),
        ((10**9, 4), (10**6, 4), ["--sample-size", str(limits.MAX_SAMPLE_SIZE + 1)], "at most"),
        ((10**9, 10**4), (100, 10**4), ["--sample-size", "10000000"], "Set sample_size to"),
        ((10**9, 10**5), (10, 10**5), ["-k", "100000"], "limit"),
    ],
)
def test_rejected_before_any_work(tmp_path, shape, chunks, arguments, cause):
    zarr.create_array(tmp_path / "in.zarr", shape=shape, chunks=chunks, dtype="f4")
    command = ["cluster", "in.zarr", "out.zarr", "--method", "kmeans", *arguments]
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr
