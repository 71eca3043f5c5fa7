"""Apply a model to a batch: transform it, predict it and count the result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.model import MISSING, Array, Model, Totals
from daskclust.core.protocols import Predictor
from daskclust.core.source import Source
from daskclust.methods import get_method
from daskclust.numeric.reductions import count_labels
from daskclust.numeric.threads import split_range
from daskclust.pipeline.missing_values import MissingCounts
from daskclust.pipeline.reading import get_batch_size, to_floats
from daskclust.predictors import build_predictor
from daskclust.transforms.selection import ColumnSelection


class Evaluator:
    """Computes the `outputs` of untransformed rows: "labels", "distances" or "memberships"."""

    def __init__(self, model: Model, outputs: Sequence[str]) -> None:
        self.model, self.outputs = model, outputs

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "outputs": self.outputs}

    @cached_property
    def _predictor(self) -> Predictor:
        return build_predictor(self.model.fit)

    def allocate(self, row_count: int) -> dict[str, Array]:
        layouts = {
            "labels": ((row_count,), np.int32),
            "distances": ((row_count,), np.float64),
            "memberships": ((row_count, self.model.fit.n_clusters), np.float32),
        }
        return {name: np.empty(*layouts[name]) for name in self.outputs}

    def fill(
        self, rows: Array, values: dict[str, Array], target: slice, weight: Array | None = None
    ) -> Totals:
        """Write the outputs of a batch into the slice `target` of `values`. Return its totals."""
        fit, transform = self.model.fit, self.model.transform
        transformed = transform.apply(rows)
        labels, squared = self._predictor.predict(transformed)
        if "labels" in values:
            values["labels"][target] = labels
        if "distances" in values:
            # Between unit vectors, half the squared distance is 1 - cosine.
            values["distances"][target] = squared / 2 if transform.has_unit_length else squared**0.5
        if "memberships" in values:
            load = get_method(self.model.method).load_soft_assigner
            assert load is not None  # the entry points reject the request otherwise
            values["memberships"][target] = load().compute_memberships(fit, transformed)
        sizes = np.zeros(fit.n_clusters, np.int64)
        weighted = squared if weight is None else squared * weight
        totals = Totals(sizes, *count_labels(labels, weighted, sizes))
        return self._count_incomplete_rows(rows, labels, totals)

    def _count_incomplete_rows(self, rows: Array, labels: Array, totals: Totals) -> Totals:
        """Add the count of imputed rows to `totals`, or the columns that cause skipped ones."""
        chain = self.model.transform
        if not (chain.imputes or totals.missing):
            return totals
        if totals.missing:
            rows = rows[(labels == MISSING) != chain.imputes]
        columns = np.arange(chain.n_features)
        if selection := chain.get_step(ColumnSelection):
            rows, columns = selection.apply(rows), selection.columns
        missing = MissingCounts.from_rows(rows)
        if chain.imputes:
            return replace(totals, imputed=int(missing.histogram[1:].sum()))
        counts = zip(columns.tolist(), missing.by_column.tolist(), strict=True)
        return replace(totals, skipped_by_column={column: n for column, n in counts if n})

    def __call__(self, rows: Array) -> Array:
        """Return the first output for any number of rows of any numeric type."""
        values = self.allocate(len(rows))
        for batch in split_range(len(rows), get_batch_size(self.model.transform.max_width)):
            self.fill(to_floats(rows[batch]), values, batch)
        return values[self.outputs[0]]


def check_features(model: Model, source: Source, owner: str = "the model") -> None:
    """Raise InputError unless `source` has the features that `model` was fitted on."""
    expected, actual = model.feature_names, source.feature_names
    if source.n_features != model.n_features:
        raise InputError(
            f"X has {source.n_features} features, but {owner} is expecting {model.n_features} "
            f"features as input{': ' + ', '.join(expected) if expected else ''}."
        )
    if expected and actual and tuple(expected) != tuple(actual):
        raise InputError(
            f"The model was fitted on the features {', '.join(expected)}, but the input has "
            f"{', '.join(actual)}. Give the same features in the same order."
        )
