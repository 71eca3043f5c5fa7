"""Each example runs as its docstring says, and recovers the classes of its synthetic data."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import adjusted_rand_score

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(tmp_path):
    """Return a function that runs an example and returns its output directory and stdout."""

    def run_script(name):
        command = [sys.executable, EXAMPLES / name, "out"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
        return tmp_path / "out", process.stdout

    return run_script


def compute_min_f1(truth, labels):
    """Return the minimum, over the classes, of the F1 score of the class's best cluster."""
    counts = pd.crosstab(np.asarray(truth), np.asarray(labels)).to_numpy()
    return (2 * counts / np.add.outer(counts.sum(axis=1), counts.sum(axis=0))).max(axis=1).min()


def test_raster_is_segmented_and_keeps_its_coordinates(run_example):
    directory, stdout = run_example("segment_raster.py")
    scene = xr.open_zarr(directory / "scene.zarr", consolidated=False, decode_coords="all")
    labels = xr.open_zarr(directory / "segments.zarr", decode_coords="all")["labels"]
    has_data = scene["reflectance"].notnull().all("band").values
    assert np.array_equal(labels.values >= 0, has_data)
    assert compute_min_f1(scene["cover"].values[has_data], labels.values[has_data]) > 0.99
    assert np.array_equal(labels["y"], scene["y"])
    assert labels["crs"].attrs["spatial_ref"] == "EPSG:32632"
    assert "town, 5.4 ha" in stdout
    assert "Label map" in (directory / "segments.html").read_text(encoding="utf-8")


def test_every_cell_population_is_found(run_example):
    directory, stdout = run_example("rare_cells.py")
    cells = pd.read_parquet(directory / "labelled_cells.parquet")
    assert cells["population"].value_counts().min() == 100
    assert cells["label"].nunique() == 8
    assert compute_min_f1(cells["population"], cells["label"]) > 0.95
    assert "Found 8 of 8" in stdout
    assert '<bdi>CD34</bdi><em class="high">' in (directory / "cells.html").read_text(
        encoding="utf-8"
    )


def test_embeddings_are_grouped_by_topic_in_both_batches(run_example):
    directory, stdout = run_example("embeddings.py")
    documents = pd.concat(
        pd.read_parquet(directory / n) for n in ("topics.parquet", "later_topics.parquet")
    )
    assert len(documents) == 55_000
    assert adjusted_rand_score(documents["topic"], documents["label"]) > 0.99
    assert compute_min_f1(documents["topic"], documents["label"]) > 0.99
    assert "(fraud)" in stdout
