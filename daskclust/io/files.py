"""Find and open the files of a path, a directory, a glob or a URL."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fsspec.compression import compr
from fsspec.utils import glob_translate, infer_compression

from daskclust.core.errors import InputError
from daskclust.io import filesystem, urls
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors
from daskclust.io.filesystem import FileInfo, has_protocol, join_path
from daskclust.io.table_logs import LOG_DIRECTORIES, reject_logged_tables

_WILDCARD = re.compile(r"[*?\[]")
_HIDDEN_NAME = re.compile(r"[._][^=]*|lost\+found")  # `_key=value` is a partition
# Documentation, checksums, code and metadata that accompany a data set and hold no rows.
_SIDECAR_NAME = re.compile(
    r"""
    (readme|licen[cs]e|copying|notice|notes|changelog|citation|authors|manifest|success
        |checksums?|(md5|sha\d*)sums?)(\.txt)?
    | (.*[._-])?(schema|meta|metadata|manifest|info|state|config|stats|datapackage)\.json
    | .*\.(md|rst|pdf|html|png|jpe?g|svg|crc|md5|sha\d*|ya?ml|toml|ini|cff|py|r|sh|ipynb|log)
    | .*\.(csv|txt)\.metadata | thumbs\.db
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Files:
    """The paths of an input. Each process opens its own connection, with its own credentials."""

    url: str
    paths: tuple[str, ...]  # with "/" as the separator on every platform
    root: str  # the common prefix of `paths`, if the input is a directory or a glob
    digest: str | None  # see `compute_digest`

    def list_again(self) -> Files:
        return find_files(self.url, check_logs=False)

    def get_filesystem(self) -> Any:
        return Directory(self.url).locate()[0]

    def open(self, index: int, **settings: Any) -> AbstractContextManager[IO[bytes]]:
        return filesystem.open_file(self.get_filesystem(), self.paths[index], **settings)

    @contextmanager
    def stream(self, index: int) -> Iterator[IO[bytes]]:
        """Open a file for sequential reading, decompressed according to its extension."""
        # Block size 0 is one request, which also suits a web server without byte ranges.
        is_http = has_protocol(self.get_filesystem(), *urls.HTTP_PROTOCOLS)
        decompress = compr[infer_compression(urls.redact_url(self.paths[index]))]
        settings = {"block_size": 0} if is_http else {}
        with self.open(index, **settings) as file, decompress(file, mode="r") as decompressed:
            yield decompressed

    def get_relative_path(self, index: int) -> str:
        return self.paths[index][len(self.root) :].lstrip("/")

    def get_display_name(self, index: int) -> str:
        path, url = self.get_relative_path(index), urls.redact_url(self.url)
        return f"{path} in {url}" if path else url


def find_files(url: str, check_logs: bool = True) -> Files:
    """Find the file at `url`, or those under it or matching it, in natural order (2 before 10).

    Hidden files and sidecar files are excluded. With `check_logs`, files that belong to a table
    with a transaction log are an error.
    """
    name = urls.redact_url(url)
    with translate_read_errors(name):
        system, root = Directory(url).locate()
        info = filesystem.get_info(system, root)
        pattern: list[str] = []
        if info is None:
            if not _WILDCARD.search(root) or has_protocol(system, *urls.HTTP_PROTOCOLS):
                raise InputError(f"{name} does not exist.")
            root, pattern = _split_glob(root)
        if info is not None and info["type"] != "directory":
            return Files(url, (root,), root, compute_digest({"": info}))
        found, logs = _list_matches(system, root, pattern)
        resolved = {path: join_path(root, path) for path in ["", *found]}
        if has_protocol(system, "file"):
            resolved = {key: Path(path).resolve().as_posix() for key, path in resolved.items()}
        if check_logs:
            # A symbolic link may lead into a table outside the root.
            roots = {path for path in resolved.values() if not path.startswith(f"{resolved['']}/")}
            reject_logged_tables(system, url, logs, roots)
        selected = _remove_duplicates(_select_data_files(found, name), resolved)
        paths = tuple(join_path(root, path) for path in selected)
        return Files(url, paths, root, compute_digest({path: found[path] for path in selected}))


def compute_digest(files: Mapping[str, FileInfo]) -> str | None:
    """Hash the names, sizes and versions of `files`. Return None if a file has no version."""
    versions = {name: filesystem.get_version(files[name]) for name in sorted(files)}
    if None in versions.values():
        return None
    return hashlib.sha256(repr(versions).encode()).hexdigest()


def create_changed_error(name: str) -> InputError:
    return InputError(
        f"{name} changed while it was read. Run again once nothing writes to it, or use a copy."
    )


def _split_glob(path: str) -> tuple[str, list[str]]:
    """Split a glob into the directory before its first wildcard and the remaining components."""
    parts = path.rstrip("/").split("/")
    depth = len(list(takewhile(lambda part: not _WILDCARD.search(part), parts)))
    if any("**" in part and part != "**" for part in parts):
        raise InputError(f"'**' must be a whole path component in {urls.redact_url(path)}.")
    directory = "/".join(parts[:depth])
    is_anchor = depth == 1 and directory[-1:] in ("", ":")  # "/" or "C:/"
    return f"{directory}/" if is_anchor else directory, parts[depth:]


def _list_matches(
    system: Any, root: str, pattern: list[str]
) -> tuple[dict[str, FileInfo], list[str]]:
    """Return the visible files in or below a match of `pattern`, and any possible table logs."""
    leading = list(takewhile("**".__ne__, pattern))
    logs: set[str] = set()

    def should_include(path: str) -> bool:
        *parents, name = path.split("/")
        if name in LOG_DIRECTORIES:
            logs.add(path)
        is_match = len(parents) >= len(leading) or fnmatchcase(name, leading[len(parents)])
        return is_match and not _HIDDEN_NAME.fullmatch(name)

    found = filesystem.list_files(system, root, should_include, len(leading))
    if pattern:
        text = "/".join(pattern)
        matches = re.compile(f"{glob_translate(text)}|{glob_translate(f'{text}/**')}").match
        found = {path: info for path, info in found.items() if matches(path)}
    directories = {str(parent) for path in found for parent in PurePosixPath(path).parents}
    enclosing = (log for log in sorted(logs) if str(PurePosixPath(log).parent) in directories)
    return found, [join_path(root, log) for log in enclosing]


def _select_data_files(found: dict[str, FileInfo], name: str) -> list[str]:
    """Return the paths in `found` that are not sidecar files."""
    if not found:
        raise InputError(f"There are no files at {name}.")
    names = {path: path.rpartition("/")[2] for path in found}
    sidecars = {path for path in found if _SIDECAR_NAME.fullmatch(names[path])}
    # An empty file without an extension is a flag, but an empty part.parquet is a lost file.
    flags = {path for path in found if found[path].get("size") == 0 and "." not in names[path]}
    selected = set(found) - sidecars - flags or set(found)
    # Among data files named *.txt, a file such as notes.txt may hold rows too.
    extensions = {PurePosixPath(path).suffix.lower() for path in selected} - {""}
    selected |= {path for path in found if PurePosixPath(path).suffix.lower() in extensions}
    if broken := sorted(path for path in selected if found[path]["type"] == "other"):
        raise InputError(f"{broken[0]} in {name} is a broken symbolic link or not a regular file.")
    return sorted(selected, key=_get_natural_key)


def _remove_duplicates(paths: list[str], resolved: dict[str, str]) -> list[str]:
    """Keep one path per file, preferring one without links: its directories name the partition."""
    unique: dict[str, str] = {}
    for path in paths:
        if resolved[path] not in unique or resolved[path] == join_path(resolved[""], path):
            unique[resolved[path]] = path
    return sorted(unique.values(), key=_get_natural_key)


def _get_natural_key(path: str) -> tuple[list[Any], str]:
    parts = re.split(r"(\d+)", path)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
