"""From a source to a model: sample, transform, fit, refine, and order the clusters."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.algorithms.rows import find_distinct_rows
from daskclust.core.chain import TransformChain
from daskclust.core.errors import InputError
from daskclust.core.method import Method, Resources
from daskclust.core.model import Array, Fit, Model, Sample
from daskclust.core.selection import Selection
from daskclust.core.shared_options import MethodOptions
from daskclust.numeric.threads import limit_blas_threads
from daskclust.pipeline.assignment_cache.cache import AssignmentCache, Scratch
from daskclust.pipeline.plan import ExecutionPlan
from daskclust.pipeline.refinement import refine_fit
from daskclust.pipeline.sampling import draw_sample
from daskclust.predictors import build_predictor, reorder_clusters
from daskclust.transforms.fitting import fit_chain


class FitResult(NamedTuple):
    model: Model
    sample: Sample  # in the input's units
    cache: AssignmentCache | None  # for `label_blocks`


def fit_model[O: MethodOptions](
    plan: ExecutionPlan,
    method: Method[O],
    options: O,
    selection: Selection | None = None,
    *,
    strict: bool = False,
    scratch: Scratch | None = None,
) -> FitResult:
    """Fit a method. With `strict`, more clusters than distinct rows is an error, not a warning.

    With `scratch`, the first read may write an assignment cache there.
    """
    source = plan.source
    sampling = method.get_sampling_options(options, source.n_features)
    sample, cache = draw_sample(plan, sampling, scratch if method.predicts_by_centers else None)
    with plan.executor.track_stage("fit"):
        chain, transformed = transform_sample(sample, options)
        fit = fit_sample(transformed, chain, method, options, plan.resources, strict)
    if options.refine and method.load_refiner:
        fit = refine_fit(plan, method.load_refiner, fit, chain, options)
    fit = _add_estimated_sizes(fit, transformed.to_expected())
    if not options.has_fixed_indices:
        # Rounded, so that the rounding error of their sums does not order equal sizes.
        sizes = fit.clusters["estimated_sizes"].astype(np.float32)
        fit = reorder_clusters(fit, np.argsort(-sizes, kind="stable"))
    stored_selection = selection.to_stored() if selection else {}
    inputs = source.feature_names, stored_selection, sample.category_names
    model = Model(method.name, options.to_dict(), fit, chain, len(sample), *inputs)
    plan.executor.listener.fitted(model, sample)
    return FitResult(model, sample, cache)


def transform_sample(sample: Sample, options: MethodOptions) -> tuple[TransformChain, Sample]:
    """Fit the model's chain, and return it with the transformed sample."""
    chain, transformed = fit_chain(sample, options)
    if not len(transformed):
        raise InputError("Once scaled, every row is zero and has no direction. Use scale 'none'.")
    return chain, transformed


def fit_sample[O: MethodOptions](
    sample: Sample,
    chain: TransformChain,
    method: Method[O],
    options: O,
    resources: Resources,
    strict: bool = False,
) -> Fit:
    """Fit the method in memory, on the `sample` that `chain` has transformed."""
    options = method.resolve_options(options, chain.n_features)
    options = options.apply_transform(partial(_transform_centers, chain, sample), chain.n_features)
    options, warnings = _limit_cluster_count(sample.to_expected(), options, strict)
    fitter = method.load_fitter()  # before the limit, which misses a BLAS that is loaded later
    with limit_blas_threads():
        fit = fitter.fit(sample, options, resources)
    return replace(fit, warnings=(*warnings, *fit.warnings))


def _transform_centers(chain: TransformChain, sample: Sample, centers: Array) -> Array:
    from daskclust.transforms.reporting import transform_centers  # which imports several steps

    return transform_centers(chain, sample.category_names, centers)


def _add_estimated_sizes(fit: Fit, sample: Sample) -> Fit:
    """Add each cluster's row count in the input, as estimated from the transformed sample."""
    labels, _ = build_predictor(fit).predict(sample.rows)
    weight = sample.weight if sample.user_weight is None else sample.weight / sample.user_weight
    sizes = np.bincount(labels[labels >= 0], weight[labels >= 0], fit.n_clusters)
    return replace(fit, clusters={**fit.clusters, "estimated_sizes": sizes})


def _limit_cluster_count[O: MethodOptions](
    sample: Sample, options: O, strict: bool
) -> tuple[O, list[str]]:
    """Lower n_clusters to the number of distinct rows. Return the options and any warning."""
    requested = options.n_clusters
    if not isinstance(requested, int):
        return options, []
    for rows in (sample.rows[: 2 * requested], sample.rows):  # the first is nearly always enough
        if (distinct := len(find_distinct_rows(rows).first)) >= requested:
            return options, []
    where = "input" if sample.whole else "sample"
    cause = f"{requested:,} clusters were requested, but the {where} has {distinct:,} distinct rows"
    if strict:
        alternative = "" if sample.whole else ", or raise sample_size"
        raise InputError(f"{cause}. Set n_clusters (-k) to at most {distinct:,}{alternative}.")
    if options.has_fixed_indices:
        return options, [f"{cause}, so some clusters are empty."]
    return replace(options, n_clusters=distinct), [f"{cause}, so there are only that many."]
