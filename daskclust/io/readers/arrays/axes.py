"""Dimension names from an array's metadata, and the selection of its feature axis."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

from daskclust.core.errors import InputError
from daskclust.core.selection import Selection

_MIN_AMBIGUOUS_RATIO = 10  # of the last axis's length to the first's
_FEATURE_DIMS = ("band", "channel", "feature", "variable")
# Written by xarray and GDAL, kerchunk, funlib, and N5 tools or tifffile.
_NAME_KEYS = ("_ARRAY_DIMENSIONS", "DIMENSION_LABELS", "axis_names", "axes")


class AmbiguousAxisError(InputError):
    """The shape suggests that the features are on the first axis, but no metadata confirms it."""

    shape: tuple[int, ...] = ()


def check_rank(shape: tuple[int, ...], name: str, selection: Selection) -> None:
    if not shape and selection.feature_dims == ():
        raise InputError("It is a single value. Expected one value per row.")
    if len(shape) < 2 and selection.feature_dims != ():
        raise InputError(
            f"{name} is {len(shape)}-D, but must have rows and columns. "
            "Reshape your data to (rows, 1) if it has one column."
        )


def parse_axis_index(feature_dim: Any) -> int | None:
    """Return `feature_dim` as an index, or None if it is not an integer or the text of one."""
    text = str(feature_dim) if isinstance(feature_dim, Integral | str) else ""
    return int(text) if re.fullmatch(r"[+-]?\d+", text) else None


def has_axis_index(selection: Selection) -> bool:
    return any(parse_axis_index(dim) is not None for dim in selection.feature_dims or ())


def select_feature_axis(shape: tuple[int, ...], feature_dim: str | int | None) -> int:
    """Return the non-negative index that `feature_dim` gives, or by default the last."""
    axis_count = len(shape)
    if feature_dim is None:
        if axis_count >= 3 and 0 < _MIN_AMBIGUOUS_RATIO * shape[0] < shape[-1]:
            error = AmbiguousAxisError(
                f"The input has shape {shape} and no metadata that names its feature axis. Pass "
                f"feature_dim=0 (--feature-dim 0) for {shape[0]:,} features on the first axis, or "
                f"feature_dim=-1 for {shape[-1]:,} on the last. Or pass an "
                "xarray.DataArray whose feature dimension is named 'band'."
            )
            error.shape = shape
            raise error
        return axis_count - 1
    index = parse_axis_index(feature_dim)
    if index is None or not -axis_count <= index < axis_count:
        raise InputError(
            f"feature_dim={feature_dim!r} (--feature-dim) is not an axis of the input, which has "
            f"shape {shape}. Expected an index from {-axis_count} to {axis_count - 1}."
        )
    return index % axis_count


def select_feature_axes(shape: tuple[int, ...], selection: Selection) -> tuple[int, ...]:
    """Return the non-negative indices of the feature axes of an array without dimension names."""
    dims = selection.feature_dims
    indices = tuple(select_feature_axis(shape, x) for x in ((None,) if dims is None else dims))
    check_distinct_dims(indices, selection)
    if len(indices) == len(shape):
        raise InputError(
            f"feature_dim={selection.feature_dim!r} names every axis of the input, which has shape "
            f"{shape}, so it is a single row."
        )
    return indices


def check_distinct_dims(dims: Sequence[Any], selection: Selection) -> None:
    if len(set(dims)) < len(dims):
        raise InputError(f"feature_dim={selection.feature_dim!r} names a dimension twice.")


def move_axes_last[Values](array: Values, indices: Sequence[int]) -> Values:
    """Return a view of a NumPy or Dask array, or `array` itself if these axes are last."""
    values: Any = array
    order = [*(axis for axis in range(values.ndim) if axis not in indices), *indices]
    return array if order == sorted(order) else values.transpose(order)


def is_generated_dim(dim: str) -> bool:
    return re.fullmatch(r"row|dim_\d+", dim) is not None


def find_feature_dims(dims: Sequence[str]) -> list[str]:
    """Return the dimensions whose names identify them as feature dimensions."""
    is_image = {"x", "y"} <= {dim.lower() for dim in dims}
    return [
        dim
        for dim in dims
        if dim.lower().removesuffix("s") in _FEATURE_DIMS
        or (is_image and dim.lower() in ("c", "c^"))
    ]


def fill_dimension_names(names: Sequence[Any]) -> tuple[str, ...]:
    """Return `names` with a generated name substituted for each empty or repeated one."""
    generated = [f"dim_{axis}" for axis in range(len(names))]
    if 0 < len(names) <= 2:
        generated[0] = "row"
    return tuple(
        str(name) if name and name not in names[:axis] else generated[axis]
        for axis, name in enumerate(names)
    )


def is_last_dim_generated(dims: Sequence[str]) -> bool:
    return bool(dims) and dims[-1] == f"dim_{len(dims) - 1}"


def read_dimension_names(attrs: Mapping[str, Any], shape: tuple[int, ...]) -> list[Any] | None:
    """Return one name per axis from the first attribute that has them, or None."""
    for key in _NAME_KEYS:
        names = _parse_names(attrs.get(key))
        if len(names) == len(shape) > 0:
            return _reorder_n5_axes(names, shape) if key == "axes" else names
    with suppress(KeyError, TypeError, ValueError):  # ilastik and vigra
        names = [str(axis["key"]) for axis in json.loads(attrs["axistags"])["axes"]]
        return names if len(names) == len(shape) else None
    return None


def _parse_names(value: Any) -> list[Any]:
    if isinstance(value, str):
        return list(value) if value.isalpha() and len(set(value)) == len(value) else []
    is_list = isinstance(value, list | tuple) and all(isinstance(x, str | None) for x in value)
    return list(value) if is_list else []


def _reorder_n5_axes(names: list[Any], shape: tuple[int, ...]) -> list[Any]:
    """Reverse names that N5 lists fastest axis first: x before y, and c on a shorter axis."""
    dims = [dim.lower() for dim in fill_dimension_names(names)]
    feature_dims = find_feature_dims(dims)
    if feature_dims and {"x", "y"} <= set(dims) and dims.index("x") < dims.index("y"):
        axis = dims.index(feature_dims[0])
        if shape[-1 - axis] < shape[axis]:
            return names[::-1]
    return names
