"""Features that span several dimensions, and the selection of a raster's variables and bands."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from daskclust.core.selection import Selection
from daskclust.io.readers.open import open_model_input
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

DIMS = ("time", "band")
DATES = np.array(["2024-01-01", "2024-02-01", "2024-03-01"], "M8[ns]")
CUBE = xr.DataArray(
    np.random.default_rng(0).normal(size=(3, 3, 6, 8)),
    {"time": DATES, "band": np.array(["red", "nir", "qa"], object), "y": np.arange(6.0), "crs": 0},
    ("time", "band", "y", "x"),
    name="v",
)
ROWS = CUBE.values.reshape(9, -1).T
NEXT_YEAR = CUBE.assign_coords(time=DATES + np.timedelta64(367, "D"))


@pytest.fixture(params=["memory", "dask", "zarr"])
def store(request, tmp_path_factory):
    def convert(data):
        if request.param == "memory":
            return data
        chunked = data.chunk(2)
        if request.param == "dask":
            return chunked
        chunked.to_zarr(path := tmp_path_factory.mktemp("cube") / "cube.zarr")
        return path

    return convert


def read_model_rows(data, estimator, **selection):
    source = open_model_input(data, Selection(**selection), estimator.model_)
    assert source.feature_names in (None, estimator.model_.feature_names)
    return read_rows(source)


def test_features_are_named_by_coordinates_and_labels_keep_the_grid(store):
    estimator = dc.KMeans(2, feature_dim=DIMS).fit(store(CUBE.transpose("y", "band", "x", "time")))
    assert list(estimator.feature_names_in_[2:4]) == ["2024-01-01/qa", "2024-02-01/red"]
    assert_array_equal(estimator.sample_.rows, ROWS)
    assert estimator.labels_.dims == ("y", "x")
    assert set(estimator.labels_.coords) == {"y", "crs"}


def test_a_model_pairs_features_by_label_and_new_dates_in_order(store, tmp_path):
    dc.KMeans(2, feature_dim=(0, 1)).fit(CUBE).save(tmp_path / "model")
    estimator = dc.load(tmp_path / "model")
    shuffled = {"time": [2, 0, 1], "band": [1, 2, 0]}
    for cube in (CUBE, NEXT_YEAR):
        data = store(cube.isel(shuffled).transpose("band", "y", "time", "x"))
        assert_array_equal(read_model_rows(data, estimator), ROWS)
        assert_array_equal(read_model_rows(data, estimator, feature_dim=DIMS[::-1]), ROWS)
    assert "paired" in open_model_input(data, Selection(), estimator.model_).notes[-1]
    assert_array_equal(read_model_rows(ROWS, estimator), ROWS)
    assert_array_equal(read_model_rows(CUBE.values, estimator, feature_dim=(0, 1)), ROWS)


def test_a_model_rejects_features_that_it_cannot_pair():
    estimator = dc.KMeans(2, feature_dim=DIMS).fit(CUBE)
    for cube in (
        CUBE.assign_coords(band=["red", "swir", "qa"]),
        CUBE.assign_coords(time=[*DATES[1:], np.datetime64("2024-04-01", "ns")]),
        NEXT_YEAR.isel(time=[0, 1]),
    ):
        with pytest.raises(InputError, match="features"):
            estimator.predict(cube)
    plain = CUBE.values[:2]
    with pytest.raises(InputError, match="features"):
        dc.KMeans(2, feature_dim=(0, 1)).fit(plain).predict(plain.swapaxes(0, 1))


def test_variables_combine_with_dimensions(store):
    def build_dataset(cube):
        return xr.Dataset({"a": cube, "b": cube.isel(band=0, drop=True) + 1})

    data = store(build_dataset(CUBE).assign(c=CUBE).transpose(..., "time"))
    estimator = dc.KMeans(2, feature_dim=DIMS, exclude_columns="c").fit(data)
    assert list(estimator.feature_names_in_[8:10]) == ["a[2024-03-01/qa]", "b[2024-01-01]"]
    rows = read_model_rows(store(build_dataset(NEXT_YEAR)), estimator)
    assert_array_equal(rows, np.c_[ROWS, ROWS[:, ::3] + 1])


def test_a_stored_index_yields_to_a_plain_matrix():
    estimator = dc.KMeans(9, feature_dim=0).fit(ROWS.T)
    assert_array_equal(estimator.predict(ROWS.T), estimator.labels_)
    assert_array_equal(estimator.predict(ROWS), estimator.labels_)
    assert_array_equal(estimator.predict(estimator.cluster_centers_), np.arange(9))


def test_a_label_selects_or_excludes_a_band_on_every_date(store):
    data, expected = store(CUBE), np.delete(ROWS, [2, 5, 8], axis=1)
    assert_array_equal(
        read_rows(open_data(data, feature_dim=DIMS, columns=["red", "nir"])), expected
    )
    estimator = dc.KMeans(2, feature_dim=DIMS, exclude_columns="qa").fit(data)
    assert_array_equal(estimator.sample_.rows, expected)
    for cube in (NEXT_YEAR, NEXT_YEAR.isel(band=[1, 0])):
        assert_array_equal(read_model_rows(store(cube), estimator), expected)


def test_variables_can_be_excluded_or_categorical(store):
    scene = CUBE.isel(time=0, drop=True)
    cover = (scene.isel(band=0, drop=True) > 0).astype("u1") * 7
    data = store(xr.Dataset({"v": scene, "other": scene, "cover": cover}))
    selection = {"exclude_columns": ["other", "qa"], "categorical_columns": "cover"}
    estimator = dc.KMeans(2, **selection).fit(data)
    assert list(estimator.feature_names_in_) == ["v[red]", "v[nir]", "cover"]
    assert estimator.categories_ == {"cover": [0, 7]}
    assert_array_equal(estimator.predict(data), estimator.labels_)
    with pytest.raises(InputError, match="no feature 'blue'"):
        open_data(data, variable="v", exclude_columns="blue")


def test_a_band_number_is_a_label_and_not_an_index():
    scene = CUBE.isel(time=0).assign_coords(band=[1, 2, 3])
    assert_array_equal(read_rows(open_data(scene, exclude_columns=[1])), ROWS[:, 1:3])


def test_a_stored_exclusion_skips_an_input_that_lacks_the_column():
    estimator = dc.KMeans(2, exclude_columns=[0]).fit(ROWS)
    for rows in (ROWS, ROWS[:, 1:]):
        assert_array_equal(estimator.predict(rows), estimator.labels_)
