"""CF attributes give the same rows by path and from any form of an xarray object."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc
from daskclust.core.errors import ClusterWarning, InputError
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning",
    "ignore::zarr.errors.UnstableSpecificationWarning",
    "ignore::xarray.SerializationWarning",
)

DIMS = ("band", "y", "x")
CODES = np.arange(-128, 128).reshape(4, 8, 8)
SCALING = {"scale_factor": np.float32(0.01), "add_offset": np.float32(273.15)}


def write_netcdf(path, values, attrs):
    with netCDF4.Dataset(path, "w") as dataset:
        for dim, size in zip(DIMS, values.shape, strict=True):
            dataset.createDimension(dim, size)
        fill_value = attrs.get("_FillValue", False)
        variable = dataset.createVariable("v", values.dtype, DIMS, fill_value=fill_value)
        variable.setncatts({key: x for key, x in attrs.items() if key != "_FillValue"})
        variable.set_auto_maskandscale(False)
        variable[...] = values
    return path


def convert_to_rows(values):
    return np.moveaxis(np.ma.filled(values.astype(float), np.nan), 0, -1).reshape(-1, len(values))


def iter_inputs(tmp_path, values, attrs):
    """Yield one stored variable in every form in which it can be passed."""
    path = write_netcdf(tmp_path / "scene.nc", values, attrs)
    for mask_and_scale in (True, False):
        with xr.open_dataset(path, mask_and_scale=mask_and_scale) as dataset:
            yield dataset
            yield dataset["v"].chunk({"band": 3, "y": 5})
            yield dataset["v"].load()
    with netCDF4.Dataset(path) as dataset:
        yield dataset["v"]
        assert dataset["v"].mask and dataset["v"].scale
    json_attrs = {key: np.asarray(value).tolist() for key, value in attrs.items()}
    group = zarr.create_group(tmp_path / "scene.zarr")
    group.create_array("v", data=values, dimension_names=DIMS, attributes=json_attrs)
    yield tmp_path / "scene.zarr"
    yield tmp_path / "scene.zarr" / "v"


def assert_rows(data, expected):
    assert_allclose(read_rows(open_data(data)), expected, rtol=1e-6)


NETCDF4_CASES = [
    ("i2", {"valid_range": np.int16([-100, 90])}),
    ("i2", {"valid_min": np.int16(0), "_FillValue": np.int16(7)}),
    ("i2", {"valid_max": np.int16(5), **SCALING}),
    ("i2", {"valid_range": np.int16([-99, 91]), "_FillValue": np.int16(3), **SCALING}),
    ("i2", {"valid_range": np.int16([-99, 91]), "scale_factor": -0.1}),
    ("i2", {"valid_range": np.int16([-9, 9]), "valid_min": np.int16(0)}),
    ("i4", {"missing_value": np.int32([-5, 0, 17]), **SCALING}),
    ("f4", {"valid_range": np.float32([-50, 60.1]), "missing_value": np.float32([1, 2])}),
    ("f4", {"valid_range": np.float32([-51, 61]), **SCALING}),
    ("i1", {"_Unsigned": "true", "valid_range": np.int8([1, -6]), "_FillValue": np.int8(-1)}),
    ("i1", {"_Unsigned": "true", "valid_max": np.int8(-6), "_FillValue": np.int8(-9), **SCALING}),
    ("i1", {"_Unsigned": "true", "missing_value": np.int8(-2), "_FillValue": np.int8(-1)}),
    ("i1", {"_Unsigned": "True", "_FillValue": np.int8(-1), **SCALING}),
    ("i1", {"_Unsigned": "false", "valid_min": np.int8(-3)}),
]


@pytest.mark.parametrize(("dtype", "attrs"), NETCDF4_CASES)
def test_rows_equal_those_that_netcdf4_masks(tmp_path, dtype, attrs):
    values = CODES.astype(dtype)
    with netCDF4.Dataset(write_netcdf(tmp_path / "reference.nc", values, attrs)) as dataset:
        expected = convert_to_rows(dataset["v"][...])
    assert 0 < np.isnan(expected).sum() < expected.size
    for data in iter_inputs(tmp_path, values, attrs):
        assert_rows(data, expected)


UNPACKED = CODES * 0.01 + 273.15


@pytest.mark.parametrize(
    ("dtype", "attrs", "unpacked", "is_missing"),
    [
        (
            "i2",
            {"valid_range": np.float32([272.16, 274.06]), **SCALING},
            UNPACKED,
            (CODES < -99) | (CODES > 91),
        ),
        ("i2", {"valid_min": 2.05, "scale_factor": -0.1}, CODES * -0.1, CODES > -21),
        (
            "u1",
            {"_Unsigned": "false", "valid_range": np.uint8([246, 10]), "missing_value": 255},
            CODES,
            (abs(CODES) > 10) | (CODES == -1),
        ),
        ("i1", {"valid_range": np.int16([0, 250])}, CODES % 256, CODES % 256 > 250),
        ("i2", {"nodata": 0, "scale_factor": 0.5, "add_offset": 10.0}, CODES / 2 + 10, CODES == 0),
        ("i2", {"nodata": -77.0, **SCALING}, UNPACKED, CODES == -77),
        (
            "i2",
            {"nodatavals": [-128, -100, 0, np.nan], **SCALING},
            UNPACKED,
            np.isin(CODES, [-128, 0]),
        ),
    ],
)
def test_attributes_that_netcdf4_does_not_apply(tmp_path, dtype, attrs, unpacked, is_missing):
    for data in iter_inputs(tmp_path, CODES.astype(dtype), attrs):
        assert_rows(data, convert_to_rows(np.where(is_missing, np.nan, unpacked)))


def test_h5py_applies_the_attributes_of_a_netcdf_file(tmp_path):
    h5py = pytest.importorskip("h5py")
    for dtype, attrs in NETCDF4_CASES:
        path = write_netcdf(tmp_path / "scene.nc", CODES.astype(dtype), attrs)
        with netCDF4.Dataset(path) as dataset:
            expected = convert_to_rows(dataset["v"][...])
        with h5py.File(path) as file:
            assert_rows(file["v"], expected)
            assert open_data(file["v"]).get_grid_metadata().coordinates == {}


def test_a_packed_range_is_ignored_once_xarray_has_dropped_the_scale(tmp_path):
    attrs = {"valid_range": np.int16([-128, 127]), **SCALING}
    scene = xr.load_dataarray(write_netcdf(tmp_path / "scene.nc", CODES.astype("i2"), attrs))
    with pytest.warns(ClusterWarning, match="range is ignored"):
        assert_rows(scene.astype("f8"), convert_to_rows(UNPACKED))


def test_an_integer_range_of_unknown_units_is_named():
    scene = xr.DataArray(CODES / 2, dims=DIMS, attrs={"valid_range": [0, 30]})
    with pytest.warns(ClusterWarning, match="applied to the floats. Delete valid_range"):
        assert_rows(scene, convert_to_rows(np.where(abs(CODES - 30) > 30, np.nan, CODES / 2)))


@pytest.mark.parametrize("valid_range", [[5, 1], [1, 2, 3], "low to high"])
def test_a_malformed_range_is_rejected(valid_range):
    with pytest.raises(InputError, match="valid range"):
        open_data(xr.DataArray(CODES, dims=DIMS, attrs={"valid_range": valid_range}))


@pytest.mark.parametrize("form", ["memory", "dask", "path"])
def test_nodatavals_follow_their_bands(tmp_path, form):
    values = np.tile(np.arange(4, dtype="i2"), (3, 2, 1))
    scene = xr.DataArray(values, {"band": [1, 2, 3]}, DIMS, "v", {"nodatavals": (0, None, 3)})
    masked = scene.where(scene != xr.DataArray([0, -1, 3], dims="band"))

    def read_scene(array, **selection):
        if form == "path":
            array.to_zarr(tmp_path / "scene.zarr", mode="w")
            return read_rows(open_data(tmp_path / "scene.zarr", **selection))
        return read_rows(open_data(array.chunk(2) if form == "dask" else array, **selection))

    for bands in ([1, 2, 3], [3, 1, 2], [3, 2], [1]):
        expected = convert_to_rows(masked.sel(band=bands).to_numpy())
        assert_array_equal(read_scene(scene.sel(band=bands)), expected)
        assert_array_equal(read_scene(scene, columns=list(map(str, bands))), expected)
    assert_array_equal(read_scene(scene, feature_dim="x"), masked.to_numpy().reshape(-1, 4))
    assert_array_equal(read_scene(scene.sel(band=3), feature_dim="x"), masked.sel(band=3))
    with pytest.raises(InputError, match="3 nodatavals for 2 bands"):
        read_scene(scene.drop_vars("band")[:2])


@pytest.mark.parametrize("form", ["memory", "undecoded", "path"])
def test_ancillary_and_time_variables_are_not_default_features(tmp_path, form):
    times = np.array(["2024-01-01", "NaT"], "M8[ns]")[CODES % 2]
    dataset = xr.Dataset(
        {
            "v": (DIMS, CODES / 2, {"ancillary_variables": "flag count"}),
            "flag": (DIMS, CODES % 3),
            "count": (DIMS, CODES % 5),
            "observed": (DIMS, times),
            "age": (DIMS, times - times[0, 0, 0]),
        }
    )
    path = tmp_path / "scene.zarr"
    dataset.to_zarr(path)
    data = {"memory": dataset, "path": path, "undecoded": xr.open_zarr(path, decode_cf=False)}[form]
    assert_rows(data, convert_to_rows(CODES / 2))
    assert "'flag'" in open_data(data).notes[-1]
    assert_array_equal(read_rows(open_data(data, variable="flag")), convert_to_rows(CODES % 3))
    for name in ("observed", "age"):
        if form == "memory":
            with pytest.raises(InputError, match=f"'{name}' holds .* not real numbers"):
                open_data(data, variable=name)
        else:
            rows = read_rows(open_data(data, variable=name))
            assert_array_equal(rows, convert_to_rows(np.where(CODES % 2, np.nan, 0)))


@pytest.mark.parametrize("encoding", [{}, {"dtype": "i4", "_FillValue": -1}, {"dtype": "f8"}])
@pytest.mark.parametrize("form", ["memory", "opened", 2, 3])
def test_nat_in_a_coordinate_is_kept(tmp_path, form, encoding):
    times = pd.to_datetime(["2024-01-01", None, *["2024-01-03"] * 6]).to_numpy()
    coordinates = {"seen": ("y", times), "x": ("x", np.arange(8), {"valid_range": [0, 3]})}
    data = xr.DataArray(CODES / 2, coordinates, DIMS, "v")
    if form != "memory":
        path = tmp_path / "scene.zarr"
        data.to_zarr(path, zarr_format=2 if form == 2 else 3, encoding={"seen": encoding})
        data = xr.open_zarr(path) if form == "opened" else path
    for name in ("result.zarr", "result.parquet"):
        dc.cluster(data, tmp_path / name, method="kmeans", n_clusters=2)
    assert_array_equal(xr.open_zarr(tmp_path / "result.zarr")["seen"], times)
    assert_array_equal(dc.KMeans(2).fit(data).labels_["seen"], times)
    table = pd.read_parquet(tmp_path / "result.parquet")
    assert_array_equal(table["seen"], np.repeat(times, 8))
    assert_array_equal(table["x"], np.tile(np.arange(8), 8))
