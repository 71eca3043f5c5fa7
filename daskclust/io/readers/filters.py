"""Resolve the options that apply to a source after its reader has opened it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from daskclust.core.chain import get_column_names
from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_EXACT_INTEGER
from daskclust.core.model import Model
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.core.source import Source
from daskclust.io.readers.arrays.axes import parse_axis_index
from daskclust.io.readers.arrays.base import ArraySource
from daskclust.io.readers.arrays.packing import cast_nodata
from daskclust.io.readers.filtered import FilteredSource, RowFilter
from daskclust.io.readers.grid_values import GridValues


def filter_source(
    source: Source, selection: Selection, mask: GridValues | None = None, model: Model | None = None
) -> Source:
    """Apply `mask`, nodata, and for an array, exclude_columns and categorical_columns.

    The options that `model` stores were given for another input, so they need not match this one.
    """
    stored = model.selection if model else {}
    nodata = _resolve_nodata(source, selection.nodata, selection.nodata != stored.get("nodata"))
    notes = [f"Values taken as missing: {selection.nodata:g}."] if nodata else []
    columns, names, categorical = None, source.feature_names, source.categorical_indices
    if isinstance(source, ArraySource):
        excluded = _find_features(source, selection, "exclude_columns", is_strict=not model)
        is_stored = selection.exclude_columns == stored.get("exclude_columns")
        if model and is_stored and source.n_features == model.n_features:
            excluded = set()  # the input lacks them already
        kept = [index for index in range(source.n_features) if index not in excluded]
        if not kept:
            raise InputError(f"exclude_columns={selection.exclude_columns} leaves no feature.")
        codes = _find_features(source, selection, "categorical_columns", is_strict=not model)
        if codes & excluded and not model:
            listing = format_names(_list_names(source), sorted(codes & excluded))
            raise InputError(f"exclude_columns and categorical_columns both name {listing}.")
        categorical = tuple(index for index, column in enumerate(kept) if column in codes)
        if excluded:
            all_names = _list_names(source)
            columns, names = np.array(kept), tuple(all_names[index] for index in kept)
            notes.append(f"Features left out: {format_names(all_names, sorted(excluded))}.")
    if not (mask or notes) and categorical == source.categorical_indices:
        return source
    column_nodata = _resolve_column_nodata(source, selection.nodata, nodata)
    row_filter = RowFilter(columns, nodata, column_nodata)
    return FilteredSource(source, row_filter, mask, names, categorical, notes)


def _resolve_nodata(source: Source, nodata: float | None, is_strict: bool) -> tuple[Any, ...]:
    """Return the values that equal `nodata` among those that `source` yields."""
    if nodata is None or not math.isfinite(nodata):
        return ()
    if isinstance(source, ArraySource) and source.stored_nodata:
        dtype, is_held = source.stored_nodata
        values: tuple[Any, ...] = ()  # the reader has compared it with the packed values
    else:
        dtype = source.dtype
        is_held = (value := cast_nodata(nodata, dtype, dtype)) is not None
        values = (value,) if is_held else ()
    if is_strict and not is_held:
        raise InputError(
            f"nodata={nodata!r} cannot occur in the input, which stores {dtype.name} values. "
            "Give the value as it is stored, before any scale_factor."
        )
    # A float64 column may have been widened from float32. An integer stays exact, since its
    # rounded value may be valid in an integer column.
    if not isinstance(source, ArraySource) and (nodata % 1 or abs(nodata) > MAX_EXACT_INTEGER):
        rounded = cast_nodata(nodata, np.dtype(np.float32), np.dtype(np.float32))
        values += () if rounded is None else (rounded,)
    return values


def _resolve_column_nodata(
    source: Source, nodata: float | None, shared_values: tuple[Any, ...]
) -> tuple[tuple[int, float], ...]:
    """Return the features of a table that round or hash `nodata`, each with the result."""
    if nodata is None or not shared_values or isinstance(source, ArraySource):
        return ()
    from daskclust.io.readers.tables.source import TableSource

    assert isinstance(source, TableSource)
    ignored = {*map(float, shared_values), 0.0}  # a tiny value rounds to zero, which is valid
    return tuple(x for x in enumerate(source.convert_cell(nodata)) if x[1] not in ignored)


def _list_names(source: ArraySource) -> Sequence[str]:
    labels = [labels[0] for labels in source.feature_labels if labels]
    return get_column_names(source.feature_names or labels, source.n_features)


def _find_features(
    source: ArraySource, selection: Selection, option: str, is_strict: bool
) -> set[int]:
    """Return the features that `option` names: by name, variable or label, or else by index."""
    if not (requested := getattr(selection, option)):
        return set()
    by_name: dict[str, list[int]] = {}
    for index, name in enumerate(_list_names(source)):
        for key in (name, *(source.feature_labels[index] if source.feature_labels else ())):
            by_name.setdefault(key, []).append(index)
    found, count, has_labels = set(), source.n_features, any(source.feature_labels)
    for name in requested:
        position = None if has_labels else parse_axis_index(name)
        if name in by_name:
            found.update(by_name[name])
        elif position is not None and -count <= position < count:
            found.add(position % count)
        elif is_strict and not (option == "exclude_columns" and name in source.unused_variables):
            valid = f"Expected an index from 0 to {count - 1}"
            if has_labels:
                valid = f"Its features are {format_names(_list_names(source))}"
            raise InputError(f"The input has no feature {name!r}, which {option} names. {valid}.")
    return found
