"""The kernel cache: invalidation, I/O errors, corruption, and sharing between users."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import daskclust

PACKAGE_FILES = {
    "__init__.py": "",
    "constants.py": "import numpy as np\nOFFSET = 1\nFACTOR = 2\nTABLE = np.zeros(5000)\n",
    "inner.py": """
from daskclust.numeric.jit import compile_inline
from example import constants

@compile_inline
def scale(x):
    return x * constants.FACTOR
""",
    "outer.py": """
from daskclust.numeric.jit import compile_kernel
from example.inner import scale

@compile_kernel
def transform(x):
    return scale(x)
""",
    "limits.py": "from example.constants import OFFSET\nUNUSED = 5\n",
    "main.py": """
from daskclust.numeric.jit import compile_kernel
from example.limits import OFFSET
from example.outer import transform

@compile_kernel
def compute(x):
    return transform(x) + OFFSET
""",
    "lookup.py": """
from daskclust.numeric.jit import compile_kernel
from example.constants import OFFSET, TABLE

@compile_kernel
def compute(x):
    return x + OFFSET + TABLE[2500]
""",
}
# The interpreter may be under a directory that only root can read. So the script imports it and
# the compiler first, and changes its user afterwards.
SCRIPT = """
import importlib, json, os, sys
module_name, user_id = sys.argv[1:]
if user_id:
    from daskclust.numeric.jit import compile_kernel
    compile_kernel(lambda x: x + 1)(1)
    os.setgroups([])
    os.setgid(int(user_id))
    os.setuid(int(user_id))
compute = importlib.import_module(f"example.{module_name}").compute
print(json.dumps([compute(10), "loaded" if compute.stats.cache_hits else "compiled"]))
"""
FIRST_USER, SECOND_USER = 54321, 54322
requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user requires root")


@pytest.fixture
def project():
    """A package of kernels, in a directory that other users can enter, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "example").mkdir()
        for file_name, source in PACKAGE_FILES.items():
            (directory / "example" / file_name).write_text(source)
        for path in directory, *directory.rglob("*"):
            path.chmod(0o755)
        yield directory


def make_environment(project, cache_directory=""):
    return {
        **os.environ,
        "PYTHONPATH": str(Path(daskclust.__file__).parents[1]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "NUMBA_CACHE_DIR": str(cache_directory),
        "HOME": str(project / "home"),
        "XDG_CACHE_HOME": str(project / "home"),
    }


def run_kernel(project, module_name="main", *, user_id="", cache_directory="", **options):
    """Return the kernel's result in a new process, and whether it was loaded or compiled."""
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, module_name, str(user_id)],
        cwd=project,
        env=make_environment(project, cache_directory),
        capture_output=True,
        text=True,
        **options,
    )
    assert (process.returncode, process.stderr) == (0, "")
    return tuple(json.loads(process.stdout))


def replace_text(path, old, new):
    source = path.read_text()
    assert old in source
    path.write_text(source.replace(old, new))


def test_editing_a_transitive_dependency_invalidates_the_entry(project):
    assert run_kernel(project) == (21, "compiled")
    replace_text(project / "example/limits.py", "UNUSED = 5", "UNUSED = 6")
    assert run_kernel(project) == (21, "loaded")
    replace_text(project / "example/inner.py", "x * constants", "x + constants")
    assert run_kernel(project) == (13, "compiled")
    replace_text(project / "example/constants.py", "FACTOR = 2", "FACTOR = 3")
    assert run_kernel(project) == (14, "compiled")
    assert len(list(project.rglob("*.nbc"))) == 2  # one per kernel: stale entries are deleted


def test_editing_an_imported_constant_invalidates_the_entry(project):
    constants = project / "example/constants.py"
    assert run_kernel(project, "lookup") == (11, "compiled")
    replace_text(constants, "OFFSET = 1", "OFFSET = 2")
    assert run_kernel(project, "lookup") == (12, "compiled")
    replace_text(constants, "zeros(5000)", "zeros(5000)\nTABLE[2500] = 7")
    assert run_kernel(project, "lookup") == (19, "compiled")


def test_editing_simd_invalidates_only_the_modules_that_depend_on_it(tmp_path):
    package = tmp_path / "daskclust"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(daskclust.__file__).parent, package, ignore=ignore)
    script = """
import importlib, json, sys
from daskclust.numeric.fingerprint import hash_dependencies
modules = {name: importlib.import_module(f"daskclust.{name}") for name in sys.argv[1:]}
print(json.dumps({name: hash_dependencies(module.__name__) for name, module in modules.items()}))
"""
    independent = ["algorithms.union_find", "methods.tree.kernels", "numeric.tiles"]
    dependent = ["methods.snn.kernels", "neighbors.brute_force", "neighbors.kdtree"]
    names = independent + dependent

    def hash_modules(module_names):
        command = [sys.executable, "-c", script, *module_names]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    before = hash_modules(names)
    assert hash_modules(names[::-1]) == before  # independent of the process and the import order
    replace_text(package / "numeric/simd.py", "align=4", "align=1")
    after = hash_modules(names)
    assert [name for name in names if after[name] != before[name]] == dependent


def test_reloading_an_edited_module_recompiles(project):
    script = """
import importlib, pathlib
from example import lookup
print(lookup.compute(10))
path = pathlib.Path(lookup.__file__)
path.write_text(path.read_text().replace("x + OFFSET", "x + 5 * OFFSET"))
print(importlib.reload(lookup).compute(10))
"""
    command, environment = [sys.executable, "-c", script], make_environment(project)
    assert subprocess.check_output(command, cwd=project, env=environment) == b"11.0\n15.0\n"


def test_corrupt_entry_is_recompiled_and_replaced(project):
    run_kernel(project, "lookup")
    (entry,) = project.rglob("*.nbc")
    content = entry.read_bytes()
    flipped = bytearray(content)
    flipped[len(content) // 4] ^= 1
    for corrupt_content in b"", content[: len(content) // 2], flipped:
        entry.write_bytes(corrupt_content)
        assert run_kernel(project, "lookup") == (11, "compiled")
    assert run_kernel(project, "lookup") == (11, "loaded")


def test_failed_write_leaves_no_file(project):
    def limit_file_size():  # a write fails partway, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert run_kernel(project, preexec_fn=limit_file_size) == (21, "compiled")
    assert list((project / "example/__pycache__").iterdir()) == []


@requires_root
@pytest.mark.parametrize("mode", [0o777, 0o1777], ids=oct)
def test_two_users_share_a_cache_directory(project, mode):
    shared = project / "shared"
    shared.mkdir()
    shared.chmod(mode)

    def run_as(user_id, module_name="main"):
        return run_kernel(
            project, module_name, user_id=user_id, cache_directory=shared, umask=0o077
        )

    assert run_as(FIRST_USER) == (21, "compiled")
    assert run_as(SECOND_USER) == (21, "loaded")
    for entry in shared.iterdir():
        entry.chmod(0o600)
    assert run_as(SECOND_USER) == (21, "compiled")
    assert run_as(SECOND_USER, "lookup") == (11, "compiled")
    assert run_as(FIRST_USER, "lookup") == (11, "loaded")


@requires_root
def test_read_only_install_uses_the_entries_that_root_wrote(project):
    assert run_kernel(project, umask=0o022) == (21, "compiled")
    assert run_kernel(project, user_id=FIRST_USER) == (21, "loaded")
    assert run_kernel(project, "lookup", user_id=FIRST_USER) == (11, "compiled")  # nothing writable
    (project / "home").mkdir()
    os.chown(project / "home", FIRST_USER, FIRST_USER)
    assert run_kernel(project, "lookup", user_id=FIRST_USER) == (11, "compiled")
    assert run_kernel(project, "lookup", user_id=FIRST_USER) == (11, "loaded")
