"""Rasters from xarray objects and Zarr groups: feature selection, packing and coordinates."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from tests.data import BASE_CENTERS, generate_blobs, is_same_partition
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::zarr.errors.UnstableSpecificationWarning"
)

CRS = {"crs_wkt": 'PROJCS["WGS 84 / UTM zone 33N"]'}


def create_masked_raster(packed):
    """Return a raster of three stripes, with nodata in one chunk and in ten pixels of one band."""
    rows, truth = generate_blobs(BASE_CENTERS, 20 * 80)
    values = np.moveaxis(rows.reshape(60, 80, 4), -1, 0).copy()
    values[:, :20, :20] = values[2, 45, 30:40] = np.nan
    missing = np.isnan(values).any(axis=0)
    attrs = {"grid_mapping": "spatial_ref"}
    if packed:
        values = np.where(np.isnan(values), -9999, np.round(values * 100)).astype(np.int16)
        attrs["_FillValue"] = -9999
    coords = {"y": 5e6 - 10 * np.arange(60), "x": 10.0 * np.arange(80), "band": [1, 2, 3, 4]}
    raster = xr.DataArray(values, coords, ("band", "y", "x"), "scene", attrs)
    raster = raster.assign_coords(spatial_ref=((), 0, CRS))
    return raster.chunk({"band": 1, "y": 20, "x": 20}), truth.reshape(60, 80), missing


def assert_labels(labels, raster, truth, missing):
    assert labels.dims == ("y", "x") and labels.dtype == np.int32
    assert labels.y.equals(raster.y) and labels.x.equals(raster.x)
    assert labels[labels.attrs["grid_mapping"]].attrs == CRS
    assert missing.sum() == 410
    assert_array_equal(labels == -2, missing)
    assert is_same_partition(labels.to_numpy()[~missing], truth[~missing])


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", ["dask", "memory", "file", 2, 3])
def test_a_masked_raster_keeps_its_grid(tmp_path, packed, form):
    raster, truth, missing = create_masked_raster(packed)
    data = raster.compute() if form == "memory" else raster
    if form not in ("dask", "memory"):
        data = tmp_path / "scene.zarr"
        raster.to_zarr(data, zarr_format=2 if form == 2 else 3)
        data = xr.open_zarr(data, chunks=None) if form == "file" else data
    model = dc.KMeans(n_clusters=3).fit(data)
    assert isinstance(model.labels_.data, np.ndarray if form == "memory" else da.Array)
    assert_labels(model.labels_, raster, truth, missing)
    pixels = np.moveaxis(raster.to_numpy(), 0, -1)[~missing]
    labels = model.labels_.to_numpy()[~missing]
    means = [pixels[labels == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-2)

    dc.cluster(data, tmp_path / "result.zarr", method="kmeans", n_clusters=3)
    assert_labels(xr.open_zarr(tmp_path / "result.zarr")["labels"], raster, truth, missing)


def create_cube():
    values = np.random.default_rng(0).normal(size=(3, 2, 5, 4))
    values[0, 1, 2, 3] = np.nan
    dims = ("time", "y", "x")
    return xr.Dataset(
        {
            "a": (dims, values[0]),
            "b": (("x", "time", "y"), values[1].transpose(2, 0, 1)),
            "height": (("y", "x"), values[2, 0]),
            "name": ("time", ["p", "q"]),
        },
        {"time": pd.date_range("2024-01-01", periods=2), "lat": (("x", "y"), values[2, 1].T)},
    )


@pytest.fixture(params=["memory", "dask", 2, 3])
def make_input(request, tmp_path):
    def make_input(dataset):
        if isinstance(request.param, str):
            return dataset.chunk(2) if request.param == "dask" else dataset
        dataset.chunk(2).to_zarr(tmp_path / "cube.zarr", zarr_format=request.param, mode="w")
        return tmp_path / "cube.zarr"

    return make_input


def test_variables_are_features_in_any_dimension_order(make_input, tmp_path):
    dataset, names = create_cube(), ["height", "a", "b"]
    expected = dataset[names].to_dataarray().transpose("time", "y", "x", "variable").to_numpy()
    data = make_input(dataset)
    for source in open_data(data, columns=names), open_data(data, expected=names):
        assert source.feature_names == tuple(names) and "'name'" in source.notes[-1]
        region = (slice(1, 2), slice(1, 4), slice(2, 4))
        assert_array_equal(read_rows(source, region), expected[region].reshape(-1, 3))

    dc.cluster(data, tmp_path / "result.zarr", method="kmeans", n_clusters=2, columns=names)
    labels = xr.open_zarr(tmp_path / "result.zarr")["labels"]
    assert labels.coords.to_dataset().compute().equals(dataset.coords.to_dataset())
    dc.cluster(data, tmp_path / "result.parquet", method="kmeans", n_clusters=2, columns=names)
    table, flat = pd.read_parquet(tmp_path / "result.parquet"), labels.to_dataframe().reset_index()
    for name in ("time", "y", "x", "lat"):
        assert_array_equal(table[name], flat[name])
    assert_array_equal(table["label"], flat["labels"])


def test_bands_are_selected_by_name(make_input):
    values = np.arange(24.0).reshape(2, 3, 4)
    bands = {"Band": np.array(["red", "green", "blue"], object)}
    data = make_input(
        xr.Dataset({"v": (("y", "Band", "x"), values), "mask": (("y", "x"), values[:, 0])}, bands)
    )
    rows = values.transpose(0, 2, 1).reshape(-1, 3)
    assert open_data(data).feature_names == ("red", "green", "blue")
    assert_array_equal(read_rows(open_data(data)), rows)
    assert_array_equal(read_rows(open_data(data, columns=["blue", "red"])), rows[:, [2, 0]])
    assert_array_equal(read_rows(open_data(data, expected=["green"])), rows[:, [1]])
    both = open_data(data, columns=["mask", "v"])
    assert both.feature_names == ("mask", "v[red]", "v[green]", "v[blue]")
    assert_array_equal(
        read_rows(open_data(data, expected=both.feature_names)), rows[:, [0, 0, 1, 2]]
    )
    along_x = open_data(data, variable="v", feature_dim="x")
    assert along_x.get_grid_metadata().dims == ("y", "Band")
    assert_array_equal(read_rows(along_x), values.reshape(-1, 4))


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({}, r"several variables: a \(time, y, x\), b .*, height .*--columns.*--variable"),
        ({"variable": "a"}, "'time', 'y', 'x'. Name the dimension with --feature-dim"),
        ({"variable": "z"}, "no variable 'z'"),
        ({"variable": "name"}, "not real numbers"),
        ({"variable": "a", "feature_dim": "z"}, "no dimension 'z'"),
        ({"variable": "a", "feature_dim": "x", "columns": ["p"]}, "no names"),
        ({"columns": ["a", "z"]}, "no variable 'z'"),
        ({"skip": 1}, "--skip does not apply"),
    ],
)
def test_an_ambiguous_selection_lists_the_candidates(tmp_path, selection, message):
    create_cube().to_zarr(tmp_path / "cube.zarr")
    with pytest.raises(InputError, match=message):
        open_data(tmp_path / "cube.zarr", **selection)


def test_a_dataset_object_defaults_to_all_its_variables():
    assert open_data(create_cube()).feature_names == ("a", "b", "height")
    with pytest.raises(InputError, match="do not match the grid"):
        open_data(create_cube().assign(other=("z", [1.0])))


def test_a_variable_of_the_model_that_is_absent_is_named():
    with pytest.raises(InputError, match="no variable 'depth'"):
        open_data(create_cube(), expected=["a", "depth"])


def test_a_stacked_index_is_preserved(tmp_path):
    pixels = create_masked_raster(False)[0].compute().stack(pixel=("y", "x"))
    labels = dc.KMeans(n_clusters=3).fit(pixels).labels_
    assert labels.unstack().shape == (60, 80)
    dc.cluster(pixels, tmp_path / "result.zarr", method="kmeans", n_clusters=3)
    assert_array_equal(xr.open_zarr(tmp_path / "result.zarr")["labels"].x, pixels.x)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "int16", "scale_factor": 0.01, "add_offset": 5.0, "_FillValue": -9999},
        {"dtype": "float32", "_FillValue": -3.4e38},
        {"dtype": "uint8", "missing_value": 255, "add_offset": -9},
        {
            "dtype": "int8",
            "_Unsigned": "true",
            "_FillValue": -1,
            "scale_factor": 0.05,
            "add_offset": -9,
        },
    ],
)
def test_packed_values_are_decoded_as_xarray_does(tmp_path, zarr_format, encoding):
    path = tmp_path / "packed.zarr"
    create_cube()[["a"]].to_zarr(path, zarr_format=zarr_format, encoding={"a": encoding})
    expected = xr.open_zarr(path)["a"].to_numpy().reshape(-1, 4)
    assert np.isnan(expected).sum() == 1
    for data in path, path / "a", xr.open_zarr(path, mask_and_scale=False):
        source = pickle.loads(pickle.dumps(open_data(data, feature_dim="x")))
        assert source.dtype == expected.dtype
        assert_array_equal(read_rows(open_data(data, feature_dim="x")), expected)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_plain_arrays_and_groups(tmp_path, zarr_format):
    rows = np.arange(12, dtype=np.int16).reshape(4, 3)
    group = zarr.create_group(tmp_path / "group.zarr", zarr_format=zarr_format)
    array = group.create_array("deep/X", data=rows)
    for data in tmp_path / "group.zarr", group, array:
        assert_array_equal(read_rows(open_data(data)), rows)
    array.attrs.update(nodata=4, scale_factor=0.5)
    assert_array_equal(read_rows(open_data(array)), np.where(rows == 4, np.nan, rows / 2))
    group.create_array("other/Y", data=rows)
    with pytest.raises(InputError, match=r"'deep/X', 'other/Y'. Name one with --variable"):
        open_data(group)
    assert_array_equal(read_rows(open_data(group, variable="other/Y")), rows)
    array.attrs["scale_factor"] = "half"
    with pytest.raises(InputError, match="not a number"):
        open_data(array)


def test_a_corrupt_chunk_raises_input_error(tmp_path):
    create_cube().to_zarr(tmp_path / "cube.zarr")
    (tmp_path / "cube.zarr/a/c/0/0/0").write_bytes(b"broken")
    with pytest.raises(InputError, match=r"cube\.zarr has a corrupt chunk"):
        read_rows(open_data(tmp_path / "cube.zarr", columns=["a", "b"]))


def test_a_crs_given_as_attributes_is_kept(make_input, tmp_path):
    crs = {"crs": "EPSG:32633", "proj:transform": [10.0, 0.0, 5e5, 0.0, -10.0, 4e6]}
    values = np.random.default_rng(0).normal(size=(2, 3, 4))
    data = make_input(xr.Dataset({"v": (("band", "y", "x"), values, {**crs, "units": "m"})}))
    assert open_data(data).get_grid_metadata().attrs == crs
    assert dc.KMeans(n_clusters=2).fit(data).labels_.attrs == crs
