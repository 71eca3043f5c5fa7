"""Each test fails if a library changes the private API that its function uses."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr

from daskclust.io.readers.arrays import library_internals

VALUES = np.arange(12).reshape(4, 3)


def test_blocking_file_system(s3):
    store = zarr.create_array(f"{s3}/rows.zarr", data=VALUES).store
    system, path = library_internals.BlockingFileSystem(store.fs), f"{store.path}/zarr.json"
    assert system.info(path)["type"] == "file"
    assert path in [info["name"] for info in system.ls(store.path, detail=True)]
    assert set(system.find(store.path, detail=True)) == {path, f"{store.path}/c/0/0"}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_encode_chunk_key(tmp_path, zarr_format):
    array = zarr.create_array(
        tmp_path, shape=(4, 3), chunks=(2, 1), dtype="u1", zarr_format=zarr_format
    )
    array[2:, 2] = 1
    assert (tmp_path / library_internals.encode_chunk_key(array, (1, 2))).is_file()


def test_find_original_zarr_array():
    stored = zarr.create_array({}, data=VALUES)
    assert library_internals.find_original_zarr_array(da.from_zarr(stored)) is stored
    for other in (da.from_zarr(stored) + 1, da.from_array(VALUES)):
        assert library_internals.find_original_zarr_array(other) is None


def test_lazy_xarray_variables(tmp_path):
    dataset = xr.Dataset({"v": (("y", "x"), VALUES / 2)})
    dataset.to_zarr(tmp_path / "in.zarr", consolidated=False)
    variable = xr.open_zarr(tmp_path / "in.zarr", chunks=None, consolidated=False)["v"].variable
    assert library_internals.get_wrapped_array(variable).path == "v"
    assert not library_internals.is_loaded(variable)
    assert library_internals.is_loaded(variable.load())


def test_encode_cf_variable():
    times = xr.Variable("time", np.array(["2024-01-01", "2024-01-03"], "M8[ns]"))
    encoded = library_internals.encode_cf_variable(times, "time")
    assert encoded.values.tolist() == [0, 2]
    assert encoded.attrs["units"].startswith("days since 2024-01-01")
