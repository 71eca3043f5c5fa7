"""Secrets in URLs never leave the process, and paths follow the platform's rules."""

import base64
import ntpath
from pathlib import PureWindowsPath
from types import SimpleNamespace
from urllib.parse import quote

import fsspec
import pandas as pd
import pytest

import daskclust as dc
from daskclust.api import paths
from daskclust.io import directory as directory_module
from daskclust.io import files, urls
from daskclust.io.directory import Directory
from daskclust.io.writers.targets import TableTarget
from tests.data import generate_base
from tests.io.writers.common import read_files, run_job
from tests.web_server import serve_directory

SEPARATORS = [" ", "@", "'", '"', "\n", "%20", "%", "::", ":", "[", "é", "\\"]
AMBIGUOUS_SEPARATORS = ["/", "?", "#", "@x/", "@x/y?z="]
PASSWORDS = [f"qzleft{text}qzright" for text in SEPARATORS + AMBIGUOUS_SEPARATORS]


def format_chain(error):
    """Return the text of an error and of all chained errors, suppressed ones included."""
    if error is None:
        return ""
    return f"{error} {error!r} {format_chain(error.__cause__)} {format_chain(error.__context__)}"


@pytest.mark.parametrize(
    "password", [*PASSWORDS, "123/qzright", "99999/qzright", "/qzright", ":qzright"]
)
@pytest.mark.parametrize("prefix", ["https://", "ftp://", "zip://a.csv::simplecache::https://"])
def test_redact_url_removes_any_password(prefix, password):
    assert (
        urls.redact_url(f"{prefix}me:{password}@example.org/a.zip") == f"{prefix}example.org/a.zip"
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://token@host/a.csv", "https://host/a.csv"),
        ("https://:12/token@host/a.csv", "https://host/a.csv"),
        ("https://me@example.org:pw@host:8080/a.csv", "https://host:8080/a.csv"),
        ("https://me:pw@host/a@2.csv?mail=a@b&sig=c d", "https://host/a@2.csv"),
        ("https://host/a.csv?token", "https://host/a.csv"),
        ("s3://key:a/b@bucket/a.csv", "s3://bucket/a.csv"),
        ("http://me:pw@[::1]:80/a.csv", "http://[::1]:80/a.csv"),
        ("http://[::1]:80/a@b/c.csv", None),
        ("https://example.org:8443/me@example.org/a.csv", None),
        ("s3://bucket/12:30/me@example.org/part-?.parquet", None),
        ("abfs://container@account.dfs.core.windows.net/a.csv", None),
        ("zip://a.csv::/home/me@example.org/a.zip", None),
        ("/data/a:b@c?d=e.csv", None),
    ],
)
def test_redact_url_keeps_everything_but_secrets(url, expected):
    assert urls.redact_url(url) == (expected or url)


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("name", ["a.csv?token=qzleft qzright", "a.zarr"])
def test_no_error_holds_a_secret(tmp_path, output_path, password, name):
    with serve_directory(tmp_path) as server:
        server.reset(lambda request: True, 403)
        url = f"{server.url.replace('://', f'://me:{password}@')}/{name}"
        with pytest.raises(dc.DaskclustError, match=r"403|Percent-encode") as as_input:
            run_job(url, output_path)
        with pytest.raises(dc.InputError) as as_output:
            run_job(generate_base(10)[0], url)
    assert "qz" not in format_chain(as_input.value) + format_chain(as_output.value)


def test_the_log_of_a_retry_holds_no_secret(tmp_path, output_path, caplog, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "http", {"retry_wait": 0})
    with serve_directory(tmp_path) as server:
        server.reset(lambda request: True, 503)
        with pytest.raises(dc.RunError, match="503"):
            run_job(
                f"{server.url.replace('://', '://me:qz pw@')}/a.csv?token=qzleft qzright",
                output_path,
            )
    assert "retrying" in caplog.text
    assert "qz" not in caplog.text and base64.b64encode(b"me:qz pw").decode() not in caplog.text


def test_a_secret_that_a_library_quotes_outside_a_url_is_removed(s3, output_path):
    with pytest.raises(dc.DaskclustError, match="Invalid bucket name") as raised:
        run_job(f"s3://key:{quote('qzleft/qzright', safe='')}@bucket/a.parquet", output_path)
    assert "qz" not in format_chain(raised.value)


def test_no_written_file_holds_a_secret(tmp_path, capfd):
    pd.DataFrame(generate_base(20)[0], columns=list("abcd")).to_parquet(tmp_path / "a.parquet")
    directory = tmp_path / "written"
    with serve_directory(tmp_path) as server:
        base_url = server.url.replace("://", "://me:qzleft @'qzright@")
        url = f"{base_url}/a.parquet?token=qzleft qzright"
        summary = run_job(url, directory / "out.zarr", report=directory / "report.html")
    assert summary["input"] == f"{server.url}/a.parquet" and summary["rows"] == 60
    written = b"".join(read_files(directory).values()) + "".join(capfd.readouterr()).encode()
    assert b"qzleft" not in written and b"qzright" not in written


@pytest.fixture
def windows_paths(monkeypatch):
    """Apply Windows rules to the path arithmetic, which does not touch the disk."""
    monkeypatch.setattr(directory_module, "Path", PureWindowsPath)
    monkeypatch.setattr(paths, "PurePath", PureWindowsPath)
    monkeypatch.setattr(urls, "os", SimpleNamespace(path=ntpath, fspath=str))


@pytest.mark.parametrize("directory", ["C:\\data\\", "C:\\", "\\\\server\\share\\"])
def test_the_staging_path_on_windows(windows_paths, directory):
    staging = TableTarget(Directory(f"{directory}out.csv")).staging
    assert (staging / "a/b").url == rf"{directory}.out.csv.daskclust-unfinished\a\b"


def test_file_urls_and_globs_on_windows(windows_paths):
    assert urls.resolve_location("file:///C:/data/a.csv") == r"C:\data\a.csv"
    assert files._split_glob(Directory(r"C:\data\*\a.csv").locate()[1]) == (
        "C:/data",
        ["*", "a.csv"],
    )
    assert files._split_glob(Directory(r"C:\*.csv").locate()[1]) == ("C:/", ["*.csv"])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (r"C:\data", r"c:\DATA\out.zarr", True),
        (r"C:\data\*.csv", r"C:\data\out.csv", True),
        (r"C:\data\*.csv", r"C:\data\labels\out.csv", False),
        (r"C:\data", r"D:\data\out.zarr", False),
    ],
)
def test_overlapping_paths_on_windows(windows_paths, first, second, expected):
    assert paths._are_overlapping(Directory(first), Directory(second)) == expected
