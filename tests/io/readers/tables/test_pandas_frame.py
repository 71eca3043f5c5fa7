"""pandas frames, and the column rules that Dask frames share with them."""

import hashlib
import subprocess
import sys
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import daskclust as dc
from daskclust.core.errors import InputError
from daskclust.io.readers.tables.pandas_columns import select_head_rows
from tests.data import generate_base, is_same_partition
from tests.io.readers.reading import open_data, read_other_columns, read_rows


def to_dask_frame(frame):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(frame, npartitions=2, sort=False)


for_both_frame_types = pytest.mark.parametrize("create_frame", [pd.DataFrame, to_dask_frame])


@for_both_frame_types
def test_mixed_columns(create_frame):
    frame = pd.DataFrame(
        {
            "id": [7, 8, 9],
            "x": pd.array([1, None, 3], "Int64"),
            "y": pd.array([0.5, 1.5, None], "float32[pyarrow]"),
            "price": [Decimal("1.5"), None, Decimal(2)],
            "size": pd.Categorical([1, 2, 1]),
            "zip": ["007", None, "010"],
            "when": pd.to_datetime(["2024-01-01"] * 3),
            "flag": [True, False, True],
        },
        pd.Index(["c", "a", "b"], name="key"),
    )
    source = open_data(create_frame(frame))
    assert source.feature_names == ("x", "y", "price", "flag")
    expected = [[1, 0.5, 1.5, 1], [np.nan, 1.5, np.nan, 0], [3, np.nan, 2, 1]]
    assert_array_equal(read_rows(source), expected)
    others = read_other_columns(source)
    assert list(others) == ["key", "id", "size", "zip", "when"]
    assert others["key"] == ["c", "a", "b"] and others["zip"] == ["007", None, "010"]
    assert_array_equal(
        read_rows(open_data(create_frame(frame), columns=["flag", "size"])),
        [[1, 1], [0, 2], [1, 1]],
    )


@for_both_frame_types
def test_embeddings(create_frame):
    vectors = [np.float32([1, 2]), None, np.float32([3, 4])]
    source = open_data(create_frame(pd.DataFrame({"year": [1, 5, 3], "vector": vectors})))
    assert source.dtype == np.float32
    assert_array_equal(read_rows(source), [[1, 2], [np.nan, np.nan], [3, 4]])


@for_both_frame_types
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [1, 2, 3], "y": ["1.5", "2.5", "oops"]}, "'y' holds numbers, but 'oops' at index 2"),
        ({"v": [[1.0, 2.0], [1.0, 2.0], [1.0]]}, "lists of 2 numbers"),
        ({"name": ["a", "b"]}, "no numeric column"),
        ({"x": np.zeros(0)}, "no rows"),
    ],
)
def test_invalid_frames(create_frame, columns, message):
    with pytest.raises(InputError, match=message):
        read_rows(open_data(create_frame(pd.DataFrame(columns))))


@for_both_frame_types
def test_frame_without_column_names_is_a_plain_array(create_frame):
    rows = np.c_[np.arange(30.0), np.ones(30)]
    source = open_data(create_frame(pd.DataFrame(rows)), expected=("a", "b"))
    assert source.feature_names is None
    assert_array_equal(read_rows(source), rows)


def test_labels_of_a_pandas_frame_are_an_array_as_in_scikit_learn():
    rows, truth = generate_base()
    frame = pd.DataFrame(rows, np.arange(len(rows))[::-1], list("abcd")).assign(name="x")
    model = dc.KMeans(n_clusters=3).fit(frame)
    assert type(model.labels_) is np.ndarray and is_same_partition(model.labels_, truth)
    assert_array_equal(model.predict(frame[list("dcba")]), model.labels_)


def test_frame_subclass_is_read_as_a_frame():
    class CustomFrame(pd.DataFrame):
        pass

    frame = CustomFrame({"name": list("abc"), "x": [1.5, 2.5, 9.5]}, index=[7, 5, 6])
    model = dc.KMeans(2).fit(frame)
    assert list(model.feature_names_in_) == ["x"] and model.labels_[2] == 1


def test_columns_option_accepts_a_pandas_index(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 9.5], "y": 0.5, "z": 1.5})
    frame.to_csv(tmp_path / "in.csv", index=False)
    options = {"method": "kmeans", "n_clusters": 2, "columns": frame.columns[:2]}
    summary = dc.cluster(tmp_path / "in.csv", tmp_path / "out.zarr", **options).summary
    assert summary["features"] == summary["selection"]["columns"] == ["x", "y"]


@pytest.mark.parametrize("data", [None, ["a.csv", "b.csv"], [[1, 2], [3]]])
def test_unsupported_input_error_names_the_type(data):
    with pytest.raises(InputError, match=f"input type {type(data).__name__}"):
        open_data(data)


class ArrayLike:
    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return self._values


@pytest.mark.parametrize(
    "encode",
    [
        tuple,
        pd.Series,
        ArrayLike,
        np.longdouble,
        lambda row: row[None],
        lambda row: row.astype(">f4"),
        lambda row: [Decimal(value) for value in row],
    ],
)
def test_vector_cell_types(encode):
    vectors = np.arange(12).reshape(4, 3) / 4
    cells = pd.Series([None, *map(encode, vectors)], dtype=object)
    assert_array_equal(read_rows(open_data(pd.DataFrame({"count": 3, "v": cells})))[1:], vectors)


@pytest.mark.parametrize(
    "encode",
    [
        lambda row: csr_array(row[None]),
        lambda row: str(csr_array(row[None])),
        lambda row: str(pd.Series(row)),
        lambda row: f"embedding={row.tolist()}",
        lambda row: list(enumerate(row.tolist())),
        lambda row: list(map(str, row)),
        lambda row: row.tobytes(),
        lambda row: np.float16(row).tobytes(),
        lambda row: np.int8(20 * row).tobytes(),
        lambda row: np.float32(row).tobytes().hex(),
        lambda row: row + 1j,
    ],
)
def test_unreadable_vector_cells_are_an_error(encode):
    cells = pd.Series(map(encode, np.random.default_rng(0).normal(size=(20, 32))), dtype=object)
    with pytest.raises(InputError, match="Column 'v' holds"):
        open_data(pd.DataFrame({"count": 3, "v": cells}))


def test_hashes_and_binary_ids_are_not_vectors():
    counters = [index.to_bytes(32) for index in range(50)]
    digests = {x: [hashlib.new(x, key).digest() for key in counters] for x in ("md5", "sha512")}
    source = open_data(pd.DataFrame({"count": 3, "counter": counters, **digests}))
    assert source.left_out_columns == ("counter", "md5", "sha512")


@pytest.mark.parametrize("dtype", [">i2", ">u8", ">f4", "f2", "longdouble", "Sparse[int]", "UInt8"])
def test_number_dtypes(dtype):
    frame = pd.DataFrame({"x": pd.Series([1, 0, 3]).astype(dtype), "y": [0.5, 1.5, 2.5]})
    assert_array_equal(read_rows(open_data(frame)), [[1, 0.5], [0, 1.5], [3, 2.5]])


def test_head_rows_include_values_that_begin_late():
    frame = pd.DataFrame({"count": 3, "v": ["[]"] * 2500 + [None] + ["[0.5, 1.5]"] * 500})
    partitions = [select_head_rows(frame.iloc[:2000]), select_head_rows(frame.iloc[2000:], 1)]
    head = select_head_rows(pd.concat(partitions))
    assert len(head) < 1100 and open_data(head).feature_names == ("v[0]", "v[1]")


def test_pandas_input_does_not_need_pyarrow():
    code = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from daskclust.io.readers.open import open_source
frame = pd.DataFrame({"name": ["a", "b"], "flag": ["True", None], "v": ["[1.5 2]", "[3 4]"]})
for data, expected in (frame, 10.5), (frame[["name", "flag"]][:1], 1), ({"x": [1, 2]}, 3):
    source = open_source(data)
    assert next(source.read((slice(0, source.n_rows),))).sum() == expected
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("index", [[0.5, 0.0, 1.0], pd.interval_range(0, 3), [2, 1, 0]])
def test_vectors_are_read_by_position(index):
    vectors = [[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]]
    assert_array_equal(read_rows(open_data(pd.DataFrame({"v": vectors}, index))), vectors)
