"""Generated test data, and the optional directory of public data."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import zarr

from generators.papers import generate_skewed_classes as generate_skewed_classes

BASE_CENTERS = np.array([[0, 0, 0, 0], [20, 0, 0, 0], [0, 20, 0, 0]], dtype=np.float64)


def generate_blobs(centers, sizes, noise=1.0, seed=0, dtype=np.float64):
    """Return Gaussian groups, stored one after another, and each row's group."""
    centers = np.asarray(centers, dtype=np.float64)
    truth = np.repeat(np.arange(len(centers)), sizes)
    spread = np.random.default_rng(seed).normal(scale=noise, size=(len(truth), centers.shape[1]))
    return (centers[truth] + spread).astype(dtype), truth


def generate_base(rows_per_blob=1000, dtype=np.float64, seed=0):
    """Return three well-separated blobs in four columns."""
    return generate_blobs(BASE_CENTERS, rows_per_blob, seed=seed, dtype=dtype)


def remove_values(rows, fraction, seed=0, keeps_first=False):
    """Return `rows` with each value NaN by chance, except in the first column if `keeps_first`."""
    is_removed = np.random.default_rng([seed, 1]).random(rows.shape) < fraction
    is_removed[:, 0] &= not keeps_first
    return np.where(is_removed, np.nan, rows)


def is_same_partition(a, b):
    """Return whether two labellings are equal up to renumbering."""
    a, b = np.asarray(a).ravel(), np.asarray(b).ravel()
    return np.unique([a, b], axis=1).shape[1] == len(np.unique(a)) == len(np.unique(b))


def write_zarr(path, rows, chunks=500, **settings):
    if isinstance(chunks, int):
        chunks = (chunks, *rows.shape[1:])
    zarr.create_array(path, data=rows, chunks=chunks, **settings)
    return path


def get_public_path(relative):
    """Return a path under DASKCLUST_DATA. Skip the test if that is not set."""
    directory = os.environ.get("DASKCLUST_DATA")
    if not directory:
        pytest.skip("DASKCLUST_DATA is not set")
    return Path(directory) / relative


def load_public_set(name):
    """Return the rows and classes of a set such as "papers/iris"."""
    with np.load(get_public_path(f"{name}.npz")) as archive:
        return archive["X"], archive["y"]


def load_reference(name):
    """Return other implementations' answers, from `fixtures` beside the public sets."""
    return json.loads(get_public_path(f"../fixtures/{name}.json").read_text())
