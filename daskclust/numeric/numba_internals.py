"""The only module that uses Numba's private interfaces. It attaches `disk_cache` to a kernel.

Numba has no public way to replace a dispatcher's cache or to serialize compiled code.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from daskclust.numeric.disk_cache import DiskCache

_COMPILER_SETTINGS = ("BOUNDSCHECK", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


def attach_disk_cache(dispatcher: Any) -> None:
    user_directory = Path(user_cache_dir("numba", False))
    dispatcher._cache = _CacheAdapter(DiskCache(dispatcher.py_func, user_directory))


class _CacheAdapter(NullCache):
    """The interface that a dispatcher calls before and after it compiles a signature."""

    def __init__(self, entries: DiskCache) -> None:
        self._entries = entries

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        payload = self._entries.read(_describe_target(signature, target_context.codegen()))
        if not payload:
            return None
        # Numba's cache calls target_context.refresh(), which imports the whole compiler and
        # SciPy: a third of a small job's time. Compiled code needs only the runtime.
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses that are valid in this process only
            target = _describe_target(signature, result.codegen)
            self._entries.write(target, dumps(result._reduce()))


def _describe_target(signature: Any, codegen: Any) -> tuple[Any, ...]:
    """Return what determines a kernel's machine code, apart from its source."""
    return (
        signature,
        codegen.magic_tuple(),  # the operating system and the processor
        sys.implementation.cache_tag,
        getattr(sys, "abiflags", ""),
        [library.__version__ for library in (llvmlite, numba, np)],
        [getattr(numba.config, name) for name in _COMPILER_SETTINGS],
    )
