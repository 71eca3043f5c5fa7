import csv
import gzip
import io
import os
import tempfile

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from daskclust.core.errors import InputError
from daskclust.io.readers.csv import tokenizer
from tests.io.readers.reading import open_data, read_other_columns, read_rows

CLEAN = 'id,name,x,y\n007,"Lée, Ann",1.5,-2.25\n008,NA,1234.5,3\n010,#1,,-1500.75\n'
EUROPEAN = "id;name;x;y\n007;Lée, Ann;1,5;-2,25\n008;NA;1234,5;3\n010;#1;;-1500,75\n"
TABS = EUROPEAN.replace(";", "\t")
ROWS = [[1.5, -2.25], [1234.5, 3], [np.nan, -1500.75]]
OTHERS = {"id": ["007", "008", "010"], "name": ["Lée, Ann", "NA", "#1"]}


@pytest.fixture
def open_csv(tmp_path):
    def open_csv(content, name="table.csv", **selection):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_data(path, **selection)

    return open_csv


SAME_TABLE = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "tabs": TABS,
    "byte-order mark and CRLF": "\ufeff" + EUROPEAN.replace("\n", "\r\n"),
    "CR line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.strip(),
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales;;;\nYear;2024;;\n;;;\n" + EUROPEAN,
    "title over two lines": '"Sales\n2024",,,\n' + CLEAN,
    "group names": "who,,where,\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": EUROPEAN.replace("\n008", "\n;;;\n\n  \n008") + ";;;\n;;;\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "trailing delimiter in header": CLEAN.replace("y\n", "y,\n"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\u202f234,5"),
    "typographic minus": CLEAN.replace("-", "−"),
    "missing as a word": CLEAN.replace(",,", ",#N/A,"),
    "spaces": CLEAN.replace(",x,", ", x ,").replace(",1.5,", ", 1.5 ,"),
    "spaces around quotes": CLEAN.replace(',"', ', "').replace('",', '" ,'),
    "title with CR and LF": '"Sales\rby\nregion",,,\n' + CLEAN,
    "totals": CLEAN + "Total,,1236,-1500\n",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_spreadsheet_variants_equal_the_clean_file(open_csv, content):
    source = open_csv(content)
    assert source.feature_names == ("x", "y")
    assert_array_equal(read_rows(source), ROWS)
    assert read_other_columns(source) == OTHERS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("x;y\n1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("x\n1,5\n2,5\n", [[1.5], [2.5]]),
        ("x y\n1.5 2\n3 4\n", [[1.5, 2], [3, 4]]),
        ("a;b;c;x\nu;v;w;1,5\nu;v;w;2,5\n", [[1.5], [2.5]]),
        ("tags,x\na;1;b,5\nc;2;d,6\n", [[5], [6]]),
        ("x;y\n0,5;1,200\n1,5;3,400\n", [[0.5, 1.2], [1.5, 3.4]]),
        ("x,X,x\n1,2,3\n", [[1, 2, 3]]),
        (",x\n0,5\n1,6\n", [[5], [6]]),
        ("x,y\n1,2\n,\n3,4\n,\n", [[1, 2], [np.nan, np.nan], [3, 4]]),
        ("x\n1\n\n3\n\n", [[1], [np.nan], [3]]),
        ('size,x\n5" nail,1\n6" nail,2\n', [[1], [2]]),
        ("x;y\n1;2\n;\n3;4\n", [[1, 2], [3, 4]]),
        ("name,x\nTotal,1\nb,2\nTotal,9\n", [[1], [2], [9]]),
    ],
)
def test_small_tables(open_csv, content, rows):
    assert_array_equal(read_rows(open_csv(content)), rows)


@pytest.mark.parametrize(
    ("content", "message", "selection", "rows"),
    [
        ("0,1\n5,6\n", "--header or --no-header", {"header": True}, [[5, 6]]),
        ("0,1\n5,6\n", "--header or --no-header", {"header": False}, [[0, 1], [5, 6]]),
        ("Title\n0;1\n5;6\n", "--skip 1", {"header": False, "skip": 1}, [[0, 1], [5, 6]]),
        ("x;y\n1,200;1\n", "Line 2 .* --decimal", {"decimal": ","}, [[1.2, 1]]),
        ("x;y\n1,200;1\n", "Line 2 .* --decimal", {"decimal": "."}, [[1200, 1]]),
        ("x;y\n1.200;1\n7;2\n", "1.200 .* --decimal", {"decimal": ","}, [[1200, 1], [7, 2]]),
        ("x,y\ncm,kg\n1,2\n3,4\n", "Line 2 .* --skip 1", {"skip": 1}, [[1, 2], [3, 4]]),
        ("x:y\n1:2\n", "no numeric column", {"delimiter": ":"}, [[1, 2]]),
        ("é,y\n1,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[1, 2]]),
        ("x\ty\n1\t2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [[1, 2]]),
        ("x,y\n1,$2\n3,$4\n", "Line 2 .*'y'.* --columns", {"columns": ["x"]}, [[1], [3]]),
    ],
)
def test_ambiguity_error_names_the_option_that_resolves_it(
    open_csv, content, message, selection, rows
):
    with pytest.raises(InputError, match=message):
        open_csv(content)
    assert_array_equal(read_rows(open_csv(content, **selection)), rows)


@pytest.mark.parametrize("block_size", [5000, 2**21])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,oops,2", "Line 5,006 .* 'oops' in column 'x'"),
        ("a,1", "Line 5,006 .* 3 cells but 2"),
        ("a,1,2,3", "Line 5,006 .* 3 cells but 4"),
        ('"a,1,2', "Line 5,006 .* quote"),
        ('"a"b,1,2', "Line 5,006 .* quote"),
        ('"a,1,2\n"b,1,2', "Line 5,006 .* quote"),
        ('a,1,"2', "Line 5,006 .* quote"),
    ],
)
def test_error_has_the_line_number_in_any_block(open_csv, monkeypatch, line, message, block_size):
    monkeypatch.setattr(tokenizer, "_BLOCK_CHARACTERS", block_size)
    head = 'Title\n\nname,x,y\n"two\nlines",1,2\n'
    with pytest.raises(InputError, match=message):
        open_csv(head + "a,1.5,2\n" * 5000 + line + "\nb,3,4\n")


def test_column_with_a_frequent_placeholder_is_partly_numeric(open_csv):
    with pytest.raises(InputError, match=r"Line 3 .* '<LOD'"):
        open_csv("x,y\n1,0.5\n" + "2,<LOD\n" * 6 + "3,0.7\n")


@pytest.mark.parametrize(
    ("content", "selection", "message"),
    [
        ("", {}, "is empty"),
        ("x,y\n", {}, "no rows"),
        ("a,b\n12 Elm Road,v\n", {}, "no numeric column.*'a' .such as '12 Elm Road'"),
        ("x,y\n1,2,3\n4,5,6\n", {}, "number of cells: 2 and 3"),
        (CLEAN, {"columns": ["z"]}, "no column 'z'.*'id', 'name', 'x', 'y'"),
        (CLEAN, {"columns": ["name"]}, "Line 2 .* 'Lée, Ann'"),
        (CLEAN, {"variable": "x"}, "--variable does not apply"),
        (CLEAN, {"delimiter": "ab"}, "one character"),
        (CLEAN, {"delimiter": "§"}, "ASCII"),
        (CLEAN, {"skip": "1"}, "--skip must"),
        (CLEAN, {"decimal": ";"}, "--decimal must"),
        (CLEAN, {"skip": -1}, "--skip must"),
        (CLEAN, {"encoding": "nonesuch"}, "unknown"),
    ],
)
def test_invalid_files_and_options_are_rejected(open_csv, content, selection, message):
    with pytest.raises(InputError, match=message):
        open_csv(content, **selection)


def test_numbers_that_begin_late_are_features(open_csv):
    source = open_csv("x,y\n" + "1.5,\n" * 3000 + "2.5,7\n")
    assert_array_equal(read_rows(source)[-2:], [[1.5, np.nan], [2.5, 7]])


def test_ids_are_preserved_as_text(open_csv):
    lines = "".join(f"{row},{4000123412341230 + row},1E5,{row % 3}\n" for row in range(1, 1500))
    source = open_csv("customer,card,user_id,x\n" + lines + "1500,4000123412340000,007,1\n")
    assert source.feature_names == ("x",)
    others = read_other_columns(source)
    assert [others[name][0] for name in others] == ["1", "4000123412341231", "1E5"]
    assert others["user_id"][-1] == "007"


def test_column_that_only_starts_as_a_row_number_is_a_feature(open_csv):
    source = open_csv("x,y\n" + "".join(f"{row % 1200},{row // 1200}\n" for row in range(2400)))
    assert source.feature_names == ("x", "y")


def test_expected_names_select_and_order_the_columns(open_csv):
    assert_array_equal(read_rows(open_csv(CLEAN, expected=("y", "x"))), np.fliplr(ROWS))
    source = open_csv("1,2\n", expected=("y", "x"), header=False)
    assert source.feature_names is None and source.n_features == 2


def test_notes_list_skipped_lines_rows_and_columns(open_csv):
    notes = " ".join(open_csv("Sales,,,\n" + CLEAN + ",,,\nTotal,,1236,\n").notes)
    for note in ("above the header: 1", "Empty rows skipped: 1", "totals", "'id' (such as '007')"):
        assert note in notes


def test_compressed_files_and_special_characters_in_paths(open_csv):
    compressed = gzip.compress(TABS.encode())
    assert_array_equal(read_rows(open_csv(compressed, "k=1/d[1].TSV.gz")), ROWS)
    with pytest.raises(InputError, match=r"corrupt"):
        open_csv(compressed[:-12], "truncated.csv.gz")


def test_glob_concatenates_files_in_natural_order(tmp_path):
    for index in (10, 2):
        (tmp_path / f"part{index}.csv").write_text(f"x,y\n{index},0")
    assert_array_equal(read_rows(open_data(tmp_path / "*.csv")), [[2, 0], [10, 0]])
    (tmp_path / "part11.csv").write_text("y,x\n1,2\n")
    with pytest.raises(InputError, match=r"header of part11\.csv"):
        open_data(tmp_path / "*.csv")


def test_scratch_files_are_unlinked(open_csv, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    source = open_csv(CLEAN)
    assert source.is_local and not os.listdir(tmp_path / "scratch")
    assert_array_equal(read_rows(source, (slice(1, 3),)), ROWS[1:])


@settings(max_examples=60)
@given(st.lists(st.text('a ,"\r\n', max_size=6), min_size=1, max_size=20), st.integers(1, 40))
def test_text_round_trips_with_any_block_size(open_csv, monkeypatch, cells, block_size):
    monkeypatch.setattr(tokenizer, "_BLOCK_CHARACTERS", block_size)
    text = io.StringIO()
    csv.writer(text).writerows([("a", "x", "b"), *((cell, 1.5, cell) for cell in cells)])
    source = open_csv(text.getvalue(), delimiter=",", header=True, skip=0)
    assert read_other_columns(source) == {name: [cell or None for cell in cells] for name in "ab"}


@settings(max_examples=25)
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False)] * 2), min_size=1, max_size=8),
    st.sampled_from([",.", ";.", ";,", "\t,"]),
)
def test_floats_round_trip_exactly(open_csv, rows, dialect):
    delimiter, decimal = dialect
    lines = [delimiter.join(repr(x).replace(".", decimal) for x in row) for row in rows]
    assert_array_equal(
        read_rows(open_csv("\n".join([f"x{delimiter}y", *lines]), decimal=decimal)), rows
    )


def test_boolean_spellings(open_csv):
    source = open_csv("a,b,x\nTrue,false,1\nFALSE,,2\ntrue,TRUE,3\n")
    assert_array_equal(read_rows(source), [[1, 0, 1], [0, np.nan, 2], [1, 1, 3]])


@pytest.mark.parametrize("selection", [{}, {"columns": ["x", "a"]}, {"expected": ["x", "a"]}])
def test_booleans_that_begin_late_are_features(open_csv, selection):
    source = open_csv("x,a\n" + "1.5,\n" * 3000 + "2.5,True\n", **selection)
    assert_array_equal(read_rows(source)[-2:], [[1.5, np.nan], [2.5, 1]])


@pytest.mark.parametrize(
    "content",
    [
        "v\n[0.5 1.5 2.5 3.5]\n[1. 2. 3. 4.]\n",
        "name\tv\na\t[0.5,1.5,2.5,3.5]\nb\t[1,2,3,4]\n",
        "name,v\na,0.5;1.5;2.5;3.5\nb,1.0;2.0;3.0;4.0\n",
        'Title\n\nname;v\na;"[0.5 1.5\n 2.5 3.5]"\nb;[1. 2. 3. 4.]\n',
    ],
)
def test_separators_inside_vectors_are_not_the_delimiter(open_csv, content):
    assert_array_equal(read_rows(open_csv(content)), [[0.5, 1.5, 2.5, 3.5], [1, 2, 3, 4]])


def test_location_text_does_not_displace_the_numeric_columns(open_csv):
    with pytest.raises(InputError, match=r"'location'.*--columns"):
        open_csv('x,y,location\n1.5,2,"(40.7, -74.0)"\n2.5,3,"(40.8, -73.9)"\n')


def test_first_file_may_have_no_rows(tmp_path):
    (tmp_path / "0.csv").write_text("x,y\n")
    (tmp_path / "1.csv").write_text("x,y\n1,2\n")
    assert_array_equal(read_rows(open_data(tmp_path / "*.csv")), [[1, 2]])


@settings(max_examples=200)
@given(st.text('aé\0,"\r\n', max_size=30).map(lambda text: f"{text}a\n"))
def test_ragged_rows_and_line_numbers_match_the_csv_module(text):
    reader = csv.reader(io.StringIO(text, newline=""))
    expected = [(reader.line_num, [cell.strip() for cell in row or [""]]) for row in reader]
    rows = list(tokenizer.parse_rows(text, ",", 0))
    assert [row.cells for row in rows] == [cells for _, cells in expected]
    assert [row.first_line - 1 for row in rows[1:]] == [line for line, _ in expected[:-1]]


def test_one_wide_row_does_not_widen_the_others(monkeypatch):
    cell_counts, read_csv = [], pyarrow.csv.read_csv

    def count_cells(*arguments):
        table = read_csv(*arguments)
        cell_counts.append(table.num_rows * table.num_columns)
        return table

    monkeypatch.setattr(pyarrow.csv, "read_csv", count_cells)
    rows = tokenizer.parse_rows("a,b\n" * 100 + "a," * 999 + "\n", ",", 0)
    assert [len(row.cells) for row in rows] == [2] * 100 + [1000]
    assert sum(cell_counts) <= 2 * 1200


def test_row_numbers_above_a_totals_row_are_not_a_feature(open_csv):
    lines = "".join(f"{index},a,1.5\n" for index in range(30))
    source = open_csv(f"n,name,x\n{lines},Total,45\n")
    assert source.feature_names == ("x",) and source.n_rows == 30


@pytest.mark.parametrize("empty_lines", range(3))
def test_inspected_lines_may_end_inside_a_vector(open_csv, empty_lines):
    rows = np.random.default_rng(0).normal(size=(900, 16))  # NumPy prints each on 3 lines
    source = open_csv("\n" * empty_lines + pd.DataFrame({"v": list(rows)}).to_csv())
    assert_allclose(read_rows(source), rows, atol=1e-7)


def test_cells_may_exceed_the_field_size_limit_of_the_csv_module(open_csv):
    limit = csv.field_size_limit()
    text = "a, b\n" * (limit // 4)
    source = open_csv(f'x,text\n1,a\n2,b\n3,"{text}"\n')
    assert read_other_columns(source) == {"text": ["a", "b", text]}
    assert csv.field_size_limit() == limit
