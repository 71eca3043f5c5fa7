"""Run a job that waits for a line on stdin before its sixth block. Usage: INPUT OUTPUT."""

import sys

import dask.config

from daskclust.io.writers import lock
from daskclust.io.writers.sink import ResultSink
from tests.io.writers.common import run_job

write = ResultSink.write


def wait_and_write(sink, block, values, totals):
    if block.index == 5:
        print("waiting", flush=True)
        sys.stdin.readline()
    write(sink, block, values, totals)


if __name__ == "__main__":
    ResultSink.write = wait_and_write
    lock.HEARTBEAT_SECONDS = 0.05
    with dask.config.set(num_workers=1):
        run_job(*sys.argv[1:])
