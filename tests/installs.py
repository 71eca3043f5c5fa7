"""Clean installs and the version matrix, which take too long for CI: `make installs`.

It checks the committed tree. uv makes the environments and finds each Python. Name steps to run
only those: `python -m tests.installs wheel lowest`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.data import generate_base, is_same_partition, write_zarr
from tests.stores import read_labels

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def call(*arguments, **settings):
    subprocess.run(list(map(str, arguments)), check=True, **settings)


def install(directory, python, *requirements):
    call(*UV, "venv", "--python", python, directory / "env")
    call(*UV, "pip", "install", "--compile-bytecode", "--python", directory / "env", *requirements)
    return directory / "env" / "bin"


def check_job(directory, programs, *prefix, **settings):
    rows, truth = generate_base(10_000)
    work = Path(tempfile.mkdtemp(dir=directory))
    work.chmod(0o777)
    write_zarr(work / "in.zarr", rows, 5000)
    call(
        *prefix,
        programs / "daskclust",
        "cluster",
        "in.zarr",
        "out.zarr",
        "--quiet",
        cwd=work,
        **settings,
    )
    assert is_same_partition(read_labels(work / "out.zarr"), truth)
    return work


def check_wheel(directory):
    """A plain install: it clusters while read-only, and names the extra that a CSV needs."""
    call(*UV, "build", "--wheel", "--out-dir", directory, create_checkout(directory))
    programs = install(directory, sys.executable, *directory.glob("*.whl"))
    assert list(programs.parent.glob("lib/*/site-packages/daskclust/py.typed"))
    call("chmod", "-R", "a-w", programs.parent)
    # Root writes anywhere, unless it gives up that right.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    home = {**os.environ, "HOME": str(programs), "XDG_CACHE_HOME": str(programs)}
    work = check_job(directory, programs, *as_user, env=home)
    assert not list(programs.parent.rglob("*.nbc"))
    np.savetxt(work / "in.csv", generate_base()[0], delimiter=",", header="a,b,c,d", comments="")
    command = [programs / "daskclust", "cluster", "in.csv", "more.zarr"]
    rejected = subprocess.run(command, cwd=work, capture_output=True, text=True)
    assert rejected.returncode == 2 and "daskclust[all]" in rejected.stderr
    call("chmod", "-R", "u+w", programs.parent)


def check_git_url(directory):
    check_job(directory, install(directory, sys.executable, f"git+{ROOT.as_uri()}"))


def run_make_targets(directory):
    """`make demo` and the install step of `make test`, in one order on each Python."""
    for python, targets in ("3.14", ["demo", ".venv/.test"]), ("3.15", [".venv/.test", "demo"]):
        project = create_checkout(directory / python)
        call("make", f"PYTHON=python{python}", *targets, cwd=project)
        call(project / ".venv/bin/pip", "check")
        assert (project / "demo/report.html").is_file()


def check_newest(directory):
    run_tests(directory, "3.15")


def check_lowest(directory):
    run_tests(directory, "3.14", "--resolution", "lowest-direct")


def create_checkout(directory):
    call("git", "clone", "--quiet", ROOT, directory / "checkout")
    return directory / "checkout"


def run_tests(directory, python, *flags):
    project = create_checkout(directory)
    extras = "--requirements", project / "pyproject.toml", "--extra", "all", "--extra", "test"
    programs = install(directory, python, *flags, *extras, "--editable", project)
    call(programs / "daskclust", "warm")
    call(programs / "pytest", "-q", "-n", "2", "--dist", "loadfile", cwd=project)


if __name__ == "__main__":
    steps = {
        "make": run_make_targets,
        "wheel": check_wheel,
        "git": check_git_url,
        "newest": check_newest,
        "lowest": check_lowest,
    }
    for name in sys.argv[1:] or steps:
        with tempfile.TemporaryDirectory() as scratch:
            steps[name](Path(scratch))
        print(f"{name}: passed", flush=True)
