"""The command: arguments, progress, messages and exit codes."""

import atexit
import gc
import os
import signal
import sys
import warnings

import click

from daskclust.cli.commands import daskclust
from daskclust.core.errors import ClusterWarning, DaskclustError, InputError


def main() -> None:
    # Imports allocate most of this process's objects, and collecting those frees nothing.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Kernels use every core themselves, so BLAS threads would only cost time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A batch system's request to stop is handled like Ctrl-C, which leaves the job resumable.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run the command and return its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ClusterWarning)
            warnings.showwarning = _print_warning
            return daskclust.main(arguments, "daskclust", standalone_mode=False) or 0
    except click.ClickException as error:
        _redact_arguments(error, arguments)
        error.show()
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        return _report_error("Interrupted. The same command resumes the job.", 130)
    except DaskclustError as error:
        return _report_error(f"Error: {error}", 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        return _report_error("Error: Out of memory. Set --memory, or lower --sample-size.", 1)


def _redact_arguments(error: click.ClickException, arguments: list[str]) -> None:
    """Remove the credentials of URLs from a usage error, which may quote any argument."""
    from daskclust.io.urls import redact, register_secrets

    for argument in arguments:
        register_secrets(argument.partition("=")[2] if argument.startswith("-") else argument)
    error.message = redact(error.message)  # type: ignore[misc]


def _print_warning(message: Warning | str, *details: object, **keywords: object) -> None:
    click.echo(f"Warning: {message}", err=True)


def _report_error(message: str, code: int) -> int:
    click.echo(message, err=True)
    return code
