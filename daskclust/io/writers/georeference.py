"""Convert a raster's CRS and affine transform to the forms that GDAL reads from a Zarr array."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from daskclust.core.source import Coordinate, GridMetadata

_CRS_KEYS = ("crs_wkt", "spatial_ref", "proj:code", "epsg", "crs")
_TRANSFORM_KEYS = ("spatial:transform", "proj:transform", "transform")
_EPSG_CODE = re.compile(r"(?:(?:\+init=)?epsg:|.*/def/crs/epsg/0/)?(\d+)", re.IGNORECASE)
_WKT_START = re.compile(r"\s*[A-Z_]+\[")


def add_georeference(metadata: GridMetadata, shape: tuple[int, ...]) -> GridMetadata:
    """Return `metadata` with a `proj:*` CRS attribute, and with coordinates for its transform.

    GDAL resolves `grid_mapping` only if it opens an array through its group, and derives the
    transform from the coordinates alone.
    """
    attrs = {**metadata.attrs, **_get_grid_mapping_attrs(metadata)}
    coordinates = {**_build_coordinates(metadata, shape, attrs), **metadata.coordinates}
    return GridMetadata(metadata.dims, coordinates, {**metadata.attrs, **_build_crs_attrs(attrs)})


def _get_grid_mapping_attrs(metadata: GridMetadata) -> Mapping[str, Any]:
    name = str(metadata.attrs.get("grid_mapping", "")).partition(":")[0]
    if name in metadata.coordinates:
        return metadata.coordinates[name].attrs
    # rioxarray and odc-geo also accept a scalar CRS coordinate that no attribute refers to.
    scalars = [x.attrs for x in metadata.coordinates.values() if not x.dims]
    return next((attrs for attrs in scalars if {"crs_wkt", "spatial_ref"} & set(attrs)), {})


def _build_crs_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    if attrs.get("proj:epsg") or attrs.get("proj:wkt2"):
        return {}
    for text in (str(attrs[key]) for key in _CRS_KEYS if key in attrs):
        if match := _EPSG_CODE.fullmatch(text):
            return {"proj:epsg": int(match[1])}
        if _WKT_START.match(text):
            return {"proj:wkt2": text}
    return {}


def _build_coordinates(
    metadata: GridMetadata, shape: tuple[int, ...], attrs: Mapping[str, Any]
) -> dict[str, Coordinate]:
    """Return the pixel centres of an unrotated transform, unless `metadata` has them."""
    sizes = dict(zip(metadata.dims, shape, strict=True))
    names = {dim.lower(): dim for dim in metadata.dims}
    default_dims = (names["y"], names["x"]) if {"y", "x"} <= set(names) else metadata.dims[-2:]
    dims = [dim for dim in attrs.get("spatial:dimensions", default_dims) if dim in sizes]
    try:
        transform = next((attrs[key] for key in _TRANSFORM_KEYS if key in attrs), ())
        if "GeoTransform" in attrs:  # GDAL's order puts each origin before its row of the matrix
            c, a, b, f, d, e = str(attrs["GeoTransform"]).split()
            transform = a, b, c, d, e, f
        x_step, x_shear, x_origin, y_shear, y_step, y_origin = map(float, tuple(transform)[:6])
    except TypeError, ValueError:  # absent, or an attribute with another meaning
        return {}
    if x_shear or y_shear or len(dims) != 2 or set(dims) & set(metadata.coordinates):
        return {}
    offset = 0.0 if attrs.get("spatial:registration") == "node" else 0.5
    axes = zip(dims, (y_origin, x_origin), (y_step, x_step), strict=True)
    return {
        dim: Coordinate((dim,), origin + step * (offset + np.arange(sizes[dim])), {})
        for dim, origin, step in axes
    }
