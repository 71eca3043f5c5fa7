"""Recognize vector encodings that are not decoded, so that their columns are errors."""

import ast
import base64
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from daskclust.core.model import Array
from daskclust.io.readers.tables.cells import is_empty, is_float, is_number
from daskclust.io.readers.tables.vectors import is_vector_text, remove_wrappers, scan_cells

_INSPECTED_CELLS = 32
_MIN_FLOAT_LENGTH = 3  # of a list in a struct; a pair is a coordinate or a range
_MIN_LENGTH = 8  # of an integer list in a struct, or of a struct of numbers
_MIN_PACKED_BYTES = 12
_MIN_PACKED_BYTES_OF_SMALL_TYPES = 32
_MIN_BASE64_ALPHABET = 24  # digits and DNA sequences use fewer characters

_SPARSE_TEXT = re.compile(
    r"<[^>]*sparse (matrix|array)|SparseVector\(|\(\d+, \d+\)\t"  # SciPy, PySpark
    r"|\(\d+, ?\[[\d, ]*\], ?\[|\{(\d+:[^,}]+,?)*\}/\d+$"  # Spark, pgvector
    r"|(\d+:-?\d*\.\d+\S*( |$)){3}"  # LIBSVM
)
_OBJECT_REPR = re.compile(
    r"\n(Name: .*)?(Length: \d+, )?dtype: (?i:float|u?int|bool)\w*$"  # pandas
    r"|^shape: \(\d+,\)\nSeries: .*\[[fiu]\d+\]|^<xarray\.DataArray|^array\('\w', \["
)
_EMBEDDED_LIST = re.compile(r"\[(\s*-?\d+\.\d*([eE][+-]?\d+)?[\s,]){8}")
_NUMBERED_KEY = re.compile(r"(\D*)\d+")
_FLOAT_TEXT = re.compile(r"-?\d*\.\d+([eE][+-]?\d+)?")
_BASE64 = re.compile(r"[\w+/\n-]{16,}={0,2}\n?", re.ASCII)
_FROM_URL_SAFE = str.maketrans("-_", "+/")
_BIT_STRING = re.compile(r"(?=.*1.*1)[01]{32,}")
_HEX = re.compile(r"(?:\\x|0x)?((?:[0-9a-fA-F]{2})+)")
_PRINTABLE = re.compile(rb"[\t\n\r -~]*")
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"BM", b"RIFF", b"II*\0", b"MM\0*")


def detect_unsupported_encoding(cells: Sequence[Any]) -> str | None:
    """Return a description of the vector encoding of `cells`, or None if they show none."""
    cells = cells[:_INSPECTED_CELLS]
    if _select_majority(cells, _is_sparse):
        return "sparse vectors"
    if _select_majority(cells, _OBJECT_REPR.search, str):
        return "Series or array objects that were converted to text"
    if len(set(map(len, _select_majority(cells, _BIT_STRING.fullmatch, str)))) == 1:
        return "vectors as strings of bits"
    cells = [_parse_literal(cell) for cell in cells]
    if _is_vector_field([x.decode() for x in _select_majority(cells, _PRINTABLE.fullmatch, bytes)]):
        return "vectors as text in a binary column"
    if _select_majority(cells, _is_wrapped_floats):
        return "vectors as lists of structs"
    if _select_majority(cells, _is_float_strings):
        return "vectors as lists of strings"
    structs = _select_majority([_convert_struct(cell) for cell in cells], bool)
    if structs and _has_vector(structs):
        return "vectors inside structs or maps"
    if _select_majority(cells, lambda x: _EMBEDDED_LIST.search(x) and not is_vector_text(x), str):
        return "vectors inside other text"
    buffers = _decode_buffers(cells)
    if 2 * len(buffers) > len(cells) and _is_packed_vector(buffers):
        return "vectors as packed binary or base64"
    return None


def _select_majority(cells: Sequence[Any], test: Callable[[Any], Any], cls: type = object) -> Any:
    """Return the cells of type `cls` that pass `test` if they are more than half, or else []."""
    selected = [cell for cell in cells if isinstance(cell, cls) and test(cell)]
    return selected if 2 * len(selected) > len(cells) else []


def _is_sparse(cell: Any) -> bool:
    if isinstance(cell, str):
        return _SPARSE_TEXT.match(cell.lstrip()) is not None
    return hasattr(cell, "nnz") or hasattr(cell, "toArray")


def _parse_literal(cell: Any) -> Any:
    """Parse the JSON or repr of a dict, a list of containers or strings, or bytes."""
    if not (isinstance(cell, str) and re.match(r"""\{[^:]*:|\[\s*[({"']|b['"]""", cell)):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore", category=SyntaxWarning),
    ):
        return ast.literal_eval(remove_wrappers(cell))
    return cell


def _get_items(cell: Any) -> list[Any]:
    is_object_array = isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "OU"
    return list(cell) if isinstance(cell, list | tuple) or is_object_array else []


def _is_float_strings(cell: Any) -> bool:
    items = _get_items(cell)
    return len(items) > _MIN_FLOAT_LENGTH and all(
        isinstance(item, str) and _FLOAT_TEXT.fullmatch(item) for item in items
    )


def _is_wrapped_floats(cell: Any) -> bool:
    """Return whether `cell` is a list of structs of one float, as some Parquet writers store it."""
    items = _get_items(cell)
    return len(items) >= _MIN_FLOAT_LENGTH and all(
        isinstance(item, Mapping) and len(item) == 1 and is_float(*item.values()) for item in items
    )


def _convert_struct(cell: Any) -> Mapping[Any, Any] | None:
    """Return a struct or map as a Mapping. pandas holds an Arrow map as a list of pairs."""
    if isinstance(cell, Mapping):
        return cell
    items = _get_items(cell)
    pairs = [tuple(item.values()) if isinstance(item, dict) else item for item in items]
    if all(isinstance(x, tuple) and len(x) == 2 and isinstance(x[0], int | str) for x in pairs):
        return dict(pairs)
    return items[0] if isinstance(items[0], Mapping) else None


def _has_vector(structs: Sequence[Mapping[Any, Any]]) -> bool:
    values = ([struct.get(key) for struct in structs] for key in structs[0])
    fields = (_select_majority(cells, lambda x: not is_empty(x)) for cells in values)
    return bool(_select_majority(structs, _is_vector_struct)) or any(
        detect_unsupported_encoding(cells) or _is_vector_field(cells) for cells in fields
    )


def _is_vector_struct(struct: Mapping[Any, Any]) -> bool:
    if "values" in struct and "indices" in struct:  # Spark ML
        return True
    values = [value for value in struct.values() if value is not None]
    if not all(map(is_number, values)):
        return False
    prefixes = {match and match[1] for match in map(_NUMBERED_KEY.fullmatch, map(str, struct))}
    is_numbered = len(prefixes) == 1 and None not in prefixes  # such as f0, f1, f2
    if not any(map(is_float, values)):
        return is_numbered and len(values) >= _MIN_LENGTH
    is_sparse_map = prefixes == {""}
    return is_sparse_map or len(values) >= (_MIN_FLOAT_LENGTH if is_numbered else _MIN_LENGTH)


def _is_vector_field(cells: Sequence[Any]) -> bool:
    vectors, errors, _ = scan_cells(cells)
    lengths = {len(vector.values) for vector in vectors}
    min_length = _MIN_FLOAT_LENGTH if any(x.is_float for x in vectors) else _MIN_LENGTH
    is_regular = len(lengths) == 1 and min(lengths) >= min_length
    return bool(errors) or (2 * len(vectors) > len(cells) and is_regular)


def _decode_buffers(cells: Sequence[Any]) -> list[bytes]:
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not texts:
        return [bytes(x) for x in cells if isinstance(x, bytes | bytearray | memoryview)]
    if len(matches := [x for text in texts if (x := _HEX.fullmatch(text))]) == len(texts):
        return [bytes.fromhex(match[1]) for match in matches]
    texts = [text for text in texts if _BASE64.fullmatch(text)]
    if len(set("".join(texts))) >= _MIN_BASE64_ALPHABET:
        with suppress(ValueError):
            return [base64.b64decode(text.translate(_FROM_URL_SAFE) + "==") for text in texts]
    return []


def _is_packed_vector(buffers: list[bytes]) -> bool:
    """Return whether `buffers` decode to numbers of similar magnitude, unlike random bytes."""
    size = len(buffers[0])
    if size < _MIN_PACKED_BYTES or any(len(buffer) != size for buffer in buffers):
        return False
    if all(x.startswith(_IMAGE_SIGNATURES) or _PRINTABLE.fullmatch(x) for x in buffers):
        return False
    if all(b"numpy" in buffer[:64].lower() for buffer in buffers):  # .npy or a pickled array
        return True
    data = np.frombuffer(b"".join(buffers), np.int8).reshape(len(buffers), size)
    dtypes = ["<f4", ">f4", "<f8", ">f8"]
    if size >= _MIN_PACKED_BYTES_OF_SMALL_TYPES:
        dtypes.append("<f2")
        is_centered = min(np.mean(data < 0), np.mean(data > 0)) > 0.3
        if is_centered and np.abs(data.astype(int)).mean() < 40 and _has_varying_columns(data):
            return True  # quantized to int8; uniform bytes have a mean magnitude of 64
    return any(size % np.dtype(x).itemsize == 0 and _is_float_data(data.view(x)) for x in dtypes)


def _is_float_data(values: Array) -> bool:
    with np.errstate(invalid="ignore"):
        if not (np.isfinite(values).all() and _has_varying_columns(values)):
            return False
    exponents = np.frexp(values[values != 0])[1]
    median = np.median(exponents)
    max_deviation = 4 if values.itemsize == 2 else 16
    return bool(abs(median) < 20 and np.mean(np.abs(exponents - median) <= max_deviation) > 0.9)


def _has_varying_columns(values: Array) -> bool:
    """Return false for a constant prefix with a counter, as in sequential ids."""
    return bool((values != values[0]).any(axis=0).mean() > 0.5)
