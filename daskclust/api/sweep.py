"""`sweep`: scores for each number of clusters, from a single read."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from daskclust.api.inputs import open_input
from daskclust.core.errors import ClusterWarning, InputError
from daskclust.core.progress import Listener
from daskclust.core.selection import Selection
from daskclust.core.shared_options import N_CLUSTERS
from daskclust.methods import select_method
from daskclust.pipeline.fitting import fit_sample, transform_sample
from daskclust.pipeline.plan import plan_fit
from daskclust.pipeline.quality import RESAMPLES, Quality, score_fit
from daskclust.pipeline.sampling import draw_sample


def sweep(
    X: Any,
    n_clusters: Iterable[int] = range(2, 11),
    method: str = "kmeans",
    *,
    resamples: int = 5,
    columns: Sequence[str] | None = None,
    exclude_columns: Sequence[str] | None = None,
    categorical_columns: Sequence[str] | None = None,
    variable: str | None = None,
    feature_dim: str | int | Sequence[str | int] | None = None,
    nodata: float | None = None,
    mask: Any = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    scheduler: Any = None,
    workers: int | None = None,
    memory: Any = None,
    listener: Listener | None = None,
    **options: Any,
) -> list[Quality]:
    """Fit a method for each number of clusters on one sample, and score each fit.

    Parameters
    ----------
    X : path, URL, array, xarray object or data frame
        The rows. They are read once, however many numbers are tried.
    n_clusters : iterable of int
        The numbers of clusters to try.
    resamples : int
        Stability compares each fit with this many refits on 70% of the sample; 0 skips it.
    **options
        The method's options, except `refine`. The other arguments are as in `cluster`.

    Returns
    -------
    list of Quality
        One named tuple for each number, in order; `pandas.DataFrame` takes the list as it is.
    """
    selected, resamples = select_method(method), RESAMPLES.validate(resamples)
    counts = list(map(N_CLUSTERS.validate, n_clusters)) if isinstance(n_clusters, Iterable) else []
    if not counts:
        raise InputError(f"n_clusters must list numbers, as range(2, 11) does, not {n_clusters!r}.")
    validated = selected.options_type.from_mapping({**options, "n_clusters": max(counts)}, method)
    if validated.refine:
        raise InputError("A sweep reads its input once, and refine would read it again. Omit it.")
    selection = Selection.from_arguments(locals())
    with open_input(X, selection, scheduler, workers, memory, listener) as (source, executor):
        plan, scores = plan_fit(source, executor, selected, validated), []
        sample, _ = draw_sample(plan, selected.get_sampling_options(validated, source.n_features))
        with executor.track_stage("fit"):
            chain, transformed = transform_sample(sample, validated)
            for count in counts:
                arguments = selected, replace(validated, n_clusters=count), plan.resources
                fit = fit_sample(transformed, chain, *arguments)
                for text in fit.warnings:
                    warnings.warn(f"With {count} clusters: {text}", ClusterWarning, stacklevel=2)
                scores.append(score_fit(sample, fit, chain, *arguments, resamples))
    return scores
