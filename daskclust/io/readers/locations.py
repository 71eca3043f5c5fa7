"""Open a path, glob or URL with the reader of its format. `_FORMATS` registers the readers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

from daskclust.core.errors import InputError, import_extra
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.core.source import Source
from daskclust.io import urls
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors
from daskclust.io.files import Files, find_files
from daskclust.io.filesystem import get_request_threads
from daskclust.numeric.threads import map_threads


class FileFormat(NamedTuple):
    name: str
    reader: str  # "module:class" in this package; takes (files, selection, expected)
    extensions: tuple[str, ...]
    requirement: str | None = None  # an optional dependency
    magic: bytes = b""  # the first bytes, which identify a file without an extension
    compressions: tuple[str, ...] = ()  # extensions that may follow one of `extensions`


_PARQUET, _CSV = (".parquet", ".parq", ".pq"), (".csv", ".tsv", ".tab", ".txt")
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_FORMATS = (
    FileFormat(".npy", "arrays.npy:NpySource", (".npy",)),
    FileFormat("Parquet", "tables.parquet:ParquetSource", _PARQUET, "pyarrow", magic=b"PAR1"),
    FileFormat("CSV", "csv.source:CsvSource", _CSV, "pyarrow", compressions=_COMPRESSIONS),
)


def open_location(url: str, selection: Selection, expected: Sequence[str] | None) -> Source:
    directory = Directory(url)
    if _detect_by_extension(url) is None:
        with translate_read_errors(directory):
            if not directory.is_local or (directory.exists() and not directory.is_file()):
                from daskclust.io.readers.arrays.zarr.open import open_zarr_directory

                if (source := open_zarr_directory(directory, selection, expected)) is not None:
                    return source
    files = find_files(url)
    file_format = _detect_format(files)
    if file_format.requirement:
        import_extra(file_format.requirement, f"Reading {file_format.name}")
    reader = resolve_name(f"daskclust.io.readers.{file_format.reader}")
    return reader(files, selection, expected)  # type: ignore[no-any-return]


def _detect_format(files: Files) -> FileFormat:
    """Return the format that all `files` share, or raise InputError."""
    name = urls.redact_url(files.url).rstrip("/")
    formats = list(map(_detect_by_extension, files.paths))
    if not any(formats) and (directory_format := _detect_by_extension(name)):
        return directory_format  # as in table.csv/part-00000
    if stores := [path for path in files.paths if path.endswith("/zarr.json")]:
        store = min(stores, key=len).removeprefix(files.root).removesuffix("/zarr.json")
        raise InputError(
            f"{name} has no Zarr metadata of its own, so it is unfinished or only a directory. "
            f"Give the path of a store in it, such as {name}{store}."
        )
    unknown = [index for index, file_format in enumerate(formats) if file_format is None]
    threads = get_request_threads(files.get_filesystem())
    detected = iter(map_threads(partial(_detect_by_magic, files), unknown, threads))
    formats = [file_format or next(detected) for file_format in formats]
    if len(set(formats)) > 1:
        names = defaultdict(list)
        for index, file_format in enumerate(formats):
            format_name = file_format.name if file_format else "unknown"
            names[format_name].append(files.get_relative_path(index))
        groups = "; ".join(f"{key}: {format_names(value)}" for key, value in names.items())
        raise InputError(
            f"{name} has files of different formats ({groups}). Convert them to one format, or "
            "select the files to read with a glob such as '*.parquet'."
        )
    if formats[0] is None:
        extensions = ", ".join(extension for x in _FORMATS for extension in x.extensions)
        raise InputError(
            f"{name} is not a Zarr store, and its extension is none of {extensions}. Convert or "
            "rename it. From Python, any xarray or pandas object can be passed instead."
        )
    return formats[0]


def _detect_by_extension(path: str) -> FileFormat | None:
    name = urls.redact_url(path).lower().rstrip("/")
    for file_format in _FORMATS:
        suffixes = ("", *file_format.compressions)
        if name.endswith(tuple(x + suffix for x in file_format.extensions for suffix in suffixes)):
            return file_format
    return None


def _detect_by_magic(files: Files, index: int) -> FileFormat | None:
    name = files.get_display_name(index)
    with translate_read_errors(name), files.open(index, cache_type="none") as file:
        header = file.read(max(len(x.magic) for x in _FORMATS))
    return next((x for x in _FORMATS if x.magic and header.startswith(x.magic)), None)
