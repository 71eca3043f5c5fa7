"""Density-biased sampling as plain functions: strata, their allocations and the draw."""
