"""Score imputation and a feature transform on public sets: `python -m benchmarks.preparation`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from benchmarks.tables import print_header, print_row

IMPUTED_SETS = "real/salinas", "real/levine13", "real/bone_marrow", "real/agnews", "large/letter"
SEEDS = range(8)
_REMOVED_FRACTION = 0.25


def load_set(directory: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(directory / f"{name}.npz") as archive:
        return archive["X"].astype(np.float32), archive["y"]


def score_labels(truth: np.ndarray, labels: Any) -> float:
    return float(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]))


def print_imputation_table(directory: Path) -> None:
    print_header("set", "complete", "imputed", "fraction kept", "filled with column means")
    for name in IMPUTED_SETS:
        rows, truth = load_set(directory, name)
        scores = []
        for seed in SEEDS:
            is_removed = np.random.default_rng(seed).random(rows.shape) < _REMOVED_FRACTION
            incomplete = np.where(is_removed, np.nan, rows)
            model = dc.KMeans(truth.max() + 1, random_state=seed)
            inputs = rows, incomplete, SimpleImputer().fit_transform(incomplete)
            scores.append([score_labels(truth, model.fit_predict(x)) for x in inputs])
        complete, imputed, filled = np.mean(scores, axis=0)
        cells = f"{complete:.3f}", f"{imputed:.3f}", f"{imputed / complete:.0%}", f"{filled:.3f}"
        print_row(Path(name).name, *cells)


def print_cytometry_table(directory: Path) -> None:
    rows, truth = load_set(directory, "large/cytof_multicentre")
    print_header("options", "median", "min", "max")
    for options in ({"scale": "none"}, {}, {"feature_transform": "arcsinh:5"}):
        models = (dc.AutoCluster(random_state=seed, **options) for seed in SEEDS)
        scores = [score_labels(truth, model.fit_predict(rows)) for model in models]
        print_row(options, *(f"{x:.3f}" for x in np.quantile(scores, [0.5, 0, 1])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DATA_DIRECTORY")
    directory = parser.parse_args().directory
    print_imputation_table(directory)
    print_cytometry_table(directory)


if __name__ == "__main__":
    main()
