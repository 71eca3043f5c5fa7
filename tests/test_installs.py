"""A cold kernel cache, and no writable cache directory."""

import os
import subprocess
import sys

from tests.data import generate_base, is_same_partition, write_zarr
from tests.stores import read_labels


def test_processes_that_start_together_on_a_cold_cache(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}

    def start(dtype, name):
        command = f"cluster {dtype}.zarr {name}.zarr --method kmeans -k 3 --quiet".split()
        return subprocess.Popen(
            [sys.executable, "-m", "daskclust", *command], cwd=tmp_path, env=environment
        )

    for dtype in ("f4", "f8"):
        write_zarr(tmp_path / f"{dtype}.zarr", generate_base(dtype=dtype)[0])
    for state in ("cold", "warm"):  # the second round runs whatever the first one cached
        names = [f"{state}-{number}" for number in range(3)]
        jobs = list(map(start, ("f4", "f8", "f4"), names, strict=True))
        assert [job.wait() for job in jobs] == [0, 0, 0]
        assert all(
            is_same_partition(read_labels(tmp_path / f"{n}.zarr"), generate_base()[1])
            for n in names
        )
    assert list((tmp_path / "kernels").rglob("*.nbc"))


def test_warm_covers_every_kernel_signature_of_a_large_job(tmp_path):
    script = """
import gc
import numpy as np
from numba.extending import is_jitted
import daskclust as dc
from daskclust.api.warm import compile_kernels

def list_signatures():
    kernels = [item for item in gc.get_objects() if is_jitted(item)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

compile_kernels(lambda name: None)
warmed = list_signatures()
rng = np.random.default_rng(0)
rows = rng.normal(size=(600_000, 16)) + 20 * rng.integers(3, size=(600_000, 1))
for dtype in "f4", "f8":
    np.save(f"{dtype}.npy", rows.astype(dtype))
    dc.cluster(f"{dtype}.npy", f"{dtype}-auto.zarr")
    dc.cluster(f"{dtype}.npy", f"{dtype}-kmeans.zarr", method="kmeans", n_clusters=3)
assert list_signatures() == warmed, list_signatures() - warmed
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    # A module in no file has no directory for a cache, like one on a read-only system.
    code = (
        "from daskclust.numeric.jit import compile_kernel as jit\nprint(jit(lambda x: x + 1)(41))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"42\n"
