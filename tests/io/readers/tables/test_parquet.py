import pickle
import subprocess
import sys
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from daskclust.core.errors import InputError
from daskclust.io.readers.tables import parquet
from tests.io.readers.reading import open_data, read_other_columns, read_rows


@pytest.fixture
def write_parquet(tmp_path):
    def write_parquet(columns, name="table.parquet", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        pq.write_table(pa.table(columns), path, **options)
        return path

    return write_parquet


def test_any_region_of_uneven_files_and_row_groups(write_parquet, tmp_path):
    rows = np.random.default_rng(0).normal(size=(1000, 2)).astype(np.float32)
    for index, part in zip((1, 2, 3, 10), np.split(rows, [130, 130, 700]), strict=True):
        write_parquet(
            {"x": part[:, 0], "y": part[:, 1]}, f"set/part.{index}.parquet", row_group_size=90
        )
    (tmp_path / "set/_SUCCESS").touch()
    (tmp_path / "set/notes.txt").touch()
    for path in ("set", "set/*.parquet", "set/part.*", "s*"):
        source = pickle.loads(pickle.dumps(open_data(tmp_path / path)))
        assert source.dtype == np.float32 and source.read_other_columns() is None
        for start, stop in [(0, 1000), (5, 20), (20, 40), (60, 131), (10, 11), (699, 1000)]:
            assert_array_equal(read_rows(source, (slice(start, stop),)), rows[start:stop])


def test_large_row_group_is_streamed_and_not_decoded_again(write_parquet, monkeypatch):
    values = np.random.default_rng(0).normal(size=6_000_000)
    path = write_parquet(
        {"x": values}, row_group_size=len(values), compression=None, use_dictionary=False
    )
    source, before, opens = open_data(path), pa.total_allocated_bytes(), []
    monkeypatch.setattr(pa, "OSFile", lambda path, real=pa.OSFile: opens.append(1) or real(path))
    for start in range(0, len(values), 1_000_000):
        position = start
        for batch in source.read((slice(start, start + 1_000_000),)):
            assert_array_equal(batch[:, 0], values[position : position + len(batch)])
            position += len(batch)
            assert pa.total_allocated_bytes() - before < source.reader_bytes < values.nbytes / 2
    assert len(opens) == 1


def test_number_types_and_nulls(write_parquet):
    source = open_data(
        write_parquet(
            {
                "half": pa.array([np.float16(1.5), None], pa.float16()),
                "cents": [None, Decimal("2.50")],
                "count": pa.array([2**63, 1], pa.uint64()),
                "flag": [True, None],
            }
        ),
        columns=["count", "half", "cents", "flag"],
    )
    assert_array_equal(read_rows(source), [[2.0**63, 1.5, np.nan, 1], [1, np.nan, 2.5, np.nan]])


@pytest.mark.parametrize("create_type", [pa.list_, pa.large_list, lambda item: pa.list_(item, 2)])
def test_embeddings(write_parquet, create_type):
    lists = [[1, 2], [3, None], [5, 6]]
    path = write_parquet(
        {"year": [2001, 1990, 2020], "vector": pa.array(lists, create_type(pa.float32()))}
    )
    source = open_data(path)
    assert source.feature_names == ("vector[0]", "vector[1]") and source.dtype == np.float32
    assert_array_equal(read_rows(source), [[1, 2], [3, np.nan], [5, 6]])
    assert "'year' (such as 2001)" in source.notes[0]
    both = open_data(path, expected=("vector[0]", "vector[1]", "year"))
    assert_array_equal(read_rows(both, (slice(2, 3),)), [[5, 6, 2020]])


def test_null_and_empty_lists_keep_their_rows(write_parquet):
    source = open_data(write_parquet({"vector": [None] * 1500 + [[1.0, 2.0], [], [3.0, 4.0]]}))
    missing = [np.nan, np.nan]
    assert_array_equal(read_rows(source)[-4:], [missing, [1, 2], missing, [3, 4]])


@pytest.mark.parametrize(
    ("columns", "selection", "message"),
    [
        ({"v": [[1.0, 2.0], [1.0, 2.0], [3.0]]}, {}, "'v' differ in length: 2 and 1"),
        ({"a": [[1.0]], "b": [[2.0]]}, {}, "Several columns .* 'a', 'b'"),
        ({"id": [1], "name": ["a"]}, {}, "no numeric column.*'name' .such as 'a'"),
        ({"x": [1], "name": ["a"]}, {"columns": ["name"]}, "must be numbers.*'name'"),
        ({"x": [1]}, {"columns": ["x", "x"]}, "each once"),
        ({"x": [1]}, {"expected": ["x", "y"]}, "no column 'y', which the model requires"),
        ({"x": [1]}, {"delimiter": ";"}, "--delimiter does not apply to Parquet"),
        ({"x": pa.array([], pa.int8())}, {}, "no rows"),
    ],
)
def test_invalid_tables(write_parquet, columns, selection, message):
    with pytest.raises(InputError, match=message):
        read_rows(open_data(write_parquet(columns), **selection))


def test_id_and_row_number_columns_are_not_features(write_parquet, tmp_path):
    noise = np.random.default_rng(0).normal(size=50)
    integers = np.arange(50)[::-1]
    names = ["ID", "Unnamed: 0", "user_id", "PassengerId", "index"]
    columns = {**dict.fromkeys(names, integers), "serial": np.arange(1, 51), "humid": integers}
    assert open_data(write_parquet({**columns, "idx": noise})).feature_names == ("humid", "idx")
    pd.DataFrame({"x": noise}, pd.Index(integers, name="key")).to_parquet(tmp_path / "indexed.pq")
    source = open_data(tmp_path / "indexed.pq")
    assert source.feature_names == ("x",) and read_other_columns(source) == {
        "key": integers.tolist()
    }


def test_files_may_differ_in_order_width_and_other_columns(write_parquet, tmp_path):
    write_parquet(
        {"x": pa.array([1], pa.int8()), "name": [None], "y": [None]}, "set/k=a%20b/0.parquet"
    )
    write_parquet({"y": [2.5], "x": [0.1], "name": ["b"], "note": ["c"]}, "set/k=c/0.parquet")
    source = open_data(tmp_path / "set")
    assert_array_equal(read_rows(source), [[1, np.nan], [0.1, 2.5]])
    assert read_other_columns(source) == {
        "name": [None, "b"],
        "note": [None, "c"],
        "k": ["a b", "c"],
    }
    write_parquet({"x": [1]}, "set/k=d/0.parquet")
    with pytest.raises(InputError, match=r"'y' is missing in k=d/0\.parquet"):
        open_data(tmp_path / "set")


def test_other_columns_are_copied_unchanged(write_parquet):
    others = {
        "a": [{"b": 1}, None],
        "view": pa.array([None, "text"], pa.string_view()),
        "kind": pa.array(["p", None]).dictionary_encode(),
        "at": pa.array([None, 1], pa.timestamp("ns", "Europe/Paris")),
        "wait": pa.array([1, None], pa.duration("ns")),
        "tags": [["p"], []],
        "pairs": pa.array([None, [("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "nothing": [None, None],
    }
    path = write_parquet({"Petal.Width": [1.5, 2.5], **others})
    source = open_data(path)
    assert_array_equal(read_rows(source), [[1.5], [2.5]])
    copied = pa.Table.from_batches(source.read_other_columns())
    assert copied.equals(pq.read_table(path).drop_columns("Petal.Width"))


def test_partition_keys_are_copied_without_other_columns(write_parquet, tmp_path):
    write_parquet({"x": [1, 2]}, "set/k=a/0.parquet")
    assert read_other_columns(open_data(tmp_path / "set")) == {"k": ["a", "a"]}


def test_corrupt_file_error_names_the_file(write_parquet):
    path = write_parquet(
        {"x": np.linspace(0, 1, 5000)}, write_page_checksum=True, row_group_size=2500
    )
    content = path.read_bytes()
    middle = len(content) * 2 // 3
    path.write_bytes(content[:middle] + bytes(8) + content[middle + 8 :])
    with pytest.raises(InputError, match=r"table\.parquet"):
        read_rows(open_data(path))
    path.write_bytes(content[:-10])
    with pytest.raises(InputError, match=r"table\.parquet"):
        open_data(path)


def test_reading_and_writing_tables_do_not_import_pandas(write_parquet, tmp_path):
    path = write_parquet(
        {
            "id": ["a", None],
            "x": [1, None],
            "v": [[1.0], None],
            "at": pa.array([0, 1], pa.timestamp("ns", "UTC")),
        }
    )
    (tmp_path / "table.csv").write_text("id;x\n=a;1,5\n;\nb;NA\n")
    code = f"""
import io, sys
import numpy as np
from daskclust.core.selection import Selection
from daskclust.io.readers.open import open_source
from daskclust.io.writers.table_output import iterate_labelled_batches, write_table
parquet = open_source({str(path)!r}, Selection(["x", "v"]))
for source in parquet, open_source({str(tmp_path / "table.csv")!r}):
    list(source.read((slice(0, 2),)))
    for file_format in "csv", "parquet":
        batches = iterate_labelled_batches(source, dict(labels=np.zeros(2, "i4")))
        write_table(io.BytesIO(), file_format, batches)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_wide_table_is_read_by_column_sets(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PAGE_BYTES", 100)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 4096)
    monkeypatch.setattr("daskclust.io.readers.tables.source.BATCH_BYTES", 4096)
    rows = np.random.default_rng(0).normal(size=(500, 43))
    columns = {f"x{index}": rows[:, index] for index in range(40)} | {"rest": list(rows[:, 40:])}
    for index, part in enumerate([slice(0, 300), slice(300, 500)]):
        table = pa.table({name: values[part] for name, values in columns.items()})
        pq.write_table(table, tmp_path / f"{index}.parquet", row_group_size=130)
    source = pickle.loads(pickle.dumps(open_data(tmp_path, columns=list(columns))))
    assert source.reader_bytes == 4 * 4096 + 3 * 16 * 100
    for region in slice(0, 500), slice(129, 131), slice(290, 470), slice(7, 8):
        assert np.array_equal(read_rows(source, (region,)), rows[region])


INDEXES = {
    "default": pd.RangeIndex(6),
    "stored_default": pd.Index([0, 1, 2, 3, 4, 5]),
    "named_range": pd.RangeIndex(6, name="key"),
    "offset_range": pd.RangeIndex(100, 82, -3),
    "unnamed": pd.Index([4, 2, 9, 7, 1, 3]),
    "name_of_a_column": pd.Index(list("abcdef"), name="size"),
    "multi": pd.MultiIndex.from_product([[5, 7], list("abc")], names=["key", None]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
@pytest.mark.parametrize("file_rows", [6, 2])
def test_index_and_categories_agree_with_the_frame(tmp_path, index, file_rows):
    frame = pd.DataFrame(
        {
            "x": np.linspace(0, 1, 6),
            "size": pd.Categorical([1, 2, 3] * 2),
            "month": pd.period_range("2024-01", periods=6, freq="M"),
        },
        index,
    )
    for start in range(0, 6, file_rows):
        frame.iloc[start : start + file_rows].to_parquet(tmp_path / f"{start}.parquet")
    source = open_data(tmp_path)
    assert source.feature_names == ("x",) and source.left_out_columns == ("size", "month")
    others = read_other_columns(source)
    assert list(others.items()) == list(read_other_columns(open_data(frame)).items())
    is_default = index.name is None and index.equals(pd.RangeIndex(6))
    levels = [] if is_default else [list(index.get_level_values(x)) for x in range(index.nlevels)]
    assert list(others.values())[:-2] == levels


def test_range_index_that_does_not_match_the_row_count_is_ignored(write_parquet):
    table = pa.table(pd.DataFrame({"x": [0.5, 1.5, 2.5]}, pd.RangeIndex(5, 8, name="key")))
    assert read_other_columns(open_data(write_parquet(table))) == {"key": [5, 6, 7]}
    assert read_other_columns(open_data(write_parquet(table.slice(1)))) is None


@pytest.mark.parametrize("index", [[0, 1, 2, 3], [3, 5, 8, 9]])
def test_unnamed_dask_index(tmp_path, index):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5]}, index)
    dd.from_pandas(frame, 2).to_parquet(tmp_path)
    assert read_other_columns(open_data(tmp_path)) == ({"index": index} if index[0] else None)


def test_partition_key_is_a_category_that_can_be_named(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "year": [2023, 2023, 2024]})
    frame.to_parquet(tmp_path, partition_cols=["year"])
    assert open_data(tmp_path).left_out_columns == ("year",)
    assert_array_equal(read_rows(open_data(tmp_path, expected=("x", "year"))), frame)
    assert_array_equal(read_rows(open_data(tmp_path, columns=["year"])), frame[["year"]])


def test_partition_keys_are_unquoted_and_may_be_null(write_parquet, tmp_path):
    write_parquet({"x": [0.5]}, "set/a%3Db=%2F+1=/plain/k=__HIVE_DEFAULT_PARTITION__/n=0.parquet")
    assert read_other_columns(open_data(tmp_path / "set")) == {"a=b": ["/+1="], "k": [None]}


def test_local_input_reports_its_path(write_parquet, tmp_path):
    path = write_parquet({"x": [0.5]})
    assert open_data(path).get_local_paths() == [str(path)]
    assert open_data(tmp_path).get_local_paths() == [str(tmp_path)]


def test_dictionary_of_integers_is_a_category(write_parquet):
    table = pa.table({"x": [0.5, 1.5], "size": pa.array([3, 4]).dictionary_encode()})
    assert (
        open_data(write_parquet(table)).left_out_columns
        == open_data(table).left_out_columns
        == ("size",)
    )


@pytest.mark.parametrize("null_type", [pa.null(), pa.float64(), pa.string(), pa.list_(pa.int8())])
def test_vectors_after_many_files_of_nulls(write_parquet, tmp_path, null_type):
    for index in range(20):
        write_parquet({"count": [5], "v": pa.nulls(1, null_type)}, f"{index}.parquet")
    write_parquet({"count": [7], "v": [[0.5, 1.5]]}, "20.parquet")
    assert_array_equal(read_rows(open_data(tmp_path)), [[np.nan, np.nan]] * 20 + [[0.5, 1.5]])


def test_feature_of_another_type_in_a_later_file_names_the_file(write_parquet, tmp_path):
    write_parquet({"x": [1.5]}, "0.parquet")
    write_parquet({"x": pa.array([1], pa.timestamp("s"))}, "1.parquet")
    with pytest.raises(InputError, match=r"1\.parquet.*'x' has the type timestamp"):
        read_rows(open_data(tmp_path))


def test_statistics_are_matched_to_columns_after_nested_ones(tmp_path):
    columns = {
        "a": [{"b": None, "c": {"d": [None], "e": None}}] * 2,
        "a.b": pa.nulls(2, pa.string()),
        "map": pa.array([[], []], pa.map_(pa.string(), pa.string())),
        "id": pa.nulls(2, pa.uuid()),
        "v": ["[0.5, 1.5]", "[2.5, 3.5]"],
        "note": pa.nulls(2, pa.string()),
    }
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    assert_array_equal(read_rows(open_data(tmp_path)), [[0.5, 1.5], [2.5, 3.5]])
