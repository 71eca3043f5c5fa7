import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components

from daskclust.algorithms.union_find import label_components, merge_components

NODE_COUNT = 12
NODES = st.integers(0, NODE_COUNT - 1)


@given(st.lists(st.tuples(NODES, NODES), max_size=20))
def test_components_match_scipy(pairs):
    edges = np.array(pairs, int).reshape(-1, 2)
    adjacency = np.zeros((NODE_COUNT, NODE_COUNT))
    adjacency[*edges.T] = 1
    assert_array_equal(label_components(edges, NODE_COUNT), connected_components(adjacency)[1])


def test_merging_marks_the_spanning_edges_and_keeps_the_lowest_root():
    parent = np.array([0, 1, 2, 3, 3], np.int32)
    is_spanning = merge_components(np.array([[2, 4], [3, 2], [1, 1], [4, 1]]), parent)
    assert is_spanning.tolist() == [True, False, False, True]
    assert parent.tolist() == [0, 1, 1, 1, 1]
