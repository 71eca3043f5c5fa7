"""Run a job once for each of its file system changes, and kill it just before that change.

Usage: INPUT DIRECTORY NAME STRIDE. The run that is killed at change n works in DIRECTORY/n, a copy
of DIRECTORY/start. Prints the first n at which the job completes.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import dask.config

from tests.io.writers.common import run_job

AUDIT_EVENTS = {"os.rename", "os.remove", "os.rmdir"}


def run_overwrite(source, directory, name):
    return run_job(
        source, Path(directory, name), overwrite=True, model=Path(directory, "model.zarr")
    )


def kill_at(step):
    changes = itertools.count()

    def count_change(event, arguments):
        if event in AUDIT_EVENTS and next(changes) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count_change)


def main(source, directory, name, stride):
    dask.config.set(num_workers=1)
    # This run also loads the kernels, once for all child processes.
    run_overwrite(source, Path(directory, "uninterrupted"), name)
    for step in itertools.count(0, int(stride)):
        copy = shutil.copytree(Path(directory, "start"), Path(directory, str(step)))
        if (child := os.fork()) == 0:
            kill_at(step)
            run_overwrite(source, copy, name)
            os._exit(0)
        if os.waitpid(child, 0)[1] != signal.SIGKILL:
            print(step)
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
