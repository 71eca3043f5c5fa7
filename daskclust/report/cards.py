"""Format cluster profiles as the text and bar lengths that the report displays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskclust.core.model import Array
from daskclust.pipeline.display_sample import DisplaySample
from daskclust.report.categories import CategoryProfile
from daskclust.report.formatting import MISSING_TEXT, format_value, truncate_name
from daskclust.report.profiles import ColumnProfile, Profiles, compute_rest_quantiles

_MEDIAN_COLUMNS = 16
_TYPICAL_COLUMNS = 10


def build_cards(
    profiles: Profiles, sample: DisplaySample, names: Sequence[str], shape: tuple[int, ...]
) -> dict[int, dict[str, Any]]:
    """Return the traits and typical rows of each profiled cluster. `shape` is the input's grid."""
    shared_columns, cards = profiles.select_columns(_TYPICAL_COLUMNS), {}
    for group, label in enumerate(profiles.labels):
        traits = []
        for index, level in profiles.traits[group]:
            if isinstance(column := profiles.columns[index], CategoryProfile):
                ranges = _format_fractions(column, group)
            else:
                ranges = _format_ranges(column, group, compute_rest_quantiles(sample, label, index))
            traits.append({"name": truncate_name(names[index]), "level": level, **ranges})
        own_columns = [index for index, _ in profiles.traits[group]]
        columns = sorted(list(dict.fromkeys(own_columns + shared_columns))[:_TYPICAL_COLUMNS])
        typical = {}
        for row in profiles.typical[group]:
            index = sample.row_indices[row]
            coordinates = np.unravel_index(index, shape) if len(shape) > 1 else [f"{index:,}"]
            values = [_format_cell(profiles.columns[x], sample.rows[row, x]) for x in columns]
            typical[", ".join(map(str, coordinates))] = values
        column_names = [truncate_name(names[index]) for index in columns]
        cards[label] = {"traits": traits, "columns": column_names, "typical": typical}
    return cards


def build_median_table(profiles: Profiles, names: Sequence[str]) -> dict[str, Any]:
    """Return each cluster's median in the most distinctive columns, with a tint from -4 to 4."""
    columns = {index: profiles.columns[index] for index in profiles.select_columns(_MEDIAN_COLUMNS)}
    formatted = list(map(_format_medians, columns.values()))
    cells = [column_cells for _, column_cells in formatted]
    return {
        "columns": [truncate_name(names[index]) for index in columns],
        "overall": [text for text, _ in formatted],
        "rows": dict(zip(profiles.labels, zip(*cells, strict=True), strict=True)),
    }


def _format_medians(column: ColumnProfile | CategoryProfile) -> tuple[str, list[tuple[str, int]]]:
    """Return the text for all rows, and each cluster's text and tint."""
    if isinstance(column, CategoryProfile):
        overall, values, offsets = column.overall_mode, column.modes, np.zeros(len(column.modes))
    else:
        overall, values, offsets = column.overall[1], column.quantiles[:, 1], column.median_offset
    pairs = zip(values, offsets, strict=True)
    return _format_cell(column, overall), [
        (_format_cell(column, x), round(4 * y)) for x, y in pairs
    ]


def _format_cell(column: ColumnProfile | CategoryProfile, value: float) -> str:
    if isinstance(column, CategoryProfile):
        return truncate_name(column.names.get(value, MISSING_TEXT))
    return format_value(float(value), column.step)


def _format_fractions(column: CategoryProfile, group: int) -> dict[str, Any]:
    """Compare how common a cluster's main category is in it and in the rest."""
    rest, own = column.rest_fractions[group], column.fractions[group]
    return {
        "median": _format_cell(column, column.modes[group]),
        "range": f"{own:.0%}",
        "rest": f"{rest:.0%}",
        "margins": [(0, min(round(100 - 100 * fraction), 98)) for fraction in (rest, own)],
    }


def _format_ranges(column: ColumnProfile, group: int, rest: Array) -> dict[str, Any]:
    """Compare a cluster's quantiles with the `rest`, on an axis that spans every cluster's."""
    low, median, high = (format_value(value, column.step) for value in column.quantiles[group])
    start, end = np.nanquantile(np.append(column.quantiles, rest), [0, 1])
    percents = 100 * (np.array([rest, column.quantiles[group]]) - start) / (end - start or 1)
    return {
        "median": median,
        "range": f"{low} to {high}" if low != high else "",
        "rest": format_value(rest[1], column.step),
        "margins": [(min(round(x), 98), min(round(100 - y), 98)) for x, _, y in percents],
    }
