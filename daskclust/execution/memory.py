"""Parse and enforce a job's memory budget."""

import psutil
from dask.utils import parse_bytes

from daskclust.core.errors import InputError, MemoryBudgetError
from daskclust.core.sizes import format_bytes

PROCESS_BYTES = 220_000_000  # the interpreter with NumPy, Numba, Zarr and Dask loaded


def parse_budget(memory: str | int | None) -> int | None:
    if memory is None:
        return None
    try:
        budget = parse_bytes(memory)
    except ValueError, OverflowError, AttributeError:
        budget = 0
    if budget <= 0:
        raise InputError(f"memory must be a size such as '500MB' or '4GB', not {memory!r}.")
    return budget


def get_available_bytes(budget: int | None, required_bytes: int = 0) -> int:
    """Return what the job may allocate: the rest of `budget`, or else the free memory."""
    if budget is not None:
        return max(budget - PROCESS_BYTES, 0)
    available = int(psutil.virtual_memory().available)
    if required_bytes > PROCESS_BYTES:  # a smaller request does not justify the import
        from distributed.system import MEMORY_LIMIT  # includes cgroup limits

        process = psutil.Process()
        available = min(available, MEMORY_LIMIT - process.memory_info().rss)
        if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            available = min(available, limit - process.memory_info().vms)
    return max(available, 0)


def require_memory(budget: int | None, required_bytes: int, step: str, hint: str) -> int:
    """Return the bytes that remain beside `required_bytes`, or raise MemoryBudgetError."""
    available = get_available_bytes(budget, required_bytes)
    if required_bytes <= available:
        return available - required_bytes
    message = f"{step} needs about {format_bytes(required_bytes + PROCESS_BYTES)} of memory, but"
    if budget is None:
        raise MemoryBudgetError(f"{message} {format_bytes(available)} is free. {hint}.")
    raise MemoryBudgetError(
        f"{message} the budget is {format_bytes(budget)}. {hint}, or raise --memory."
    )
