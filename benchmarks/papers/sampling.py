"""Reproduce the tables of the paper on density-biased sampling for affinity propagation.

Run as `python -m benchmarks.papers.sampling DATA_DIRECTORY`. The directory, or its subdirectory
`papers`, holds `page_blocks.npz` and `waveform.npz`, each with the rows `X` and the classes `y`.
"""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import daskclust as dc
from benchmarks.tables import print_header, print_row
from generators.papers import LabelledRows, generate_skewed_classes

SEEDS = range(5)
BIAS = 0.5
GRIDS = ("grid", "variable-grid", "adaptive-grid")
SAMPLERS = ("uniform", *GRIDS)
PAPER_RARE_ROWS = {1000: (0, 6, 21, 25), 100: (0, 1, 3, 4)}
PAPER_EXEMPLARS = {1000: (28, 17, 19), 100: (14, 8, 7)}
PAPER_WHOLE = {"page_blocks": (188, 443), "waveform": (139, 260)}  # exemplars, iterations


class FitScores(NamedTuple):
    exemplar_count: float
    n_iter: float
    sample_accuracy: float
    accuracy: float
    classes_found: float
    seconds: float


def evaluate_ap(data: LabelledRows, **options: Any) -> FitScores:
    """Fit, merge down to the number of classes, and score."""
    rows, truth = data
    started = time.perf_counter()
    model = dc.AffinityPropagation(len(np.unique(truth)), **options).fit(rows)
    seconds = time.perf_counter() - started
    indices, scores = model.sample_.index, dc.metrics.all_scores(truth, model.labels_)
    return FitScores(
        len(model.exemplar_indices_),
        model.n_iter_,
        dc.metrics.matched_accuracy(truth[indices], model.labels_[indices]),
        scores.matched_accuracy,
        scores.classes_found,
        seconds,
    )


def evaluate_sampled_ap(sets: Iterable[LabelledRows], size: int, sampler: str) -> FitScores:
    """Return the mean scores over `sets`, with a different seed for each."""
    options = {"sample_size": size, "sampler": sampler, "bias": BIAS}
    results = [evaluate_ap(data, random_state=seed, **options) for seed, data in enumerate(sets)]
    return FitScores(*np.mean(results, axis=0))


def format_rare_row_counts(layouts: list[LabelledRows], size: int, **options: Any) -> str:
    counts = [
        np.count_nonzero(truth[dc.sample(rows, size, random_state=seed, **options).index] == 4)
        for seed, (rows, truth) in enumerate(layouts)
    ]
    return f"{np.mean(counts):.1f} ({min(counts)}–{max(counts)})"


def print_sampler_table(layouts: list[LabelledRows]) -> None:
    print_header("sample", "source", *(f"`{name}`" for name in SAMPLERS), "default settings")
    for size, published in PAPER_RARE_ROWS.items():
        measured = (
            format_rare_row_counts(layouts, size, sampler=name, bias=BIAS) for name in SAMPLERS
        )
        print_row(f"{size:,}", "paper", *published, "")
        print_row(f"{size:,}", "ours", *measured, format_rare_row_counts(layouts, size))


def print_synthetic_table(layouts: list[LabelledRows]) -> None:
    accuracies = "accuracy, sample", "accuracy, all rows"
    print_header("sample", "sampler", "exemplars, paper", "ours", *accuracies, "classes found")
    for size, published in PAPER_EXEMPLARS.items():
        for sampler, exemplar_count in zip(SAMPLERS, ("", *published), strict=True):
            measured = evaluate_sampled_ap(layouts, size, sampler)
            scores = (
                f"{measured.sample_accuracy:.1%}",
                f"{measured.accuracy:.1%}",
                measured.classes_found,
            )
            print_row(f"{size:,}", f"`{sampler}`", exemplar_count, measured.exemplar_count, *scores)


def print_public_tables(sets: dict[str, LabelledRows]) -> None:
    whole = {name: evaluate_ap(data, sample_size=len(data[0])) for name, data in sets.items()}
    print_header("set", "exemplars, paper", "ours", "iterations, paper", "ours")
    for name, (exemplar_count, n_iter) in PAPER_WHOLE.items():
        print_row(name, exemplar_count, whole[name].exemplar_count, n_iter, whole[name].n_iter)
    print_header("set", "fitted on", "accuracy, sample", "accuracy, all rows", "seconds")
    for name, data in sets.items():
        size = round(0.05 * len(data[0]))
        sampled = {
            f"5%, `{grid}`": evaluate_sampled_ap([data] * len(SEEDS), size, grid) for grid in GRIDS
        }
        for fitted_on, measured in {"all rows": whole[name], **sampled}.items():
            scores = f"{measured.sample_accuracy:.1%}", f"{measured.accuracy:.1%}"
            print_row(name, fitted_on, *scores, f"{measured.seconds:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    directory = parser.parse_args().data_directory
    if (directory / "papers").is_dir():
        directory /= "papers"
    sets = {}
    for name in PAPER_WHOLE:
        if not (path := directory / f"{name}.npz").is_file():
            parser.error(f"{path} does not exist.")
        with np.load(path) as archive:
            sets[name] = archive["X"], archive["y"]
    layouts = [generate_skewed_classes(seed) for seed in SEEDS]
    print_sampler_table(layouts)
    print_synthetic_table(layouts)
    print_public_tables(sets)


if __name__ == "__main__":
    main()
