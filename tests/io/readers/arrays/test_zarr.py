"""Zarr arrays in any layout give their rows, and a missing or corrupt file is reported."""

import pickle
import shutil

import dask.array as da
import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import DaskclustError, InputError
from daskclust.core.source import HasGraph
from tests.data import generate_base, is_same_partition, write_zarr
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

VALUES = np.arange(60).reshape(20, 3)
ROWS = np.random.default_rng(0).integers(0, 200, (1003, 6))
LAYOUTS = {
    "zstd": {},
    "checksum": {"compressors": zarr.codecs.ZstdCodec(checksum=True)},
    "plain": {"compressors": None},
    "blosc": {"compressors": zarr.codecs.BloscCodec()},
    "big-endian": {"serializer": zarr.codecs.BytesCodec(endian="big")},
    "format 2": {"zarr_format": 2, "compressors": numcodecs.Zstd()},
    "format 2, Fortran": {"zarr_format": 2, "order": "F"},
    "format 2, gzip": {"zarr_format": 2, "compressors": numcodecs.GZip()},
    "shards": {"shards": (400, 6)},
}


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i8", ">f4", "?"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_zarr_layouts(tmp_path, layout, dtype):
    rows = ROWS.astype(dtype)
    rows[200:400] = 0  # Zarr stores no file for these chunks
    source = open_data(write_zarr(tmp_path / "in.zarr", rows, 100, **LAYOUTS[layout]))
    assert_array_equal(read_rows(source), rows)
    assert_array_equal(read_rows(source, (slice(57, 733),)), rows[57:733])


@pytest.mark.parametrize("width", [1, 2, 4, 7])
@pytest.mark.parametrize("layout", ["zstd", "plain", "format 2"])
def test_chunks_that_split_the_columns(tmp_path, layout, width, monkeypatch):
    monkeypatch.setattr("daskclust.io.readers.arrays.zarr.source.BATCH_BYTES", 1000)
    rows = ROWS.astype(">f4" if layout == "format 2" else "f4")
    rows[200:400, :2] = 0
    zarr.create_array(tmp_path / "in", data=rows, chunks=(100, width), **LAYOUTS[layout])
    source = open_data(tmp_path / "in")
    assert_array_equal(read_rows(source), rows)
    assert_array_equal(read_rows(source, (slice(57, 733),)), rows[57:733])


@pytest.mark.parametrize("corrupt", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[7:]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_truncated_chunk_is_reported(tmp_path, layout, corrupt):
    path = write_zarr(tmp_path / "in.zarr", ROWS, 100, **LAYOUTS[layout])
    chunk = path / ("1.0" if layout.startswith("format 2") else "c/1/0")
    chunk.write_bytes(corrupt(chunk.read_bytes()))
    with pytest.raises(InputError, match=r"corrupt chunk"):
        read_rows(open_data(path))


def test_a_flipped_bit_fails_the_checksum(tmp_path):
    path = write_zarr(tmp_path / "in.zarr", generate_base()[0], 700, **LAYOUTS["checksum"])
    content = bytearray((path / "c/4/0").read_bytes())
    content[len(content) // 2] ^= 1
    (path / "c/4/0").write_bytes(content)
    with pytest.raises(InputError, match=r"corrupt chunk"):
        read_rows(open_data(path))


@pytest.mark.parametrize("chunks", [None, (700, 3)])
def test_an_unmodified_dask_array_is_read_from_its_store(tmp_path, chunks):
    rows, truth = generate_base()
    X = da.from_zarr(str(write_zarr(tmp_path / "in.zarr", rows, 100)), chunks=chunks)
    assert not isinstance(open_data(X), HasGraph)
    model = dc.FuzzyCMeans(3, sample_size=500).fit(X)
    assert model.labels_.chunks == X.chunks[:1]
    assert model.predict_proba(X).chunks == (X.chunks[0], (3,))
    assert is_same_partition(model.labels_.compute(), truth)
    X[5, 0] = np.nan
    assert model.predict(X)[5].compute() == -2


@pytest.mark.parametrize(
    "layout", [{"chunks": [[3, 17], [1, 2]]}, {"chunks": (1, 3), "shards": [[3, 17], [3]]}]
)
def test_rectilinear_chunks(tmp_path, layout):
    with zarr.config.set({"array.rectilinear_chunks": True}):
        array = zarr.create_array(tmp_path, shape=VALUES.shape, dtype="f8", **layout)
        array[...] = VALUES
        assert_array_equal(dc.sample(tmp_path).rows, VALUES)
        assert not open_data(tmp_path).notes
    assert_array_equal(dc.sample(array).rows, VALUES)
    with pytest.raises(InputError, match=r"Rectilinear.*ZARR_ARRAY__RECTILINEAR_CHUNKS") as caught:
        open_data(tmp_path)
    assert "Restore" not in str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"zarr_format": 2},
        {"compressors": zarr.codecs.BloscCodec()},
        {"attributes": {"nodata": 1}},
    ],
)
def test_a_removed_store_is_not_read_as_fill_values(tmp_path, options):
    array = zarr.create_array(tmp_path / "in.zarr", data=VALUES, chunks=(5, 3), **options)
    source = open_data(tmp_path / "in.zarr")
    shutil.rmtree(tmp_path / "in.zarr")
    for copy in (source, pickle.loads(pickle.dumps(source))):
        with pytest.raises(InputError, match=r"in\.zarr was removed, or is not visible"):
            read_rows(copy)
    with pytest.raises(InputError, match="was removed"):
        open_data(array)


@pytest.mark.parametrize("chunks", [None, {}])
def test_a_removed_store_behind_xarray_is_not_read_as_fill_values(tmp_path, chunks):
    xr.Dataset({"v": (("row", "band"), VALUES)}).to_zarr(tmp_path / "in.zarr")
    lazy, loaded = (xr.open_zarr(tmp_path / "in.zarr", chunks=chunks)["v"] for _ in range(2))
    loaded.load()
    shutil.rmtree(tmp_path / "in.zarr")
    assert_array_equal(dc.sample(loaded).rows, VALUES)
    with pytest.raises(InputError, match="was removed"):
        dc.sample(lazy)


@pytest.mark.parametrize("target", ["1", "unmounted"])
def test_a_chunk_behind_a_broken_link_is_not_absent(tmp_path, target):
    zarr.create_array(tmp_path, data=VALUES, chunks=(5, 3))
    shutil.rmtree(tmp_path / "c" / "1")
    (tmp_path / "c" / "1").symlink_to(target)  # a loop, or a dangling link
    with pytest.raises(DaskclustError, match="c/1"):
        open_data(tmp_path)


def test_rows_appended_since_the_metadata_was_consolidated_are_read(tmp_path):
    rows = np.arange(12.0).reshape(6, 2)
    group = zarr.open_group(tmp_path / "appended.zarr")
    array = group.create_array("rows", data=rows[:4])
    zarr.consolidate_metadata(group.store)
    array.append(rows[4:])
    assert np.array_equal(read_rows(open_data(tmp_path / "appended.zarr")), rows)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_chunk_that_is_not_stored_is_noted(tmp_path, zarr_format):
    zarr.create_array(tmp_path, data=np.ones((6, 2)), chunks=(2, 2), zarr_format=zarr_format)
    assert not open_data(tmp_path).notes
    (tmp_path / ("1.0" if zarr_format == 2 else "c/1/0")).unlink()
    assert "Chunks not stored in 'array': 1" in open_data(tmp_path).notes[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_raw_and_zstd_chunks_are_streamed(tmp_path, layout, monkeypatch):
    source = open_data(write_zarr(tmp_path / "in.zarr", ROWS, 100, **LAYOUTS[layout]))
    monkeypatch.setattr(zarr.Array, "__getitem__", lambda array, key: np.zeros_like(ROWS)[key])
    is_streamed = read_rows(source).any()
    assert is_streamed == (layout in ("zstd", "checksum", "plain", "format 2"))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_subgroup_is_read_with_current_metadata(tmp_path, zarr_format):
    root = zarr.create_group(tmp_path, zarr_format=zarr_format)
    array = root.create_array("a/b/rows", data=VALUES[:4])
    for path in ("a/b", ""):
        zarr.consolidate_metadata(tmp_path, path=path)
    array.append(VALUES[4:])
    for variable in (None, "a/b/rows"):
        assert_array_equal(read_rows(open_data(tmp_path, variable=variable)), VALUES)
