"""Every real number type is read, and anything else is an error that names its type."""

from decimal import Decimal
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
import zarr
from ml_dtypes import bfloat16, float8_e5m2
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

VALUES = np.arange(60).reshape(20, 3)


def assert_sampled(data, expected):
    assert_array_equal(dc.sample(data).rows, expected.astype(float))


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", [">f4", ">f8", ">i2", ">u8", ">f2", "f2", "?"])
def test_zarr_number_types(tmp_path, dtype, zarr_format):
    values = VALUES.astype(dtype)
    array = zarr.create_array(tmp_path, data=values, chunks=(7, 2), zarr_format=zarr_format)
    for data in (array, tmp_path, da.from_zarr(array)):
        assert_sampled(data, values)


def test_zarr_big_endian_serializer(tmp_path):
    serializer = zarr.codecs.BytesCodec(endian="big")
    array = zarr.create_array(tmp_path, data=VALUES.astype("f4"), serializer=serializer)
    for data in (array, tmp_path):
        assert_sampled(data, VALUES)


@pytest.mark.parametrize("dtype", [">f4", ">i8", "f2", "g", "?", "O", bfloat16, float8_e5m2])
def test_number_types_in_memory(tmp_path, dtype):
    values = VALUES.astype(dtype)
    array = xr.DataArray(values, dims=("row", "band"))
    lazy = da.from_array(values, (7, 2))
    for data in (values, np.ma.array(values), lazy, array, array.copy(data=lazy)):
        assert_sampled(data, values)
    dc.cluster(values, tmp_path / "out.zarr", method="kmeans", n_clusters=2)
    expected = dc.KMeans(2).fit(values.astype(float)).labels_
    assert_array_equal(zarr.open_array(tmp_path / "out.zarr" / "labels", mode="r"), expected)


@pytest.mark.parametrize(
    ("dtype", "form"), [(">f8", 2), (">i4", 2), (">f4", "memory"), ("g", "memory")]
)
def test_coordinate_number_types(tmp_path, dtype, form):
    depths = np.arange(20).astype(dtype)
    data = xr.DataArray(VALUES, {"depth": ("y", depths)}, ("y", "band"))
    if form != "memory":
        data = zarr.create_group(tmp_path / "in.zarr", zarr_format=form)
        data.create_array("v", data=VALUES, attributes={"_ARRAY_DIMENSIONS": ["depth", "band"]})
        data.create_array("depth", data=depths, attributes={"_ARRAY_DIMENSIONS": ["depth"]})
    for name in ("out.zarr", "out.parquet"):
        dc.cluster(data, tmp_path / name, method="kmeans", n_clusters=2)
    assert_array_equal(xr.open_zarr(tmp_path / "out.zarr")["depth"], depths)
    assert_array_equal(dc.load(tmp_path / "out.zarr").predict(data)["depth"], depths)
    assert_array_equal(pd.read_parquet(tmp_path / "out.parquet")["depth"], depths)


class ArrayProvider:
    def __array__(self, dtype=None, copy=None):
        return VALUES


class EndlessSequence:
    def __len__(self):
        return 10**9

    def __getitem__(self, index):
        return EndlessSequence()


def test_sequences_and_array_protocols():
    for data in (VALUES.tolist(), tuple(VALUES), memoryview(VALUES), ArrayProvider()):
        assert_array_equal(read_rows(open_data(data)), VALUES)
    assert_array_equal(read_rows(open_data(xr.Variable(("row", "band"), VALUES))), VALUES)
    for data in ([[Decimal("1.5"), None]], [np.ma.array([1.5, 7], mask=[False, True])]):
        assert_array_equal(read_rows(open_data(data)), [[1.5, np.nan]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (EndlessSequence(), "type EndlessSequence"),
        ([[EndlessSequence()]], "list of EndlessSequence"),
        ((row for row in VALUES), "type generator"),
        (scipy.sparse.csr_array(VALUES), "type csr_array"),
        ({(1, 2), (3, 4)}, "type set"),
        (["a.npy", "b.npy"], "list of str"),
        ([Path("a.npy")], "list of .*Path"),
        ([[1, 2], [3]], "type list"),
        (None, "type NoneType"),
        (dask.delayed(VALUES), "type Delayed"),
        (zarr.storage.MemoryStore(), "type MemoryStore"),
        (np.array([[1, "2"]], object), "str values"),
        (VALUES * 1j, "complex128"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_object_is_named(data, message):
    with pytest.raises(InputError, match=message):
        open_data(data)


def test_anndata_is_named():
    data = pytest.importorskip("anndata").AnnData(VALUES.astype(float))
    with pytest.raises(InputError, match="AnnData"):
        open_data(data)
