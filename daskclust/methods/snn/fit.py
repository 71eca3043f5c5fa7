"""Shared-nearest-neighbour clustering of the sample's distinct rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.density import DensityEstimate
from daskclust.algorithms.rows import find_distinct_rows, get_user_weights, normalize_weights
from daskclust.core.errors import FitError, InputError
from daskclust.core.method import Resources
from daskclust.core.model import NOISE, Array, Fit, Sample
from daskclust.methods.snn import DEFAULT_NEIGHBORS, SPLICING_NEIGHBORS, SnnOptions, variants
from daskclust.methods.snn.repair import add_pockets, follow_valleys
from daskclust.methods.snn.scatter import lowland_rows, settle_noise, without_spurs
from daskclust.neighbors.graph import build_knn_graph
from daskclust.predictors.points import build_point_fit

_SHARED_QUANTILE = {"density": 0.1, "jarvis-patrick": 0.25}
_DENSITY_QUANTILE = 0.15


class _Clustering(NamedTuple):
    labels: Array  # arbitrary non-negative integers, or NOISE
    settings: dict[str, int]

    @property
    def n_clusters(self) -> int:
        return int(np.count_nonzero(np.bincount(self.labels + 1)[1:]))


def fit(sample: Sample, options: SnnOptions, resources: Resources) -> Fit:
    requested = options.n_clusters
    if requested and options.variant == "splicing":
        raise InputError(
            f"variant='splicing' does not support n_clusters={requested}. "
            "Omit n_clusters, or use another variant."
        )
    sample = normalize_weights(sample)
    first, inverse = find_distinct_rows(sample.rows)
    rows, weight = sample.rows[first], np.bincount(inverse, sample.weight)
    if len(rows) == 1:
        result = build_point_fit(rows, weight, np.zeros(1, np.int32), options.metric)
        if not options.assign_noise:
            result.arrays["reach"] = np.zeros(1)
        return result

    duplicate_counts = np.bincount(inverse, sample.user_weight)
    distinct = Sample(rows, sample.index[first], weight, sample.whole, duplicate_counts)
    clusterer = _Clusterer(distinct, options, resources)
    labels, settings = clustering = clusterer.cluster_rows()
    if not clustering.n_clusters:
        values = ", ".join(f"{name}={value}" for name, value in settings.items())
        raise FitError(f"Every row is noise with {values}. Lower a threshold or raise n_neighbors.")

    kept = labels != NOISE if options.assign_noise else slice(None)
    result = build_point_fit(rows[kept], weight[kept], labels[kept], options.metric)
    if not options.assign_noise:
        result.arrays["reach"] = clusterer.density.compute_noise_thresholds(labels)
    if requested and result.n_clusters != requested:
        message = (
            f"SNN found {result.n_clusters:,} clusters, not n_clusters={requested:,}. Lower "
            "n_neighbors for more clusters, raise it for fewer, or use the exact method='tree'."
        )
        result = replace(result, warnings=(message,))
    return replace(result, info=settings)


class _Clusterer:
    """Clusters one kNN graph at any `min_shared`."""

    def __init__(self, distinct: Sample, options: SnnOptions, resources: Resources) -> None:
        """In `distinct`, a row's weights are the totals over its duplicates."""
        rows, self.duplicate_counts = distinct.rows, get_user_weights(distinct)
        self.is_whole, self.options, self.resources = distinct.whole, options, resources
        # Neighbour lists that hold most rows are nearly equal, and separate no groups.
        standard_count = min(DEFAULT_NEIGHBORS, max(len(rows) // 3, 1))
        default_count = SPLICING_NEIGHBORS if options.variant == "splicing" else standard_count
        n_neighbors = min(options.n_neighbors or default_count, len(rows) - 1)
        self.min_size = options.min_cluster_size or max(n_neighbors // 2, 1)
        self.needs_repair = {
            "density": options.min_shared == options.min_density == "auto",
            "jarvis-patrick": options.min_shared == "auto",
            "splicing": not distinct.whole,
        }[options.variant]
        # The density estimate needs standard_count neighbours, even if the variant uses fewer.
        graph_neighbors = max(n_neighbors, standard_count)
        self.graph = build_knn_graph(rows, distinct.weight, graph_neighbors, resources.threads)
        self.density = DensityEstimate(self.graph)
        self.neighbors = np.ascontiguousarray(self.graph.neighbors[:, :n_neighbors])
        self.shared = variants.count_shared_neighbors(self.neighbors, resources.threads)
        self.is_background = lowland_rows(self.density) if self.needs_repair else np.empty(0, bool)

    def cluster_rows(self) -> _Clustering:
        roots, settings = self._run_variant(self.options.min_shared)
        if self.needs_repair:
            shared, neighbors = self.shared, self.graph.neighbors
            if shared.shape != neighbors.shape:
                shared = variants.count_shared_neighbors(neighbors, self.resources.threads)
            roots = follow_valleys(self.density, shared, roots, self.is_whole)
            roots = without_spurs(self.density, roots)
        result = self._resolve_noise(roots, settings)
        if self.needs_repair and not result.n_clusters and len(roots) <= DEFAULT_NEIGHBORS:
            result = _Clustering(np.zeros_like(roots), settings)  # too few rows for any structure
        if self.options.n_clusters and self.options.min_shared == "auto":
            return self._tune_min_shared(self.options.n_clusters, result)
        return result

    def _tune_min_shared(self, n_clusters: int, best: _Clustering) -> _Clustering:
        """Search for `n_clusters` clusters, starting at the `min_shared` of `best`."""
        start = best.settings["min_shared"]
        for value in sorted(range(1, self.neighbors.shape[1]), key=lambda x: abs(x - start)):
            if best.n_clusters == n_clusters:
                break
            roots, settings = self._run_variant(value)
            # A high threshold also leaves few clusters, but only by labelling most rows as noise.
            if np.mean(variants.drop_small_clusters(roots, self.min_size) == NOISE) <= 0.5:
                candidate = self._resolve_noise(roots, settings)
                best = min(best, candidate, key=lambda x: abs(x.n_clusters - n_clusters))
        return best

    def _run_variant(self, min_shared: int | str) -> _Clustering:
        options, neighbors, shared = self.options, self.neighbors, self.shared
        settings = {"n_neighbors": neighbors.shape[1], "min_cluster_size": self.min_size}
        if options.variant == "splicing":
            rows, memory = self.graph.rows, self.resources.memory
            roots = variants.run_splicing(rows, neighbors, options.smoothness, memory)
            return _Clustering(roots, settings)
        if isinstance(min_shared, str):
            level = _SHARED_QUANTILE[options.variant]
            min_shared = max(variants.compute_lower_quantile(shared[shared >= 0], level), 1)
        settings["min_shared"] = min_shared
        is_linked = shared >= min_shared
        if options.variant == "jarvis-patrick":
            return _Clustering(variants.run_jarvis_patrick(neighbors, is_linked), settings)
        densities, min_density = 1 + is_linked.sum(axis=1), options.min_density
        if isinstance(min_density, str):
            min_density = max(variants.compute_lower_quantile(densities, _DENSITY_QUANTILE), 2)
        roots = variants.run_density(neighbors, shared, is_linked, densities >= min_density)
        return _Clustering(roots, settings | {"min_density": min_density})

    def _resolve_noise(self, roots: Array, settings: dict[str, int]) -> _Clustering:
        labels = variants.drop_small_clusters(roots, self.min_size)
        if self.needs_repair:
            labels = settle_noise(self.density, labels, self.is_background)
            labels = add_pockets(self.density, labels, self.min_size, self.duplicate_counts)
        return _Clustering(labels, settings)
