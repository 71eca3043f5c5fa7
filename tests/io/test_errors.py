"""A failed request is a RunError and corrupt content an InputError, on any file system."""

import gzip

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

import daskclust as dc
from daskclust.io.errors import translate_fetch_errors, translate_read_errors
from daskclust.io.files import find_files


class CustomFileSystem(MemoryFileSystem):
    """A back end whose error types daskclust does not know."""

    protocol = "custom"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("custom://"))

    def _open(self, path, mode="rb", **settings):
        return AbstractBufferedFile(self, path, mode)

    def cat_file(self, path, start=None, end=None, **settings):
        return self.store[path].getvalue()[start:end]


@pytest.fixture
def url(monkeypatch):
    """The URL of a truncated gzip file."""
    fsspec.register_implementation("custom", CustomFileSystem)
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    MemoryFileSystem().pipe_file("/rows.csv.gz", gzip.compress(b"1,2\n" * 100)[:-12])
    return "custom://rows.csv.gz"


def read_content(url, translate_errors):
    files = find_files(url)
    with translate_errors(url), files.stream(0) as file:
        return file.read()


@pytest.mark.parametrize("translate_errors", [translate_read_errors, translate_fetch_errors])
@pytest.mark.parametrize("error_type", [ValueError, OSError, RuntimeError])
@pytest.mark.parametrize("method", ["info", "_open", "cat_file"])
def test_any_error_of_a_file_system_call_is_a_run_error(
    url, monkeypatch, method, error_type, translate_errors
):
    def raise_error(*args, **kwargs):
        raise error_type("server busy")

    monkeypatch.setattr(CustomFileSystem, method, raise_error)
    with pytest.raises(dc.RunError, match="server busy"):
        read_content(url, translate_errors)


@pytest.mark.parametrize("translate_errors", [translate_read_errors, translate_fetch_errors])
def test_an_error_of_a_decoder_is_an_input_error(url, translate_errors):
    with pytest.raises(dc.InputError, match="corrupt"):
        read_content(url, translate_errors)
