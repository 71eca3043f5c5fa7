"""The sample with what every candidate shares."""

from functools import cached_property
from typing import Any

import numpy as np

from daskclust.core.method import Resources
from daskclust.core.model import Fit, Sample
from daskclust.methods import get_method
from daskclust.methods.auto import DENSITY_SCALES, AutoOptions
from daskclust.methods.auto.dithering import add_dither, has_few_patterns, measure_binary_gaps
from daskclust.methods.auto.groups import Groups, find_groups
from daskclust.methods.tree.cuts import DensityTree, build_density_tree
from daskclust.methods.tree.graph import ConnectedGraph, build_connected_graph


class View:
    def __init__(self, sample: Sample, options: AutoOptions, resources: Resources) -> None:
        self.sample, self.options, self.resources = sample, options, resources

    @cached_property
    def graph(self) -> ConnectedGraph:
        return build_connected_graph(self.sample, max(DENSITY_SCALES), self.resources.threads)

    @cached_property
    def valleys(self) -> dict[int, DensityTree]:
        return {scale: build_density_tree(self.graph, scale) for scale in DENSITY_SCALES}

    @cached_property
    def groups(self) -> Groups:
        """Flags and categories define groups only together, or if nothing else does."""
        sample, gaps = self.sample, measure_binary_gaps(self.sample)
        if not gaps.any() or has_few_patterns(sample.rows):
            return self._find_groups()
        dithered = add_dither(sample, gaps, self.options.random_state)
        labels, kind = View(dithered, self.options, self.resources)._find_groups()
        if not labels.any() and has_few_patterns(sample.rows[:, gaps > 0]):
            return self._find_groups()
        return Groups(np.unique(labels[self.graph.sample_indices], return_inverse=True)[1], kind)

    def _find_groups(self) -> Groups:
        seed, threads = self.options.random_state, self.resources.threads
        return find_groups(self.graph, list(self.valleys.values()), seed, threads)

    def fit_method(self, name: str, settings: dict[str, Any]) -> Fit:
        method = get_method(name)
        options = method.options_type(**self.get_options(name, settings))
        return method.load_fitter().fit(self.sample, options, self.resources)

    def get_options(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the options with which method `name` draws the same sample and labels alike."""
        shared = {option.name for option in get_method(name).options_type.list_options()}
        inherited = {key: value for key, value in self.options.to_dict().items() if key in shared}
        return inherited | settings
