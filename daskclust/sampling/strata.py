"""The samplers. Each divides the feature space into strata, which it learns from a pilot."""

from dataclasses import replace
from typing import Protocol

from daskclust.core.model import Array, Sample
from daskclust.core.shared_options import SamplingOptions
from daskclust.sampling.anchors import AnchorStrata
from daskclust.sampling.grid import GridStrata

_MAX_GRID_COLUMNS = 5  # in more, groups overlap along every axis


class Strata(Protocol):
    count: int
    is_unseen: Array  # (count,) bool: the stratum lies beyond all rows of the pilot

    def assign(self, rows: Array) -> Array:
        """Return each row's stratum as int32, or -1 if the row is not finite."""


def build_strata(pilot: Sample, options: SamplingOptions, threads: int) -> Strata:
    if options.sampler == "auto":
        is_narrow = pilot.rows.shape[1] <= _MAX_GRID_COLUMNS
        options = replace(options, sampler="adaptive-grid" if is_narrow else "anchors")
    if options.sampler == "anchors":
        return AnchorStrata(pilot, options.sample_size, options.random_state, threads)
    return GridStrata(pilot, options)
