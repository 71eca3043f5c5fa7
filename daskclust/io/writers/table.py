"""Write a table output into the staging directory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from daskclust.core.model import Array, Sample
from daskclust.core.version import __version__
from daskclust.io.errors import translate_write_errors
from daskclust.io.readers.tables.arrow_columns import from_numpy
from daskclust.io.readers.tables.categories import format_number
from daskclust.io.readers.tables.columns import find_unused_name
from daskclust.io.writers.group import MANIFEST_KEY
from daskclust.io.writers.staging import Staging
from daskclust.io.writers.table_output import write_table


def save_table(staging: Staging, batches: Iterable[Any]) -> None:
    name = staging.target.path.name
    marked = (batch.replace_schema_metadata({MANIFEST_KEY: __version__}) for batch in batches)
    with translate_write_errors(staging.target):
        system, path = staging.output_directory.locate(name)
        with system.open(path, "wb") as file:
            write_table(file, name.rpartition(".")[2].lower(), marked)


def to_sample_batch(sample: Sample, feature_names: Sequence[str] | None) -> Any:
    """Return a record batch with a column for each feature, then `index` and `weight`."""
    added = ["index", "weight"]
    names = feature_names or [f"feature_{index}" for index in range(sample.rows.shape[1])]
    names = [find_unused_name(f"{x}_input", set(names)) if x in added else x for x in names]
    columns = [from_numpy(values) for values in (*sample.rows.T, sample.index, sample.weight)]
    for index in sample.categorical_indices:
        columns[index] = _decode_categories(sample.rows[:, index], sample.category_names)
    return pa.RecordBatch.from_arrays(columns, names + added)


def _decode_categories(codes: Array, names: Mapping[float, str]) -> Any:
    """Return an Array of text if any category is text, and otherwise of numbers. NaN is null."""
    cells = [None if math.isnan(code) else code for code in codes.tolist()]
    if names.keys().isdisjoint(cells):
        return pa.array(cells, pa.float64())
    return pa.array([None if x is None else names.get(x) or format_number(x) for x in cells])
