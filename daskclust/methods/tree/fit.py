"""Cut the sample's spanning tree, and store the labelled rows."""

import numpy as np

from daskclust.algorithms.rows import find_distinct_rows, normalize_weights
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.tree import TreeOptions
from daskclust.methods.tree.cuts import build_ranked_tree, cut_tree
from daskclust.methods.tree.graph import build_connected_graph
from daskclust.predictors.points import build_point_fit


def fit(sample: Sample, options: TreeOptions, resources: Resources) -> Fit:
    sample, metric, threads = normalize_weights(sample), options.metric, resources.threads
    if options.n_clusters == 1:
        return fit_from_labels(sample.rows, sample.weight, np.zeros(len(sample), int), metric)
    for keep_ties in (False, True):  # a cluster may consist of jittered duplicates of one row
        graph = build_connected_graph(sample, options.n_neighbors, threads, keep_ties=keep_ties)
        labels = cut_tree(build_ranked_tree(graph, options), options.n_clusters)
        result = fit_from_labels(sample.rows[graph.sample_indices], graph.weight, labels, metric)
        if result.n_clusters == options.n_clusters:
            break
    return result


def fit_from_labels(rows: Array, weight: Array, labels: Array, metric: str) -> Fit:
    """Store each distinct row with the label of its first occurrence."""
    first, inverse = find_distinct_rows(rows)
    return build_point_fit(rows[first], np.bincount(inverse, weight), labels[first], metric)
