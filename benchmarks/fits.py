"""Time in-memory fits and searches beside peers: `python -m benchmarks.fits [GROUP ...]`.

The group "snn" needs `Rscript` with the package dbscan on the PATH.
"""

import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import daskclust as dc
from benchmarks.measure import WORK_DIRECTORY, prepare_caches
from benchmarks.tables import print_header, print_row
from daskclust.neighbors.index import build_index
from generators.workloads import Workload

Comparison = tuple[
    str, str, float, float, str
]  # case, peer, our seconds, peer's seconds, agreement

_R_SNN = """
rows <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
best <- function(fit) min(replicate(2, system.time(fit())[["elapsed"]]))
cat(best(function() dbscan::sNNclust(rows, k = 20, eps = 7, minPts = 10)),
    best(function() dbscan::jpclust(rows, k = 20, kt = 7)))
"""


def measure_seconds(function: Callable[[], Any]) -> tuple[float, Any]:
    """Return the best time of up to three runs, and the result."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 10:
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def measure_peak_bytes(function: Callable[[], Any]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def generate_rows(row_count: int, column_count: int, dtype: str = "float64") -> np.ndarray:
    return Workload(row_count, column_count, 10, 10, seed=2027, dtype=dtype).generate_data()[0]


def compare_affinity() -> Iterator[Comparison]:
    from scipy.spatial.distance import pdist
    from sklearn.cluster import AffinityPropagation

    for row_count, convergence_iter in ((1000, 15), (1000, 100), (2500, 100), (5000, 100)):
        rows = generate_rows(row_count, 8)
        options = {"damping": 0.9, "max_iter": 1000, "convergence_iter": convergence_iter}
        options["preference"] = -np.median(pdist(rows, "sqeuclidean"))
        our_fit = partial(
            dc.AffinityPropagation(sample_size=row_count, **options).fit_predict, rows
        )
        peer_model = AffinityPropagation(random_state=0, **options)
        our_seconds, our_labels = measure_seconds(our_fit)
        peer_seconds, peer_labels = measure_seconds(partial(peer_model.fit_predict, rows))
        peer_bytes = measure_peak_bytes(partial(peer_model.set_params(max_iter=2).fit, rows))
        ari = dc.metrics.adjusted_rand_score(our_labels, peer_labels)
        agreement = f"ARI {ari:.3f}, {measure_peak_bytes(our_fit) / peer_bytes:.2f} of its memory"
        name = f"AP, {row_count:,} rows, convergence_iter {convergence_iter}"
        yield name, "scikit-learn", our_seconds, peer_seconds, agreement


def compare_fuzzy() -> Iterator[Comparison]:
    from scipy.spatial.distance import cdist
    from skfuzzy import cmeans

    for column_count, n_clusters in ((2, 3), (4, 5), (8, 10)):
        rows = Workload(
            200_000, column_count, n_clusters, 1, seed=2027, dtype="float64"
        ).generate_data()[0]
        our_seconds, model = measure_seconds(
            partial(dc.FuzzyCMeans(n_clusters, m=2, sample_size=len(rows)).fit, rows)
        )
        peer_seconds, peer_result = measure_seconds(
            partial(cmeans, rows.T, n_clusters, 2, 1e-5, 300, seed=0)
        )
        centers = model.cluster_centers_, peer_result[0]
        max_distance = cdist(*centers).min(axis=1).max()
        our_objective, peer_objective = (
            np.sum(1 / (1 / cdist(rows, c, "sqeuclidean")).sum(axis=1)) for c in centers
        )
        name = f"FCM, 200,000 × {column_count}, {n_clusters} clusters"
        ratio = our_objective / peer_objective
        agreement = f"centres within {max_distance:.0e}, {ratio:.2f} of its objective"
        yield name, "scikit-fuzzy", our_seconds, peer_seconds, agreement


def compare_snn() -> Iterator[Comparison]:
    if not shutil.which("Rscript"):
        print("Rscript is not on the PATH, so SNN has no peer.", file=sys.stderr)
        return
    for column_count in (2, 10, 50):
        rows = generate_rows(20_000, column_count)
        np.savetxt(WORK_DIRECTORY / "snn.csv", rows, delimiter=",")
        peer_times = subprocess.check_output(
            ["Rscript", "-e", _R_SNN, WORK_DIRECTORY / "snn.csv"]
        ).split()
        variants = {"sNNclust": {"min_density": 10}, "jpclust": {"variant": "jarvis-patrick"}}
        for (name, options), peer_seconds in zip(variants.items(), peer_times, strict=True):
            our_seconds, _ = measure_seconds(
                partial(dc.SNN(min_shared=6, sample_size=len(rows), **options).fit, rows)
            )
            case = f"SNN, 20,000 × {column_count}"
            yield case, f"R dbscan {name}", our_seconds, float(peer_seconds), ""


def compare_nearest() -> Iterator[Comparison]:
    import faiss
    from scipy.spatial import KDTree

    def search_daskclust(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return build_index(points).query(rows, os.cpu_count())[0]

    def search_kdtree(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return KDTree(points).query(rows, workers=-1)[1]

    def search_faiss(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        return index.search(rows, 1)[1].ravel()

    for column_count, row_count in ((2, 10**6), (4, 10**6), (8, 10**6), (32, 2**18), (128, 2**17)):
        points, rows = np.split(
            generate_rows(10_000 + row_count, column_count, dtype="float32"), [10_000]
        )
        name, search = (
            ("SciPy KDTree", search_kdtree)
            if column_count <= 8
            else ("faiss IndexFlatL2", search_faiss)
        )
        our_seconds, our_indices = measure_seconds(partial(search_daskclust, points, rows))
        peer_seconds, peer_indices = measure_seconds(partial(search, points, rows))
        differs = our_indices != peer_indices
        our_distances, peer_distances = (
            np.square(rows[differs] - points[indices[differs]].astype(float)).sum(1)
            for indices in (our_indices, peer_indices)
        )
        farther_count = np.count_nonzero(our_distances > peer_distances)
        agreement = f"rows that differ: {differs.sum()}; ours is farther in {farther_count}"
        case = f"nearest of 10,000 rows, {row_count:,} × {column_count}"
        yield case, name, our_seconds, peer_seconds, agreement


def compare_metrics() -> Iterator[Comparison]:
    from sklearn.metrics import adjusted_rand_score

    truth, labels = np.random.default_rng(0).integers(32, size=(2, 10**7), dtype=np.int32)
    our_seconds, our_ari = measure_seconds(partial(dc.metrics.adjusted_rand_score, truth, labels))
    peer_seconds, peer_ari = measure_seconds(partial(adjusted_rand_score, truth, labels))
    agreement = f"differs by {abs(our_ari - peer_ari):.0e}"
    yield "ARI of 10,000,000 labels", "scikit-learn", our_seconds, peer_seconds, agreement


GROUPS = {
    "ap": compare_affinity,
    "fcm": compare_fuzzy,
    "snn": compare_snn,
    "nearest": compare_nearest,
    "metrics": compare_metrics,
}

if __name__ == "__main__":
    prepare_caches()
    print_header("case", "peer", "seconds", "its seconds", "peer ÷ ours", "agreement")
    for group in sys.argv[1:] or GROUPS:
        for name, peer, our_seconds, peer_seconds, agreement in GROUPS[group]():
            times = f"{our_seconds:.3f}", f"{peer_seconds:.3f}"
            print_row(name, peer, *times, f"{peer_seconds / our_seconds:.1f}", agreement)
