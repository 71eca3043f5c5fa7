import json
import os
import pty
import shlex
import subprocess
import sys

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.cli import run
from daskclust.methods import METHOD_NAMES
from tests.data import generate_base, is_same_partition, write_zarr
from tests.stores import read_labels

ROWS, TRUTH = generate_base()
COMMAND = [sys.executable, "-m", "daskclust"]
KMEANS = ["--method", "kmeans", "-k", "3"]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_zarr(tmp_path / "in.zarr", ROWS)
    return tmp_path


def list_imports(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


def test_the_summary(directory, capsys):
    assert run(["cluster", "in.zarr", "out.zarr", *KMEANS, "--sample-size", "500"]) == 0
    captured = capsys.readouterr()
    lines = dict(line.split(maxsplit=1) for line in captured.out.splitlines())
    assert (lines["rows"], lines["skipped"], lines["sample"]) == ("3,000", "0", "500 rows")
    assert lines["sizes"].split() == ["1,000"] * 3
    assert not captured.err
    assert is_same_partition(read_labels(directory / "out.zarr"), TRUTH)


def test_json_and_quiet(capsys):
    assert run(["cluster", "in.zarr", "a.zarr", *KMEANS, "--quiet"]) == 0
    assert capsys.readouterr() == ("", "")
    assert run(["predict", "a.zarr", "in.zarr", "b.zarr", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cluster_sizes"] == [1000] * 3


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_every_method_runs_with_its_defaults(directory, method):
    assert run(["cluster", "in.zarr", "out.zarr", "--method", method, "--quiet"]) == 0
    labels = read_labels(directory / "out.zarr")
    assert all(len(set(TRUTH[labels == label])) == 1 for label in set(labels) - {-1})


def test_the_printed_command_repeats_the_automatic_choice(directory, capsys):
    table = np.column_stack([ROWS, np.random.default_rng(0).normal(0, 99, len(ROWS))])
    np.savetxt("my rows.csv", table, delimiter=",", header="a,b,c,d,e", comments="")
    assert run(["cluster", "my rows.csv", "auto.zarr", "--columns", "a,b,c"]) == 0
    lines = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert run(shlex.split(lines["repeat"])[1:]) == 0
    assert_array_equal(read_labels(directory / "OUTPUT"), read_labels(directory / "auto.zarr"))


def test_sample(directory):
    assert run(["sample", "in.zarr", "out.zarr", "--sample-size", "99", "--bias", "0.5"]) == 0
    stored = zarr.open_group("out.zarr", mode="r")
    assert_array_equal(stored["index"], dc.sample(ROWS, 99, bias=0.5).index)
    assert_array_equal(stored["rows"], ROWS[stored["index"][:]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.zarr", *KMEANS], "nowhere.zarr"),
        (["line.zarr", *KMEANS], "1-D"),
        (["empty.zarr", *KMEANS], "empty"),
        (["truncated.zarr", *KMEANS], "corrupt chunk"),
        (["same.zarr", *KMEANS], "distinct row"),
        (["in.zarr", "-k", "0"], "at least 1"),
        (["in.zarr", "-k", "three"], "'three'"),
        (["in.zarr", *KMEANS, "--damping", "0.7"], "--damping"),
        (["in.zarr", *KMEANS, "--sample-size", "2"], "sample_size"),
        (["in.zarr", *KMEANS, "--memory", "lots"], "4GB"),
        (["in.zarr", *KMEANS, "--memory", "20MB"], "needs about"),
        (["in.zarr", *KMEANS, "--memberships"], "fcm"),
        (["in.zarr", "--method", "magic"], "kmeans"),
    ],
)
def test_an_invalid_call_gives_one_message_and_leaves_nothing(directory, capsys, arguments, cause):
    write_zarr("line.zarr", ROWS[:, 0])
    zarr.create_array("empty.zarr", shape=(0, 4), chunks=(1, 4), dtype="f4")
    write_zarr("same.zarr", np.ones((900, 2)))
    (write_zarr(directory / "truncated.zarr", ROWS) / "c/3/0").write_bytes(b"truncated")
    before = set(directory.iterdir())
    assert run(["cluster", arguments[0], "out.zarr", *arguments[1:]]) == 2
    captured = capsys.readouterr()
    assert cause in captured.err
    assert captured.err.count("Error") == 1
    assert not captured.out
    assert set(directory.iterdir()) == before


def test_a_warning_is_one_plain_line(capsys):
    arguments = ["--method", "kmeans", "-k", "20", "--init", "k-means++", "--max-iter", "1"]
    assert run(["cluster", "in.zarr", "out.zarr", *arguments, "--quiet"]) == 0
    assert capsys.readouterr().err.splitlines() == [
        "Warning: k-means did not converge in 1 steps. Raise max_iter."
    ]


def test_a_terminal_shows_a_bar_per_stage():
    screen, terminal = pty.openpty()
    job = subprocess.Popen(
        [*COMMAND, "cluster", "in.zarr", "out.zarr", *KMEANS, "--sample-size", "500"],
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(terminal)
    captured = b""
    with pytest.raises(OSError, match="Input/output"):  # how a closed terminal ends
        while True:
            captured += os.read(screen, 4096)
    os.close(screen)
    assert job.wait() == 0
    assert all(word in captured for word in (b"pilot", b"sample", b"fit", b"label", b"100%"))


@pytest.mark.parametrize(
    "arguments", [["-c", "import daskclust"], ["-m", "daskclust", "cluster", "--help"]]
)
def test_help_loads_nothing_heavy(arguments):
    imported = list_imports(*arguments)
    assert "daskclust" in imported
    assert not imported & {"sklearn", "dask", "numba", "numpy"}


@pytest.mark.parametrize("method", ["kmeans", "auto"])
def test_a_zarr_job_loads_only_what_it_needs(method):
    imported = list_imports(*COMMAND[1:], "cluster", "in.zarr", "out.zarr", "--method", method)
    assert "zarr" in imported
    assert not imported & {"sklearn", "dask.array", "distributed", "pandas", "xarray", "pyarrow"}


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_cached_kernels_load_without_the_compiler(method):
    arguments = *COMMAND[1:], "cluster", "in.zarr", "out.zarr", "--method", method, "--overwrite"
    list_imports(*arguments)  # fills the kernel cache
    imported = list_imports(*arguments)
    assert "numba" in imported
    assert "numba.np.linalg" not in imported  # it imports SciPy


def test_version_and_completion(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"daskclust {dc.__version__}\n"
    completion = {
        "_DASKCLUST_COMPLETE": "bash_complete",
        "COMP_WORDS": "daskclust cluster a b --sampler ad",
        "COMP_CWORD": "5",
    }
    offered = subprocess.check_output(COMMAND, env={**os.environ, **completion}, text=True)
    assert offered.split() == ["plain,adaptive-grid"]


def test_the_demo_runs_twice_and_keeps_other_files(directory, capsys):
    for _ in range(2):
        assert run(["demo"]) == 0
        assert "Found 8 of the 8" in capsys.readouterr().out
    assert run(["report", "demo/result.zarr", "again.html"]) == 0
    assert "<html" in (directory / "again.html").read_text()
    write_zarr("mine/points.zarr", ROWS)
    assert run(["demo", "mine"]) == 2
    assert_array_equal(zarr.open_array("mine/points.zarr"), ROWS)
