"""A categorical column has the same codes in every format, and keeps its text in outputs."""

import datetime
import hashlib
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from daskclust.io.directory import Directory
from daskclust.io.readers.tables import categories
from daskclust.io.writers.staging import Scratch
from tests.io.readers.reading import TABLE_FORMATS, open_data, read_other_columns, read_rows

NAN = np.nan
ROW_COUNT = 24
X = np.random.default_rng(0).normal(size=ROW_COUNT).round(4)
TEXTS = ["basic", "NA", "None", "N/A", "01234", "1.10", "1e3", "Zürich", "a,b", "=1+1", "Basic"]
DAYS = ["2024-01-01", "2024-01-02 10:30:00"]
UUID = uuid.UUID(int=7)

# The values of a column, and the number or hashed text that each must give.
CASES = {
    "text": (TEXTS, TEXTS),
    "missing": (["a", None, "", " ", "NaN", r"\N"], ["a", NAN, NAN, NAN, NAN, NAN]),
    "spaces": ([" a", "a\u00a0", "a\u00a0b", " 3 ", "u\u0308"], ["a", "a", "a b", 3, "ü"]),
    "number_text": (["3", "3.0", "-2.5", "true", "FALSE", "x"], [3, 3, -2.5, 1, 0, "x"]),
    "integers": ([3, -1, 2**53, 2**53 + 1, 10**18], [3, -1, 2**53, f"{2**53 + 1}", f"{10**18}"]),
    "floats": ([3.0, 0.1, NAN, 1e-7, 1e23, np.inf], [3, 0.1, NAN, 1e-7, f"{10**23}", "inf"]),
    "float32": (np.array([0.1, 2.5, 7], np.float32), [0.1, 2.5, 7]),
    "booleans": ([True, False], [1, 0]),
    "nullable_booleans": (pd.array([True, None, False], "boolean"), [1, NAN, 0]),
    "nullable_integers": (pd.array([7, None], "Int8"), [7, NAN]),
    "category": (pd.Categorical(["b", None, "a"], ["unused", "b", "a"]), ["b", NAN, "a"]),
    "integer_category": (pd.Categorical([5, 2]), [5, 2]),
    "dates": ([datetime.date(2024, 1, 1), None], [DAYS[0], NAN]),
    "timestamps": (pd.to_datetime([*DAYS, None], format="ISO8601"), [*DAYS, NAN]),
    "time_zone": (pd.to_datetime(DAYS[1:]).tz_localize("CET"), ["2024-01-02 09:30:00+00:00"]),
    "durations": (pd.to_timedelta([5, 90_000], "s"), ["0 days 00:00:05", "1 days 01:00:00"]),
    "ranges": (["[18, 25]", "[26, 40]"], ["[18, 25]", "[26, 40]"]),
    "empty": ([None], [NAN]),
    "empty_category": (pd.Categorical([None], ["a"]), [NAN]),
}


def compute_code(value):
    if not isinstance(value, str):
        return value
    digest = hashlib.blake2b(value.encode(), digest_size=8).hexdigest()
    return float(2**52 + int(digest[-13:], 16))


def create_column(values):
    return pd.Series(values).iloc[np.arange(ROW_COUNT) % len(values)].reset_index(drop=True)


def read_with_names(source):
    names = {}
    rows = read_rows(source)
    inputs = [x.compute() for x in source._scan.partitions] if hasattr(source, "_scan") else []
    recorded = source.record_categories(names).read((slice(0, source.n_rows),), *inputs)
    assert_array_equal(np.concatenate([batch.copy() for batch in recorded]), rows)
    return rows, names


def create_customers(row_count=600):
    rng = np.random.default_rng(0)
    plan = rng.choice(["NA", "None", "=pro"], row_count)
    ids = [f"{index:05}" for index in range(row_count)]
    return pd.DataFrame({"id": ids, "plan": plan, "x": rng.normal(0, 0.01, row_count), "age": 1})


@pytest.fixture(params=TABLE_FORMATS)
def convert_table(request, tmp_path_factory):
    return lambda x: TABLE_FORMATS[request.param](pd.DataFrame(x), tmp_path_factory.mktemp("table"))


def test_codes_depend_only_on_the_value(convert_table):
    table = {"x": X} | {name: create_column(values) for name, (values, _) in CASES.items()}
    source = open_data(convert_table(table), categorical_columns=list(CASES))
    rows, names = read_with_names(source)
    assert source.dtype == rows.dtype == np.float64
    assert source.categorical_indices == tuple(range(1, len(table)))
    for column, (name, (_, expected)) in zip(rows.T[1:], CASES.items(), strict=True):
        assert_array_equal(column, np.resize(list(map(compute_code, expected)), ROW_COUNT), name)
    texts = {x for _, expected in CASES.values() for x in expected if isinstance(x, str)}
    assert names == {compute_code(text): text for text in texts}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([1, "1", 1.0, True, b"a", Decimal("2.50"), None]), [1, 1, 1, 1, "a", 2.5, NAN]),
        (pd.Series(pd.arrays.SparseArray([0, 0, 4])), [0, 0, 4]),
        (pd.Series(np.array([1, 2], ">i4")), [1, 2]),
        (pd.cut(pd.Series([1, 15, 99]), [0, 10, 20]), ["(0, 10]", "(10, 20]", NAN]),
        (pa.array(pd.cut(pd.Series([1, 15, 99]), [0, 10, 20])), ["(0, 10]", "(10, 20]", NAN]),
        (pa.array([UUID.bytes, None], pa.uuid()), [str(UUID), NAN]),
        (pa.array(["a", None], pa.string_view()), ["a", NAN]),
        (pa.array([Decimal("3.00")], pa.decimal32(5, 2)), [3]),
        (pa.array(np.array([1.5], np.float16)), [1.5]),
        (pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"]), ["a", "a", "b"]),
        (pa.DictionaryArray.from_arrays([1, 0, None], [None, "a"]), ["a", NAN, NAN]),
        (pa.array([datetime.time(10, 30)]), ["10:30:00"]),
    ],
)
def test_types_of_one_library(column, expected):
    table = (pd.DataFrame if isinstance(column, pd.Series) else pa.table)({"c": column})
    rows = read_rows(open_data(table, categorical_columns="c"))
    assert_array_equal(rows[:, 0], list(map(compute_code, expected)))


def test_parquet_periods_are_text_in_a_process_without_their_type(tmp_path):
    path = tmp_path / "table.parquet"
    pd.DataFrame({"c": pd.period_range("2024-01", periods=1, freq="M")}).to_parquet(path)
    script = (
        "import sys; from daskclust.io.readers.open import Selection, open_source;"
        "source = open_source(sys.argv[1], Selection(categorical_columns='c'));"
        "print(next(source.read((slice(0, 1),))).item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path])
    rows = read_rows(open_data(path, categorical_columns="c"))
    assert float(printed) == rows.item() == compute_code("2024-01")


@pytest.mark.parametrize("cell", [[1.5, 2.5, 3.5], ["a", "b"], {"a": 1}, ("a",), object()])
def test_cells_that_are_not_scalars_are_rejected(cell):
    with pytest.raises(InputError, match=r"Column 'c' has .* categorical_columns"):
        read_rows(open_data({"c": ["a", cell]}, categorical_columns="c"))


def test_vector_column_is_rejected(convert_table):
    with pytest.raises(InputError, match=r"Column 'v' has .* categorical_columns"):
        open_data(
            convert_table({"x": X, "v": [[x, x, x] for x in X.tolist()]}), categorical_columns="v"
        )


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;c\n0,5;1,5\n0,25;3,0\n1;a,b\n", {}, [1.5, 3, "a,b"]),
        ("x;c\n1;1,5\n2;2\n", {}, [1.5, 2]),
        ("x\tc\n1\t1,5\n2\t2\n", {"decimal": ","}, [1.5, 2]),
        ("x;c\n0.5;1,5\n2;1.5\n", {}, ["1,5", 1.5]),
        ("x;c\n1;1.200\n2;7\n", {}, ["1.200", 7]),
        ('x, c\n1, a\n2, "a"\n,\n3,7\n', {}, ["a", "a", NAN, 7]),
        (
            "c\nNew York\nLos Angeles\nSan Diego\nNA\n",
            {},
            ["New York", "Los Angeles", "San Diego", "NA"],
        ),
        ("x,c\n1,a\n2,b\n3,Total\n", {}, ["a", "b"]),
    ],
)
def test_csv_spellings(tmp_path, text, options, expected):
    (tmp_path / "table.csv").write_text(text)
    source = open_data(tmp_path / "table.csv", categorical_columns="c", **options)
    assert_array_equal(read_rows(source)[:, -1], list(map(compute_code, expected)))


@pytest.mark.parametrize("columns", [None, ["city"]])
def test_partition_keys(tmp_path, columns):
    cities = ["New York", None, "007", "12"]
    pq.write_to_dataset(pa.table({"x": [0.5, 1, 2, 3], "city": cities}), tmp_path, ["city"])
    source = open_data(tmp_path, columns=columns, categorical_columns="city")
    rows, names = read_with_names(source)
    stored = read_other_columns(source)["city"]
    assert set(stored) == set(cities) and set(names.values()) == {"New York", "007"}
    assert_array_equal(rows[:, -1], [compute_code({None: NAN, "12": 12}.get(x, x)) for x in stored])


def test_text_is_recorded_after_a_read_that_stopped_inside_a_row_group(tmp_path):
    pq.write_table(pa.table({"c": list("abcd")}), tmp_path / "table.parquet")
    source, names = open_data(tmp_path / "table.parquet", categorical_columns="c"), {}
    read_rows(source, (slice(0, 2),))
    read_rows(source.record_categories(names), (slice(2, 4),))
    assert {"c", "d"} <= set(names.values())


def test_limit_applies_only_to_recording(convert_table, monkeypatch):
    monkeypatch.setattr("daskclust.core.source.MAX_CATEGORIES", 10)
    source = open_data(convert_table({"c": [f"a{x}" for x in X]}), categorical_columns="c")
    assert len(np.unique(read_rows(source))) == ROW_COUNT
    with pytest.raises(InputError, match="more than 10 distinct texts"):
        read_with_names(source)


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_column_of_ids_is_rejected_before_most_are_hashed(is_stored, tmp_path, monkeypatch):
    monkeypatch.setattr("daskclust.core.source.MAX_CATEGORIES", 100)
    data = pd.DataFrame({"user": [f"u{index}" for index in range(100_000)]})
    if is_stored:
        data.to_parquet(data := tmp_path / "users.parquet")
    categories._encode_text.cache_clear()
    with pytest.raises(InputError, match="Column 'user' exceeded"):
        dc.cluster(data, tmp_path / "labels.zarr", categorical_columns="user")
    assert categories._encode_text.cache_info().misses < 30_000


def test_an_array_of_objects_may_hold_text():
    frame = pd.DataFrame({"number": range(30), "plan": list("aab") * 10})
    expected = dc.KMeans(2, categorical_columns="plan").fit(frame[["plan"]]).labels_
    rows = frame.to_numpy()
    estimator = dc.KMeans(2, exclude_columns=[0], categorical_columns=[-1]).fit(rows)
    assert np.array_equal(estimator.labels_, expected)
    assert np.array_equal(estimator.predict(rows), expected)
    assert dc.KMeans(2, categorical_columns=[1]).fit(rows).n_features_in_ == 2
    with pytest.raises(InputError, match="categorical_columns"):
        dc.KMeans(2, exclude_columns=[0]).fit(rows)


def test_a_model_predicts_on_an_array_without_its_excluded_column():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abz"))
    estimator = dc.KMeans(3, exclude_columns=["z"]).fit(frame)
    assert np.array_equal(estimator.predict(frame[["a", "b"]].to_numpy()), estimator.labels_)


def test_model_predicts_on_every_format_and_the_output_keeps_the_text(convert_table, tmp_path):
    table = create_customers()
    options = {"method": "kmeans", "n_clusters": 3, "scale": "none", "exclude_columns": "age"}
    dc.cluster(convert_table(table), tmp_path / "a.parquet", categorical_columns="plan", **options)
    output = pd.read_parquet(tmp_path / "a.parquet")
    assert list(output) == ["id", "plan", "age", "label"]
    assert output["plan"].tolist() == table["plan"].tolist()
    assert len(output.groupby(["plan", "label"])) == output["label"].nunique() == 3

    dc.cluster(table, tmp_path / "b.zarr", categorical_columns="plan", **options)
    dc.predict(tmp_path / "b.zarr", convert_table(table[["x", "plan"]]), tmp_path / "c.parquet")
    assert pd.read_parquet(tmp_path / "c.parquet")["label"].tolist() == output["label"].tolist()


def test_dask_prediction_computes_no_partition_to_open():
    def raise_error(partition):
        raise AssertionError

    frame = dd.from_pandas(create_customers(), npartitions=2)
    frame = frame.map_partitions(raise_error, meta=frame)
    assert open_data(frame, ("plan", "x"), categorical_columns="plan").categorical_indices == (0,)


def test_sample_output_has_the_text(tmp_path):
    table = create_customers().assign(size=lambda x: np.resize(["S", "38", "1.5"], len(x)))
    for name in ("sample.parquet", "sample.csv"):
        drawn = dc.sample(
            table, 50, output=tmp_path / name, categorical_columns=["plan", "age", "size"]
        )
    expected, names = table.iloc[drawn.index], ["plan", "age", "size"]
    assert pd.read_parquet(tmp_path / "sample.parquet")[names].to_dict("list") == expected[
        names
    ].to_dict("list")
    text = pd.read_csv(tmp_path / "sample.csv", keep_default_na=False)
    assert text["plan"].tolist() == expected["plan"].replace("=pro", "'=pro").tolist()


def test_copy_of_a_dask_frame_records_the_text(tmp_path):
    frame = dd.from_pandas(create_customers(), npartitions=3)
    source = open_data(frame, categorical_columns="plan")
    copier, partitions = source.plan_copy(Scratch(Directory(str(tmp_path))))
    copy = copier.open_copy(
        source, [x for part in partitions for x in copier.write(part.compute())]
    )
    rows, names = read_with_names(pickle.loads(pickle.dumps(copy)))
    assert copy.categorical_indices == (0,)
    assert [names[code] for code in rows[:, 0]] == create_customers()["plan"].tolist()
