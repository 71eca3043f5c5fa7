"""Clusters that nearest-centre assignment cannot recover."""

import numpy as np


def generate_rings(sizes, radii=(1, 2, 3), noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    angle = rng.uniform(0, 2 * np.pi, len(truth))
    rows = np.column_stack([np.cos(angle), np.sin(angle)]) * np.take(radii, truth)[:, None]
    return rows + rng.normal(scale=noise, size=rows.shape), truth


def generate_slanted_gaussians(rows_per_group=400, seed=0):
    """Return three elongated, parallel Gaussians, which k-means splits transversely."""
    truth = np.repeat(np.arange(3), rows_per_group)
    rows = np.random.default_rng(seed).normal(size=(len(truth), 2)) * [4, 0.4]
    rows[:, 1] += 3 * truth
    return rows @ [[0.8, 0.6], [-0.6, 0.8]], truth


def generate_spirals(turns, rows_per_arm=80):
    """Return three evenly sampled arms, whose outer ends are a few row spacings from the next."""
    truth = np.repeat(np.arange(3), rows_per_arm)
    position = np.tile(np.linspace(0, turns, rows_per_arm), 3)
    angle = 2 * np.pi * (position + truth / 3)
    rows = np.column_stack([np.cos(angle), np.sin(angle)]) * (0.25 + position[:, None])
    return rows + np.random.default_rng(0).normal(scale=0.005, size=rows.shape), truth
