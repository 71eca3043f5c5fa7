"""Files that other projects wrote, against the values that they are known to hold."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from tests.data import get_public_path
from tests.io.readers.reading import open_data, read_rows

HUNDRED, NINE = np.arange(100).reshape(10, 10), np.arange(1, 10).reshape(3, 3)
COLUMN = [[-1000.5], [0], [1000.5], [0]]


def read_fixture(name, **selection):
    return read_rows(open_data(get_public_path(f"formats/{name}"), **selection))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("v2_blosc_c.zarr", HUNDRED),
        ("v2_blosc_f_order.zarr", HUNDRED),
        ("v2_ragged_chunks.zarr", NINE),
        ("v3_zstd.zarr", HUNDRED),
        ("v3_transpose.zarr", HUNDRED),
        ("v3_sharded_in_group.zarr/group/array", np.arange(64).reshape(8, 8)),
        ("v3_sharded_in_group.zarr/group", np.arange(64).reshape(8, 8)),
        ("v3_sharded_ragged.zarr", NINE),
    ],
)
def test_zarr_arrays(name, expected):
    assert_array_equal(read_fixture(f"zarr/{name}"), expected)


@pytest.mark.parametrize("name", ["v2_big_endian.zarr", "v3_big_endian.zarr"])
def test_a_1d_array_must_be_reshaped_to_a_column(name):
    with pytest.raises(InputError, match="1-D"):
        read_fixture(f"zarr/{name}")
    column = da.from_zarr(str(get_public_path(f"formats/zarr/{name}")))[:, None]
    assert_array_equal(dc.sample(column).rows, COLUMN)


def test_a_directory_without_metadata_names_its_store():
    with pytest.raises(InputError, match=r"such as .*\.zarr/group\."):
        read_fixture("zarr/v3_sharded_in_group.zarr")


def test_an_absent_chunk_is_missing():
    rows = read_fixture("zarr/v3_nan_fill_in_group.zarr")
    assert np.isnan(rows[:4, :4]).all() and np.isnan(rows).sum() == 16
    assert rows[7, 7] == np.float32(-7.7)


def test_an_xarray_cube():
    with pytest.raises(InputError, match=r"conc_chl .* kd489"):
        read_fixture("zarr/v2_xarray_cube.zarr")
    rows = read_fixture("zarr/v2_xarray_cube.zarr", columns=["conc_chl", "conc_tsm", "kd489"])
    assert len(rows) == 5 * 250 * 500
    assert_array_equal(np.isfinite(rows).sum(axis=0), 72_387)
    assert_allclose(np.nanmean(rows, axis=0), [7.826957, 33.892401, 1.711621], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("alltypes_plain", ["id", "double_col"], [[4, 5, 6, 7, 2, 3, 0, 1], [0, 10.1] * 4]),
        ("datapage_v2.snappy", None, [[1, 2, 3, 4, 5], [2, 3, 4, 5, 2], [1, 1, 1, 0, 1]]),
        ("float16_nonzeros_and_nans", None, [[np.nan, 1, -2, np.nan, 0, -1, 0, 2]]),
        ("int64_decimal", None, [range(1, 25)]),
    ],
)
def test_parquet_values(name, columns, expected):
    assert_array_equal(read_fixture(f"parquet/{name}.parquet", columns=columns).T, expected)


@pytest.mark.parametrize(
    ("name", "columns", "nulls", "sums"),
    [
        ("alltypes_tiny_pages", ["id", "int_col", "double_col"], 0, [26_641_350, 32_850, 331_785]),
        ("byte_stream_split.zstd", None, 0, [8.258873, -41.229190]),
        ("int32_with_null_pages", None, 275, [-12_383_254_597]),
    ],
)
def test_parquet_sums(name, columns, nulls, sums):
    rows = read_fixture(f"parquet/{name}.parquet", columns=columns)
    assert np.isnan(rows).sum() == nulls
    assert_allclose(np.nansum(rows, axis=0), sums, atol=1e-6, rtol=0)


def test_large_integers_round_equally_from_parquet_and_csv():
    csv_name = "parquet/delta_binary_packed_expect.csv"
    expected = np.loadtxt(get_public_path(f"formats/{csv_name}"), delimiter=",", skiprows=1)
    assert_array_equal(read_fixture("parquet/delta_binary_packed.parquet"), expected)
    assert_array_equal(read_fixture(csv_name), expected)
