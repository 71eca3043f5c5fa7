"""Helpers for the tests of stored outputs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import zarr

import daskclust as dc
from daskclust.core.progress import Listener
from daskclust.io.writers.checksums import add_checksum
from daskclust.io.writers.sink import ResultSink

KMEANS = {"method": "kmeans", "n_clusters": 3}
ROOT = Path(__file__).parents[3]


def run_job(source, output, **settings):
    return dc.cluster(source, output, **{**KMEANS, **settings}).summary


def read_labels(output):
    return np.asarray(zarr.open_group(str(output), mode="r")["labels"][...])


def read_files(directory):
    """Map the relative path of each file below `directory` to its content."""
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


class StageRecorder(Listener):
    def __init__(self):
        self.names = []

    def stage(self, name, rows):
        self.names.append(name)


def record_writes(monkeypatch, fail_at=None):
    """Return a list that collects written block indices. Writes fail from number `fail_at` on."""
    monkeypatch.undo()
    written, write = [], ResultSink.write

    def write_and_record(sink, block, values, totals):
        if fail_at is not None and len(written) + 1 >= fail_at:
            raise dc.RunError("interrupted")
        written.append(block.index)
        write(sink, block, values, totals)

    monkeypatch.setattr(ResultSink, "write", write_and_record)
    return written


def update_manifest(store, edit):
    """Apply `edit` to a store's manifest and update its checksum, as a faulty writer might."""
    path = Path(store, "zarr.json")
    root = json.loads(path.read_text())
    manifest = root["attributes"]["daskclust"]
    del manifest["checksum"]
    edit(manifest)
    root["attributes"]["daskclust"] = add_checksum(manifest)
    path.write_text(json.dumps(root))


def start_process(module, *arguments):
    """Run a module of this package in a new Python process."""
    command = [sys.executable, "-m", f"tests.io.writers.{module}", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
