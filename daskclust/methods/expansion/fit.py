"""Run fuzzy c-means on the sample, then expand each cluster from a seed row near its centre."""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.density import DensityEstimate
from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.expansion import ExpansionOptions, kernels
from daskclust.methods.expansion.kernels import UNLABELLED
from daskclust.methods.fuzzy import fit as fuzzy
from daskclust.neighbors.graph import KnnGraph, build_knn_graph, list_edges
from daskclust.neighbors.index import find_nearest

_MIN_NEIGHBORS = 10
_TOLERANCE = 1e-9


def fit(sample: Sample, options: ExpansionOptions, resources: Resources) -> Fit:
    initial = fuzzy.fit(sample, options, resources)
    first, inverse = find_distinct_rows(sample.rows)
    rows, min_pts = sample.rows[first], options.min_pts
    if isinstance(min_pts, str):
        min_pts = int(np.clip(len(sample) // 100, 2, 10))
    if initial.n_clusters == 1:
        labels = np.zeros(len(rows), np.int32)
    elif isinstance(options.delta, str):
        weight = np.bincount(inverse, sample.weight)
        graph = build_knn_graph(rows, weight, max(min_pts - 1, _MIN_NEIGHBORS), resources.threads)
        labels = _expand_by_cost(graph, initial.centers, min_pts)
    else:
        labels = _expand_by_radius(sample.rows, initial.centers, options.delta, min_pts)[first]
    used, point_labels = np.unique(labels, return_inverse=True)
    warnings = initial.warnings
    if len(used) < initial.n_clusters:
        warnings += (
            f"Only {len(used):,} of {initial.n_clusters:,} clusters have rows: they absorbed the "
            f"others with delta={options.delta}. Lower delta, or use delta='auto'.",
        )
    return replace(
        initial,
        predictor="points",
        clusters={"centers": initial.centers[used]},
        arrays={"points": rows, "point_labels": point_labels.astype(np.int32)},
        info=initial.info | {"min_pts": min_pts},
        converged=initial.converged and len(used) == initial.n_clusters,
        warnings=warnings,
    )


def _expand_by_radius(rows: Array, centers: Array, delta: float, min_pts: int) -> Array:
    seeds, squared = find_nearest(rows, centers)
    columns = np.array(rows.T, dtype=np.float64, order="C")
    labels = np.full(len(rows), UNLABELLED, np.int32)
    for center in np.argsort(squared, kind="stable"):
        if labels[seed := int(seeds[center])] == UNLABELLED:
            labels[seed] = center
            kernels.expand_cluster(columns, seed, np.sqrt(squared[center]) + delta, min_pts, labels)
    return np.where(labels == UNLABELLED, find_nearest(centers, rows)[0], labels)


def _expand_by_cost(graph: KnnGraph, centers: Array, min_pts: int) -> Array:
    row_count, density = len(graph.rows), DensityEstimate(graph)
    nearest, squared = find_nearest(centers, graph.rows)
    # The squared core distance. Its rank is capped so that it stays within a small cluster.
    rank = np.minimum(min_pts, np.bincount(nearest)[nearest]) - 1
    core = np.where(rank > 0, graph.squared[np.arange(row_count), rank - 1], 0)
    # Rows of high weight are closer together in the input than in the sample.
    scale = (density.local_weight.max() / density.local_weight) ** (2 / density.dimension)
    seeds = np.sort(_select_seeds(graph, nearest, squared, core, scale))
    labels = np.full(row_count, UNLABELLED, np.int32)
    labels[seeds] = nearest[seeds]
    columns = np.array(graph.rows.T, dtype=np.float64, order="C")
    kernels.expand_all_clusters(columns, seeds, core, scale, labels)
    return labels


def _select_seeds(
    graph: KnnGraph, labels: Array, squared: Array, core: Array, scale: Array
) -> list[int]:
    """Select each centre's nearest dense row in the component that holds most of its weight.

    The nearest dense row overall may lie at the tip of another shape.
    """
    is_internal = labels[graph.neighbors] == labels[:, None]
    edges = list_edges(graph.neighbors, is_internal)
    a, b = edges.T
    costs = np.maximum(graph.squared[is_internal], np.maximum(core[a], core[b]))
    edges = edges[np.argsort(costs * np.maximum(scale[a], scale[b]), kind="stable")]
    weight, roots = graph.weight.copy(), np.arange(len(labels))
    kernels.merge_until_majority(edges, labels, weight, np.bincount(labels, weight) / 2, roots)
    seeds = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        members = members[roots[members] == roots[members[weight[members].argmax()]]]
        sparsity = core[members] * scale[members]
        members = members[sparsity <= np.median(sparsity) * (1 + _TOLERANCE)]
        seeds.append(int(members[squared[members].argmin()]))
    return seeds
