"""The explicit methods that the automatic one chooses from, fitted for one number of clusters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.model import Array, Fit
from daskclust.methods.auto import MAX_COMPONENTS
from daskclust.methods.auto.view import View
from daskclust.methods.tree import TreeOptions
from daskclust.methods.tree.cuts import build_ranked_tree, cut_tree
from daskclust.methods.tree.fit import fit_from_labels
from daskclust.predictors import build_predictor

_INEQUALITIES = (0.1, 0.3, 0.5, 0.7)
_ROWS_PER_COMPONENT = 5


class Candidate(NamedTuple):
    method: str
    settings: dict[str, Any]  # the method's own options, n_clusters among them
    label: str
    labels: Array  # of the graph's rows
    fit: Fit | None = None  # a tree's is made only once it is chosen


def make_candidates(view: View, count: int) -> list[Candidate]:
    """Those with `count` clusters, the cheapest to label with first. k-means is always one."""
    others = [*_fit_mixtures(view, count), *_cut_trees(view, count)]
    whole = [each for each in others if len(np.unique(each.labels)) == count]
    return [_fit_candidate(view, "kmeans", {"n_clusters": count}, "k-means"), *whole]


def build_candidate_fit(view: View, candidate: Candidate) -> Fit:
    if candidate.fit is not None:
        return candidate.fit
    rows, metric = view.sample.rows[view.graph.sample_indices], view.options.metric
    fit = fit_from_labels(rows, view.graph.weight, candidate.labels, metric)
    if fit.n_clusters == candidate.settings["n_clusters"]:
        return fit
    return view.fit_method(candidate.method, candidate.settings)


def _fit_candidate(view: View, name: str, settings: dict[str, Any], label: str) -> Candidate:
    fit = view.fit_method(name, settings)
    labels = build_predictor(fit).predict(view.sample.rows)[0][view.graph.sample_indices]
    return Candidate(name, settings, label, labels, fit)


def _fit_mixtures(view: View, count: int) -> Iterator[Candidate]:
    most = min(MAX_COMPONENTS, len(view.sample) // _ROWS_PER_COMPONENT)
    if view.options.metric == "cosine" or count > most:
        return
    for init, start in (("kmeans", "k-means"), ("merge", "merged pieces")):
        settings = {"n_clusters": count, "init": init}
        candidate = _fit_candidate(view, "mixture", settings, f"Gaussian mixture from {start}")
        if candidate.fit and candidate.fit.converged:
            yield candidate


def _cut_trees(view: View, count: int) -> Iterator[Candidate]:
    def cut(label: str, edges: Array | None = None, **settings: Any) -> Candidate:
        edges = build_ranked_tree(view.graph, TreeOptions(**settings)) if edges is None else edges
        return Candidate("tree", {"n_clusters": count, **settings}, label, cut_tree(edges, count))

    for scale, tree in view.valleys.items():
        label = f"tree cut in valleys at {scale} neighbours"
        yield cut(label, tree.edges, cut="valleys", n_neighbors=scale)
    for gini in _INEQUALITIES:
        yield cut(f"tree cut with inequality {gini}", cut="balanced", inequality=gini)
    yield cut("tree cut at its longest edges", cut="longest")
