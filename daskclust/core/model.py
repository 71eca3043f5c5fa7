"""Samples and fitted models: arrays and JSON only."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskclust.core.chain import TransformChain

Array = NDArray[Any]

NOISE = -1
MISSING = -2


@dataclass(frozen=True)
class Sample:
    """Rows drawn from an input, in input order."""

    rows: Array  # (n, d), C order, float32 or float64
    index: Array  # (n,) int64: row indices in the input, in C order for a raster
    weight: Array  # (n,) float64: 1 / inclusion probability, times the user's weight
    whole: bool = True  # every usable row of the input is here
    user_weight: Array | None = None  # (n,) the user's sample_weight alone, always above 0
    feature_names: tuple[str, ...] | None = None
    categorical_indices: tuple[int, ...] = ()  # the columns of `rows` that hold category codes
    category_names: Mapping[float, str] = field(default_factory=dict)  # by code, for text only
    allows_missing: bool = False  # incomplete rows were eligible, so a chain must impute
    # Once imputed, `rows` hold random draws. These are the same rows as a predictor receives them.
    expected_rows: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Array) -> Sample:
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        selected: dict[str, Any] = {name: values[indices] for name, values in arrays.items()}
        return replace(self, **selected)

    def replace_rows(self, rows: Array) -> Sample:
        return replace(self, rows=rows)

    def to_expected(self) -> Sample:
        """Return the sample with expected values in place of drawn ones."""
        return self if self.expected_rows is None else self.replace_rows(self.expected_rows)


@dataclass(frozen=True)
class Fit:
    """What a method learned from a sample, in transformed units.

    The pipeline reorders clusters by size. It permutes every array of `clusters` and maps the
    predictor's `label_arrays`, so no other value may hold a cluster index.
    """

    predictor: str  # a key of the registry in `predictors`
    clusters: dict[str, Array]  # one entry per cluster along axis 0; always has "centers" (k, d)
    arrays: dict[str, Array] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)  # JSON: n_iter, chosen settings
    converged: bool = True
    warnings: tuple[str, ...] = ()  # emitted by the entry points, never by a method

    @property
    def centers(self) -> Array:
        return self.clusters["centers"]

    @property
    def n_clusters(self) -> int:
        return len(self.centers)


@dataclass(frozen=True)
class Model:
    """Everything that labelling new rows needs."""

    method: str
    options: dict[str, Any]  # the user's, with defaults filled in
    fit: Fit  # clusters["estimated_sizes"] holds the sample's estimate of each size
    transform: TransformChain
    sample_size: int
    feature_names: tuple[str, ...] | None = None
    selection: dict[str, Any] = field(default_factory=dict)  # from `Selection.to_stored`
    category_names: Mapping[float, str] = field(default_factory=dict)  # as in `Sample`

    @property
    def n_features(self) -> int:
        return self.transform.n_features

    @property
    def missing_policy(self) -> str:
        return "impute" if self.transform.imputes else "skip"


@dataclass(frozen=True)
class Totals:
    """Exact counts over labelled rows. Those of blocks add up."""

    sizes: Array  # (k,) int64
    noise: int = 0
    missing: int = 0
    inertia: float = 0.0  # the (weighted) squared distances of clustered rows, transformed
    imputed: int = 0
    # By column index, the skipped rows that lack it but are not empty.
    skipped_by_column: Mapping[int, int] = field(default_factory=dict)

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.sizes + other.sizes,
            self.noise + other.noise,
            self.missing + other.missing,
            self.inertia + other.inertia,
            self.imputed + other.imputed,
            dict(Counter(self.skipped_by_column) + Counter(other.skipped_by_column)),
        )
