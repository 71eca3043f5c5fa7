"""Every use that the readers make of a private API. None has a public equivalent."""

from typing import Any

from daskclust.io.libraries import get_libraries


class BlockingFileSystem:
    """Blocking metadata calls on an asynchronous file system that runs on Zarr's event loop."""

    async_impl = True

    def __init__(self, system: Any) -> None:
        from zarr.core.sync import sync

        self.protocol = system.protocol
        self.info = lambda path: sync(system._info(path))
        self.ls = lambda path, detail: sync(system._ls(path, detail=detail))
        self.find = lambda path, detail: sync(system._find(path, detail=detail))


def encode_chunk_key(array: Any, index: tuple[int, ...]) -> str:
    """Return the path of the chunk or shard at `index`, relative to its Zarr array."""
    return str(array.metadata.encode_chunk_key(index))


def find_original_zarr_array(array: Any) -> Any:
    """Return the Zarr array if `array` is the unmodified result of `da.from_zarr`, or else None."""
    key = f"original-{array.name}"  # any operation gives the Dask array another name
    stored = getattr(array.dask, "layers", {}).get(key, {}).get(key)
    is_original = array.name.startswith("from-zarr-") and "zarr" in get_libraries(stored)
    return stored if is_original and stored.shape == array.shape else None


def get_wrapped_array(item: Any) -> Any:
    """Return the array inside an xarray variable's chain of lazy wrappers, or any other `item`."""
    while "xarray" in get_libraries(item):
        wrapped = (getattr(item, name, None) for name in ("_data", "array", "_array"))
        item = next((x for x in wrapped if x is not None), None)
    return item


def is_loaded(variable: Any) -> bool:
    """Return whether the values of an xarray variable are in memory."""
    return bool(variable._in_memory)


def encode_cf_variable(variable: Any, name: Any) -> Any:
    """Encode an xarray variable as xarray does to store it, with times as numbers."""
    from xarray import conventions

    return conventions.encode_cf_variable(variable, name=name)
