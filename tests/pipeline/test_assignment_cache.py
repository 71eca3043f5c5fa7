"""The assignment cache saves a read, and must never change a label."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import daskclust as dc
from daskclust.io.writers.staging import Scratch
from daskclust.pipeline.assignment_cache.safe_regions import SafeRegions, label_safe_regions
from generators.workloads import WORKLOADS
from tests.stores import create_counted_array, read_labels

CHUNKS = 64


def run(tmp_path, rows, **options):
    """Cluster with a job, check it against a plain search, and return the reads per chunk."""
    array, reads = create_counted_array(tmp_path / "in.zarr", rows, len(rows) // CHUNKS)
    output = tmp_path / "out.zarr"
    summary = dc.cluster(array, output, method="kmeans", **options).summary
    squared = cdist(rows, dc.load(output).cluster_centers_, "sqeuclidean")
    finite = np.isfinite(rows).all(axis=1)
    expected = np.where(finite, squared.argmin(axis=1), -2)
    assert_array_equal(read_labels(output), expected)
    assert summary["cluster_sizes"] == np.bincount(expected[finite]).tolist()
    assert summary["skipped_rows"] == (~finite).sum()
    assert summary["inertia"] == pytest.approx(squared[finite].min(axis=1).sum(), rel=1e-9)
    return reads.total() / CHUNKS


def generate_separated(**changes):
    workload = replace(WORKLOADS["medium"], rows=320_000, classes=12, skew=100, **changes)
    return workload.generate_data()[0]


@pytest.mark.parametrize("offset", [0, 1e4])
def test_separated_groups_are_read_once(tmp_path, offset):
    rows = generate_separated() + np.float32(offset)
    rows[::997, 3] = np.nan
    assert run(tmp_path, rows, n_clusters=12) <= 1.2


@pytest.mark.parametrize("n_clusters", [5, 40])
def test_centres_that_cut_through_groups_need_the_second_read(tmp_path, n_clusters):
    assert 2 <= run(tmp_path, generate_separated(), n_clusters=n_clusters) <= 2.2


def test_a_continuum_is_read_twice(tmp_path):
    rows = np.random.default_rng(0).normal(size=(320_000, 16)).astype(np.float32)
    assert 2 <= run(tmp_path, rows, n_clusters=8) <= 2.2


def test_sorted_groups_cost_at_most_one_more_read(tmp_path):
    assert run(tmp_path, generate_separated(sorted=True), n_clusters=12) <= 3.2


def test_a_corrupt_entry_is_replaced_by_the_input(tmp_path, monkeypatch):
    get = Scratch.get

    def get_corrupt_entry(self, name):
        content = bytearray(get(self, name))
        content[1000] ^= 1
        return bytes(content)

    monkeypatch.setattr(Scratch, "get", get_corrupt_entry)
    assert run(tmp_path, generate_separated(), n_clusters=12) >= 2


@given(st.integers(0, 10_000), st.integers(1, 4), st.floats(0, 1.5))
def test_a_labelled_safe_region_has_one_nearest_centre(seed, columns, drift):
    rng = np.random.default_rng(seed)
    anchors = rng.normal(0, 4, (5, columns))
    centers = np.vstack([anchors, rng.normal(0, 8, (1, columns))])
    centers += rng.normal(0, drift, centers.shape)
    bounds = rng.uniform(0, [12, 10], (5, 2))
    for anchor in range(len(anchors)):
        only_one = np.where(np.arange(5)[:, None] == anchor, bounds, -1)
        if (labels := label_safe_regions(SafeRegions(anchors, only_one), centers)) is None:
            continue
        rows = anchors[anchor] + rng.uniform(-3.5, 3.5, (5000, columns))
        squared = cdist(rows, anchors, "sqeuclidean")
        margin = np.delete(squared, anchor, axis=1).min(axis=1) - squared[:, anchor]
        inside = (squared[:, anchor] <= bounds[anchor, 0]) & (margin >= bounds[anchor, 1])
        assert (cdist(rows[inside], centers).argmin(axis=1) == labels[anchor]).all()
