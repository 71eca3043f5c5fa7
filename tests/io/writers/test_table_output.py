import csv
import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from daskclust.io.writers import table_output
from daskclust.io.writers.table_output import iterate_labelled_batches, write_table
from tests.io.readers.reading import open_data


def write_and_read(file_format, batches):
    file = io.BytesIO()
    write_table(file, file_format, batches)
    if file_format == "parquet":
        return pq.read_table(io.BytesIO(file.getvalue()))
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


@pytest.fixture
def small_regions(monkeypatch):
    monkeypatch.setattr(table_output, "_REGION_BYTES", 200)


@pytest.mark.usefixtures("small_regions")
def test_results_are_aligned_with_copied_columns(tmp_path):
    ids = [f"{row:03}" for row in range(100)]
    table = pa.table({"id": ids, "x": np.linspace(0, 1, 100), "label": ids, "label_input": ids})
    pq.write_table(table, tmp_path / "table.parquet", row_group_size=13)
    memberships = np.arange(200, dtype=np.float32).reshape(100, 2)
    values = {
        "labels": np.arange(100, dtype=np.int32),
        "distances": -memberships[:, 0],
        "memberships": memberships,
    }
    source = open_data(tmp_path / "table.parquet")
    assert write_and_read("parquet", iterate_labelled_batches(source, values)).to_pydict() == {
        "id": ids,
        "label_input_2": ids,
        "label_input": ids,
        "label": list(range(100)),
        "distance": (-memberships[:, 0]).tolist(),
        "membership_0": memberships[:, 0].tolist(),
        "membership_1": memberships[:, 1].tolist(),
    }
    lines = write_and_read("csv", iterate_labelled_batches(source, values))
    assert len(lines) == 101 and lines[8] == ["007", "007", "007", "7", "-14", "14", "15"]


@pytest.mark.usefixtures("small_regions")
@pytest.mark.parametrize("shape", [(50,), (9, 2), (2, 3, 11)])
def test_grid_without_coordinates_gets_index_columns(shape):
    labels = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    table = write_and_read(
        "parquet", iterate_labelled_batches(open_data(np.zeros((*shape, 2))), {"labels": labels})
    )
    assert_array_equal(table["label"], labels.ravel())
    positions = np.indices(shape).reshape(len(shape), -1).tolist() if len(shape) > 1 else []
    assert [column.to_pylist() for column in table.columns[:-1]] == positions


def test_coordinates_are_decoded_and_broadcast():
    times = pd.date_range("2024-01-01", periods=2)
    cube = xr.DataArray(np.zeros((2, 2, 3)), {"time": times, "x": [5, 7]}, ("time", "x", "band"))
    batches = iterate_labelled_batches(open_data(cube), {"labels": np.zeros((2, 2), np.int32)})
    expected = {"time": list(times.repeat(2)), "x": [5, 7, 5, 7], "label": [0] * 4}
    assert write_and_read("parquet", batches).to_pydict() == expected


def test_csv_escapes_spreadsheet_formulas():
    unsafe = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "=\n1"]
    safe = ["-5", "-1.5e-3", "-2,5", "+7", "-", "a=b", 'say "hi"', "007", "two\nlines"]
    text = pa.array(unsafe + safe)
    columns = {"=name": text, "kind": text.dictionary_encode(), "raw": text.cast(pa.binary())}
    header, *lines = write_and_read("csv", [pa.record_batch(columns)])
    assert header == ["'=name", "kind", "raw"]
    assert lines == [[cell] * 3 for cell in [f"'{cell}" for cell in unsafe] + safe]


def test_csv_accepts_every_type():
    batch = pa.record_batch(
        {
            "list": [[1, 2], None],
            "struct": [{"a": "é"}, None],
            "half": pa.array([np.float16(-1.5), None], pa.float16()),
            "day": pa.array([pd.Timestamp("2024-01-02").date(), None]),
            "nothing": [None, None],
            "view": pa.array(["=a", None], pa.string_view()),
        }
    )
    assert write_and_read("csv", [batch])[1:] == [
        ["[1, 2]", '{"a": "é"}', "-1.5", "2024-01-02", "", "'=a"],
        [""] * 6,
    ]


def write_copied_columns(file_format, table):
    source = open_data(table, columns=["x"])
    return write_and_read(
        file_format, iterate_labelled_batches(source, {"labels": np.zeros(source.n_rows, np.int32)})
    )


@pytest.mark.parametrize(
    "ids",
    [
        [1, "007", 2.5],
        [2**60 + 1, 1.5, 3],
        [2**70, 1, 2],
        [np.int8(1), np.uint64(2**63), 2],
        [True, 2, 3],
        [datetime(2024, 1, 2, 5), date(2024, 1, 2), 5],
    ],
)
def test_object_ids_of_mixed_types_keep_their_values(ids):
    frame = pd.DataFrame({"id": pd.Series(ids, dtype=object), "x": 0.5})
    expected = list(map(str, ids))
    assert list(map(str, write_copied_columns("parquet", frame)["id"].to_pylist())) == expected
    assert [line[0] for line in write_copied_columns("csv", frame)[1:]] == expected


def test_big_endian_ids_and_index():
    ids, index = np.array([7, 300], ">i4"), pd.Index(np.array([9, 2], ">i8"), name="two\nlines")
    frame = pd.DataFrame({"id": ids, "x": np.array([0.5, 1.5], ">f8")}, index)
    expected = {"two\nlines": [9, 2], "id": [7, 300], "label": [0, 0]}
    assert write_copied_columns("parquet", frame).to_pydict() == expected
    assert write_copied_columns("csv", frame) == [
        list(expected),
        ["9", "7", "0"],
        ["2", "300", "0"],
    ]


def test_pandas_extension_dtypes():
    frame = pd.DataFrame(
        {
            "sparse": pd.arrays.SparseArray([0, 4]),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "bin": pd.cut([1, 7], [0, 5, 10]),
            "x": 0.5,
        }
    )
    bins = write_copied_columns("parquet", frame)["bin"].to_pylist()
    assert bins == [{"left": 0, "right": 5}, {"left": 5, "right": 10}]
    lines = write_copied_columns("csv", frame)
    assert [line[:2] for line in lines[1:]] == [["0", "2024-01"], ["4", "2024-02"]]


def test_run_end_encoded_and_view_columns():
    text = pa.array(["a", "b"], pa.string_view())
    columns = {
        "runs": pa.RunEndEncodedArray.from_arrays([2, 4], text).slice(1),
        "dictionary": pa.DictionaryArray.from_arrays([0, 1, 1], text),
    }
    table = pa.table({**columns, "x": [0.5] * 3})
    copied = write_copied_columns("parquet", table)
    assert copied["runs"].to_pylist() == copied["dictionary"].to_pylist() == ["a", "b", "b"]
    assert write_copied_columns("csv", table)[1:] == [[x, x, "0"] for x in "abb"]
