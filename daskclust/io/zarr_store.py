"""A Zarr store on an fsspec file system."""

from typing import Any

from zarr.storage import FsspecStore

from daskclust.io.errors import suppress_not_found


class StrictFsspecStore(FsspecStore):
    """A store that raises on a failed request, which FsspecStore reads as an absent chunk."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        with suppress_not_found():
            return await super().get(key, prototype, byte_range)
        return None
