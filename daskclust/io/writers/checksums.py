"""Conversion to strict JSON, and checksums of JSON and of arrays."""

import hashlib
import json
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from daskclust.core.model import Array


def to_json_value(value: Any) -> Any:
    """Convert `value` to strict JSON. A float that is not finite becomes {"float": text}."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value if value is None or isinstance(value, str | int | float) else str(value)


def restore_floats(value: Any) -> Any:
    """Invert the encoding of floats by `to_json_value`."""
    if isinstance(value, dict):
        if set(value) == {"float"}:
            return float(value["float"])
        return {key: restore_floats(item) for key, item in value.items()}
    return [restore_floats(item) for item in value] if isinstance(value, list) else value


def compute_json_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def add_checksum(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return `content` as strict JSON, with its digest under "checksum"."""
    content = to_json_value(content)
    return {**content, "checksum": compute_json_digest(content)}


def verify_checksum(content: Mapping[str, Any]) -> dict[str, Any]:
    payload = {key: value for key, value in content.items() if key != "checksum"}
    if compute_json_digest(payload) != content["checksum"]:
        raise ValueError("its manifest does not match its checksum")
    return payload


def compute_crc32(values: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
