"""The page /daskclust on a scheduler's dashboard, which shows running jobs."""

from typing import Any

from daskclust.core.progress import Listener


def open_monitor(title: str, client: Any, listener: Listener) -> Any:
    """Return a `Feed`. Its module imports distributed, which a job on threads does not need."""
    from daskclust.dashboard.feed import Feed

    return Feed(title, client, listener)
