"""Score the automatic method on known classes: `python -m benchmarks.quality DATA_DIRECTORY`.

The directory holds `shapes/` and `large/`, each with .npz files of rows `X` and classes `y`. Rows
of class -1 are clustered but not scored. The result is three Markdown tables; that of the generated
sets needs no directory.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.neighbors import KNeighborsClassifier

import daskclust as dc
from benchmarks.tables import print_header, print_row
from generators.shapes import TABLES, iter_shape_sets

UNIFORM_SAMPLE_SIZE = 10_000
METHOD_COLUMNS = ("auto, given k", "Genie, given k", "k-means, given k", "auto", "HDBSCAN")


def score_small_set(rows: np.ndarray, truth: np.ndarray) -> list[float]:
    from genieclust import Genie

    class_count = int(truth.max()) + 1
    labellings = (
        dc.AutoCluster(class_count).fit_predict(rows),
        Genie(class_count, gini_threshold=0.3).fit_predict(rows.astype(np.float64)),
        KMeans(class_count, n_init=3, random_state=0).fit_predict(rows),
        dc.AutoCluster().fit_predict(rows),
        run_hdbscan(rows),
    )
    return [dc.metrics.adjusted_rand_score(truth, labels) for labels in labellings]


def score_large_set(rows: np.ndarray, truth: np.ndarray) -> list[tuple[float, int, int]]:
    """Return each method's ARI, classes found and cluster count. Peers fit a uniform sample."""
    class_count = len(np.unique(truth[truth >= 0]))
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:UNIFORM_SAMPLE_SIZE]]
    labellings = (
        dc.AutoCluster(class_count).fit_predict(rows),
        KMeans(class_count, n_init=3, random_state=0).fit(sample).predict(rows),
        dc.AutoCluster().fit_predict(rows),
        KNeighborsClassifier(1).fit(sample, run_hdbscan(sample)).predict(rows),
    )
    scores = [dc.metrics.all_scores(truth, labels) for labels in labellings]
    return [
        (score.adjusted_rand_score, score.classes_found, len(np.unique(labels[labels >= 0])))
        for score, labels in zip(scores, labellings, strict=True)
    ]


def run_hdbscan(rows: np.ndarray) -> np.ndarray:
    """Use min_cluster_size=15, since the default of 5 fragments most sets."""
    algorithm = "brute" if rows.shape[1] > 100 else "auto"
    return HDBSCAN(min_cluster_size=15, algorithm=algorithm, copy=True).fit_predict(rows)


def iter_prepared_parts(path: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows and classes of a large set, preprocessed as its publishers advise."""
    with np.load(path) as archive:
        rows, truth = archive["X"].astype(np.float64), archive["y"]
        if path.stem == "flow_gvhd":  # class indices are valid within one specimen only
            specimen = archive["sample"]
            yield from ((rows[specimen == s], truth[specimen == s]) for s in np.unique(specimen))
        else:
            yield np.arcsinh(rows / 5) if path.stem == "cytof_multicentre" else rows, truth


def print_shapes_table(directory: Path) -> None:
    print_header("set", *METHOD_COLUMNS)
    table = []
    for path in sorted(directory.glob("*.npz")):
        with np.load(path) as archive:
            table.append(score_small_set(archive["X"], archive["y"]))
        print_row(path.stem, *(f"{score:.2f}" for score in table[-1]))
    print_row("mean", *(f"{score:.3f}" for score in np.mean(table, axis=0)))


def print_generated_table() -> None:
    print_header("split", "sets", *METHOD_COLUMNS)
    for split in TABLES:
        table = [score_small_set(rows, truth) for _, rows, truth in iter_shape_sets(split)]
        print_row(split, len(table), *(f"{score:.3f}" for score in np.mean(table, axis=0)))


def print_large_table(directory: Path) -> None:
    print_header("set", "classes", "auto, given k", "k-means, given k", "auto", "HDBSCAN")
    for path in sorted(directory.glob("*.npz")):
        parts = list(iter_prepared_parts(path))
        class_count = sum(len(np.unique(truth[truth >= 0])) for _, truth in parts)
        totals = np.sum([score_large_set(*part) for part in parts], axis=0)
        cells = (
            f"{ari / len(parts):.2f} / {found_count:.0f} / {cluster_count:.0f}"
            for ari, found_count, cluster_count in totals
        )
        print_row(path.stem, class_count, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DATA_DIRECTORY", nargs="?", default=".")
    parser.add_argument("--only", choices=("shapes", "large", "generated"), help="print one table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dc.ClusterWarning)
    for name, print_table in (("shapes", print_shapes_table), ("large", print_large_table)):
        if arguments.only in (None, name):
            if not any((arguments.directory / name).glob("*.npz")):
                parser.error(f"{arguments.directory / name} holds no .npz files")
            print_table(arguments.directory / name)
    if arguments.only in (None, "generated"):
        print_generated_table()


if __name__ == "__main__":
    main()
