"""Identify an object's library without importing it."""

from typing import Any


def get_libraries(data: Any) -> set[str]:
    """Return the top-level packages that define the classes of `data`."""
    return {base.__module__.partition(".")[0] for base in type(data).__mro__}
