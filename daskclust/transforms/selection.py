"""Leave out the columns that have no value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.core.chain import TransformChain
from daskclust.core.model import Array
from daskclust.core.names import format_names
from daskclust.core.protocols import Transform
from daskclust.transforms.validation import check_count, check_indices


@dataclass(frozen=True)
class ColumnSelection(Transform):
    name = "selection"

    columns: Array  # the int64 indices that are kept, ascending
    n_features: int

    def validate(self, n_features: int) -> None:
        check_count("n_features", self.n_features, n_features, n_features)
        check_indices("columns", self.columns, n_features)

    def get_output_names(self, names: Sequence[str]) -> Sequence[str]:
        return [names[index] for index in self.columns]

    def describe(self, names: Sequence[str]) -> str:
        left_out = np.delete(np.arange(self.n_features), self.columns)
        return f"leave out the empty {format_names(names, left_out)}"

    def apply(self, rows: Array) -> Array:
        return rows.take(self.columns, axis=1)

    def invert(self, points: Array) -> Array:
        rows = np.full((len(points), self.n_features), np.nan)
        rows[:, self.columns] = points
        return rows


def get_empty_columns(chain: TransformChain) -> Array:
    """Return the indices of the input columns that `chain` leaves out."""
    selection, indices = chain.get_step(ColumnSelection), np.arange(chain.n_features)
    return np.delete(indices, selection.columns) if selection else indices[:0]


def describe_empty_columns(chain: TransformChain) -> list[str]:
    """Return a note that names the columns that `chain` leaves out, if there are any."""
    names = format_names(chain.input_names, get_empty_columns(chain))
    return [f"Columns left out because they have no value: {names}."] if names else []
