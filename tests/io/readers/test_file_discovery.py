"""Every file that may hold rows is read exactly once, or is named in an error."""

import errno
import os
import shutil

import deltalake
import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.io.directory import Directory
from tests.io.readers.reading import open_data, read_other_columns, read_rows
from tests.io.writers.common import read_files
from tests.web_server import serve_directory

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

ROWS = np.random.default_rng(0).uniform(size=(30, 2))
FRAMES = [pd.DataFrame(rows, columns=["x", "y"]) for rows in np.split(ROWS, 3)]
PARQUET = [frame.to_parquet() for frame in FRAMES]
CSV = [frame.to_csv(index=False).encode() for frame in FRAMES]
SIDECARS = [
    "README",
    "README.md",
    "LICENSE.txt",
    "_SUCCESS",
    "0.crc",
    "schema.json",
    "_temporary/0",
]


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return str(tmp_path / "root") if request.param == "disk" else request.getfixturevalue("s3")


def write_files(directory, files):
    for name, content in files.items():
        Directory(str(directory)).put(name, content)


@pytest.mark.parametrize("suffix", ["", "/*", "/**"])
def test_parquet_files_are_read_under_any_name(root, suffix):
    names = ["0.snappy.parquet", "1.parquet.gzip", "2"]
    write_files(f"{root}/set", dict(zip(names, PARQUET, strict=True)))
    write_files(f"{root}/set", dict.fromkeys(SIDECARS, b"text"))
    assert_array_equal(read_rows(open_data(f"{root}/set{suffix}")), ROWS)


def test_sidecar_files_do_not_stop_a_csv_job(tmp_path):
    write_files(tmp_path, {f"{index}.csv": content for index, content in enumerate(CSV)})
    write_files(tmp_path, dict.fromkeys(SIDECARS, b"text"))
    assert_array_equal(read_rows(open_data(tmp_path)), ROWS)


@pytest.mark.parametrize("first", ["0.parquet", "0.csv"])
@pytest.mark.parametrize(
    "other", ["1.jsonl", "1.json", "1", "1.npy", "1.csv.bak", "1.parquet.crc2"]
)
def test_a_file_of_another_format_is_named(tmp_path, first, other):
    write_files(tmp_path, {first: CSV[0] if first == "0.csv" else PARQUET[0], other: CSV[1]})
    with pytest.raises(dc.InputError, match=f"different formats .*'{other}'"):
        open_data(tmp_path)


def test_csv_beside_parquet_is_named_unless_a_glob_excludes_it(root):
    write_files(root, {"set/0.parquet": PARQUET[0], "set/license_plates.csv": CSV[1]})
    with pytest.raises(dc.InputError, match=r"CSV: 'license_plates\.csv'"):
        open_data(f"{root}/set")
    assert_array_equal(read_rows(open_data(f"{root}/set/*.parquet")), ROWS[:10])


def test_files_in_an_archive_are_read(tmp_path):
    write_files(tmp_path / "set", {f"{index}.csv": content for index, content in enumerate(CSV)})
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    assert_array_equal(read_rows(open_data(f"zip://set/*.csv::{archive}")), ROWS)


def test_one_npy_file_is_read_and_several_are_named(root):
    def save(name):
        with fsspec.open(f"{root}/set/{name}", "wb") as file:
            np.save(file, ROWS)

    save("a.npy")
    for name in ("set", "set/*.npy"):
        assert_array_equal(read_rows(open_data(f"{root}/{name}")), ROWS)
    save("b.npy")
    for name in ("set", "set/*.npy"):
        with pytest.raises(dc.InputError, match=r"2 \.npy files.*'a\.npy', 'b\.npy'"):
            open_data(f"{root}/{name}")


@pytest.mark.parametrize("suffix", ["", "/*", "/*/*.parquet", "/**/*.parquet", "/**/**", "/k=?"])
def test_symbolic_links_are_followed_and_no_file_is_read_twice(tmp_path, suffix):
    files = ["set/k=0/0.parquet", "elsewhere/0.parquet", "other.parquet"]
    write_files(tmp_path, dict(zip(files, PARQUET, strict=True)))
    table = tmp_path / "set"
    (table / "k=1").symlink_to(tmp_path / "elsewhere")
    (table / "k=2").mkdir()
    (table / "k=2/0.parquet").symlink_to(tmp_path / "other.parquet")
    expected = pq.read_table(table).to_pandas()
    for link, target in {"current": "k=0", "k=0/up": "..", "k=0/top": "../.."}.items():
        (table / link).symlink_to(target)
    source = open_data(f"{table}{suffix}")
    assert_array_equal(read_rows(source), expected[["x", "y"]])
    assert read_other_columns(source) == {"k": list(expected["k"].astype(str))}


def test_a_broken_symbolic_link_is_named(tmp_path):
    write_files(tmp_path, {"k=0/0.parquet": PARQUET[0]})
    (tmp_path / "k=1").symlink_to(tmp_path / "unmounted")
    with pytest.raises(dc.InputError, match=r"k=1 in .* broken symbolic link"):
        open_data(tmp_path)


@pytest.mark.parametrize("suffix", ["", "/*/*.parquet"])
@pytest.mark.parametrize(
    ("code", "error_type"), [(errno.EACCES, dc.InputError), (errno.EIO, dc.RunError)]
)
def test_an_unreadable_subdirectory_is_an_error(tmp_path, monkeypatch, suffix, code, error_type):
    write_files(tmp_path, {"k=0/0.parquet": PARQUET[0], "k=1/0.parquet": PARQUET[1]})
    scandir = os.scandir

    def scan_or_fail(path):  # file permissions do not apply to root
        if str(path).endswith("k=1"):
            raise OSError(code, os.strerror(code), path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_or_fail)
    with pytest.raises(error_type, match=f"{os.strerror(code)}.*k=1"):
        open_data(f"{tmp_path}{suffix}")


def test_a_failed_listing_of_a_partition_is_an_error(s3, s3_faults):
    write_files(s3, {f"set/k={index}/0.parquet": content for index, content in enumerate(PARQUET)})
    s3_faults.reset(lambda request: "prefix=set%2Fk%3D1" in request)
    with pytest.raises(dc.RunError, match="Service Unavailable"):
        open_data(f"{s3}/set/*/*.parquet")


def test_a_delta_table_is_rejected_by_every_path_to_it(root, tmp_path):
    for frame in FRAMES[:2]:
        table = frame.assign(k="a")
        deltalake.write_deltalake(tmp_path / "delta", table, mode="overwrite", partition_by=["k"])
    write_files(f"{root}/lake/table", read_files(tmp_path / "delta"))
    write_files(f"{root}/lake/plain", {"0.parquet": PARQUET[0]})
    for path in ("", "/table", "/table/k=a", "/table/*/*.parquet", "/**/*.parquet", "/t*/k=a/*"):
        with pytest.raises(
            dc.InputError, match=r"Delta Lake table at \S*lake/table\. .*DeltaTable"
        ):
            open_data(f"{root}/lake{path}")
    for path in ("plain", "*/0.parquet"):
        assert_array_equal(read_rows(open_data(f"{root}/lake/{path}")), ROWS[:10])


@pytest.mark.parametrize(
    ("log_file", "table_format"),
    [
        ("metadata/00001-5f2d.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_other_tables_with_a_log_are_rejected(root, log_file, table_format):
    write_files(f"{root}/table", {"data/k=a/0.parquet": PARQUET[0], log_file: b"{}"})
    for path in ("table", "table/data/k=a", "*/data/*/*.parquet"):
        with pytest.raises(dc.InputError, match=table_format):
            open_data(f"{root}/{path}")


def test_a_link_into_a_delta_table_is_rejected(tmp_path):
    deltalake.write_deltalake(tmp_path / "delta", FRAMES[0].assign(k="a"), partition_by=["k"])
    (tmp_path / "set").mkdir()
    (tmp_path / "set/k=a").symlink_to(tmp_path / "delta/k=a")
    with pytest.raises(dc.InputError, match="Delta Lake"):
        open_data(tmp_path / "set")


def test_an_unrelated_metadata_directory_is_not_iceberg(tmp_path):
    write_files(tmp_path, {"data/0.parquet": PARQUET[0], "metadata/survey.metadata.json": b"{}"})
    assert_array_equal(read_rows(open_data(tmp_path / "data")), ROWS[:10])


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(("group", "variable"), [(None, None), ("a/b", None), ("a/b", "a/b/v")])
def test_rows_appended_after_consolidation_are_read(tmp_path, s3, zarr_format, group, variable):
    path = tmp_path / "cube.zarr"
    dataset = xr.Dataset({"v": (("row", "feature"), ROWS[:10])})
    dataset.to_zarr(path, group=group, zarr_format=zarr_format, consolidated=True)
    zarr.open_array(path / (group or "") / "v", mode="r+").append(ROWS[10:])
    write_files(f"{s3}/cube.zarr", read_files(path))
    with serve_directory(tmp_path) as server:
        server.reset(lambda request: request.endswith(("cube.zarr", "/a", "/b")), 403)
        for directory in (tmp_path, s3, server.url):
            source = open_data(f"{directory}/cube.zarr", variable=variable)
            assert_array_equal(read_rows(source), ROWS)


@pytest.mark.parametrize("link", ["", "c", "c/0", "c/0/0"])
def test_the_identity_of_a_zarr_array_follows_symbolic_links(tmp_path, link):
    path = tmp_path / "rows.zarr"
    zarr.create_array(path, data=ROWS, compressors=None)
    shutil.move(path / link, tmp_path / "target")
    (path / link).symlink_to(tmp_path / "target")
    identity = open_data(path).get_identity()
    assert open_data(path).get_identity() == identity
    (path / "c/0/0").write_bytes(ROWS[::-1].tobytes())
    assert open_data(path).get_identity() != identity


@pytest.mark.parametrize("name", ["rows.zarr", "rows.npy"])
def test_the_identity_of_an_http_input_changes_with_it_or_is_absent(tmp_path, name):
    def save(rows):
        np.save(tmp_path / "rows.npy", rows)
        zarr.create_array(tmp_path / "rows.zarr", data=rows, compressors=None, overwrite=True)

    save(ROWS)
    with serve_directory(tmp_path, ["Last-Modified"]) as server:
        source = open_data(f"{server.url}/{name}")
        identity = source.get_identity()
        assert source.get_identity() == identity
        save(ROWS[::-1])
        assert source.get_identity() != identity
    with serve_directory(tmp_path, []) as server:
        assert open_data(f"{server.url}/{name}").get_identity() is None


def test_a_zarr_object_on_s3_has_the_identity_of_its_url(s3, s3_faults):
    array = zarr.create_array(f"{s3}/rows.zarr", data=ROWS, chunks=(10, 2))
    identity = open_data(f"{s3}/rows.zarr").get_identity()
    assert identity and open_data(array).get_identity() == identity
    s3_faults.reset(lambda request: "list-type" in request)
    with pytest.raises(dc.RunError, match="Service Unavailable"):
        open_data(array).get_identity()


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv", "rows.zarr"])
def test_an_http_error_is_not_reported_as_a_missing_file(tmp_path, name):
    with serve_directory(tmp_path) as server:
        server.reset(lambda request: True, 403)
        with pytest.raises(dc.RunError, match="403"):
            open_data(f"{server.url}/{name}")


def test_a_sidecar_name_among_text_files_is_read(tmp_path):
    write_files(tmp_path, dict(zip(["a.txt", "manifest.txt", "notes.txt"], CSV, strict=True)))
    assert_array_equal(read_rows(open_data(tmp_path)), ROWS)


def test_links_to_the_files_of_a_delta_table_are_rejected(tmp_path):
    deltalake.write_deltalake(tmp_path / "table", FRAMES[0])
    (tmp_path / "links").mkdir()
    for path in (tmp_path / "table").glob("*.parquet"):
        (tmp_path / "links" / path.name).symlink_to(path)
    with pytest.raises(dc.InputError, match="Delta Lake"):
        open_data(tmp_path / "links")
