"""Packed and missing values, as the netCDF User Guide and raster libraries declare them."""

import base64
import math
import struct
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from daskclust.core.errors import ClusterWarning, InputError
from daskclust.core.model import Array
from daskclust.io.readers.arrays.dtypes import get_native_dtype

_NODATA_KEYS = ("_FillValue", "missing_value", "nodata", "nodatavals")
_RANGE_KEYS = ("valid_range", "valid_min", "valid_max")
_DURATION_UNITS = ("days", "hours", "minutes", "seconds", "milliseconds", "microseconds")
NAT = np.iinfo(np.int64).min
_UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Packing:
    """Stored values become `value * scale + offset`, or NaN where they are missing.

    `nodata`, `valid_range` and `band_nodata` are in the units of the stored values.
    """

    stored: np.dtype[Any]
    nodata: tuple[Any, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    valid_range: tuple[Any, Any] = _UNBOUNDED
    band_nodata: tuple[float, ...] = ()  # NaN for a band without one
    repacking: Packing | None = None  # inverted first, if xarray unpacked with the wrong sign

    @property
    def is_scaled(self) -> bool:
        return self.scale != 1 or self.offset != 0

    @property
    def is_bounded(self) -> bool:
        return self.valid_range != _UNBOUNDED

    @property
    def is_masked(self) -> bool:
        return bool(self.nodata or self.band_nodata or self.is_bounded or self.repacking)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of unpacked values."""
        if self.is_scaled:
            return np.dtype(np.float64)
        return np.result_type(self.stored, np.float32) if self.is_masked else self.stored

    def is_noop(self, dtype: np.dtype[Any]) -> bool:
        """Return whether `unpack` returns values of `dtype` unchanged."""
        return not (self.is_scaled or self.is_masked) and self.stored == dtype

    def unpack(self, values: Array, band_nodata: Array | None = None) -> Array:
        """Unpack `values`. `band_nodata` has the value for each of their bands, and broadcasts."""
        masks = []
        if self.repacking is not None:
            masks.append(np.isnan(values))
            codes = (np.nan_to_num(values) - self.repacking.offset) / self.repacking.scale
            values = np.rint(codes).astype(np.int64)
        values = values.astype(self.stored, copy=False)
        if not (self.is_scaled or self.is_masked):
            return values
        unpacked = values.astype(self.dtype)
        if self.is_scaled:
            unpacked *= self.scale
            unpacked += self.offset
        if self.is_bounded:
            masks += [values < self.valid_range[0], values > self.valid_range[1]]
        if band_nodata is not None:
            masks.append(values == band_nodata)
        for mask in chain(masks, (values == nodata for nodata in self.nodata)):
            np.copyto(unpacked, np.nan, where=mask)
        return unpacked


def parse_packing(
    attrs: Mapping[str, Any], dtype: np.dtype[Any], name: str, band_nodata: Sequence[Any] = ()
) -> Packing:
    """Parse the attributes of a variable whose values, of type `dtype`, are as stored."""
    dtype = get_native_dtype(dtype)
    try:
        numbers = {key: _parse_numbers(attrs.get(key)) for key in (*_NODATA_KEYS, *_RANGE_KEYS)}
        band_numbers = [(_parse_numbers(value) or [math.nan])[0] for value in band_nodata]
        scale = np.asarray(attrs.get("scale_factor", 1), np.float64).item()
        offset = np.asarray(attrs.get("add_offset", 0), np.float64).item()
    except (TypeError, ValueError, struct.error) as error:
        raise InputError(
            f"The scale_factor, add_offset, nodata or valid range attribute of {name} is not a "
            f"number ({error}). Correct or remove it."
        ) from error
    bounds = numbers["valid_range"] or [
        *(numbers["valid_min"] or [-math.inf]),
        *(numbers["valid_max"] or [math.inf]),
    ]
    if len(bounds) != 2:
        raise InputError(
            f"The valid range of {name} is {bounds}. Expected a minimum and a maximum."
        )
    packing = Packing(_get_stored_dtype(attrs, dtype, bounds), scale=scale, offset=offset)
    nodata = [number for key in _NODATA_KEYS for number in numbers[key]]
    if dtype == np.int64 and (is_time(attrs) or str(attrs.get("units")) in _DURATION_UNITS):
        nodata.append(NAT)
    cast = [cast_nodata(number, dtype, packing.stored) for number in nodata]
    band_cast = [cast_nodata(number, dtype, packing.stored) for number in band_numbers]
    return replace(
        packing,
        nodata=tuple(dict.fromkeys(value for value in cast if value is not None)),
        valid_range=_cast_range(bounds, dtype, packing, name),
        band_nodata=tuple(math.nan if value is None else float(value) for value in band_cast),
    )


def parse_coordinate_packing(attrs: Mapping[str, Any], dtype: np.dtype[Any], name: str) -> Packing:
    """Parse the packing of a coordinate, to which a valid range does not apply."""
    ignored = (*_RANGE_KEYS, "units")
    return parse_packing({k: x for k, x in attrs.items() if k not in ignored}, dtype, name)


def parse_decoded_packing(
    attrs: Mapping[str, Any],
    encoding: Mapping[str, Any],
    dtype: np.dtype[Any],
    name: str,
    band_nodata: Sequence[Any] = (),
) -> Packing:
    """Parse the attributes of an xarray variable, which may have been unpacked already.

    xarray moves the attributes that it applies to `encoding`. The others stay in `attrs`, in the
    units of the stored values.
    """
    dtype = get_native_dtype(dtype)
    applied = {k: encoding[k] for k in ("scale_factor", "add_offset", "_Unsigned") if k in encoding}
    if {"scale_factor", "add_offset"} & set(attrs) or not (applied or "dtype" in encoding):
        if dtype.kind == "f" and "dtype" not in encoding:
            attrs = _drop_packed_range(attrs, name)
        return parse_packing(attrs, dtype, name, band_nodata)
    file_dtype = np.dtype(encoding.get("dtype", np.int64))
    if not applied and (dtype.kind != "f" or file_dtype.kind not in "iu"):
        return parse_packing(attrs, dtype, name, band_nodata)
    if "_Unsigned" in applied:  # xarray converts the sign of _FillValue alone
        applied["missing_value"] = encoding.get("missing_value")
    packing = parse_packing({**attrs, **applied}, file_dtype, name, band_nodata)
    decoded_kind = {"true": "u", "false": "i"}.get(str(applied.get("_Unsigned")), file_dtype.kind)
    if file_dtype.kind in "iu" and packing.stored.kind != decoded_kind:
        return replace(packing, repacking=packing)

    def decode(stored_values: Sequence[Any]) -> list[Any]:
        # xarray's own arithmetic, so that the results equal the unpacked values bit for bit.
        values = np.array(stored_values, dtype if dtype.kind == "f" else np.float64)
        scale, offset = applied.get("scale_factor", 1), applied.get("add_offset", 0)
        with np.errstate(over="ignore"):
            values *= scale if isinstance(scale, np.generic) else packing.scale
            values += offset if isinstance(offset, np.generic) else packing.offset
        return list(values)

    return Packing(
        dtype,
        nodata=tuple(decode(packing.nodata)),
        valid_range=tuple(sorted(decode(packing.valid_range))),
        band_nodata=tuple(map(float, decode(packing.band_nodata))),
    )


def replace_nodata(attrs: Mapping[str, Any], dtype: np.dtype[Any], nodata: float) -> dict[str, Any]:
    """Return attributes that declare the same stored type as `attrs`, and only this `nodata`."""
    ignored = (*_NODATA_KEYS, "units", *_RANGE_KEYS * (dtype.kind == "f"))
    return {key: x for key, x in attrs.items() if key not in ignored} | {"nodata": nodata}


def is_time(attrs: Mapping[str, Any]) -> bool:
    """Return whether the attributes declare numbers that xarray decodes to dates or durations."""
    return " since " in str(attrs.get("units")) or str(attrs.get("dtype")).startswith("timedelta")


def _drop_packed_range(attrs: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    """Warn of an integer valid range on floats. Drop it if its type is short, as when packed.

    An xarray operation keeps the range, but drops the scale_factor that defines its units.
    """
    dtypes = [np.asarray(attrs[key]).dtype for key in _RANGE_KEYS if key in attrs]
    if not (item_sizes := [dtype.itemsize for dtype in dtypes if dtype.kind in "iu"]):
        return attrs
    is_packed = min(item_sizes) < 8
    warnings.warn(
        f"{name} holds floats, but its valid range is integers, which may be in the packed units "
        f"of a file. The range is {'ignored' if is_packed else 'applied to the floats'}. Delete "
        "valid_range, valid_min and valid_max, or give them as floats in the array's units.",
        ClusterWarning,
        stacklevel=2,
    )
    return {key: x for key, x in attrs.items() if not (is_packed and key in _RANGE_KEYS)}


def _parse_numbers(value: Any) -> list[float]:
    """Return an attribute's numbers. Integers stay `int`, since the type determines the units."""
    numbers: list[float] = []
    for item in np.ravel(value).tolist():
        if isinstance(item, str) and item.endswith("="):  # xarray's float in Zarr format 3
            numbers += struct.unpack("<d", base64.b64decode(item))
        elif isinstance(item, str):
            tokens = item.strip("[](){}").replace(",", " ").split()
            numbers += [int(x) if x.lstrip("+-").isdigit() else float(x) for x in tokens]
        elif item is not None:
            numbers.append(item if isinstance(item, int) else float(item))
    return numbers


def _get_stored_dtype(
    attrs: Mapping[str, Any], dtype: np.dtype[Any], bounds: Sequence[float]
) -> np.dtype[Any]:
    """Return `dtype` with the signedness that the attributes declare."""
    if dtype.kind not in "iu":
        return dtype
    kind = {"true": "u", "false": "i"}.get(str(attrs.get("_Unsigned")).lower())
    # The netCDF User Guide's older way to declare unsigned bytes.
    is_byte_range = isinstance(bounds[1], int) and bounds[0] >= 0 and 127 < bounds[1] <= 255
    if kind is None and dtype == np.int8 and is_byte_range:
        kind = "u"
    return np.dtype(f"{kind or dtype.kind}{dtype.itemsize}")


def _convert_sign(number: float, dtype: np.dtype[Any], stored: np.dtype[Any]) -> float:
    """Reinterpret an integer in the range of `dtype` as `stored`, which may differ in sign."""
    if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max and not number % 1:
        return int(np.array(int(number), dtype).astype(stored))
    return number


def cast_nodata(number: float, dtype: np.dtype[Any], stored: np.dtype[Any]) -> Any:
    """Return `number` as a `stored` scalar, or None if no finite stored value can equal it."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            rounded = dtype.type(number)
        return rounded if np.isfinite(rounded) and bool(rounded) == bool(number) else None
    if dtype.kind == "b":
        return None
    number = _convert_sign(number, dtype, stored)
    is_representable = np.iinfo(stored).min <= number <= np.iinfo(stored).max and not number % 1
    return stored.type(int(number)) if is_representable else None


def _cast_range(
    bounds: Sequence[float], dtype: np.dtype[Any], packing: Packing, name: str
) -> tuple[Any, Any]:
    """Return the valid range in stored units. Float bounds on packed integers are unpacked."""
    result: list[Any] = list(_UNBOUNDED)
    for side, bound in enumerate(bounds):
        if dtype.kind == "b" or not math.isfinite(bound):
            continue
        if dtype.kind == "f":
            with np.errstate(over="ignore"):
                result[side] = dtype.type(bound)
        elif isinstance(bound, int):
            result[side] = _convert_sign(bound, dtype, packing.stored)
        elif packing.scale:
            # The attributes are often float32, so a bound can miss its integer by their rounding.
            code = (bound - packing.offset) / packing.scale
            tolerance = 2**-22 * (abs(bound) + abs(packing.offset)) / abs(packing.scale)
            is_integer = math.isfinite(code) and abs(code - round(code)) <= tolerance
            result[side if packing.scale > 0 else 1 - side] = round(code) if is_integer else code
    if result[0] > result[1]:
        raise InputError(
            f"The valid range of {name} is {list(bounds)}, which excludes every {packing.stored} "
            "value. Correct or remove valid_range, valid_min, valid_max or _Unsigned."
        )
    return result[0], result[1]
