"""Groups made by cutting the rows into compact pieces and joining those with no valley between."""

from collections.abc import Callable, Iterator

import numpy as np

from daskclust.algorithms.agglomeration import merge_by_ward, summarize_clusters
from daskclust.algorithms.lloyd import run_lloyd
from daskclust.algorithms.micro_clusters import label_micro_clusters
from daskclust.algorithms.union_find import label_components, merge_components
from daskclust.core.model import Array
from daskclust.methods.auto import MAX_MICRO_CLUSTERS
from daskclust.methods.auto.borders import Borders
from daskclust.methods.tree.graph import ConnectedGraph
from daskclust.neighbors.index import find_nearest
from daskclust.numeric.reductions import compute_cluster_means

_ROWS_PER_PIECE = 10
_NEARLY_ALL = 0.8

# Evidence, in standard errors.
_EACH_BORDER = 2.5
_MEAN_OF_ALL = 3.5
_MANY_PIECES = 11
_EACH_OF_MANY, _MEAN_OF_MANY = 1.5, 3.0  # chance seldom makes a valley round each of many pieces
_WHOLE_FRONT = 3.5
_ONE_SPLIT = 4.0
_SPLIT_ROUNDS = 3


def groupings_of_pieces(
    graph: ConnectedGraph, rng: np.random.Generator, threads: int
) -> Iterator[Array]:
    """Partitions of the graph's rows, from a few large pieces up to many small ones."""
    rows, ones = graph.rows, np.ones(len(graph.rows))
    finest = min(len(rows) // _ROWS_PER_PIECE, MAX_MICRO_CLUSTERS)
    if finest < 2:
        return
    labels = label_micro_clusters(rows, finest, rng, threads)
    centers = compute_cluster_means(rows, labels, ones, labels.max() + 1)
    pieces = summarize_clusters(rows, ones, centers, *find_nearest(centers, rows, threads))
    count = 2
    while count <= len(pieces.means):
        start = merge_by_ward(pieces, count, power=1)[0].means
        labels = run_lloyd(rows, ones, start, max_iter=8, tol=1e-3, threads=threads).labels
        borders = Borders(graph, labels)
        if rows.shape[1] > 1:
            yield _groups_of_any_shape(borders)[borders.labels]
        compact = _compact_groups(borders)
        yield compact[borders.labels]
        # Small steps while the pieces are groups, so as not to pass over their number.
        count += max(1, count // (16 if compact.any() else 5))


def split_pairs(graph: ConnectedGraph, labels: Array, rng: np.random.Generator) -> Array:
    """Split the groups that are two compact masses, joined by a neck or overlapping."""
    is_open = np.ones(labels.max() + 1, bool)
    for _ in range(_SPLIT_ROUNDS):
        if not is_open.any() or len(is_open) > MAX_MICRO_CLUSTERS // 2:
            break
        halves = 2 * labels
        for group in np.flatnonzero(is_open & (np.bincount(labels) >= 2 * _ROWS_PER_PIECE)):
            halves[labels == group] += label_micro_clusters(graph.rows[labels == group], 2, rng, 1)
        borders, group_of = Borders(graph, halves), np.unique(halves) // 2
        ends, splits = group_of[borders.pairs], np.zeros(len(is_open), bool)
        for border in np.flatnonzero(ends[:, 0] == ends[:, 1]).tolist():
            splits[ends[border, 0]] = borders.compute_z_score(border) > _ONE_SPLIT
        kept, labels = np.unique(np.where(splits[labels], halves, 2 * labels), return_inverse=True)
        is_open = splits[kept // 2]
    return labels


def _compact_groups(borders: Borders) -> Array:
    """Groups that may overlap. They count only if nearly all pieces are a group of their own."""
    is_many = borders.n_pieces >= _MANY_PIECES
    each, mean = (_EACH_OF_MANY, _MEAN_OF_MANY) if is_many else (_EACH_BORDER, _MEAN_OF_ALL)
    fewest = _NEARLY_ALL * borders.n_pieces
    groups = _join(borders, lambda border: borders.compute_z_score(border) > each, fewest)
    between = _between(borders, groups)
    if not len(between) or groups.max() + 1 < fewest:
        return np.zeros_like(groups)
    return groups * (np.mean([borders.compute_z_score(border) for border in between]) > mean)


def _groups_of_any_shape(borders: Borders) -> Array:
    """Groups with sparse borders. The evidence along two groups' whole front adds up."""
    groups = _join(
        borders,
        lambda border: borders.is_sparse[border] and borders.compute_z_score(border) > _EACH_BORDER,
    )
    needed = _WHOLE_FRONT**2 + 4 * np.log(borders.n_pieces)  # more pieces give chance more tries
    while len(between := _between(borders, groups)):
        ends = np.sort(groups[borders.pairs[between]], axis=1)
        front = ends @ [len(groups), 1]
        squared = np.bincount(front, [borders.compute_z_score(border) ** 2 for border in between])
        is_weak = squared[front] < needed
        if not is_weak.any():
            break
        groups = label_components(ends[is_weak], groups.max() + 1)[groups]
    return groups


def _join(borders: Borders, is_valley: Callable[[int], bool], fewest: float = 0) -> Array:
    """Each piece's group. A border within one group needs no test, which spares most.

    It gives up once there are under `fewest` groups.
    """
    groups, count = np.arange(borders.n_pieces, dtype=np.int32), borders.n_pieces
    for border, (a, b) in enumerate(borders.pairs.tolist()):
        if count >= fewest and groups[a] != groups[b] and not is_valley(border):
            merge_components(borders.pairs[border, None], groups)
            count -= 1
    return np.unique(groups, return_inverse=True)[1]


def _between(borders: Borders, groups: Array) -> Array:
    return np.flatnonzero(np.diff(groups[borders.pairs]).ravel())
