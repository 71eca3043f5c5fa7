"""Time whole k-means jobs beside faiss, scikit-learn and Dask-ML: `python -m benchmarks.jobs`."""

import argparse
from dataclasses import replace

from benchmarks.inputs import compute_inertia, read_labels, store_workload
from benchmarks.measure import (
    Cost,
    compare_commands,
    create_cluster_command,
    create_peer_command,
    prepare_caches,
)
from benchmarks.tables import print_header, print_row
from daskclust.metrics import classes_found
from generators.workloads import WORKLOADS

# The omitted peers would take too long, or more memory than most machines have.
PEERS = {
    "small": ("faiss", "scikit-learn", "Dask-ML"),
    "medium": ("faiss", "scikit-learn", "Dask-ML"),
    "large": ("faiss", "scikit-learn"),
    "huge": ("faiss",),
    "wide": ("faiss",),
}
_COLORS = {
    "daskclust": "#1565c0",
    "faiss": "#8d99a6",
    "scikit-learn": "#b5bec7",
    "Dask-ML": "#d5dae0",
}


def plot_results(results: dict[tuple[str, str], tuple[Cost, float]], file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 0.3 * len(results) + 0.9), layout="constrained")
    panels = {
        "seconds": [cost.seconds for cost, _ in results.values()],
        "peak memory, MB": [cost.megabytes for cost, _ in results.values()],
        "classes found, %": [100 * fraction for _, fraction in results.values()],
    }
    for axes, (title, values) in zip(
        figure.subplots(1, 3, sharey=True), panels.items(), strict=True
    ):
        names = [f"{workload}: {tool}" for workload, tool in results]
        colors = [_COLORS[tool] for _, tool in results]
        bars = axes.barh(names, values, color=colors, log="%" not in title)
        labels = [f"{value:,.{int(value < 20)}f}" for value in values]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
        axes.set(title=title, ylim=(len(names) - 0.5, -0.5), xmargin=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--peers", nargs="*", help="by default, all that can run the workload")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--sorted", action="store_true", help="store the rows class by class")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", metavar="FILE.png")
    arguments = parser.parse_args()
    prepare_caches()
    print_header(
        "workload", "tool", "seconds", "× ours", "peak MB", "classes found", "inertia per row"
    )
    results = {}
    for name in arguments.workloads:
        workload = replace(WORKLOADS[name], seed=arguments.seed, sorted=arguments.sorted)
        path, truth = store_workload(workload), workload.generate_truth()
        flags = "--method", "kmeans", "-k", workload.classes
        commands = {"daskclust": create_cluster_command(path, *flags)}
        for tool in PEERS[name] if arguments.peers is None else arguments.peers:
            commands[tool] = create_peer_command(tool, path, workload.classes)
        costs = compare_commands(commands, arguments.rounds)
        for tool, cost in costs.items():
            labels = read_labels(commands[tool].output)
            found_count = classes_found(truth, labels)
            results[name, tool] = cost, found_count / workload.classes
            ratio = cost.seconds / costs["daskclust"].seconds
            figures = f"{cost.seconds:.2f}", f"{ratio:.2f}", f"{cost.megabytes:,.0f}"
            mean_inertia = compute_inertia(path, labels) / len(labels)
            quality = f"{found_count} of {workload.classes}", f"{mean_inertia:.2f}"
            print_row(name, tool, *figures, *quality)
    if arguments.plot:
        plot_results(results, arguments.plot)


if __name__ == "__main__":
    main()
