"""The interfaces of an input: `Source` for its rows, and one protocol per optional capability."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_CATEGORIES, MAX_INDICATORS
from daskclust.core.model import Array
from daskclust.core.row_order import Probes

Region = tuple[slice, ...]  # one slice per axis of the grid, each with its start and stop set

BATCH_BYTES = 4 * 2**20  # a batch of this size stays in the CPU cache


class Coordinate(NamedTuple):
    """A coordinate or CRS variable, encoded as CF readers expect to find it in a store."""

    dims: tuple[str, ...]
    values: Any  # sliceable like a NumPy array, possibly lazy
    attrs: dict[str, Any]


@dataclass(frozen=True)
class GridMetadata:
    """The dimension names, coordinates and CRS that labels inherit from their input."""

    dims: tuple[str, ...]
    coordinates: dict[str, Coordinate] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)  # `coordinates` and `grid_mapping`


class Source(ABC):
    """Rows of numbers on a grid: 1-D for a table, N-D for a raster. Rows are indexed in C order.

    Only its constructor sets its attributes. Tasks get a pickled copy, so it must be small and
    hold no credentials.
    """

    shape: tuple[int, ...]  # the grid, without the feature axis
    chunks: tuple[int, ...]  # the unit that storage reads whole; ones if any slice is as cheap
    n_features: int
    dtype: np.dtype[Any]  # of the arrays that `read` yields; any real numeric type
    feature_names: tuple[str, ...] | None = None
    categorical_indices: tuple[int, ...] = ()  # the features whose values are category codes
    feature_dims: tuple[str, ...] = ()  # the names of the dimensions that hold the features, if any
    is_masked: bool = False  # a mask leaves out rows by their position
    is_local: bool = False  # only this process can read it, so passes run on threads
    path: str | None = None  # on this machine's disk, which a cluster must then share
    in_memory: bool = False  # labels are returned computed, and caching blocks gains nothing
    notes: tuple[str, ...] = ()  # for the summary, such as the columns that were left out
    left_out_columns: tuple[str, ...] = ()  # not features by default; estimators warn about them

    @property
    def n_rows(self) -> int:
        return math.prod(self.shape)

    @property
    def max_encoded_width(self) -> int:
        """An upper bound of the column count, once categories are one-hot encoded."""
        return self.n_features + (MAX_INDICATORS - 1) * len(self.categorical_indices)

    @property
    def reader_bytes(self) -> int:
        """Memory that one reader holds: a chunk as stored, as decoded and as assembled."""
        return 3 * math.prod(self.chunks) * self.n_features * self.dtype.itemsize

    @abstractmethod
    def read(self, region: Region, *inputs: Any) -> Iterator[Array]:
        """Yield the rows of `region` in order, as (rows, n_features) arrays with NaN for nodata.

        On a 1-D grid, `region` may exceed memory and start anywhere, so yield it in batches. A
        batch is read-only, and valid until the next one is requested. `inputs` are the values of
        `HasGraph.get_keys(region)`. Corrupt data raises InputError.
        """

    def get_local_paths(self) -> list[str]:
        """Return the files or directories on this machine's disk that reading needs."""
        return [self.path] if self.path else []

    def close(self) -> None:  # noqa: B027 - most sources hold nothing
        """Remove scratch files."""


@runtime_checkable
class HasGraph(Protocol):
    """A source whose rows are computed by the graph of a Dask collection."""

    def get_graph(self) -> Mapping[Hashable, Any]: ...

    def get_keys(self, region: Region) -> list[Hashable]:
        """Return the keys of the graph whose values `read` needs for `region`."""

    def get_probes(self) -> Probes:
        """Return the probes of the chunks that were computed to open the source."""

    def map_chunks(self, function: Callable[[Array], Array], template: Array) -> Any:
        """Apply `function` lazily to each chunk's rows.

        `template` is an empty array with the dtype and trailing shape of the function's result.
        """


@runtime_checkable
class HasIdentity(Protocol):
    """A stored source, whose modification a resumed job must detect."""

    def get_identity(self) -> Any:
        """Return JSON that changes when the stored rows do, or None if that is unknown."""


@runtime_checkable
class HasColumns(Protocol):
    """A table, which may have columns that are not features."""

    def read_other_columns(self) -> Iterator[Any] | None:
        """Yield the columns that are not features as Arrow record batches, in row order."""


@runtime_checkable
class HasCategories(Protocol):
    """A table whose categories may be text. A number is its own code; that of text is its hash."""

    def record_categories(self, names: dict[float, str]) -> Source:
        """Return a source of the same rows, which adds each text that it reads to `names`."""


@runtime_checkable
class HasGridMetadata(Protocol):
    """A source with named dimensions."""

    def get_grid_metadata(self) -> GridMetadata: ...


@runtime_checkable
class HasContainer(Protocol):
    """A source whose per-row results are returned in the input's own container type."""

    def wrap_values(self, values: Any, name: str) -> Any:
        """Wrap `values`, which have the grid's shape and possibly one more axis."""


def get_grid_metadata(source: Source) -> GridMetadata:
    """Return the source's own metadata, or default dimension names."""
    if isinstance(source, HasGridMetadata):
        return source.get_grid_metadata()
    if len(source.shape) == 1:
        return GridMetadata(("row",))
    return GridMetadata(tuple(f"dim_{axis}" for axis in range(len(source.shape))))


def record_categories(source: Source, names: dict[float, str]) -> Source:
    """Return a source of the same rows, which adds any text to `names`, up to MAX_CATEGORIES."""
    if source.categorical_indices and isinstance(source, HasCategories):
        return source.record_categories(names)
    return source


def merge_category_names(names: dict[float, str], added: Mapping[float, str]) -> dict[float, str]:
    """Update and return `names`. Raise InputError if it exceeds the limit."""
    names.update(added)
    if len(names) > MAX_CATEGORIES:
        raise InputError(
            f"categorical_columns hold more than {MAX_CATEGORIES:,} distinct texts, which is the "
            "limit. Leave out any column that identifies rows."
        )
    return names
