"""Profile a categorical column: each cluster's main category, and how common it is."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array


class CategoryProfile(NamedTuple):
    """Arrays have an entry for each profiled cluster. Fractions are of the rows with a value."""

    names: Mapping[float, str]  # by code
    modes: Array  # the code with the most weight, or NaN
    fractions: Array  # of the cluster, in its mode
    rest_fractions: Array  # of all other rows, in the same category
    overall_mode: float

    @property
    def contrast(self) -> Array:
        return np.asarray(np.nan_to_num(self.fractions - self.rest_fractions))


def describe_categories(
    values: Array, groups: Array, weight: Array, count: int, names: Mapping[float, str]
) -> CategoryProfile:
    """`values` are finite codes. `groups` below `count` are the profiled clusters."""
    codes, categories = np.unique(values, return_inverse=True)
    totals, statistics = np.bincount(categories, weight), np.full((3, count), np.nan)
    for group in np.unique(groups[groups < count]):
        is_member = groups == group
        own = np.bincount(categories[is_member], weight[is_member])
        mode, rest_weight = own.argmax(), weight[~is_member].sum() or np.nan
        rest_fraction = max(totals[mode] - own[mode], 0) / rest_weight
        statistics[:, group] = codes[mode], own[mode] / own.sum(), rest_fraction
    modes, fractions, rest_fractions = statistics
    return CategoryProfile(names, modes, fractions, rest_fractions, float(codes[totals.argmax()]))
