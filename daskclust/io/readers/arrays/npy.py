""".npy files: memory-mapped on a local disk, and read by byte ranges from any other URL."""

import math
from collections.abc import Sequence

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import Array
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.core.source import HasIdentity, Region
from daskclust.io import urls
from daskclust.io.errors import translate_fetch_errors, translate_read_errors, wrap_storage_errors
from daskclust.io.files import Files
from daskclust.io.readers.arrays.axes import check_rank, move_axes_last, select_feature_axes
from daskclust.io.readers.arrays.base import ArraySource, build_plain_names, check_array_selection


class NpySource(ArraySource, HasIdentity):
    def __init__(self, files: Files, selection: Selection, expected: Sequence[str] | None) -> None:
        if len(files.paths) > 1:
            names = [files.get_relative_path(index) for index in range(len(files.paths))]
            raise InputError(
                f"{urls.redact_url(files.url)} matches {len(names):,} .npy files, and only one can "
                f"be read: {format_names(names)}. Concatenate them into one file or Zarr array."
            )
        check_array_selection(selection, "a .npy file")
        self._files, self.name = files, files.get_display_name(0)
        if urls.is_local(files.url):
            self.path = files.paths[0]
            array = self._map_file(self.path)
            shape, dtype = array.shape, array.dtype
        else:
            shape, dtype = self._read_header()
        check_rank(shape, self.name, selection)
        self._file_shape, self._feature_axes = shape, select_feature_axes(shape, selection)
        sizes = [shape[axis] for axis in self._feature_axes]
        self.feature_names = build_plain_names(sizes, expected)
        shape = (*(x for i, x in enumerate(shape) if i not in self._feature_axes), math.prod(sizes))
        # A byte range holds whole slices along the first axis of the grid.
        super().__init__(shape, dtype, None if self.path else (1, *shape[1:]), self.name)

    def get_identity(self) -> str | None:
        return self._files.list_again().digest

    def _read_region(self, region: Region) -> Array:
        if self.path:  # unmapping after each batch bounds the resident memory
            return move_axes_last(self._map_file(self.path), self._feature_axes)[region]
        return self._fetch_rows(region[0])[(slice(None), *region[1:])]

    def _map_file(self, path: str) -> Array:
        try:
            return np.asarray(np.lib.format.open_memmap(path, mode="c"))
        except FileNotFoundError:
            raise InputError(f"{self.name} does not exist.") from None
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{self.name} cannot be read as a .npy file: {error}") from error

    def _read_header(self) -> tuple[tuple[int, ...], np.dtype]:
        with translate_read_errors(self.name), self._files.open(0, cache_type="none") as file:
            if np.lib.format.read_magic(file) == (1, 0):
                shape, self._is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, self._is_fortran, dtype = np.lib.format.read_array_header_2_0(file)
            self._data_offset = file.tell()
        if self._is_fortran and len(shape) > 2:
            raise InputError(f"{self.name} is in Fortran order. Save it in C order, or as Zarr.")
        return shape, dtype

    def _fetch_rows(self, rows: slice) -> Array:
        """Fetch a slice of the grid's first axis, with the features on the last axes."""
        shape = list(self._file_shape)
        row_axis = min(set(range(len(shape))) - set(self._feature_axes))
        if self._is_fortran:  # stored as its transpose in C order
            shape, row_axis = shape[::-1], len(shape) - 1 - row_axis
        # Each index of the axes before `row_axis` is a separate byte range.
        stride = math.prod(shape[row_axis + 1 :]) * self.dtype.itemsize
        data_end = self._data_offset + self.n_rows * self.row_bytes
        offsets = range(self._data_offset, data_end, shape[row_axis] * stride)
        starts, ends = ([x + row * stride for x in offsets] for row in (rows.start, rows.stop))
        shape[row_axis] = rows.stop - rows.start
        paths = [self._files.paths[0]] * len(starts)
        with translate_fetch_errors(self.name):
            system = self._files.get_filesystem()
            with wrap_storage_errors():
                buffers = system.cat_ranges(paths, starts, ends, on_error="return")
                for error in (x for x in buffers if isinstance(x, Exception)):
                    raise error  # some file systems ignore on_error="raise"
            values = np.frombuffer(b"".join(buffers), self.dtype).reshape(shape)
        return move_axes_last(values.T if self._is_fortran else values, self._feature_axes)
