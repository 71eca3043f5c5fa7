"""The kinds of output, a Zarr group and a table file: what may be replaced, and how."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from daskclust.core.errors import InputError, import_extra
from daskclust.io.directory import Directory, Distributor
from daskclust.io.errors import is_storage_error, translate_write_errors
from daskclust.io.filesystem import open_file
from daskclust.io.writers import group
from daskclust.io.writers.checksums import compute_json_digest
from daskclust.io.writers.group import METADATA_FILE, STAGING_NAME, select_group_files

_OTHER_EXTENSIONS = {"tsv", "gz", "zip", "pq", "npy", "xlsx", "nc", "h5", "tif", "tiff"}


@dataclass(frozen=True)
class Target(ABC):
    """The final path of an output. `remove` and `move_from` may be interrupted and repeated."""

    path: Directory
    overwrite: bool = False

    def __str__(self) -> str:
        return str(self.path)

    @property
    def directory(self) -> Directory:
        """The directory that receives the output's files."""
        return self.path

    @property
    def staging(self) -> Directory:
        """The hidden directory in which the output is built."""
        return self.path / STAGING_NAME

    @abstractmethod
    def _check_ownership(self, has_started: bool) -> bool:
        """Return whether a finished output exists. Raise InputError for files of the user's."""

    @abstractmethod
    def move_from(self, staged: Directory, distribute: Distributor | None) -> None: ...

    @abstractmethod
    def compute_digest(self, directory: Directory) -> str | None:
        """Hash the output in `directory`, or return None if there is none."""

    def check(self, has_started: bool = False) -> None:
        """Raise InputError unless `path` is free or, with `overwrite`, an output of daskclust."""
        if self._check_ownership(has_started) and not self.overwrite:
            raise InputError(
                f"{self} already holds a finished output. Use --overwrite (overwrite=True) to "
                "replace it, or choose another path."
            )

    def prepare(self, staged: Directory) -> tuple[list[str], list[str]]:
        """Prepare to publish `staged`. Return the array names of the old and the new output."""
        return [], []

    def remove(self, arrays: list[str]) -> None:
        """Remove the group that consists of `arrays`. A table has none."""
        if arrays:
            files = select_group_files(arrays, self.path.list_files())
            for names in reversed(_split_by_write_order(files)):
                self.path.remove(names)

    def check_before_locking(self) -> None:
        with translate_write_errors(self, InputError):
            if self.staging.get_info() is None:  # otherwise a swap may be in progress
                self.check()
            self.staging.check_writable()

    def _create_foreign_error(self, description: str) -> InputError:
        return InputError(
            f"{self} {description} that daskclust did not write, which --overwrite does not "
            "replace. Choose another path, or remove it yourself."
        )


class GroupTarget(Target):
    """A Zarr group. Its root metadata is removed first and written last, so no mixture opens."""

    def _check_ownership(self, has_started: bool) -> bool:
        if self.path.is_file():
            raise self._create_foreign_error("is a file")
        is_finished = bool(self._list_old_arrays())
        if not (is_finished or has_started) and set(self.path.list_names()) - {STAGING_NAME}:
            raise self._create_foreign_error("holds files")
        return is_finished

    def check_conflicts(self, arrays: Iterable[str]) -> None:
        """Raise InputError if writing `arrays` would replace a file of the user's."""
        old_arrays, files = self._list_old_arrays(), set(self.path.list_files())
        foreign = sorted(files - set(select_group_files(old_arrays, files) if old_arrays else ()))
        directories = {part for name in arrays for part in (name, f"{name}/c", name.split("/")[0])}
        if conflicts := select_group_files(arrays, foreign) + sorted(directories & set(foreign)):
            raise self._create_foreign_error(f"holds a file, {conflicts[0]},")

    def prepare(self, staged: Directory) -> tuple[list[str], list[str]]:
        self.check_conflicts(arrays := _list_arrays(staged))
        return self._list_old_arrays(), arrays

    def move_from(self, staged: Directory, distribute: Distributor | None) -> None:
        if arrays := _list_arrays(staged):  # empty once the root metadata has moved
            for names in _split_by_write_order(select_group_files(arrays, staged.list_files())):
                staged.move(names, self.path, distribute)

    def compute_digest(self, directory: Directory) -> str | None:
        if (manifest := group.read_manifest(directory)) is None:
            return None
        sizes = directory.list_files()
        names = select_group_files(manifest["arrays"], sizes)
        return compute_json_digest([manifest, {name: sizes[name] for name in names}])

    def _list_old_arrays(self) -> list[str]:
        try:
            return _list_arrays(self.path)
        except InputError as error:
            raise InputError(
                f"{self} cannot be replaced, since daskclust cannot identify its own files in it. "
                f"Choose another path, or remove it yourself. {error}"
            ) from None


class TableTarget(Target):
    """A Parquet file, which one rename or copy replaces. Its schema marks it as daskclust's."""

    @property
    def directory(self) -> Directory:
        return self.path.parent

    @property
    def staging(self) -> Directory:
        return self.directory / f".{self.path.name}{STAGING_NAME}"

    def move_from(self, staged: Directory, distribute: Distributor | None) -> None:
        if (staged / self.path.name).is_file():  # otherwise an earlier run has moved it
            self._check_ownership(has_started=True)  # the user may have written to it meanwhile
            staged.move([self.path.name], self.directory)

    def compute_digest(self, directory: Directory) -> str | None:
        return _hash_file(directory / self.path.name, head_bytes=2**16, tail_bytes=2**16)

    def _check_ownership(self, has_started: bool) -> bool:
        info = self.path.get_info()
        if info and info["type"] != "file":
            raise self._create_foreign_error("is a directory")
        if info and not self._is_owned():
            raise self._create_foreign_error("is a file")
        return info is not None

    def _is_owned(self) -> bool:
        from pyarrow import ArrowException, parquet

        with open_file(*self.path.locate(), cache_type="none") as file:
            try:
                return group.MANIFEST_KEY.encode() in (parquet.read_schema(file).metadata or {})
            except (ArrowException, OSError) as error:
                if is_storage_error(error):
                    raise
                return False


class CsvTarget(TableTarget):
    """A CSV file has no metadata, so a hidden commit record beside it holds its digest."""

    def prepare(self, staged: Directory) -> tuple[list[str], list[str]]:
        # The record also lists the old file, in case the run dies before replacing it.
        digests = filter(None, map(_hash_file, (staged / self.path.name, self.path)))
        self._commit_record.put("", "".join(f"{digest}\n" for digest in digests).encode())
        return [], []

    @property
    def _commit_record(self) -> Directory:
        return self.directory / f".{self.path.name}.daskclust"

    def _is_owned(self) -> bool:
        record = self._commit_record.get("", limit=1024) or b""
        return _hash_file(self.path) in record.decode(errors="replace").splitlines()


def select_target(url: Any, overwrite: bool) -> Target:
    path = Directory.from_location(url)
    extension = path.name.lower().rpartition(".")[2] if "." in path.name else ""
    if extension in _OTHER_EXTENSIONS:
        raise InputError(
            f"Unsupported extension '.{extension}' in output='{path}'. "
            "Expected .zarr, .parquet or .csv."
        )
    if extension not in ("parquet", "csv"):
        return GroupTarget(path, overwrite)
    import_extra("pyarrow", "Writing a table")
    return (CsvTarget if extension == "csv" else TableTarget)(path, overwrite)


def _list_arrays(directory: Directory) -> list[str]:
    manifest = group.read_manifest(directory)
    return list(manifest["arrays"]) if manifest else []


def _split_by_write_order(names: list[str]) -> list[list[str]]:
    """Split the files of a group into chunks, the metadata of members, and the root metadata."""
    return [
        [name for name in names if not name.endswith(METADATA_FILE)],
        [name for name in names if name.endswith(f"/{METADATA_FILE}")],
        [name for name in names if name == METADATA_FILE],
    ]


def _hash_file(file: Directory, head_bytes: int = 2**20, tail_bytes: int = 0) -> str | None:
    """Return the size of a file and a hash of its ends, or None if it does not exist."""
    if (info := file.get_info()) is None:
        return None
    (system, path), size = file.locate(), info["size"]
    ranges = (0, min(size, head_bytes)), (max(0, size - tail_bytes), size)
    content = b"".join(system.cat_file(path, start=i, end=j) for i, j in ranges if i < j)
    return f"{size} {hashlib.sha256(content).hexdigest()}"
