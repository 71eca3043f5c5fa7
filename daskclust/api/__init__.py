"""Whole jobs, from store to store."""
