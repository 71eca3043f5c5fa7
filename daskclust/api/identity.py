"""Fingerprint an input, so that a job resumes only if its input is unchanged."""

import zlib
from typing import Any

import numpy as np

from daskclust.core.source import HasIdentity, Source
from daskclust.io.readers.filtered import list_readers
from daskclust.io.writers.checksums import compute_json_digest, to_json_value
from daskclust.numeric.threads import split_range

_BATCH_BYTES = 8 * 2**20


def compute_identity(source: Source) -> str | None:
    """Return a digest that changes with the input or its mask, or None if that takes a read."""
    digests = list(map(_compute_reader_identity, list_readers(source)))
    return None if None in digests else "".join(filter(None, digests))


def _compute_reader_identity(source: Source) -> str | None:
    identity = source.get_identity() if isinstance(source, HasIdentity) else None
    if identity is None and source.in_memory:
        identity = _compute_checksum(source)
    description = [identity, source.shape, source.n_features, source.feature_names]
    return None if identity is None else compute_json_digest(to_json_value(description))


def _compute_checksum(source: Source) -> Any:
    trailing = tuple(slice(0, size) for size in source.shape[1:])
    slice_bytes = 8 * source.n_features * source.n_rows // max(source.shape[0], 1)
    checksum = 0
    for leading in split_range(source.shape[0], max(_BATCH_BYTES // max(slice_bytes, 1), 1)):
        for rows in source.read((leading, *trailing)):
            checksum = zlib.crc32(np.ascontiguousarray(rows).data, checksum)
    return [checksum, source.dtype.str]
