import tracemalloc

import numpy as np
import pytest
import zarr

from daskclust.report.label_map import read_label_map


class CountingStore(zarr.storage.WrapperStore):
    chunk_reads = 0

    async def get(self, key, prototype, byte_range=None):
        CountingStore.chunk_reads += key.startswith("c/")
        return await super().get(key, prototype, byte_range)


@pytest.mark.parametrize(
    ("shape", "chunks", "region"),
    [
        ((60, 80), (20, 25), np.s_[0:60:1, 0:80:1]),
        ((1700, 900), (333, 401), np.s_[0:1700:3, 0:900:2]),
        ((5, 30, 40), (2, 30, 7), np.s_[2, 0:30:1, 0:40:1]),
        ((30, 40, 1), (30, 7, 1), np.s_[0:30:1, 0:40:1, 0]),
        ((1, 5000), (1, 999), np.s_[0:1:1, 0:5000:7]),
    ],
)
def test_map_is_the_downsampled_raster(shape, chunks, region):
    labels = np.random.default_rng(0).integers(-2, 9, shape, np.int32)
    label_map = read_label_map(zarr.create_array({}, data=labels, chunks=chunks))
    assert label_map.region == region
    assert np.array_equal(label_map.labels, labels[region])


def test_table_has_no_map():
    assert read_label_map(zarr.zeros(100, dtype="int32")) is None


@pytest.mark.parametrize("chunks", [(2048, 2048), (64, 64), (1, 1_000_000)])
def test_only_the_center_of_a_trillion_pixels_is_read(chunks):
    store = CountingStore(zarr.storage.MemoryStore())
    labels = zarr.create_array(store, shape=(10**6, 10**6), chunks=chunks, dtype="int32")
    CountingStore.chunk_reads = 0
    label_map = read_label_map(labels)
    assert 0 < CountingStore.chunk_reads <= min(1024, 2**29 / np.prod(chunks))
    assert max(label_map.labels.shape) <= 800
    assert all(part.start < 500_000 < part.stop for part in label_map.region)


def test_peak_memory_depends_on_chunk_size_not_raster_size():
    labels = zarr.create_array({}, shape=(6000, 6000), chunks=(1000, 1000), dtype="int32")
    for start in range(0, 6000, 1000):
        labels[start : start + 1000] = 1
    tracemalloc.start()
    label_map = read_label_map(labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (label_map.labels == 1).all()
    assert peak < labels.nbytes / 4
