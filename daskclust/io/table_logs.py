"""Reject directories in which a transaction log decides which files and rows are live."""

import posixpath
import re
from functools import partial
from itertools import compress
from typing import Any

from daskclust.core.errors import InputError
from daskclust.io.filesystem import get_info, get_request_threads, join_path, list_directory
from daskclust.io.urls import redact_url
from daskclust.numeric.threads import map_threads

# For each log directory: the table format, and a reader of its live rows.
LOG_DIRECTORIES = {
    "_delta_log": ("a Delta Lake table", "deltalake.DeltaTable(path).to_pandas()"),
    ".hoodie": ("an Apache Hudi table", "Spark or the hudi package"),
    "_spark_metadata": ("a Spark Structured Streaming sink", "spark.read"),
    "metadata": ("an Apache Iceberg table", "pyiceberg's table.scan().to_pandas()"),
}
_ICEBERG_METADATA = re.compile(r"v?\d.*\.metadata\.json(\.gz)?|version-hint\.text")


def reject_logged_tables(system: Any, url: str, candidates: list[str], roots: set[str]) -> None:
    """Raise InputError if there is a log among `candidates`, or in a directory above `roots`."""
    parents: set[str] = set()
    while roots := set(map(posixpath.dirname, roots)) - parents - {""}:
        parents |= roots
    paths = [join_path(parent, name) for parent in sorted(parents) for name in LOG_DIRECTORIES]
    logs = list(filter(partial(_is_log, system), candidates))
    results = map_threads(partial(_is_visible_log, system), paths, get_request_threads(system))
    logs += compress(paths, results)
    if logs:
        table, name = posixpath.split(logs[0])
        table_format, reader = LOG_DIRECTORIES[name]
        raise InputError(
            f"{redact_url(url)} has files of {table_format} at {table or '/'}. They may include "
            "deleted, replaced or uncommitted rows, and daskclust does not read the table's log. "
            f"Read the live rows with {reader}, and pass them as a data frame or as plain Parquet."
        )


def _is_log(system: Any, path: str) -> bool:
    if get_info(system, path) is None:
        return False
    if posixpath.basename(path) == "metadata":  # a common name outside Iceberg too
        return any(map(_ICEBERG_METADATA.fullmatch, list_directory(system, path)))
    return True


def _is_visible_log(system: Any, path: str) -> bool:
    try:
        return _is_log(system, path)
    except PermissionError:  # access is often granted for the input's prefix alone
        return False
