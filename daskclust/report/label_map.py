"""Downsample a raster's labels to an image, in bounded memory and time."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.threads import map_threads

_MAX_SIDE_PIXELS = 800
_MAX_CHUNKS = 1024
_MAX_DECODED_LABELS = 2**29
_THREADS = 2


class LabelMap(NamedTuple):
    labels: Array  # 2-D
    region: tuple[slice | int, ...]  # `labels` is the raster indexed by this


def read_label_map(labels: Any) -> LabelMap | None:
    """Read the plane of the last two axes longer than 1, or its centre if it is too large."""
    shape, chunks = labels.shape, labels.chunks
    if len(shape) < 2:
        return None
    axes = sorted(sorted(range(len(shape)), key=lambda axis: shape[axis] > 1)[-2:])
    counts = {axis: -(-shape[axis] // chunks[axis]) for axis in axes}
    kept, max_chunks = dict(counts), min(_MAX_CHUNKS, _MAX_DECODED_LABELS // math.prod(chunks))
    while math.prod(kept.values()) > max(1, max_chunks):
        longest = max(axes, key=lambda axis: kept[axis] * chunks[axis] * (kept[axis] > 1))
        kept[longest] -= max(1, kept[longest] // 50)

    region: list[Any] = [size // 2 for size in shape]
    for axis in axes:
        start = (counts[axis] - kept[axis]) // 2 * chunks[axis]
        stop = min(start + kept[axis] * chunks[axis], shape[axis])
        region[axis] = slice(start, stop, -(-(stop - start) // _MAX_SIDE_PIXELS))

    # One request would decode many chunks at once. The copy releases each decoded chunk.
    parts = [_split_at_chunks(x, size) for x, size in zip(region, chunks, strict=True)]
    tiles = map_threads(lambda tile: np.array(labels[tile]), itertools.product(*parts), _THREADS)
    rows = itertools.batched(tiles, len(parts[axes[1]]), strict=True)
    return LabelMap(np.block(list(map(list, rows))), tuple(region))


def _split_at_chunks(index: slice | int, chunk_size: int) -> list[slice | int]:
    if isinstance(index, int):
        return [index]
    positions = range(index.start, index.stop, index.step)
    runs = [list(run) for _, run in itertools.groupby(positions, lambda x: x // chunk_size)]
    return [slice(run[0], run[-1] + 1, index.step) for run in runs]
