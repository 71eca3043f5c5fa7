"""Find the active Dask client without importing `distributed`."""

import sys
from typing import Any


def get_active_client() -> Any:
    """Return the current or default Client, or None."""
    distributed = sys.modules.get("distributed")  # never imported: there is no client
    try:
        return distributed.default_client() if distributed else None
    except ValueError:
        return None
