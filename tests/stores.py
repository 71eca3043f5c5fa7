"""A Zarr store that counts how often each chunk is read."""

from collections import Counter

import zarr

from tests.data import write_zarr


class CountingStore(zarr.storage.LocalStore):
    def __init__(self, root, *, read_only=True):
        super().__init__(root, read_only=read_only)
        self.reads = Counter()

    async def get(self, key, prototype=None, byte_range=None):
        if key.startswith("c/"):
            self.reads[key] += 1
        return await super().get(key, prototype, byte_range)


def create_counted_array(path, rows, chunks):
    """Return `rows` as a Zarr array, and the Counter of its chunk reads."""
    store = CountingStore(write_zarr(path, rows, chunks))
    array = zarr.open_array(store, mode="r")
    return array, array.store.reads


def read_labels(result):
    return zarr.open_array(result / "labels", mode="r")[:]
