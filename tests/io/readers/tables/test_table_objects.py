"""In-memory tables other than pandas frames, and the Arrow types that they can hold."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.sparse import dok_array

import daskclust as dc
from daskclust.core.errors import EmptyInputError, InputError
from daskclust.io.readers.tables.table_objects import is_table_object
from tests.data import generate_base, is_same_partition
from tests.io.readers.reading import TABLE_FORMATS, open_data, read_other_columns, read_rows

LISTS = [[9, 9, 9, 9], [1, 2, 3, 4], None, [5, 6, 7, 8]]
NESTED_LISTS = [row and [row[:2], row[2:]] for row in LISTS]
TEXT = [row and str(row) for row in LISTS]


class UnhashableType(pa.ExtensionType):
    __hash__ = None

    def __init__(self):
        super().__init__(pa.list_(pa.int8()), "tests.unhashable")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls()


VECTOR_ARRAYS = {
    "list_view": pa.array(LISTS, pa.list_view(pa.int8())),
    "large_list_view": pa.array(LISTS, pa.large_list_view(pa.uint64())),
    "float16": pa.array(LISTS, pa.list_(pa.float32())).cast(pa.large_list(pa.float16())),
    "decimal": pa.array(LISTS, pa.list_(pa.decimal64(9, 0), 4)),
    "nested": pa.array(NESTED_LISTS, pa.list_(pa.list_(pa.float32(), 2))),
    "tensor": pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.int16(), (2, 2)), pa.array(LISTS, pa.list_(pa.int16(), 4))
    ),
    "dictionary_text": pa.array(TEXT).dictionary_encode(),
    "string_view": pa.array(TEXT, pa.string_view()),
}


@pytest.mark.parametrize("array", VECTOR_ARRAYS.values(), ids=VECTOR_ARRAYS)
def test_arrow_vector_types(array, tmp_path):
    table = pa.table({"count": [4, 7, 5], "v": array.slice(1)})
    pq.write_table(table, tmp_path / "table.parquet")
    for data in table, tmp_path / "table.parquet", table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_array_equal(read_rows(open_data(data)), [LISTS[1], [np.nan] * 4, LISTS[3]])


def test_vector_of_an_unhashable_extension_type():
    array = UnhashableType().wrap_array(pa.array(LISTS[:2], pa.list_(pa.int8())))
    assert_array_equal(read_rows(open_data(pa.table({"v": array}))), LISTS[:2])


def test_arrow_number_types():
    values = [Decimal("1.5"), Decimal("1.5"), None]
    types = [pa.decimal32(5, 1), pa.decimal64(5, 1), pa.decimal128(5, 1), pa.decimal256(5, 1)]
    columns = {str(type): pa.array(values, type) for type in types}
    table = pa.table({**columns, "runs": pc.run_end_encode(pa.array([1.5, 1.5, None]))})
    assert_array_equal(read_rows(open_data(table), (slice(1, 3),)), [[1.5] * 5, [np.nan] * 5])


def test_interval_is_not_a_vector():
    intervals = pa.array([(1, 2, 3)] * 2, pa.month_day_nano_interval())
    assert open_data(pa.table({"x": [1, 5], "wait": intervals})).left_out_columns == ("wait",)


@pytest.mark.parametrize(
    "name", ["arrow_table", "arrow_stream", "polars", "dict", "structured_array"]
)
def test_fit_predict_and_output_read_columns_by_name(name, tmp_path):
    rows, truth = generate_base()
    frame = pd.DataFrame(rows, columns=list("abcd")).assign(user_id=np.arange(len(rows))[::-1] * 7)
    create_table = TABLE_FORMATS[name]
    with pytest.warns(dc.ClusterWarning, match="user_id"):
        model = dc.KMeans(3, random_state=0).fit(create_table(frame, tmp_path))
    assert list(model.feature_names_in_) == list("abcd") and is_same_partition(model.labels_, truth)
    assert_array_equal(model.predict(create_table(frame.iloc[:, ::-1], tmp_path)), model.labels_)

    output = tmp_path / "labels.parquet"
    dc.cluster(create_table(frame, tmp_path), output, method="kmeans", n_clusters=3)
    labels = pd.read_parquet(output)
    assert_array_equal(labels["user_id"], frame["user_id"])
    assert is_same_partition(labels["label"], truth)


@pytest.mark.parametrize("create_column", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("values", [[0.5, 1.5], [[0.5, 1.5], [2.5, 3.5]]])
def test_single_column_without_a_name(create_column, values):
    source = open_data(create_column(values), expected=("a", "b"))
    assert source.feature_names is None
    assert_array_equal(read_rows(source), np.reshape(values, (2, -1)))


def test_polars_types_that_arrow_lacks():
    ids, vectors = [2**70, 2**71], np.array([[0.5, 1.5], [2.5, 3.5]])
    columns = [pl.Series("id", ids, pl.Int128), pl.Series("v", list(vectors), pl.Object)]
    source = open_data(pl.DataFrame(columns))
    assert_array_equal(read_rows(source), vectors)
    assert read_other_columns(source) == {"id": ids}


def test_structured_array_with_a_vector_field():
    records = np.array([(7, (1, 2)), (9, (3, 4))], [("id", ">i4"), ("v", ">f4", 2)])
    assert_array_equal(read_rows(open_data(records)), [[1, 2], [3, 4]])
    assert read_other_columns(open_data(records)) == {"id": [7, 9]}


def test_dict_keeps_large_ids_beside_none():
    ids = [2**60 + 1, None]
    assert read_other_columns(open_data({"id": ids, "v": np.eye(2)})) == {"id": ids}


def test_consumed_stream_is_not_an_empty_table():
    reader = pa.table({"x": [0.5]}).to_reader()
    assert open_data(reader).n_rows == 1
    with pytest.raises(InputError, match=r"RecordBatchReader.*only once") as error:
        open_data(reader)
    assert not isinstance(error.value, EmptyInputError)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pl.LazyFrame({"x": [1]}), "LazyFrame.*collect"),
        ({"x": [1, 2], "y": [1]}, "'x' has 2 rows and 'y' has 1"),
        ({"x": 1}, "'x' in the dict has the type int"),
        ({"x": pd.Series([1], [0]), "y": pd.Series([1], [5])}, "different indexes"),
        (np.zeros((2, 2), [("x", float)]), "one axis"),
    ],
    ids=["lazy_frame", "lengths", "scalar", "indexes", "two_axes"],
)
def test_invalid_tables(data, message):
    with pytest.raises(InputError, match=message):
        open_data(data)


def test_arrays_and_lazy_collections_are_not_table_objects():
    rows = np.eye(2)
    frame = dd.from_pandas(pd.DataFrame(rows), 1)
    for data in rows, rows.tolist(), dok_array(rows), xr.Dataset({"columns": 1}), frame, "a.csv":
        assert not is_table_object(data)


def test_anndata_is_not_a_table_object():
    assert not is_table_object(pytest.importorskip("anndata").AnnData(np.eye(2)))
