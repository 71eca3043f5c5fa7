"""Print the matched accuracy of the Minkowski methods on the UCI sets of the iMWK-HD paper.

Run as `python -m benchmarks.papers.minkowski DATA_DIRECTORY`.
"""

import sys
from pathlib import Path

import daskclust as dc
from benchmarks.tables import print_header, print_row
from generators.papers import MINKOWSKI_METHODS, MINKOWSKI_SETS, measure_accuracy

BETAS = (1.2, 2, 2.3)
PAPER_WAVEFORM = {0: "45.1 / 51.1 / 51.3", 1: "50.5 / 68 / 55.8", 2: "53.7 / 50.7 / 65.4"}  # by eta


def main(data_directory: Path) -> None:
    print_header("", *map(str.title, MINKOWSKI_SETS))
    for method, model in MINKOWSKI_METHODS.items():
        accuracies = (measure_accuracy(model, data_directory, name) for name in MINKOWSKI_SETS)
        print_row(method, *(f"{accuracy:.3f}" for accuracy in accuracies))
    print_header("Waveform, % at β = 1.2 / 2 / 2.3", "paper", "ours")
    for eta, published in PAPER_WAVEFORM.items():
        models = (dc.MinkowskiKMeans(beta=beta, eta=eta) for beta in BETAS)
        accuracies = (measure_accuracy(model, data_directory, "waveform") for model in models)
        print_row(f"η = {eta}", published, " / ".join(f"{100 * x:.1f}" for x in accuracies))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
