"""`categorical_columns` and `exclude_columns` choose the same features in every format."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from daskclust.core.errors import InputError
from tests.io.readers.reading import TABLE_FORMATS, open_data, read_other_columns, read_rows

X, Y = np.random.default_rng(0).normal(size=(2, 24)).round(4)
TABLE = {"serial": range(24), "plan": ["a", "b"] * 12, "x": X, "shop_id": [4, 9] * 12, "y": Y}
VECTORS = [[x, y, x] for x, y in zip(X.tolist(), Y.tolist(), strict=True)]


@pytest.fixture(params=TABLE_FORMATS)
def convert_table(request, tmp_path_factory):
    return lambda x: TABLE_FORMATS[request.param](pd.DataFrame(x), tmp_path_factory.mktemp("table"))


@pytest.mark.parametrize(
    ("options", "features", "indices", "left_out"),
    [
        ({"categorical_columns": ["shop_id", "plan"]}, "plan x shop_id y", (0, 2), "serial"),
        (
            {"categorical_columns": ["shop_id", "plan"], "columns": ["plan", "y"]},
            "plan y shop_id",
            (0, 2),
            "",
        ),
        (
            {"categorical_columns": "plan", "exclude_columns": ["x", "y"]},
            "plan",
            (0,),
            "serial shop_id",
        ),
        ({"categorical_columns": [], "exclude_columns": []}, "x y", (), "serial plan shop_id"),
        (
            {"categorical_columns": "plan", "exclude_columns": "absent", "expected": ("y", "plan")},
            "y plan",
            (1,),
            "",
        ),
    ],
)
def test_features_and_other_columns(convert_table, options, features, indices, left_out):
    source = open_data(convert_table(TABLE), **options)
    assert source.feature_names == tuple(features.split())
    assert source.categorical_indices == indices
    assert source.left_out_columns == tuple(left_out.split())
    omitted = {"x", "y"} & set(features.split())
    assert list(read_other_columns(source)) == [name for name in TABLE if name not in omitted]


def test_categorical_column_beside_a_vector(convert_table):
    source = open_data(convert_table({"v": VECTORS, **TABLE}), categorical_columns="shop_id")
    assert source.categorical_indices == (3,)
    assert_array_equal(read_rows(source), np.c_[VECTORS, TABLE["shop_id"]])


def test_excluded_columns_raise_no_error(convert_table):
    invalid = {"v": VECTORS, "cut": "[0.1 0.2 ... 0.9]", "price": [*map(str, X[1:]), "unknown"]}
    source = open_data(convert_table({"x": X, **invalid}), exclude_columns=list(invalid))
    assert source.feature_names == ("x",) and not source.left_out_columns
    assert "categorical_columns" not in source.notes[-1]


def test_note_suggests_categorical_columns(convert_table):
    assert "categorical_columns" in open_data(convert_table(TABLE)).notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude_columns": "z"}, "no column 'z', which exclude_columns"),
        ({"categorical_columns": "z"}, "no column 'z', which categorical_columns"),
        ({"exclude_columns": "x", "columns": ["x"]}, "exclude_columns and --columns name 'x'"),
        ({"exclude_columns": "x", "categorical_columns": "x"}, "and categorical_columns name 'x'"),
        ({"exclude_columns": "x", "expected": ("x",)}, "and the model's features name 'x'"),
        ({"exclude_columns": list(TABLE)}, "no numeric column .* outside exclude_columns"),
        ({"columns": ["plan"]}, "'plan'.* categorical_columns"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        open_data(pd.DataFrame(TABLE), **options)


@pytest.mark.parametrize(("categorical", "excluded"), [(0, 2), ("column0", "column2")])
def test_tables_without_names(tmp_path, categorical, excluded):
    frame, path = pd.DataFrame({0: TABLE["plan"], 1: X, 2: Y}), tmp_path / "table.csv"
    frame.to_csv(path, header=False, index=False)
    expected = read_rows(open_data(TABLE, columns=["plan", "x"], categorical_columns="plan"))
    options = {"categorical_columns": categorical, "exclude_columns": excluded}
    for source in (
        open_data(frame, **options),
        open_data(path, header=False, **options),
        open_data(frame[[0, 1]], ("plan", "x"), categorical_columns="plan", exclude_columns="y"),
    ):
        assert source.feature_names is None
        assert_array_equal(read_rows(source), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": ["x", "floats", "objects", "category"]},
        {"categorical_columns": ["floats", "objects", "category"]},
    ],
)
def test_empty_columns_are_left_out_or_missing(convert_table, options):
    empty = {"floats": np.nan, "objects": None, "category": pd.Categorical([None] * 24, ["a"])}
    table = {"x": X, **empty}
    for fitted in (convert_table(table), pd.DataFrame(table)):
        source = open_data(fitted, **options)
        rows = read_rows(source)
        assert_array_equal(rows[:, 0], X)
        assert np.isnan(rows[:, 1:]).all()
    stored = {"categorical_columns": options.get("categorical_columns")}
    assert_array_equal(
        read_rows(open_data(convert_table(table), source.feature_names, **stored)), rows
    )
