"""SNN kernels. `neighbors` (n, K) holds each row's K nearest other rows."""

import numpy as np

from daskclust.algorithms.union_find import find_root, flatten_forest
from daskclust.core.model import NOISE, Array
from daskclust.numeric.jit import compile_kernel
from daskclust.numeric.simd import compute_squared_distance

NOT_MUTUAL = -1


@compile_kernel
def count_shared(neighbors: Array, start: int, stop: int, shared: Array) -> None:
    """Fill shared[start:stop] with each edge's count of shared neighbours, or NOT_MUTUAL."""
    n_neighbors = neighbors.shape[1]
    # A neighbour is marked 1 and the row itself K + 1, so one sum gives the count and mutuality.
    marks = np.zeros(len(neighbors), np.int32)
    for row in range(start, stop):
        for slot in range(n_neighbors):
            marks[np.uintp(neighbors[row, slot])] = 1
        marks[row] = n_neighbors + 1
        for slot in range(n_neighbors):
            other, total = np.uintp(neighbors[row, slot]), 0
            for other_slot in range(n_neighbors):
                total += marks[np.uintp(neighbors[other, other_slot])]
            shared[row, slot] = max(total - n_neighbors - 1, NOT_MUTUAL)
        for slot in range(n_neighbors):
            marks[np.uintp(neighbors[row, slot])] = 0
        marks[row] = 0


@compile_kernel
def join_hills(
    neighbors: Array, linked: Array, downhill: Array, height: Array, depth: Array, parent: Array
) -> None:
    """Join mutually linked rows, highest first, unless a valley parts their groups.

    It does if the lower group peaks above the link by more than the mean `depth` (n,) of its rows.
    `downhill` orders the rows by falling `height`. `parent` holds each row's group's peak.
    """
    seen = np.zeros(len(neighbors), np.bool_)
    total, size = np.zeros(len(neighbors)), np.zeros(len(neighbors))
    for row in range(len(neighbors)):
        total[parent[row]] += depth[row]
        size[parent[row]] += 1
    for row in downhill:
        for slot in range(neighbors.shape[1]):
            if linked[row, slot] and seen[neighbors[row, slot]]:
                high, low = find_root(parent, neighbors[row, slot]), find_root(parent, row)
                if height[low] > height[high]:
                    high, low = low, high
                if high != low and (height[low] - height[row]) * size[low] <= total[low]:
                    parent[low] = high
                    total[high] += total[low]
                    size[high] += size[low]
        seen[row] = True
    flatten_forest(parent)


@compile_kernel
def adopt(neighbors: Array, squared: Array, reach: Array, labels: Array) -> None:
    """Give each noise row the label of its nearest labelled neighbour that reaches it.

    An adopted row inherits that reach and may pass the label on in the next round.
    """
    donor = np.empty(len(neighbors), np.int32)
    changed = True
    while changed:
        changed = False
        for row in range(len(neighbors)):
            donor[row] = -1
            for slot in range(neighbors.shape[1] if labels[row] == NOISE else 0):
                other = neighbors[row, slot]
                if labels[other] != NOISE and squared[row, slot] <= reach[other]:
                    donor[row], changed = other, True
                    break
        for row in range(len(neighbors)):
            if donor[row] >= 0:
                labels[row], reach[row] = labels[donor[row]], reach[donor[row]]


@compile_kernel
def list_sharing_pairs(
    rows: Array, neighbors: Array, reverse: Array, offsets: Array, pairs: Array, squared: Array
) -> int:
    """Write (a, b, shared count) and the squared distance of each a < b that share a neighbour.

    reverse[offsets[y]:offsets[y + 1]] are the rows with the neighbour y. Return the pair count.
    """
    shared, pair_count = np.zeros(len(neighbors), np.int32), 0
    for a in range(len(neighbors)):
        first = pair_count
        for slot in range(neighbors.shape[1]):
            for i in range(offsets[neighbors[a, slot]], offsets[neighbors[a, slot] + 1]):
                b = reverse[i]
                if b > a:
                    if shared[b] == 0:
                        pairs[pair_count, 0], pairs[pair_count, 1] = a, b
                        pair_count += 1
                    shared[b] += 1
        for pair in range(first, pair_count):
            b = pairs[pair, 1]
            pairs[pair, 2], shared[b] = shared[b], 0
            squared[pair] = compute_squared_distance(rows, a, rows, b)
    return pair_count


@compile_kernel
def _is_smooth(
    neighbors: Array, a: int, b: int, smoothness: int, head: Array, links: Array, stack: Array
) -> bool:
    """Return whether `a` shares a neighbour with every row within `smoothness` links of `b`."""
    stack[0, 0], stack[0, 1], stack[0, 2] = b, -1, 0  # a row, its predecessor, its depth
    size = 1
    while size:
        size -= 1
        row, previous, depth = stack[size, 0], stack[size, 1], stack[size, 2]
        link = head[row] if depth < smoothness else -1
        while link >= 0:
            other, link = links[link, 0], links[link, 1]
            if other != previous:
                has_shared = False
                for slot in range(neighbors.shape[1]):
                    for other_slot in range(neighbors.shape[1]):
                        has_shared |= neighbors[a, slot] == neighbors[other, other_slot]
                if not has_shared:
                    return False
                stack[size, 0], stack[size, 1], stack[size, 2] = other, row, depth + 1
                size += 1
    return True


@compile_kernel
def merge_smooth_pairs(neighbors: Array, pairs: Array, smoothness: int, parent: Array) -> None:
    """Accept, in order, each pair that joins two trees smoothly at both ends."""
    head = np.empty(len(neighbors), np.int32)  # of each row's adjacency list
    for row in range(len(neighbors)):
        head[row] = -1
    links = np.empty((2 * len(neighbors), 2), np.int32)  # the target row, and the next list entry
    stack, link_count = np.empty((len(neighbors), 3), np.int32), 0
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        root_a, root_b = find_root(parent, a), find_root(parent, b)
        if (
            root_a != root_b
            and _is_smooth(neighbors, a, b, smoothness, head, links, stack)
            and _is_smooth(neighbors, b, a, smoothness, head, links, stack)
        ):
            parent[max(root_a, root_b)] = min(root_a, root_b)
            links[link_count, 0], links[link_count, 1], head[a] = b, head[a], link_count
            links[link_count + 1, 0], links[link_count + 1, 1], head[b] = a, head[b], link_count + 1
            link_count += 2
    flatten_forest(parent)
