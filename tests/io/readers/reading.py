"""Helpers that open a source and read it as the passes do."""

import tempfile

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from daskclust.core.selection import Selection
from daskclust.core.source import HasColumns
from daskclust.io.directory import Directory
from daskclust.io.readers.open import open_source
from daskclust.io.readers.tables.source import HasLazyColumns
from daskclust.io.writers.staging import Scratch
from daskclust.pipeline.reading import get_graph, get_keys


def open_data(data, expected=None, **selection):
    return open_source(data, Selection(**selection), expected)


def read_rows(source, region=None):
    region = region or tuple(slice(0, size) for size in source.shape)
    keys = get_keys(source, region)
    inputs = dask.get(get_graph(source), keys) if keys else ()
    return np.concatenate([batch.copy() for batch in source.read(region, *inputs)])


def read_other_columns(source):
    if isinstance(source, HasLazyColumns):
        return _read_copied_partitions(source)
    batches = source.read_other_columns() if isinstance(source, HasColumns) else None
    return None if batches is None else pa.Table.from_batches(batches).to_pydict()


def _read_copied_partitions(source):
    with tempfile.TemporaryDirectory() as directory:
        scratch = Scratch(Directory(directory))
        if (plan := source.plan_copy(scratch)) is None:
            return None
        copier, partitions = plan
        copies = [copy for x in partitions for copy in copier.write(x.compute())]
        return read_other_columns(copier.open_copy(source, copies))


def _write_parquet(frame, directory):
    frame.to_parquet(directory / "table.parquet")
    return directory / "table.parquet"


def _write_parquet_files(frame, directory):
    (directory / "parts").mkdir()
    for index, part in enumerate([frame.iloc[:5], frame.iloc[5:5], frame.iloc[5:]]):
        part.to_parquet(directory / "parts" / f"{index}.parquet", row_group_size=700)
    return directory / "parts"


def _write_csv(frame, directory):
    frame.to_csv(directory / "table.csv", index=False)
    return directory / "table.csv"


def _create_records(frame):
    columns = {name: series.to_numpy() for name, series in frame.items()}
    records = np.empty(len(frame), [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records


# Each converts a pandas frame, given a temporary directory, to one kind of table.
TABLE_FORMATS = {
    "pandas": lambda frame, _: frame,
    "pandas_arrow": lambda frame, _: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "dask": lambda frame, _: dd.from_pandas(frame, npartitions=3, sort=False),
    "parquet": _write_parquet,
    "parquet_files": _write_parquet_files,
    "csv": _write_csv,
    "arrow_table": lambda frame, _: pa.table(frame),
    "arrow_stream": lambda frame, _: pa.table(frame).to_reader(max_chunksize=7),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "dict": lambda frame, _: {name: series.tolist() for name, series in frame.items()},
    "structured_array": lambda frame, _: _create_records(frame),
}
