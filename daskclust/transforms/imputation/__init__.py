"""Impute missing values from a mixture, so that an incomplete row stays in its own group.

A row's observed values select a component. Its mean, corrected by a regression on the row's
residuals, gives the missing ones. A single regression would place such rows between the groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskclust.core.model import Array, Sample
from daskclust.core.protocols import Transform
from daskclust.numeric.jit import to_kernel_layout
from daskclust.numeric.reductions import find_finite_rows
from daskclust.transforms.imputation import kernels
from daskclust.transforms.validation import check_count, check_floats

COMPONENT_COUNT = 64
MAX_RANK = 8
_DONOR_COUNT = 32
_JITTER = 0.5  # of a component's standard deviation


@dataclass(frozen=True)
class Imputation(Transform):
    """Component j is Student's t around means[j], with the scale spreads[j] * units."""

    name = "imputation"

    means: Array  # (k, d), float64 like the others
    units: Array  # (d,)
    min_units: Array  # (d,): half the smallest step between two values
    spreads: Array  # (k,)
    shares: Array  # (k,)
    # A factor model of (row - mean) / units, which all components share.
    loadings: Array  # (d, rank)
    noise: Array  # (d,): the variance that the factors leave

    @cached_property
    def _scoring(self) -> kernels.Scoring:
        origin, limit = self.means[self.shares.argmax()], kernels.MAX_DEVIATION
        means = np.clip((self.means - origin) / self.units, -limit, limit).T
        precisions = self.spreads**-2 / kernels.DEGREES_OF_FREEDOM
        arrays = means, precisions, np.log(self.spreads), np.log(self.shares)
        converted = (to_kernel_layout(values, np.float32) for values in arrays)
        return kernels.Scoring(origin.copy(), 1 / self.units, *converted)

    def validate(self, n_features: int) -> None:
        count, rank = self.shares.size, self.loadings.size // n_features
        check_count("component count", count, 1, COMPONENT_COUNT)
        check_count("rank", rank, 1, MAX_RANK)
        check_floats("means", self.means, (count, n_features))
        check_floats("loadings", self.loadings, (n_features, rank))
        for name in ("units", "min_units", "noise", "spreads", "shares"):
            size = count if name in ("spreads", "shares") else n_features
            check_floats(name, getattr(self, name), (size,), positive=True)

    def describe(self, names: Sequence[str]) -> str:
        return "impute missing values"

    def draw_components(self, rows: Array, rng: np.random.Generator) -> Array:
        components: Array = kernels.draw_components(rows, self._scoring, rng.random(len(rows)))
        return components

    def apply(self, rows: Array) -> Array:
        if (is_complete := find_finite_rows(to_kernel_layout(rows))).all():
            return rows
        filled = np.array(rows, order="C")
        parameters = map(to_kernel_layout, (self.means, self.loadings, self.noise))
        kernels.fill_rows(filled, is_complete, self._scoring, *parameters)
        return filled

    def apply_to_sample(self, sample: Sample) -> Array:
        """Copy missing values from similar rows of a randomly drawn component.

        Expected values lie on planes and between categories, where they would form clusters.
        """
        rows, rng = to_kernel_layout(sample.rows), np.random.default_rng(0)
        if (filled := self.apply(rows)) is rows:
            return rows
        self._round_discrete_columns(rows, filled)  # for the values that no donor has
        components, result = self.draw_components(rows, rng), filled.copy()
        is_target = find_finite_rows(filled) & ~find_finite_rows(rows)
        counts, _, _, variances = kernels.compute_moments(
            rows, sample.weight, components, len(self.shares)
        )
        is_sparse = find_sparse_entries(counts)
        # Jitter keeps copies from forming clumps. Values at most one step apart get none.
        variances = np.minimum(np.where(is_sparse, np.inf, variances), self.units**2)
        jitters = _JITTER * np.sqrt(np.maximum(variances - self.min_units**2, 0))
        factors, numeric_count = 1 / self.units, rows.shape[1] - len(sample.categorical_indices)
        for component in np.unique(components[is_target]):
            members = np.flatnonzero(components == component)
            targets, weight = members[is_target[members]], sample.weight[members]
            donors = rng.choice(members, (len(targets), _DONOR_COUNT), p=weight / weight.sum())
            kernels.copy_from_donors(rows, filled, factors, numeric_count, targets, donors, result)
            sparse = np.ix_(targets, is_sparse[component])  # too few values to copy from
            result[sparse] = filled[sparse]
            offsets = rng.standard_normal((len(targets), rows.shape[1]), np.float32)
            result[targets] += offsets * jitters[component] * ~np.isfinite(rows[targets])
        return result

    def _round_discrete_columns(self, rows: Array, filled: Array) -> None:
        """Move each imputed value of a discrete column to the nearest one that `rows` have."""
        for column in np.flatnonzero(self.units == self.min_units):
            is_present = np.isfinite(rows[:, column])
            is_imputed = np.isfinite(filled[:, column]) & ~is_present
            if len(values := np.unique(rows[is_present, column])):
                borders = values[:-1] / 2 + values[1:] / 2
                filled[is_imputed, column] = values[
                    borders.searchsorted(filled[is_imputed, column])
                ]

    def invert(self, points: Array) -> Array:
        return points


def find_sparse_entries(counts: Array) -> Array:
    """Flag the value `counts` (k, d) that are small next to their component's largest."""
    largest = counts.max(axis=1, keepdims=True)
    return np.asarray(counts < np.clip(kernels.MIN_VALUE_COUNT, largest / 20, largest / 4))
