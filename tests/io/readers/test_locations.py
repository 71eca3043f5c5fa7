"""Every file format gives the same rows, on a disk and on S3."""

import functools
import http.server
import json
import os
import pickle
import sys
import threading
from pathlib import Path

import dask.array as da
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.errors import InputError
from tests.io.readers.reading import open_data, read_rows

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

NAMES = ["rows.zarr", "cube.zarr", "rows.npy", "columns.npy", "rows.parquet", "rows.csv.gz"]
ROWS = np.random.default_rng(0).uniform(size=(3000, 3))


def write_rows(url, rows):
    frame = pd.DataFrame(rows, columns=list("xyz"))
    if url.endswith("rows.zarr"):
        zarr.create_array(url, data=rows, chunks=(700, 3), overwrite=True)
    elif url.endswith("cube.zarr"):
        xr.Dataset({"v": (("band", "point"), rows.T)}).to_zarr(url, mode="w")
    elif url.endswith(".npy"):
        with fsspec.open(url, "wb") as file:
            np.save(file, np.asfortranarray(rows) if "columns" in url else rows)
    else:
        with fsspec.open(url, "wb", compression="infer") as file:
            if url.endswith(".parquet"):
                file.write(frame.to_parquet(row_group_size=450))
            else:
                file.write(frame.to_csv().encode())
    return url


@pytest.fixture(params=["disk", "s3"])
def base_url(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("s3")


@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_same_labels(base_url, name, tmp_path):
    options = {"n_clusters": 8, "sample_size": 500}
    dc.cluster(
        write_rows(f"{base_url}/{name}", ROWS), tmp_path / "out.csv", method="kmeans", **options
    )
    labels = pd.read_csv(tmp_path / "out.csv")["label"]
    assert_array_equal(labels, dc.KMeans(**options).fit(ROWS).labels_)


@pytest.mark.parametrize("name", NAMES)
def test_identity_changes_with_the_data_and_pickles_hold_no_credentials(base_url, name):
    url = write_rows(f"{base_url}/{name}", ROWS[:50])
    source = open_data(url)
    identity = json.dumps(source.get_identity())
    assert identity == json.dumps(open_data(url).get_identity())
    if not source.is_local:
        pickled = pickle.dumps(source)
        assert b"dummy" not in pickled
        assert_array_equal(read_rows(pickle.loads(pickled), (slice(7, 30),)), ROWS[7:30])
    assert identity != json.dumps(open_data(write_rows(url, ROWS[50:100])).get_identity())


@pytest.mark.parametrize("name", NAMES)
def test_local_paths_name_the_input(tmp_path, name):
    path = write_rows(str(tmp_path / name), ROWS)
    for data in (path, tmp_path / name, f"file://{path}"):
        assert list(map(Path, open_data(data).get_local_paths())) == [tmp_path / name]


@pytest.mark.parametrize(
    ("name", "open_object"),
    [
        ("rows.zarr", lambda path: zarr.open_array(path, mode="r")),
        ("rows.zarr", da.from_zarr),
        ("rows.zarr", lambda path: da.from_zarr(path) + 1),
        ("cube.zarr", lambda path: zarr.open_group(path, mode="r")),
        ("cube.zarr", xr.open_zarr),
        ("rows.npy", lambda path: np.load(path, mmap_mode="r")),
    ],
)
def test_local_paths_name_the_file_behind_an_object(tmp_path, name, open_object):
    paths = open_data(open_object(write_rows(str(tmp_path / name), ROWS))).get_local_paths()
    assert paths and all(Path(path).is_relative_to(tmp_path / name) for path in paths)


def test_directories_and_globs(base_url):
    for index, part in enumerate(np.split(ROWS, 3)):
        write_rows(f"{base_url}/set/{index}.parquet", part)
    for name in ("set", "set/", "set/*.parquet"):
        assert_array_equal(read_rows(open_data(f"{base_url}/{name}")), ROWS)


@pytest.mark.parametrize("name", ["no.zarr", "no.npy", "no.parquet", "no.csv", "no/*.parquet"])
def test_a_missing_input_is_named_and_not_created(base_url, name):
    with pytest.raises(InputError, match=r"/no.* does not exist|no files at .*/no"):
        open_data(f"{base_url}/{name}")
    system, path = fsspec.url_to_fs(base_url)
    assert not system.ls(path)


@pytest.mark.parametrize("name", ["rows.zarr", "rows.csv.gz?signature=secret"])
def test_a_plain_web_server(tmp_path, name):
    write_rows(f"{tmp_path}/{name.partition('?')[0]}", ROWS)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            assert_array_equal(read_rows(open_data(f"{address}/{name}")), ROWS)
            with pytest.raises(InputError, match="does not exist") as caught:
                open_data(f"{address}/no-{name}")
            assert "secret" not in str(caught.value)
        finally:
            server.shutdown()


def test_a_remote_npy_raster(s3):
    cube = ROWS.reshape(10, 300, 3)
    with fsspec.open(f"{s3}/cube.npy", "wb") as file:
        np.save(file, cube)
    region = (slice(2, 5), slice(10, 20))
    assert_array_equal(read_rows(open_data(f"{s3}/cube.npy"), region), cube[region].reshape(-1, 3))


def test_a_linked_file_is_identified_by_its_target(tmp_path):
    (tmp_path / "set").mkdir()
    os.symlink(write_rows(f"{tmp_path}/real.parquet", ROWS[:5]), tmp_path / "set/link.parquet")
    before = open_data(tmp_path / "set").get_identity()
    write_rows(f"{tmp_path}/real.parquet", ROWS[:9])
    assert open_data(tmp_path / "set").get_identity() != before


def test_unsupported_inputs_and_options_are_rejected(tmp_path, monkeypatch):
    (tmp_path / "book.xlsx").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"not a Zarr store.*\.parquet"):
        open_data(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="nosuch"):
        open_data("nosuch://bucket/rows.zarr")
    for data in (
        ROWS,
        write_rows(f"{tmp_path}/rows.npy", ROWS),
        write_rows(f"{tmp_path}/rows.zarr", ROWS),
    ):
        with pytest.raises(InputError, match="--columns does not apply"):
            open_data(data, columns=["x"])
    table = write_rows(f"{tmp_path}/rows.csv", ROWS)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"daskclust\[all\]"):
        open_data(table)
