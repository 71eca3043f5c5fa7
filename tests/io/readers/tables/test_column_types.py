"""The same table gives the same features through every reader."""

import base64
import hashlib
import json
import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskclust.core.errors import EmptyInputError, InputError
from tests.io.readers.reading import TABLE_FORMATS, open_data, read_other_columns, read_rows

ROW_COUNT = 40
RNG = np.random.default_rng(0)
FLOATS = RNG.normal(size=(ROW_COUNT, 24)).round(5)
INTEGERS = RNG.integers(-100, 100, (ROW_COUNT, 24))
COUNTS = RNG.integers(5, 500, ROW_COUNT)
VECTOR_NAMES = tuple(f"v[{index}]" for index in range(24))


@pytest.fixture(params=TABLE_FORMATS)
def open_table(request, tmp_path_factory):
    def open_table(data, **selection):
        directory = tmp_path_factory.mktemp("table")
        return open_data(TABLE_FORMATS[request.param](pd.DataFrame(data), directory), **selection)

    return open_table


def test_scalar_columns(open_table):
    flags = FLOATS[:, 1] > 0
    nullable = pd.array([None, *flags[1:]], "boolean")
    source = open_table(
        {
            "user_id": COUNTS,
            "serial": np.arange(ROW_COUNT),
            "flag": flags,
            "x": FLOATS[:, 0],
            "nullable": nullable,
            "name": "text",
            "created": pd.date_range("2024-01-01", periods=ROW_COUNT),
            "duration": pd.to_timedelta(COUNTS, "s"),
            "nothing": None,
        }
    )
    assert source.feature_names == ("flag", "x", "nullable")
    assert_array_equal(read_rows(source), np.c_[flags, FLOATS[:, 0], np.r_[np.nan, flags[1:]]])
    left_out = ("user_id", "serial", "name", "created", "duration", "nothing")
    assert source.left_out_columns == left_out
    others = read_other_columns(source)
    assert tuple(others) == left_out
    assert list(map(int, others["user_id"])) == COUNTS.tolist()


@pytest.mark.parametrize("selection", [{"columns": ["b", "a"]}, {"expected": ("b", "a")}])
def test_named_features_are_ordered_and_report_no_left_out_columns(open_table, selection):
    truncated = "[0.1 0.2 ... 0.9]"
    source = open_table({"a": COUNTS, "v": truncated, "b": FLOATS[:, 0], "c": True}, **selection)
    assert_array_equal(read_rows(source), np.c_[FLOATS[:, 0], COUNTS])
    assert source.left_out_columns == ()


def test_column_names_with_special_characters(open_table):
    names = ["two\nlines", 'a "b", c', "a.b", "x[0]", "größe"]
    data = {"other\nname": "text", **dict(zip(names, FLOATS.T, strict=False))}
    source = open_table(data, expected=names)
    assert_array_equal(read_rows(source), FLOATS[:, :5])
    assert read_other_columns(source) == {"other\nname": ["text"] * ROW_COUNT}
    assert open_table(data).feature_names == tuple(names)


def create_encoder(separator, template="{}"):
    return lambda row: template.format(separator.join(map(str, row)))


VECTOR_ENCODINGS = {
    "float_array": (FLOATS, np.array),
    "float_list": (FLOATS, np.ndarray.tolist),
    "int8_array": (INTEGERS, np.int8),
    "boolean_array": (INTEGERS > 0, np.array),
    "nested_list": (FLOATS, lambda row: row.reshape(4, 6).tolist()),
    "matrix_text": (FLOATS, lambda row: str(row[None])),
    "array_repr": (FLOATS, lambda row: repr(np.float32(row))),
    "scalar_wrappers": (FLOATS, lambda row: str(list(np.float32(row)))),
    "json": (INTEGERS > 0, lambda row: json.dumps(row.tolist())),
    "pgvector": (FLOATS, create_encoder(",", "[{}]")),
    "postgres": (INTEGERS, create_encoder(",", "{{{}}}")),
    "spaces": (FLOATS, create_encoder(" ")),
    "commas": (INTEGERS, create_encoder(",")),
    "bars": (FLOATS, create_encoder("|")),
    "semicolons": (FLOATS, create_encoder(";")),
}


@pytest.mark.parametrize(("values", "encode"), VECTOR_ENCODINGS.values(), ids=VECTOR_ENCODINGS)
def test_vector_column_is_used_alone(open_table, values, encode):
    cells = [None] * 6 + [encode(row) for row in values[6:]]
    source = open_table({"token_count": COUNTS, "v": cells})
    assert source.feature_names == VECTOR_NAMES
    assert source.left_out_columns == ("token_count",)
    assert_allclose(read_rows(source), np.r_[np.full((6, 24), np.nan), values[6:]], rtol=1e-6)


@pytest.mark.parametrize("empty", [None, []])
@pytest.mark.parametrize("selection", [{}, {"columns": ["v"]}, {"expected": VECTOR_NAMES}])
def test_vectors_after_many_empty_rows(open_table, empty, selection):
    cells = [empty] * 4500 + FLOATS.tolist()
    source = open_table({"count": np.resize(COUNTS, len(cells)), "v": cells}, **selection)
    rows = read_rows(source)
    assert np.isnan(rows[:4500]).all()
    assert_array_equal(rows[4500:], FLOATS)


def test_vector_column_without_values_has_the_length_that_the_model_expects(open_table):
    source = open_table({"count": COUNTS, "v": None}, expected=VECTOR_NAMES)
    assert_array_equal(read_rows(source), np.full((ROW_COUNT, 24), np.nan))


def encode_base64(data):
    return base64.b64encode(data).decode()


UNREADABLE_ENCODINGS = {
    "truncated": lambda row: str(np.resize(row, 2000)),
    "ragged": lambda row: row[: 5 + int(row[0] > 0)].tolist(),
    "spark": lambda row: {"type": 1, "size": None, "indices": None, "values": row[:2].tolist()},
    "struct": lambda row: {"model": "a", "embedding": row.tolist()},
    "struct_of_numbers": lambda row: {f"f{index}": x for index, x in enumerate(row.tolist())},
    "base64": lambda row: encode_base64(np.float32(row).tobytes()),
    "sparsevec": lambda row: f"{{1:{row[0]},7:{row[1]}}}/9",
    "list_of_structs": lambda row: [{"item": x} for x in row.tolist()],
    "bits": lambda row: "".join(map(str, (np.resize(row, 64) > 0).astype(int))),
    "decimal_commas": lambda row: create_encoder(" ")(row).replace(".", ","),
}


@pytest.mark.parametrize("encode", UNREADABLE_ENCODINGS.values(), ids=UNREADABLE_ENCODINGS)
def test_unreadable_vector_column_is_an_error(open_table, encode):
    with pytest.raises(InputError, match=r"(?i)column 'v'.*--columns"):
        open_table({"token_count": COUNTS, "v": list(map(encode, FLOATS))})


def test_json_in_a_binary_column_is_an_error(tmp_path):
    cells = [json.dumps(row).encode() for row in FLOATS.tolist()]
    pd.DataFrame({"token_count": COUNTS, "v": cells}).to_parquet(tmp_path / "in.parquet")
    with pytest.raises(InputError, match="'v' holds vectors as text in a binary column"):
        open_data(tmp_path / "in.parquet")


def test_other_text_and_ragged_integer_lists_are_not_vectors(open_table):
    digests = [hashlib.sha256(row.tobytes()).digest() for row in FLOATS]
    others = {
        "date": [f"2024-01-{count % 28 + 1:02}" for count in COUNTS],
        "version": [f"1.{count}.3" for count in COUNTS],
        "address": [f"10.0.{count % 256}.1" for count in COUNTS],
        "phone": [f"+33 1 23 45 67 {count % 90 + 10}" for count in COUNTS],
        "us_phone": [f"(555) 123-{count:04}" for count in COUNTS],
        "sizes": [f"12, {count}" for count in COUNTS],
        "interval": [f"(0.5, {count}.5]" for count in COUNTS],
        "tags": [list(range(count % 12)) for count in COUNTS],
        "words": [["a", "b"]] * ROW_COUNT,
        "key": [str(uuid.UUID(bytes=digest[:16])) for digest in digests],
        "hex": [digest.hex() for digest in digests],
        "base64": [encode_base64(digest) for digest in digests],
        "place": [{"lat": row[0], "lon": row[1]} for row in FLOATS.tolist()],
    }
    source = open_table({"x": COUNTS, **others})
    assert source.feature_names == ("x",) and source.left_out_columns == tuple(others)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"v": INTEGERS[:, :2], "x": COUNTS, "y": COUNTS > 50}, "column 'v' holds lists"),
        ({"v": FLOATS, "w": FLOATS[:, :3]}, "Several columns .* 'v', 'w'"),
        ({"v": FLOATS, "w": INTEGERS}, "Several columns .* 'v', 'w'"),
        ({"v": INTEGERS, "w": FLOATS[:, :3]}, "Several columns .* 'v', 'w'"),
    ],
)
def test_ambiguous_vector_columns_are_an_error(open_table, data, message):
    with pytest.raises(InputError, match=f"{message}.*--columns"):
        open_table({name: values.tolist() for name, values in data.items()})


def test_float_vector_is_preferred_to_shorter_integer_vector(open_table):
    source = open_table({"box": INTEGERS[:, :4].tolist(), "v": FLOATS.tolist()})
    assert source.feature_names == VECTOR_NAMES and source.left_out_columns == ("box",)


def test_late_vector_of_another_length_is_an_error(open_table):
    with pytest.raises(InputError, match="'v' differ in length: 2 and 3"):
        read_rows(open_table({"v": [[0.5, 1.5]] * 2500 + [[0.5, 1.5, 2.5]]}))


def test_partly_numeric_text_is_an_error(open_table):
    with pytest.raises(InputError, match=r"'y'"):
        open_table({"x": COUNTS, "y": ["oops", *map(str, FLOATS[1:, 0])]})


@pytest.mark.parametrize("name", sorted(set(TABLE_FORMATS) - {"arrow_stream", "dask"}))
def test_table_without_rows(name, tmp_path):
    table = TABLE_FORMATS[name](pd.DataFrame({"x": np.zeros(0), "v": None}), tmp_path)
    with pytest.raises(EmptyInputError, match="no rows"):
        open_data(table, expected=("x", "v[0]", "v[1]"))
    with pytest.raises(InputError, match="no column 'y'"):
        open_data(table, expected=("x", "y"))
