"""The option nodata is compared in the stored type, for every input."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from tests.data import generate_base, write_zarr
from tests.io.readers.reading import TABLE_FORMATS, open_data, read_rows

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


def save_npy(rows, directory):
    np.save(directory / "rows.npy", rows)
    return directory / "rows.npy"


ARRAY_FORMATS = {
    "numpy": lambda rows, _: rows,
    "dask": lambda rows, _: da.from_array(rows, 1),
    "npy": save_npy,
    "zarr": lambda rows, directory: write_zarr(directory / "rows.zarr", rows),
    "dataset": lambda rows, _: xr.Dataset({"a": ("i", rows[:, 0]), "b": ("i", rows[:, 1])}),
}


@pytest.mark.parametrize("convert", ARRAY_FORMATS.values(), ids=ARRAY_FORMATS)
@pytest.mark.parametrize(
    ("dtype", "nodata", "neighbor"),
    [
        ("f4", 9.96921e36, 9.9692e36),
        ("f4", -3.4028235e38, -3.4e38),
        (">f8", 0.1, np.float32(0.1)),
        ("f2", -9999, -9990),
        ("u1", 255, 254),
        ("u1", 0, 1),
        ("i8", 2**53 + 1, 2**53),
    ],
)
def test_arrays_compare_in_their_type(convert, dtype, nodata, neighbor, tmp_path):
    rows = np.array([[nodata, 3], [neighbor, nodata]], dtype)
    original = rows.copy()
    actual = read_rows(open_data(convert(rows, tmp_path), nodata=nodata))
    assert_array_equal(actual, [[np.nan, 3], [float(rows[1, 0]), np.nan]])
    assert_array_equal(rows, original)


@pytest.mark.parametrize("name", TABLE_FORMATS)
def test_a_table_compares_in_the_type_of_each_column(name, tmp_path):
    frame = pd.DataFrame(
        {"a": np.float32([9.96921e36, *range(7)]), "b": [9.96921e36] * 2 + [0.5] * 6}
    )
    rows = read_rows(open_data(TABLE_FORMATS[name](frame, tmp_path), nodata=9.96921e36))
    assert np.flatnonzero(np.isnan(rows)).tolist() == [0, 1, 3]


def test_a_float32_column_rounds_nodata_and_an_integer_column_does_not(tmp_path):
    frame = pd.DataFrame({"a": np.float32([-99999999, 1, 2]), "b": [5, -99999999, -100000000]})
    frame.to_parquet(path := tmp_path / "table.parquet")
    for data in (frame, path):
        rows = read_rows(open_data(data, nodata=-99999999))
        assert np.flatnonzero(np.isnan(rows)).tolist() == [0, 3]


def test_a_large_nodata_is_no_category():
    frame = pd.DataFrame({"code": [1, 9.96921e36, 2]})
    rows = read_rows(open_data(frame, nodata=9.96921e36, categorical_columns="code"))
    assert_array_equal(rows[:, 0], [1, np.nan, 2])


def test_packed_values_are_compared_as_stored_and_attributes_still_apply(tmp_path):
    attrs = {"scale_factor": 0.5, "add_offset": 1.0, "_FillValue": np.int16(-1)}
    packed = xr.DataArray(np.int16([[-1, 7], [12, 2]]), dims=("row", "band"), attrs=attrs, name="v")
    packed.to_zarr(path := tmp_path / "packed.zarr")
    for data in (packed, path, xr.open_zarr(path), xr.open_zarr(path).load()):
        assert_array_equal(read_rows(open_data(data, nodata=7)), [[np.nan, np.nan], [7, 2]])
        with pytest.raises(InputError, match=r"nodata=4\.5.*int16"):
            open_data(data, nodata=4.5)


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("u1", -9999), ("i4", 0.5), ("f4", 1e39), ("f4", 1e-50), ("f8", "a"), ("f8", [1, 2])],
)
def test_an_impossible_value_is_an_error(dtype, nodata):
    with pytest.raises(InputError, match="nodata"):
        dc.KMeans(1, nodata=nodata).fit(np.ones((3, 2), dtype))


def test_a_model_stores_nodata_and_predict_overrides_it(tmp_path):
    rows, _ = generate_base(100)
    rows[::50, 1] = -9999
    estimator = dc.KMeans(3, nodata=-9999, refine=1).fit(da.from_array(rows, 64))
    expected = dc.KMeans(3, refine=1).fit(np.where(rows == -9999, np.nan, rows)).labels_
    assert_array_equal(estimator.labels_, expected)
    estimator.save(path := tmp_path / "model")
    assert_array_equal(dc.load(path).predict(rows), expected)
    assert dc.load(path).predict(np.ones((2, 4), "u1")).min() >= 0
    dc.predict(path, rows, tmp_path / "result.zarr", nodata=np.nan)
    assert zarr.open_array(tmp_path / "result.zarr/labels")[:].min() == 0
