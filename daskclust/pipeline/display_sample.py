"""The subset of a sample that plots and reports display."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.subsampling import rescale_weights, select_balanced_subset
from daskclust.core.model import MISSING, Array, Model, Sample
from daskclust.pipeline.evaluation import Evaluator
from daskclust.transforms.reporting import get_categories

_MIN_ROWS, _MAX_ROWS = 1000, 12_000
_MAX_VALUES = 4_000_000


class DisplaySample(NamedTuple):
    rows: Array  # in the input's units
    transformed: Array
    labels: Array  # a cluster or NOISE
    weight: Array  # each cluster has the same total as in the whole sample
    row_indices: Array  # in the input
    categories: Mapping[int, Mapping[float, str]] = {}  # by categorical column, each code's text
    coordinates: Array | None = None  # `rows` completed, if its columns can be the axes of a plot

    @property
    def axis_count(self) -> int:
        """The number of input columns that a plot shows directly, or 0 if it is a projection."""
        return 0 if self.coordinates is None else self.coordinates.shape[1]


def select_displayed(model: Model, sample: Sample) -> DisplaySample:
    """Label `sample`, and subsample its large clusters to a size that is quick to draw."""
    labels = Evaluator(model, ["labels"])(sample.rows)
    valid = np.flatnonzero(labels != MISSING)
    count = min(max(_MAX_VALUES // model.transform.max_width, _MIN_ROWS), _MAX_ROWS)
    subset = select_balanced_subset(labels[valid], count)
    weight, kept = rescale_weights(labels[valid], sample.weight[valid], subset), valid[subset]
    displayed = sample.take(kept)
    transformed = model.transform.apply_to_sample(displayed).rows
    rows, coordinates = displayed.rows, None
    categories = {
        column: {code: x if isinstance(x, str) else f"{x:.15g}" for code, x in values.items()}
        for column, values in get_categories(model).items()
    }
    if model.n_features <= 2 and not (categories or model.transform.has_step("selection")):
        coordinates = np.where(np.isfinite(rows), rows, model.transform.invert(transformed))
    return DisplaySample(
        rows, transformed, labels[kept], weight, displayed.index, categories, coordinates
    )
