"""What automatic thresholds add to the published variants.

One threshold cannot suit every place. It lets touching groups run together, breaks a long thin
group wherever chance leaves a gap, breaks any group where the sample's bias changes, and calls
the rim of every group noise.
"""

import numpy as np

from daskclust.algorithms.density import DensityEstimate
from daskclust.algorithms.union_find import merge_components
from daskclust.core.model import NOISE, Array
from daskclust.methods.snn import kernels as snn
from daskclust.methods.snn.variants import compute_lower_quantile, run_jarvis_patrick
from daskclust.neighbors.graph import list_edges

# Depths of valleys, in natural logarithms of the density. Chance digs deeper ones the more rows
# there are, and the thinner a group is: along a curve there is no way around a gap.
_CUT_AMONG_FEW = 1.0
_CUT_AMONG_MANY = 2.0
_BRIDGE = 1.2
_MANY_ROWS = 10_000
CURVE_DIMENSION = 1.5
_BAND_DIMENSION = 1.8
_DOUBT_RANGE = 0.75, 3
_SHOULDER_SHARE = 0.15
_WEIGHT_STEP = 2
_WIDEST_GAP = 4  # in radii of a list
_POCKET_ROWS = 3
_WIDE_DIMENSION = 20
_ENTANGLED_SHARE = 0.05
_THIN_CONTRAST = 0.75  # per dimension
_LARGE_HILL = 200
_REAL_DIP = 0.25


def chance_depth(near: DensityEstimate) -> Array:
    """Around each row, about how deep a valley chance alone digs."""
    return np.clip(near.inverse_dimensions * max(near.dimension, CURVE_DIMENSION), *_DOUBT_RANGE)


def follow_valleys(near: DensityEstimate, shared: Array, roots: Array, whole: bool) -> Array:
    """Cut clusters at valleys of the density, and join those that only chance has parted."""
    lists, height = near.graph.neighbors, near.log_density
    downhill = np.argsort(-height, kind="stable")
    wide = near.dimension > _WIDE_DIMENSION
    usual = compute_lower_quantile(shared[shared >= 0], 0.5 if wide else 0.1)
    inside = (shared >= usual) & (roots[lists] == roots[:, None]) & (roots != NOISE)[:, None]
    peaks = np.arange(len(lists), dtype=np.int32)
    doubt = chance_depth(near)
    many, curves = len(lists) > _MANY_ROWS, near.dimension <= CURVE_DIMENSION
    few = whole and not many and not curves
    cut = _CUT_AMONG_FEW if few else _CUT_AMONG_MANY
    snn.join_hills(lists, inside, downhill, height, cut * doubt, peaks)
    if wide:  # the density shows no valleys there, and stray links join any two groups
        _join_entangled(near, shared >= 0, peaks)
    elif few:
        _join_shoulders(near, shared >= 0, peaks)
    else:
        hills = peaks.copy()
        snn.join_hills(lists, shared >= usual // 2, downhill, height, _BRIDGE * doubt, peaks)
        # Links are seldom mutual across the widest gaps of a long curve, or a step in the sampling.
        if many:
            along = curves | _is_band(near, peaks)
            _join_along_ridges(near, along[:, None] & along[lists], peaks)
        if not whole:
            steps = near.graph.weight[:, None] > _WEIGHT_STEP * near.graph.weight[lists]
            _join_along_ridges(near, steps, peaks)
        peaks = _keep_thin_apart(near, hills, peaks)
    return np.where(np.isin(peaks, peaks[roots != NOISE]), peaks, np.int32(NOISE))


def take_in_rims(near: DensityEstimate, labels: Array) -> Array:
    """Give noise rows to clusters that reach them."""
    labels, reach = labels.copy(), near.compute_noise_thresholds(labels)
    snn.adopt(near.graph.neighbors, near.graph.squared, reach, labels)
    return labels


def add_pockets(near: DensityEstimate, labels: Array, min_size: int, copies: Array) -> Array:
    """Make clusters of far, tight groups of few distinct rows that stand for enough input."""
    left, lists, squared = labels == NOISE, near.graph.neighbors, near.graph.squared
    if not left.any():
        return labels
    tight = (4 * squared <= squared[:, -1:]) & left[:, None] & left[lists]
    pockets = run_jarvis_patrick(lists, tight)
    enough = np.bincount(pockets, copies) >= _POCKET_ROWS
    enough &= np.bincount(pockets, near.graph.weight) >= min_size
    # Scattered rows form chains by chance, but other rows then lie about as near to them.
    own = pockets[lists] == pockets[:, None]
    inner = np.where(own, squared, 0).max(axis=1)
    apart = ~own.all(axis=1) & (own | (squared >= 2 * inner[:, None])).all(axis=1)
    enough &= np.bincount(pockets, apart) > np.bincount(pockets) / 2
    return np.where(left & enough[pockets], pockets + labels.max() + 1, labels)


def _border_dips(near: DensityEstimate, groups: Array, level: Array) -> Array:
    """For each row, how far its group's links to other rows lie below its `level`, on average.

    Chance lifts the highest pass of a long valley, but not its mean. Groups are numbers from 0.
    """
    height = near.log_density
    row, other = list_edges(near.graph.neighbors, groups[near.graph.neighbors] != groups[:, None]).T
    dips = level[row] - np.minimum(height[row], height[other])
    total, count = (np.bincount(groups[row], each, len(groups)) for each in (dips, None))
    return np.asarray(total / np.maximum(count, 1))[groups]


def _keep_thin_apart(near: DensityEstimate, hills: Array, joined: Array) -> Array:
    """Undo the joins of large, thin hills to far denser ones across a shallow but long valley."""
    height, sizes = near.log_density, np.bincount(hills)[hills]
    level = np.bincount(hills, height)[hills] / sizes
    weight = near.graph.weight
    total, mass = (np.bincount(joined, each)[joined] for each in (weight * height, weight))
    thin = level < total / mass - _THIN_CONTRAST * near.dimension
    walled = thin & (sizes >= _LARGE_HILL) & (_border_dips(near, hills, level) > _REAL_DIP)
    if not walled.any():
        return joined
    ceiling = np.full(len(hills), -np.inf)
    np.maximum.at(ceiling, joined[walled], level[walled] + 2 * _REAL_DIP)
    low, lists = level <= ceiling[joined], near.graph.neighbors
    linked = low[:, None] & low[lists] & (joined[lists] == joined[:, None])
    parts = run_jarvis_patrick(lists, linked)
    return np.where(np.isin(parts, parts[walled]), parts + len(parts), joined)


def _join_entangled(near: DensityEstimate, mutual: Array, peaks: Array) -> None:
    """Join each group to one that takes a fair share of its mutual links, until none does."""
    edges = list_edges(near.graph.neighbors, mutual)
    while True:
        own, other = peaks[edges.T]
        out = np.flatnonzero(own != other)
        pairs = own[out] * np.int64(len(peaks)) + other[out]
        _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        best = order[np.unique(own[out[first[order]]], return_index=True)[1]]
        links = out[first[best]]
        links = links[counts[best] >= _ENTANGLED_SHARE * np.bincount(own)[own[links]]]
        if not len(links):
            return
        merge_components(edges[links], peaks)


def _is_band(near: DensityEstimate, groups: Array) -> Array:
    """Whether a row's own group is about as narrow as a curve, whatever the other groups are."""
    sizes = np.bincount(groups)[groups]
    # The more rows, the surer it is that a dimension just below 2 is not that of a plane.
    limit = np.maximum(_BAND_DIMENSION, 2 - 5 / np.sqrt(sizes))
    return np.asarray(np.bincount(groups, near.inverse_dimensions)[groups] * limit >= sizes)


def _join_along_ridges(near: DensityEstimate, linked: Array, peaks: Array) -> None:
    """Join groups where a link (n, K) between them is about as high as both their peaks."""
    graph, height = near.graph, near.log_density
    linked = linked & (peaks[graph.neighbors] != peaks[:, None])
    row, other = (edges := list_edges(graph.neighbors, linked)).T
    top = np.maximum(height[peaks[row]], height[peaks[other]])
    high = top - np.minimum(height[row], height[other]) <= _CUT_AMONG_MANY
    # A sparse curve lists rows of the next one, from farther off than any chance gap in that one.
    thinning = np.maximum(graph.weight[row] / graph.weight[other], 1) ** (2 / near.dimension)
    short = graph.squared[linked] <= _WIDEST_GAP**2 * thinning * graph.squared[other, -1]
    merge_components(edges[high & short], peaks)


def _join_shoulders(near: DensityEstimate, mutual: Array, peaks: Array) -> None:
    """Give each group without a real peak to one much larger group that it touches."""
    height, size = near.log_density, np.bincount(peaks)[peaks]
    small = (size > 1)[:, None] & (size[:, None] <= _SHOULDER_SHARE * size[near.graph.neighbors])
    row, other = (edges := list_edges(near.graph.neighbors, mutual & small)).T
    depth = height[peaks[row]] - np.minimum(height[row], height[other])
    order = np.argsort(depth, kind="stable")
    best = order[np.unique(peaks[row[order]], return_index=True)[1]]
    merge_components(edges[best[depth[best] <= _CUT_AMONG_FEW]], peaks)
