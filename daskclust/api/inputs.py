"""Open a job's input and its executor, which reports to the dashboard if it is a cluster."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from dask import is_dask_collection

from daskclust.core.model import Model
from daskclust.core.progress import Listener
from daskclust.core.selection import Selection
from daskclust.core.source import HasGraph, Source
from daskclust.dashboard import open_monitor
from daskclust.execution.executor import Executor, open_executor
from daskclust.io.libraries import get_libraries
from daskclust.io.readers.filtered import list_readers
from daskclust.io.readers.open import open_model_input, open_source
from daskclust.io.urls import get_location, redact_url


@contextmanager
def open_input(
    data: Any,
    selection: Selection,
    scheduler: Any,
    workers: int | None,
    memory: Any,
    listener: Listener | None,
    model: Model | None = None,
) -> Iterator[tuple[Source, Executor]]:
    """Open a Dask collection on the executor, and any other input before workers are started."""
    open_data = partial(open_source, data, selection)
    if model is not None:
        open_data = partial(open_model_input, data, selection, model)
    has_graph = is_dask_collection(data) or is_dask_collection(selection.mask)
    monitor = partial(open_monitor, get_input_name(data))
    with ExitStack() as stack:
        source = None if has_graph else stack.enter_context(closing(open_data()))
        executor = stack.enter_context(
            open_executor(scheduler, workers, memory, listener, has_graph, monitor)
        )
        if source is None:
            source = stack.enter_context(closing(open_on_executor(executor, has_graph, open_data)))
        yield source, executor


def open_on_executor(
    executor: Executor, has_graph: bool, open_data: Callable[[], Source]
) -> Source:
    """Call `open_data`. With `has_graph`, `executor` computes the lengths of Dask chunks."""
    if not has_graph:
        return open_data()
    source = executor.call_with_scheduler(open_data)
    for reader in list_readers(source):
        if isinstance(reader, HasGraph):
            executor.row_order.record(executor.call_with_scheduler(reader.get_probes))
    return source


def describe_selection(selection: Selection) -> dict[str, Any]:
    """Return the options as JSON, for a summary and for the identity of a job."""
    mask, nodata = selection.mask, selection.nodata
    return vars(selection) | {
        "mask": None if mask is None else get_input_name(mask),
        "nodata": nodata if math.isfinite(nodata or 0) else str(nodata),
    }


def is_repeatable_path(data: Any) -> bool:
    """Return whether a command that names `data` as its summary does reads the same values."""
    # An object may be a selection from its file, and a URL may need the secret that is redacted.
    return isinstance(data, str | os.PathLike) and redact_url(data) == os.fspath(data)


def get_read_paths(data: Any, selection: Selection) -> dict[str, Any]:
    """Return the locations that a job reads, by their role."""
    return {"input": get_location(data), "mask": get_location(selection.mask)}


def get_input_name(data: Any) -> str:
    """Name the input for a summary. An xarray object or a memory map may differ from its file."""
    where = None if get_libraries(data) & {"xarray", "numpy"} else get_location(data)
    return redact_url(where) if where else f"<{type(data).__name__}>"
