"""Format lists of column names for messages."""

from collections.abc import Iterable, Sequence
from typing import Any

MAX_LISTED_ITEMS = 12


def format_names(names: Sequence[str], indices: Iterable[Any] | None = None) -> str:
    """Quote `names`, or only those at `indices`."""
    selected = names if indices is None else [names[index] for index in indices]
    return format_list([repr(name) for name in selected])


def format_list(items: Sequence[str]) -> str:
    omitted = len(items) - MAX_LISTED_ITEMS
    return ", ".join(items[:MAX_LISTED_ITEMS]) + (f" and {omitted:,} more" if omitted > 0 else "")
