"""Fails if Numba changes a private interface that `numba_internals` uses."""

import json
import os
import subprocess
import sys
from pathlib import Path

import daskclust

SCRIPT = """
import json, sys
import numpy as np
from daskclust.numeric.jit import compile_kernel

@compile_kernel
def count_zeros(length):
    return len(np.zeros(length))  # an allocation needs Numba's runtime

result = count_zeros(3)
print(json.dumps([result, len(count_zeros.stats.cache_hits), "scipy.linalg" in sys.modules]))
"""


def test_cached_kernel_runs_without_importing_the_compiler(tmp_path):
    (tmp_path / "example.py").write_text(SCRIPT)
    environment = os.environ | {
        "PYTHONPATH": str(Path(daskclust.__file__).parents[1]),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    command = [sys.executable, "-c", "import example"]
    compiled, loaded = (
        json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))
        for _ in range(2)
    )
    assert compiled[:2] == [3, 0]
    assert loaded == [3, 1, False]
