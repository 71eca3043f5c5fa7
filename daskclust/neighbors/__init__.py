"""Nearest-neighbour search: the implementations of `NeighborIndex`, and the kNN graph."""
