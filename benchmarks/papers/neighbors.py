"""Print the quality tables of shared nearest neighbours and of neighbour expansion.

Run as `python -m benchmarks.papers.neighbors DATA_DIRECTORY`. The directory holds `shapes/*.npz`.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from benchmarks.tables import print_header, print_row
from generators.papers import FUZZY_SETS, compute_best_f1, generate_rings


def print_shapes_table(data_directory: Path) -> None:
    sets = [dict(np.load(path)) for path in sorted((data_directory / "shapes").glob("*.npz"))]

    def format_mean_ari(variant: str, is_count_given: bool) -> str:
        scores = []
        for data in sets:
            rows, truth = data["X"], data["y"]
            n_clusters = int(truth.max()) + 1 if is_count_given else None
            labels = dc.SNN(n_clusters, variant=variant, assign_noise=True).fit_predict(rows)
            scores.append(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]))
        return f"{np.mean(scores):.3f}"

    print_header("variant", f"mean ARI on {len(sets)} sets", "with `n_clusters`")
    for variant in ("density", "jarvis-patrick"):
        print_row(f"`{variant}`", format_mean_ari(variant, False), format_mean_ari(variant, True))
    print_row("`splicing`", format_mean_ari("splicing", False), "")


def print_rings_table() -> None:
    noise_levels = 0, 0.02, 0.05, 0.1, 0.14
    print_header("radii, largest class first", *(f"noise {noise}" for noise in noise_levels))
    for radii in ((1, 2, 3), (3, 2, 1), (2, 1, 3)):
        min_scores = []
        for noise in noise_levels:
            draws = (generate_rings(1_000_000, radii, noise, seed) for seed in range(2))
            scores = [compute_best_f1(truth, dc.SNN().fit_predict(rows)) for rows, truth in draws]
            min_scores.append(f"{np.min(scores):.3f}")
        print_row(", ".join(map(str, radii)), *min_scores)


def print_expansion_table() -> None:
    print_header("set", "paper", "ours, `min_pts=2`", "ours, automatic")
    for name, case in FUZZY_SETS.items():
        scores = []
        for options in ({"delta": case.delta, "min_pts": 2}, {}):
            labels = dc.NeighborFuzzyCMeans(case.class_count, m=2, **options).fit_predict(case.rows)
            scores.append(f"{adjusted_rand_score(case.truth, labels):.5f}")
        print_row(name, case.nne_fc_ari, f"{scores[0]} (`delta={case.delta}`)", scores[1])


def print_moons_table() -> None:
    noise_levels, model = (0.05, 0.08, 0.1), dc.NeighborFuzzyCMeans(2)
    print_header("rows", *(f"noise {noise}" for noise in noise_levels))
    for row_count, seeds in ((1_000, range(10)), (1_000_000, range(2))):
        min_scores = []
        for noise in noise_levels:
            draws = (make_moons(row_count, noise=noise, random_state=seed) for seed in seeds)
            scores = [adjusted_rand_score(truth, model.fit_predict(rows)) for rows, truth in draws]
            min_scores.append(f"{min(scores):.3f}")
        print_row(f"{row_count:,} ({len(seeds)} seeds)", *min_scores)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.ClusterWarning)  # SNN often misses the given n_clusters
    print_shapes_table(Path(sys.argv[1]))
    print_rings_table()
    print_expansion_table()
    print_moons_table()
