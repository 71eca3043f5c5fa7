"""Test data and fault injection. Workers import this module too."""

import asyncio
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zarr
from distributed import WorkerPlugin
from zarr.storage import LocalStore

import daskclust as dc
from daskclust.core.progress import Listener

SIZES = (24_000, 6_000, 1_800, 200)
CHUNKS = 32
BLOCKS = 16
OPTIONS = {"method": "kmeans", "n_clusters": 4, "sample_size": 1000}
FLAGS = ["--method", "kmeans", "-k", "4", "--sample-size", "1000"]
COMMAND = [sys.executable, "-m", "daskclust"]
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

_write = LocalStore.set


def make_rows(scale=1):
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(np.arange(4), np.multiply(SIZES, scale)))
    return (20 * np.eye(4)[truth] + rng.normal(size=(len(truth), 4))).astype(np.float32)


def store_rows(path, scale=1):
    zarr.create_array(str(path), data=make_rows(scale), chunks=(sum(SIZES) // CHUNKS, 4))
    return str(path)


def read_labels(output):
    return zarr.open_group(str(output), mode="r")["labels"][:]


def run_job(input, output, **options):
    """Run the job that most tests use, and return its labels."""
    dc.cluster(input, str(output), **{**OPTIONS, **options})
    return read_labels(output)


def wait_until(condition):
    """Poll `condition`. The test's timeout bounds the wait."""
    while not condition():
        time.sleep(0.05)


@contextmanager
def start_process(*command, **keywords):
    with subprocess.Popen(list(map(str, command)), **keywords) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def patch_worker(client, change, undo):
    address = min(client.nthreads())
    client.run(exec, change, {}, workers=[address])
    try:
        yield address
    finally:
        client.run(exec, undo, {}, workers=[address])


class Recorder(Listener):
    """Records messages and row counts, and calls `actions[name]` when that stage starts."""

    def __init__(self, **actions):
        self.actions, self.messages, self.stages = actions, [], []

    @property
    def names(self):
        return [name for name, _, _ in self.stages]

    def stage(self, name, rows):
        self.stages.append([name, rows, 0])
        self.actions.get(name, lambda: None)()

    def advance(self, rows):
        self.stages[-1][2] += rows

    def note(self, text):
        self.messages.append(text)


class WorkerKiller(WorkerPlugin):
    """Kills its worker when a matching task starts, once per file in the directory `tokens`."""

    name = "killer"

    def __init__(self, task, tokens, index=None):
        self.task, self.tokens, self.index = task, tokens, index

    def transition(self, key, start, finish, **details):
        if finish != "executing" or not re.fullmatch(f"daskclust-{self.task}-\\w+", key[0]):
            return
        if self.index in (None, key[-1]):
            for token in Path(self.tokens).iterdir():
                token.unlink()  # only one worker can
                os.kill(os.getpid(), signal.SIGKILL)


def block_writes(gate, after):
    """Block label writes in this process after the first `after`, until `gate` exists."""
    calls = itertools.count(1)

    async def wait(block):
        is_blocked = next(calls) > after
        while is_blocked and not os.path.exists(gate):
            await asyncio.sleep(0.02)

    _patch_label_writes(wait)


def fail_writes(every):
    calls = itertools.count(1)

    async def raise_error(block):
        if next(calls) % every == 0:
            raise ConnectionResetError("the store is busy")

    _patch_label_writes(raise_error)


def log_writes(directory):
    async def log(block):
        Path(directory, str(block)).touch()

    _patch_label_writes(log)


def restore_writes():
    LocalStore.set = _write


def _patch_label_writes(hook):
    async def write(store, key, value):
        if match := re.search(r"labels/c/(\d+)", key):
            await hook(int(match[1]))
        await _write(store, key, value)

    LocalStore.set = write


class FlakyStore(zarr.storage.WrapperStore):
    """Fails every fifth read of a chunk in each process."""

    _reads = itertools.count(1)

    async def get(self, key, prototype, byte_range=None):
        if key.startswith("c/") and next(self._reads) % 5 == 0:
            raise TimeoutError("the store is busy")
        return await super().get(key, prototype, byte_range)
