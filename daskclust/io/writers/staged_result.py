"""An unpublished result: the model and empty arrays first, then the blocks, then the manifest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from daskclust.core.blocks import BlockGrid
from daskclust.core.errors import RunError
from daskclust.core.model import MISSING, Model, Sample
from daskclust.core.source import Coordinate, GridMetadata, Source, get_grid_metadata
from daskclust.io.errors import translate_write_errors
from daskclust.io.readers.arrays.dtypes import get_native_dtype
from daskclust.io.writers.checksums import restore_floats, to_json_value
from daskclust.io.writers.georeference import add_georeference
from daskclust.io.writers.group import GroupWriter, StoredGroup
from daskclust.io.writers.model import read_model, write_model
from daskclust.io.writers.sample import SAMPLE_PREFIX, read_sample, write_sample
from daskclust.io.writers.sink import ResultSink
from daskclust.io.writers.staging import Staging
from daskclust.io.writers.targets import GroupTarget
from daskclust.numeric.threads import split_range

_OUTPUTS = {  # dtype, fill value and `long_name`
    "labels": (np.int32, MISSING, "cluster number; -1 is noise, -2 a row with a missing value"),
    "distances": (np.float64, np.nan, "distance to the row's cluster, in scaled units"),
    "memberships": (np.float32, np.nan, "share of the row in each cluster"),
}
_RESERVED_NAMES = {*_OUTPUTS, "cluster_model", "cluster_sample", "zarr.json"}
_REFERENCE_ATTRIBUTES = ("coordinates", "grid_mapping")  # their values are names of arrays


class StagedResult:
    """The result that `staging.checkpoint` describes, written by this run or an earlier one."""

    def __init__(
        self, staging: Staging, model: Model, sample: Sample | None, is_resumed: bool
    ) -> None:
        self.staging, self.model, self.sample = staging, model, sample
        labels, outputs = staging.checkpoint["arrays"]["labels"], staging.checkpoint["outputs"]
        self.block_grid = BlockGrid(tuple(labels["shape"]), tuple(labels["chunks"]))
        directories = staging.output_directory, staging.attempt_directory / "receipts"
        self.sink = ResultSink(*directories, outputs, str(staging.target), is_resumed)

    @classmethod
    def create(
        cls,
        staging: Staging,
        model: Model,
        sample: Sample | None,
        block_grid: BlockGrid,
        source: Source,
        outputs: Sequence[str],
    ) -> StagedResult:
        writer = GroupWriter(staging.output_directory)
        with translate_write_errors(staging.target):
            checkpoint = {
                "model": write_model(writer, model),
                "sample": None if sample is None else write_sample(writer, sample, SAMPLE_PREFIX),
                "outputs": _create_outputs(writer, source, block_grid, outputs, model),
                "arrays": writer.arrays,
            }
            if isinstance(staging.target, GroupTarget):
                staging.target.check_conflicts(writer.arrays)
        staging.save_checkpoint(checkpoint)
        return cls(staging, model, sample, is_resumed=False)

    @classmethod
    def resume(cls, staging: Staging) -> StagedResult:
        group = StoredGroup(staging.output_directory, staging.checkpoint)
        model = read_model(group)
        return cls(staging, model, read_sample(group, model), is_resumed=True)

    def check_complete(self) -> None:
        """Raise RunError if tasks succeeded but wrote to a disk that this process does not see."""
        with translate_write_errors(self.staging.target):
            block_count = sum(map(str.isdigit, self.sink.commit_records.list_names()))
        if block_count != len(self.block_grid):
            raise RunError(
                f"Only {block_count:,} of {len(self.block_grid):,} labelled blocks arrived in "
                f"{self.staging.target}. Choose an output that every worker sees at the same "
                "path, on a shared file system or an object store."
            )

    def write_table(self, source: Source) -> None:
        from daskclust.io.writers import table, table_output

        values = {name: self.sink.open_array(name) for name in self.sink.metadata}
        table.save_table(self.staging, table_output.iterate_labelled_batches(source, values))

    def write_manifest(self, summary: Mapping[str, Any]) -> None:
        arrays, model, sample = map(self.staging.checkpoint.get, ("arrays", "model", "sample"))
        with translate_write_errors(self.staging.target):
            writer = GroupWriter(self.staging.output_directory, arrays)
            writer.write_manifest("result", summary=summary, model=model, sample=sample)


def _create_outputs(
    writer: GroupWriter, source: Source, block_grid: BlockGrid, outputs: Sequence[str], model: Model
) -> dict[str, Any]:
    """Copy the coordinates, create the empty `outputs`, and return their Zarr metadata."""
    metadata = _escape_names(add_georeference(get_grid_metadata(source), source.shape))
    for name, coordinate in metadata.coordinates.items():
        _copy_coordinate(writer, name, coordinate)
    documents, n_clusters = {}, model.fit.n_clusters
    for name in outputs:
        dtype, fill_value, long_name = _OUTPUTS[name]
        shape, chunks, dims = block_grid.shape, block_grid.block_shape, metadata.dims
        if name == "memberships":
            dim = "membership" if "cluster" in (*dims, *metadata.coordinates) else "cluster"
            shape, chunks, dims = (*shape, n_clusters), (*chunks, n_clusters), (*dims, dim)
        attrs = to_json_value({**metadata.attrs, "long_name": long_name})
        settings = {"chunks": chunks, "fill_value": fill_value, "attributes": attrs}
        array = writer.create_array(name, shape, dtype, dims, **settings)
        documents[name] = array.metadata.to_dict()
    return documents


def _copy_coordinate(writer: GroupWriter, name: str, coordinate: Coordinate) -> None:
    dims, values, attrs = coordinate
    dtype = str if values.dtype.kind in "OUST" else get_native_dtype(values.dtype)
    fill = np.nan if values.dtype.kind == "f" else None  # GDAL's nodata; the default is 0
    attrs = restore_floats(to_json_value(attrs))
    array = writer.create_array(name, values.shape, dtype, dims, fill_value=fill, attributes=attrs)
    # Chunk by chunk, since a coordinate of a curvilinear grid is as large as the labels.
    for part in split_range(array.shape[0], array.chunks[0]) if array.ndim else [()]:
        array[part] = np.asarray(values[part]).astype(array.dtype)


def _escape_names(metadata: GridMetadata) -> GridMetadata:
    """Rename the dimensions and coordinates whose names are reserved or invalid as file names."""

    def escape(name: str) -> str:
        name = name.replace("/", "_").replace("\\", "_")
        return f"input_{name}" if name in _RESERVED_NAMES or name[:1] in ("", ".") else name

    coordinates = {
        escape(name): coordinate._replace(dims=tuple(map(escape, coordinate.dims)))
        for name, coordinate in metadata.coordinates.items()
    }
    attrs = {
        key: " ".join(map(escape, value.split(" "))) if key in _REFERENCE_ATTRIBUTES else value
        for key, value in metadata.attrs.items()
    }
    return GridMetadata(tuple(map(escape, metadata.dims)), coordinates, attrs)
