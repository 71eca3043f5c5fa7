"""The data sets and experiments of the methods' papers, shared by tests and benchmarks."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_blobs, make_moons

import daskclust as dc

LabelledRows = tuple[np.ndarray, np.ndarray]  # the rows, and the class of each


class FuzzySet(NamedTuple):
    """A set of the NNE-FC paper, with the ARI that the paper prints for each method."""

    rows: np.ndarray
    truth: np.ndarray
    class_count: int
    fcm_ari: float
    dfac_ari: float | None
    nne_fc_ari: float
    delta: float  # a value that reproduces nne_fc_ari; the paper gives none


FUZZY_SETS = {
    "blobs, 50 rows": FuzzySet(*make_blobs(50, random_state=1), 3, 0.9399, 0.5689, 0.9399, 0.5),
    "moons, 20 rows": FuzzySet(
        *make_moons(20, noise=0, random_state=0), 2, 0.1133, 0.1133, 1.0, 0.15
    ),
    "moons, 400 rows": FuzzySet(
        *make_moons(400, noise=0.05, random_state=8), 2, 0.2431, None, 1.0, 0.05
    ),
}

# The UCI sets and the methods of the iMWK-HD paper.
MINKOWSKI_SETS = ("iris", "wine", "hepatitis", "australian", "liver", "sonar", "musk", "waveform")
MINKOWSKI_METHODS = {
    "iK-means": dc.KMeans(init="anomalous", scale="range"),
    "iMWK-means": dc.MinkowskiKMeans(),
    "iMWK-HD, η = 1": dc.MinkowskiKMeans(eta=1),
}


def load_paper_set(data_directory: Path, name: str) -> LabelledRows:
    with np.load(data_directory / "papers" / f"{name}.npz") as archive:
        return archive["X"], archive["y"]


def generate_rings(row_count: int, radii: tuple, noise: float, seed: int) -> LabelledRows:
    """Generate three concentric rings that hold 90%, 9.5% and 0.5% of the rows."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, row_count, p=[0.9, 0.095, 0.005])
    angles = rng.uniform(0, 2 * np.pi, row_count)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return circle * np.array(radii)[truth, None] + rng.normal(0, noise, (row_count, 2)), truth


def generate_skewed_classes(seed: int) -> LabelledRows:
    """Generate a million shuffled rows in two columns, in classes of 780,000 to 1,000 rows."""
    rng = np.random.default_rng(seed)
    while True:
        centers = rng.uniform(0, 40, (5, 2))
        if np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(5, 1)].min() > 10:
            break
    truth = np.repeat(np.arange(5), [780_000, 150_000, 60_000, 9_000, 1_000])
    rows = centers[truth] + np.random.default_rng(seed).normal(size=(len(truth), 2))
    order = rng.permutation(len(rows))
    return rows.astype(np.float32)[order], truth[order]


def compute_best_f1(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each class's highest F1 over all clusters. The noise label -1 is no cluster."""
    table = np.zeros((truth.max() + 1, labels.max() + 2))
    np.add.at(table, (truth, labels + 1), 1)
    return (2 * table / (table.sum(axis=1)[:, None] + table.sum(axis=0)))[:, 1:].max(axis=1)


def measure_accuracy(model: Any, data_directory: Path, name: str) -> float:
    """Fit `model` to the set `name` with one cluster per class, and return the matched accuracy."""
    rows, truth = load_paper_set(data_directory, name)
    model.set_params(n_clusters=len(np.unique(truth)))
    return dc.metrics.matched_accuracy(truth, model.fit_predict(rows.astype(np.float64)))


def evaluate_spambase_init(data_directory: Path, init: str) -> tuple[list[int], list[float]]:
    """Fit two clusters to five draws of 1,000 Spambase rows, starting from `init`.

    Return the size of the smaller cluster and the matched accuracy, for each draw.
    """
    rows, truth = load_paper_set(data_directory, "spambase")
    sizes, accuracies = [], []
    for seed in range(5):
        indices = np.random.default_rng(seed).choice(len(rows), 1000, replace=False)
        labels = dc.KMeans(2, init=init, scale="max").fit_predict(rows[indices])
        sizes.append(int(np.bincount(labels).min()))
        accuracies.append(dc.metrics.matched_accuracy(truth[indices], labels))
    return sizes, accuracies
