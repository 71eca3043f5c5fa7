"""Decoded rows that are kept between passes, within the memory budget."""

import threading
from collections.abc import Iterator

import numpy as np

from daskclust.core.blocks import count_rows
from daskclust.core.model import Array
from daskclust.core.source import Region


class RowCache:
    """Holds the regions that are read first. Later passes request the same regions."""

    def __init__(self, max_bytes: int) -> None:
        self._free_bytes = max_bytes
        self._regions: dict[Region, Array] = {}
        self._lock = threading.Lock()

    def read(self, region: Region, arrays: Iterator[Array]) -> Iterator[Array]:
        """Yield the rows of `region`. `arrays` is consumed only on a cache miss."""
        if (rows := self._regions.get(region)) is not None:
            yield rows
            return
        row_count, offset = count_rows(region), 0
        for array in arrays:
            if offset == 0 and len(array) and self._reserve(row_count * array[0].nbytes):
                rows = np.empty((row_count, array.shape[1]), array.dtype)
            if rows is not None:
                rows[offset : offset + len(array)] = array
            offset += len(array)
            yield array
        if rows is not None:
            self._regions[region] = rows

    def _reserve(self, byte_count: int) -> bool:
        with self._lock:
            fits = byte_count <= self._free_bytes
            self._free_bytes -= byte_count * fits
            return fits
