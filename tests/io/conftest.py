import pytest

from tests.data import generate_base, write_zarr


@pytest.fixture
def points(tmp_path):
    """Three blobs in a Zarr store of 12 chunks."""
    return write_zarr(tmp_path / "points.zarr", generate_base()[0], chunks=250)


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture
def patch():
    """A monkeypatch that can be undone without undoing the other fixtures' settings."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield monkeypatch
