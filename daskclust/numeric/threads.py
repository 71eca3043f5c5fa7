"""The thread pool, for I/O and for kernels, which release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache

from threadpoolctl import threadpool_limits

_THREAD_NAME_PREFIX = "daskclust-pool"


@cache
def get_pool(threads: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed by process_id, since a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix=_THREAD_NAME_PREFIX)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """Apply `function` to `items` on `threads` threads, and return the results in order.

    A nested call runs inline, since a pool thread that waits for the pool can deadlock.
    """
    items = list(items)
    is_nested = threading.current_thread().name.startswith(_THREAD_NAME_PREFIX)
    if threads == 1 or len(items) < 2 or is_nested:
        return [function(item) for item in items]
    return list(get_pool(threads, os.getpid()).map(function, items))


class _BlasLimit:
    """One process-wide limit for all concurrent fits. The last to exit restores the setting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._user_count = 0
        self._limits = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            # Each user applies it again, since a BLAS library may have been loaded meanwhile.
            self._limits.enter_context(threadpool_limits(1, user_api="blas"))
            self._user_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._limits.close()


_BLAS_LIMIT = _BlasLimit()


def limit_blas_threads() -> AbstractContextManager[None]:
    """Limit BLAS to one thread, since its rounding depends on its thread count."""
    return _BLAS_LIMIT


def split_range(length: int, step: int) -> list[slice]:
    """Split range(length) into slices. A fixed step keeps sums independent of the thread count."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
