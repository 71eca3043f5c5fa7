"""Retry a task after a transient storage failure."""

import errno
import time
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from daskclust.core.errors import InputError, RunError
from daskclust.execution.graph import ProgressCallback

_BACKOFF_SECONDS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # before each retry of one block
_PERMANENT_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


def run_with_retries(
    work: Callable[..., Any],
    combine: Callable[[Any, Any], Any],
    context: Any,
    partition: Any,
    inputs: Sequence[Any],
    report_progress: ProgressCallback,
) -> Any:
    completed_rows = reported_rows = 0

    def report_new_rows(row_count: int) -> None:
        nonlocal completed_rows, reported_rows
        completed_rows += row_count
        report_progress(max(0, completed_rows - reported_rows))
        reported_rows = max(reported_rows, completed_rows)

    results, pending = [], [(partition, 0)]  # a stack of parts with their retry counts
    while pending:
        (part, retry_count), initial_rows = pending.pop(), completed_rows
        try:
            results.append(work(context, part, inputs, report_new_rows))
            results = [reduce(combine, results)]
            continue
        except (RunError, OSError) as error:
            if retry_count == len(_BACKOFF_SECONDS) or not _is_transient(error):
                raise
        completed_rows = initial_rows
        report_progress(0)  # raises if the job was cancelled
        time.sleep(_BACKOFF_SECONDS[retry_count])
        # Retry block by block, since a long range might never complete without a failure.
        is_divisible = isinstance(part, range) and not inputs
        blocks = [range(index, index + 1) for index in reversed(part)] if is_divisible else [part]
        pending += [(block, retry_count + 1) for block in blocks]
    return results[0]


def _is_transient(error: BaseException | None) -> bool:
    """Return whether a retry can succeed. InputError, PermissionError and ENOSPC are permanent."""
    while error is not None:
        is_permanent = isinstance(error, OSError) and error.errno in _PERMANENT_ERRNOS
        if is_permanent or isinstance(error, InputError | PermissionError):
            return False
        error = error.__context__
    return True
