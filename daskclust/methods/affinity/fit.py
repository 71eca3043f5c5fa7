"""Find exemplars in the sample, and merge their clusters if n_clusters is given."""

import numpy as np

from daskclust.algorithms.agglomeration import Merges
from daskclust.algorithms.outliers import fit_without_outliers
from daskclust.algorithms.rows import find_distinct_rows
from daskclust.algorithms.separation import count_separated_clusters
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.affinity import AffinityOptions
from daskclust.methods.affinity.distances import compute_median_similarity
from daskclust.methods.affinity.exemplars import assign_rows, find_exemplars, find_medoids
from daskclust.methods.affinity.merging import merge_clusters
from daskclust.numeric.reductions import compute_cluster_means


def fit(sample: Sample, options: AffinityOptions, resources: Resources) -> Fit:
    return fit_without_outliers(_fit_sample, sample, options, options.n_clusters, resources.threads)


def _fit_sample(sample: Sample, options: AffinityOptions, threads: int) -> Fit:
    all_rows = np.ascontiguousarray(sample.rows, dtype=np.float64)
    first, inverse = find_distinct_rows(all_rows)
    rows, index, user_weight = all_rows[first], sample.index[first], sample.user_weight
    relative_weight = None if user_weight is None else user_weight / user_weight.mean()
    weight = np.bincount(inverse, relative_weight).astype(np.float64)
    if (preference := options.preference) is None:
        preference = compute_median_similarity(all_rows, threads) if len(rows) > 1 else 0.0
    solution = find_exemplars(rows, weight, preference, options, threads)
    exemplars, preference, n_iter, repair = solution
    labels, _ = assign_rows(rows, exemplars)
    target = options.n_clusters or len(exemplars)

    def count_separated(merges: Merges) -> int:
        means = compute_cluster_means(rows, merges.labels[labels], weight, target)
        return count_separated_clusters(sample.rows, sample.weight, means)

    # In many columns, the exemplar criterion joins compact classes before a diffuse one is
    # complete. That is likeliest in a sample, which leaves few rows to each exemplar.
    merges = merge_clusters(rows, weight, labels, target, by_ward=not sample.whole)
    if sample.whole and 1 < target < len(exemplars):
        alternative = merge_clusters(rows, weight, labels, target, by_ward=True)
        merges = max(merges, alternative, key=count_separated)
    centers = find_medoids(rows, weight, merges.labels[labels]) if len(merges.costs) else exemplars
    clusters = {"centers": rows[centers], "center_index": index[centers]}
    arrays: dict[str, Array] = {
        "points": rows[exemplars],
        "point_labels": merges.labels.astype(np.int32),
        "point_index": index[exemplars],
        "merge_scores": -merges.costs,
    }
    info = {"n_iter": n_iter, "n_exemplars": len(exemplars), "preference": preference}
    warnings = _format_convergence_warnings(options) if repair == "search" else ()
    return Fit("points", clusters, arrays, info | {"repair": repair}, not warnings, warnings)


def _format_convergence_warnings(options: AffinityOptions) -> tuple[str, ...]:
    """Return a warning only if the user changed an option that affects convergence."""
    values, defaults = options.to_dict(), AffinityOptions().to_dict()
    names = "damping", "max_iter", "convergence_iter", "jitter"
    if not (changed := [name for name in names if values[name] != defaults[name]]):
        return ()
    actual = ", ".join(f"{name}={values[name]}" for name in changed)
    suggested = ", ".join(f"{name}={defaults[name]}" for name in changed)
    return (
        f"Affinity propagation did not converge with {actual}, nor in a second, longer run, so a "
        f"local search selected the exemplars. Try {suggested}.",
    )
