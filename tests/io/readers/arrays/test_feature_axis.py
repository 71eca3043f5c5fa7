"""The feature axis is the one that metadata names, or the one that `feature_dim` indexes."""

import json
import tracemalloc

import dask.array as da
import fsspec
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.cli import run
from daskclust.core.errors import InputError
from daskclust.core.selection import Selection
from daskclust.io.readers.open import open_model_input
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

IMAGE = np.random.default_rng(0).normal(size=(3, 5, 40))
ROWS = np.moveaxis(IMAGE, 0, -1).reshape(-1, 3)


@pytest.fixture
def h5_file(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "image.h5", "w") as file:
        yield file


@pytest.fixture(
    params=[
        "numpy",
        "npy",
        "remote npy",
        "fortran npy",
        "dask",
        "zarr",
        "xarray",
        "dask xarray",
        "h5py",
    ]
)
def make_unnamed(request, tmp_path):
    def save_npy(values, directory):
        url = f"{directory}/{values.size}.npy"
        with fsspec.open(url, "wb") as file:
            np.save(file, values)
        return url

    converters = {
        "npy": lambda values: save_npy(values, tmp_path),
        "remote npy": lambda values: save_npy(values, f"memory://{tmp_path.name}"),
        "fortran npy": lambda x: save_npy(
            np.asfortranarray(x) if x.ndim == 2 else x, f"memory://{tmp_path.name}"
        ),
        "numpy": np.asarray,
        "dask": lambda values: da.from_array(values, (2, 3, 16)[: values.ndim]),
        "zarr": lambda values: zarr.create_array(tmp_path / str(values.shape), data=values),
        "xarray": xr.DataArray,
        "dask xarray": lambda values: xr.DataArray(values).chunk(16),
        "h5py": lambda x: request.getfixturevalue("h5_file").create_dataset(str(x.shape), data=x),
    }
    return converters[request.param]


def test_feature_dim_takes_an_index(make_unnamed):
    data = make_unnamed(IMAGE)
    with pytest.raises(InputError, match=r"\(3, 5, 40\).*feature_dim=0.*'band'"):
        open_data(data)
    for index in (0, "0", -3, "1", np.int64(2), "-1"):
        expected = np.moveaxis(IMAGE, int(index), -1)
        source = open_data(data, feature_dim=index)
        assert source.shape == expected.shape[:-1]
        assert_array_equal(read_rows(source), expected.reshape(-1, expected.shape[-1]))
        region = (slice(1, 3), slice(2, 4))
        assert_array_equal(read_rows(source, region), expected[region].reshape(4, -1))
    for invalid in (3, "-4", "band", True, 0.5):
        with pytest.raises(InputError, match=f"{invalid!r}"):
            open_data(data, feature_dim=invalid)
    assert open_data(make_unnamed(IMAGE[..., :30])).n_features == 30
    table = make_unnamed(IMAGE[:, 0])
    assert open_data(table).n_features == 40
    assert_array_equal(read_rows(open_data(table, feature_dim=0)), IMAGE[:, 0].T)


def test_feature_dim_takes_several_indices(make_unnamed):
    data = make_unnamed(IMAGE)
    for indices in ((0, 1), ["1", 0], (-1, 0), (1, 2)):
        moved = np.moveaxis(IMAGE, list(map(int, indices)), (1, 2))
        source, expected = open_data(data, feature_dim=indices), moved.reshape(len(moved), -1)
        assert source.feature_names[:2] == ("0/0", "0/1")
        assert_array_equal(read_rows(source), expected)
        assert_array_equal(read_rows(source, (slice(1, 3),)), expected[1:3])
    for invalid, message in (([0, -3], "twice"), ([0, 1, 2], "single row"), ([], "not an axis")):
        with pytest.raises(InputError, match=message):
            open_data(data, feature_dim=invalid)


def test_exclude_columns_and_categorical_columns_take_indices(make_unnamed):
    data = make_unnamed(ROWS)
    source = open_data(data, exclude_columns=0, categorical_columns=[-1])
    assert (source.feature_names, source.categorical_indices) == (("column 1", "column 2"), (1,))
    assert_array_equal(read_rows(source), ROWS[:, 1:])
    for selection, message in (
        ({"exclude_columns": [3]}, "no feature '3'.*index from 0 to 2"),
        ({"categorical_columns": "a"}, "no feature 'a'"),
        ({"exclude_columns": [0, 1, 2]}, "leaves no feature"),
        ({"exclude_columns": [0], "categorical_columns": [0]}, "both name"),
    ):
        with pytest.raises(InputError, match=message):
            open_data(data, **selection)


def test_the_feature_count_of_a_model_selects_the_axis(make_unnamed):
    data = make_unnamed(IMAGE)
    for rows in (ROWS, IMAGE.reshape(-1, 40)):
        model = dc.KMeans(2).fit(rows).model_
        assert_array_equal(read_rows(open_model_input(data, Selection(), model)), rows)
    with pytest.raises(InputError, match="feature_dim"):
        open_model_input(data, Selection(), dc.KMeans(2).fit(ROWS[:, :2]).model_)


def test_an_index_selects_among_named_dimensions():
    dataset = xr.Dataset({"v": (("time", "y", "x"), IMAGE), "mask": (("y", "x"), IMAGE[0])})
    assert_array_equal(read_rows(open_data(dataset, feature_dim=0)), ROWS)
    dataset["w"] = dataset["v"].transpose()
    with pytest.raises(InputError, match="any of 'time', 'x'"):
        open_data(dataset, feature_dim=0)


@pytest.mark.parametrize(
    "metadata",
    [
        {"dimension_names": ("c", "y", "x")},
        {"dimension_names": ("band", None, None)},
        {"attributes": {"_ARRAY_DIMENSIONS": ["C", "Y", "X"]}},
        {"attributes": {"axes": ["c", "y", "x"]}},
        {"attributes": {"axes": ["x", "y", "c"]}},
        {"attributes": {"axes": "CYX"}},
        {"attributes": {"axis_names": ["c^", "y", "x"]}},
        {"attributes": {"axistags": json.dumps({"axes": [{"key": key} for key in "cyx"]})}},
    ],
)
def test_dimension_names_of_a_zarr_array(metadata):
    assert_array_equal(read_rows(open_data(zarr.create_array({}, data=IMAGE, **metadata))), ROWS)


def write_ome_zarr(store, version, values, axes, level="{}"):
    paths = [level.format(index) for index in (1, 0)]  # not in alphabetical order
    multiscales = [{"axes": axes, "datasets": [{"path": path} for path in paths]}]
    attrs = {"multiscales": multiscales}
    attrs = {"ome": {"version": version, **attrs}} if version == "0.5" else attrs
    group = zarr.create_group(store, zarr_format=3 if version == "0.5" else 2, attributes=attrs)
    names = [axis["name"] for axis in axes] if version == "0.5" else None
    group.create_array(paths[0], data=values, dimension_names=names)
    group.create_array(paths[1], data=values[..., ::2], dimension_names=names)
    group.create_group("labels")
    return group, paths


SPACE_AXES = [{"name": name, "type": "space"} for name in "yx"]
OME_AXES = [{"name": "stain", "type": "channel"}, *SPACE_AXES]


@pytest.mark.parametrize("level", ["{}", "scale{}/image"])
@pytest.mark.parametrize(
    ("version", "axes"), [("0.3", list("cyx")), ("0.4", OME_AXES), ("0.5", OME_AXES)]
)
def test_ome_zarr_channels_are_the_features(tmp_path, version, axes, level):
    path = tmp_path / "image.ome.zarr"
    group, (full, half) = write_ome_zarr(path, version, IMAGE, axes, level)
    for data in (path, group, path / full, group[full], zarr.open(path / full, mode="r")):
        source = open_data(data)
        assert source.get_grid_metadata().dims == ("y", "x")
        assert_array_equal(read_rows(source), ROWS)
    assert_array_equal(read_rows(open_data(path, variable=half)), ROWS[::2])
    assert (
        open_data(path, feature_dim="y").shape
        == open_data(path / full, feature_dim=1).shape
        == (3, 40)
    )


def test_ome_zarr_on_an_object_store(s3):
    write_ome_zarr(f"{s3}/image.zarr", "0.4", IMAGE, OME_AXES)
    for url in (f"{s3}/image.zarr", f"{s3}/image.zarr/1"):
        assert_array_equal(read_rows(open_data(url)), ROWS)
    zarr.create_array(f"{s3}/plain.zarr", data=IMAGE[..., :4])
    assert open_data(f"{s3}/plain.zarr").n_features == 4


def test_ome_zarr_without_a_channel_axis(tmp_path):
    write_ome_zarr(tmp_path / "gray", "0.4", IMAGE[0], SPACE_AXES)
    for path in (tmp_path / "gray", tmp_path / "gray" / "1"):
        assert_array_equal(read_rows(open_data(path)), IMAGE[0].reshape(-1, 1))
    write_ome_zarr(tmp_path / "movie", "0.4", IMAGE, [{"name": "t", "type": "time"}, *SPACE_AXES])
    with pytest.raises(InputError, match=r"'t', 'y', 'x'.*--feature-dim"):
        open_data(tmp_path / "movie")
    assert_array_equal(read_rows(open_data(tmp_path / "movie", feature_dim="t")), ROWS)


def test_h5py_dimension_labels(h5_file):
    dataset = h5_file.create_dataset("image", data=IMAGE.astype(">f8"), chunks=(1, 2, 16))
    dataset.dims[0].label = "channel"
    assert_array_equal(read_rows(open_data(dataset)), ROWS)
    for dim, label in zip(dataset.dims, ("wavelength", "y", "x"), strict=True):
        dim.label = label
    with pytest.raises(InputError, match="'wavelength', 'y', 'x'"):
        open_data(dataset)
    assert_array_equal(read_rows(open_data(dataset, feature_dim="wavelength")), ROWS)
    with pytest.raises(InputError, match="type File"):
        open_data(h5_file)
    h5_file.close()
    with pytest.raises(InputError, match="closed"):
        open_data(dataset)


def test_h5py_dimension_scales(h5_file, tmp_path):
    dataset = h5_file.create_dataset("image", data=IMAGE)
    scales = {"band": ["red", "green", "blue"], "y": list("abcde"), "x": 10.0 * np.arange(40)}
    for dim, (name, values) in zip(dataset.dims, scales.items(), strict=True):
        h5_file[name] = values
        h5_file[name].make_scale()
        dim.attach_scale(h5_file[name])
    assert_array_equal(read_rows(open_data(dataset, columns=["blue", "red"])), ROWS[:, [2, 0]])
    dc.cluster(dataset, tmp_path / "result.zarr", method="kmeans", n_clusters=2)
    labels = xr.open_zarr(tmp_path / "result.zarr")["labels"]
    assert labels.y.values.tolist() == scales["y"]
    assert_array_equal(labels.x, scales["x"])
    assert_array_equal(labels, dc.KMeans(2).fit(ROWS).labels_.reshape(5, 40))


def test_an_h5py_dataset_is_not_loaded_whole(h5_file):
    dataset = h5_file.create_dataset("image", (6, 3000, 3000), "f4", chunks=(1, 100, 100))
    dataset.dims[0].label = "band"
    tracemalloc.start()
    source = open_data(dataset)
    rows = read_rows(source, (slice(0, 100), slice(0, 3000)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert source.shape == (3000, 3000) and rows.shape == (300_000, 6)
    assert peak_bytes < dataset.nbytes / 5


@pytest.mark.parametrize("flag", ["--feature-dim", "--columns", "--variable", "--skip"])
def test_conflicting_flags_are_rejected(tmp_path, capsys, flag):
    zarr.create_array(tmp_path / "in.zarr", data=IMAGE)
    paths = [str(tmp_path / "in.zarr"), str(tmp_path / "out.zarr")]
    assert run(["cluster", *paths, flag, "0", flag, "1"]) == 2
    assert f"{flag} takes one value" in capsys.readouterr().err


def test_the_command_takes_a_negative_index(tmp_path):
    zarr.create_array(tmp_path / "in.zarr", data=IMAGE)
    paths = [str(tmp_path / "in.zarr"), str(tmp_path / "out.zarr")]
    assert run(["cluster", *paths, "--method", "kmeans", "--feature-dim", "-3", "--quiet"]) == 0
    assert zarr.open_array(tmp_path / "out.zarr" / "labels", mode="r").shape == (5, 40)
