"""The block reader yields every row once, and caches rows within the memory budget."""

import dask.array as da
import numpy as np
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.io.readers.open import open_source
from daskclust.pipeline.reading import BlockReader, plan_block_grid
from tests.data import generate_base
from tests.stores import create_counted_array, read_labels


def read_all_blocks(source, extra_bytes=0):
    block_grid = plan_block_grid(source, extra_bytes)
    rows = np.full((source.n_rows, source.n_features), np.nan)
    reader = BlockReader(source, block_grid)
    for partition in reader.partition_blocks(4):
        for batch in reader.read_batches(partition.part, (), lambda _: None):
            rows[batch.get_row_indices(source.shape)] = batch.rows
    return rows


@given(st.data(), st.integers(1, 3), st.sampled_from([0, 2**20, 2**25]))
def test_any_grid_is_covered_once(data, rank, extra_bytes):
    shape = data.draw(st.tuples(*[st.integers(1, 12)] * (rank + 1)))
    chunks = tuple(data.draw(st.integers(1, size + 2)) for size in shape)
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    source = open_source(zarr.create_array({}, data=values, chunks=chunks))
    assert_array_equal(read_all_blocks(source, extra_bytes), values.reshape(-1, shape[-1]))


def test_a_dask_cube_keeps_its_shape():
    rows, _ = generate_base()
    cube = da.from_array(rows.reshape(30, 100, 4), chunks=((7, 0, 20, 3), 33, 3))
    labels = dc.KMeans(3, sample_size=500).fit(cube).labels_
    assert_array_equal(labels, dc.KMeans(3, sample_size=500).fit(rows).labels_.reshape(30, 100))


def test_a_memory_budget_enables_the_row_cache(tmp_path):
    rows = np.random.default_rng(0).random((64_000, 4))
    read_counts = {}
    for name, memory in {"default": None, "large": "1GB"}.items():
        array, counter = create_counted_array(tmp_path / f"{name}.zarr", rows, 1000)
        dc.cluster(array, tmp_path / name, method="kmeans", refine=2, memory=memory)
        read_counts[name] = counter.total() / 64
    assert read_counts["large"] <= 1.2 < 4 <= read_counts["default"] <= 4.2
    assert_array_equal(read_labels(tmp_path / "large"), read_labels(tmp_path / "default"))
