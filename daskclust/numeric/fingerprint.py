"""Hash the inputs from which a module's kernels are compiled.

Machine code contains the callees and constants of a kernel, whichever module defines them.
"""

import hashlib
import re
import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class _Snapshot(NamedTuple):
    spec: Any  # importlib.reload replaces a module's spec
    digest: bytes
    dependencies: set[str]


_snapshots: dict[str, _Snapshot] = {}


def hash_dependencies(module_name: str) -> str:
    """Hash a module and, transitively, the modules of its package whose code it imports.

    Call this while the module is being imported, so that the files match the code in memory.
    """
    digests: dict[str, bytes] = {}
    pending = [module_name]
    while pending:
        if (name := pending.pop()) not in digests:
            module = sys.modules[name]
            if name not in _snapshots or _snapshots[name].spec is not module.__spec__:
                _snapshots[name] = _take_snapshot(module)
            digests[name] = _snapshots[name].digest
            pending += _snapshots[name].dependencies
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


def _take_snapshot(module: Any) -> _Snapshot:
    """Hash the module's file and its globals. The globals include imported constants."""
    digest = hashlib.sha256(module.__loader__.get_data(module.__file__))
    package = module.__name__.partition(".")[0]
    dependencies = set()
    for name, value in list(vars(module).items()):
        if name.startswith("__") or value is _snapshots:
            continue
        digest.update(f"{name}={describe_value(value)}\n".encode())
        origin = getattr(value, "__name__" if isinstance(value, ModuleType) else "__module__", "")
        if str(origin).partition(".")[0] == package:
            dependencies.add(origin)
    return _Snapshot(module.__spec__, digest.digest(), dependencies)


def describe_value(value: Any) -> str:
    """Identify a constant by its content, and a function, class or module by its name."""
    if isinstance(value, np.ndarray):  # repr abbreviates and rounds
        return f"{value.dtype}{value.shape}{value.tobytes().hex()}"
    if isinstance(value, tuple):
        return f"{type(value).__name__}{[describe_value(item) for item in value]}"
    if hasattr(value, "__name__"):
        return f"{getattr(value, '__module__', '')}.{value.__name__}"
    return re.sub(r" at 0x\w+", "", repr(value))  # addresses differ between processes
