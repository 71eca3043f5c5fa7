"""A raster result as GDAL reads it, and the detection of corrupt and lost chunks."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_array_equal
from rasterio.crs import CRS

import daskclust as dc
from daskclust.io.writers.group import open_group
from daskclust.io.writers.result import Result
from daskclust.io.writers.sink import ResultSink
from tests.data import generate_base, write_zarr
from tests.io.writers.common import read_labels, record_writes, run_job

WKT = CRS.from_epsg(32633).to_wkt()
TRANSFORM = (10.0, 0.0, 5e5, 0.0, -20.0, 5e6)
CENTERS = {"y": 5e6 - 20 * (np.arange(50) + 0.5), "x": 5e5 + 10 * (np.arange(60) + 0.5)}
MAPPING = {"spatial_ref": ((), 0, {"crs_wkt": WKT, "GeoTransform": "5e5 10 0 5e6 0 -20"})}


def create_raster(coordinates, attrs):
    values = generate_base()[0].reshape(50, 60, 4)
    values[:10, :27] = np.nan
    return xr.DataArray(values, coordinates, ("y", "x", "band"), attrs=attrs)


@pytest.mark.parametrize(
    ("coordinates", "attrs"),
    [
        (CENTERS | MAPPING, {"grid_mapping": "spatial_ref"}),
        (CENTERS | MAPPING | {"line": ("y", list(map(str, range(50))))}, {}),
        (MAPPING, {"grid_mapping": "spatial_ref"}),
        (CENTERS, {"crs": "+init=epsg:32633"}),
        (CENTERS, {"_CRS": {"wkt": WKT}}),
        ({}, {"crs": CRS.from_epsg(32633), "transform": TRANSFORM}),
        ({}, {"proj:code": "EPSG:32633", "spatial:transform": list(TRANSFORM)}),
    ],
)
def test_rasterio_reads_labels_nodata_and_georeference(output_path, coordinates, attrs):
    run_job(create_raster(coordinates, attrs), output_path)
    labels = xr.open_zarr(output_path)["labels"]
    assert labels.dtype == np.int32
    for path in (output_path / "labels", f'ZARR:"{output_path}":/labels'):
        with rasterio.open(path) as dataset:
            assert dataset.crs.to_epsg() == 32633
            assert tuple(dataset.transform)[:6] == TRANSFORM
            band = dataset.read(1, masked=True)
        assert_array_equal(band.data, labels)
        assert band.mask.sum() == band.mask[:10, :27].sum() == 270


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_rasterio_reads_the_other_arrays(output_path):
    latitudes = np.linspace(0, 1, 3000).reshape(50, 60)
    raster = create_raster(CENTERS | {"lat": (("y", "x"), latitudes)}, {})
    run_job(raster, output_path, method="fcm", distances=True, memberships=True)
    for name in ("distances", "memberships", "lat", "x"):
        expected = open_group(output_path, "result").open_array(name)[...]
        with rasterio.open(output_path / name) as dataset:
            values = dataset.read(masked=True).reshape(expected.shape)
        assert_array_equal(values.data, expected)
        assert_array_equal(np.ma.getmaskarray(values), np.isnan(expected))


def test_no_flipped_bit_changes_a_label(output_path):
    rows = generate_base(30)[0]
    run_job(np.random.default_rng(0).permutation(rows), output_path)
    labels, path = Result(output_path).labels, output_path / "labels" / "c" / "0"
    expected, content = labels[...], path.read_bytes()
    error_count = 0
    for bit in range(8 * len(content)):
        corrupt = bytearray(content)
        corrupt[bit // 8] ^= 1 << bit % 8
        path.write_bytes(corrupt)
        try:
            actual = labels[...]
        except RuntimeError, ValueError, MemoryError:
            error_count += 1
        else:
            assert_array_equal(actual, expected)  # an unused bit of a header
    assert error_count > 7 * len(content)


def test_a_lost_chunk_is_not_read_as_missing_rows(points, output_path):
    run_job(points, output_path)
    labels = Result(output_path).labels
    (output_path / "labels" / "c" / "3").unlink()
    with pytest.raises(ValueError, match="c/3"):
        labels[...]
    with pytest.raises(dc.InputError, match="11 of its 12 chunks"):
        _ = Result(output_path).labels


def test_resume_rewrites_a_lost_block_of_missing_rows(tmp_path, output_path, patch):
    rows = generate_base()[0]
    rows[:500] = np.nan
    points = write_zarr(tmp_path / "points.zarr", rows, chunks=250)
    write_block = ResultSink.write

    def write_first_blocks(sink, block, *arguments):
        if block.index < 2:
            write_block(sink, block, *arguments)

    patch.setattr(ResultSink, "write", write_first_blocks)
    with pytest.raises(dc.RunError):
        run_job(points, output_path)
    (lost_chunk,) = output_path.rglob("labels/c/1")
    lost_chunk.unlink()
    written = record_writes(patch)
    assert run_job(points, output_path)["resumed"]
    assert sorted(written) == list(range(1, 12))
    assert_array_equal(Result(output_path).labels[...] == -2, np.arange(3000) < 500)
    run_job(points, tmp_path / "fresh.zarr")
    assert_array_equal(read_labels(output_path), read_labels(tmp_path / "fresh.zarr"))
