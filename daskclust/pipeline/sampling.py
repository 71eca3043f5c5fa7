"""Read 1: count the rows of each stratum and the missing values, and draw the sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.chain import TransformChain, get_column_names
from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_MAGNITUDE
from daskclust.core.model import Array, Sample
from daskclust.core.names import format_names
from daskclust.core.shared_options import SamplingOptions
from daskclust.core.source import Source, merge_category_names, record_categories
from daskclust.execution.graph import ProgressCallback
from daskclust.pipeline.assignment_cache.cache import AssignmentCache, Scratch
from daskclust.pipeline.missing_values import MissingCounts, MissingPolicy
from daskclust.pipeline.pilot import read_pilot
from daskclust.pipeline.plan import ExecutionPlan
from daskclust.pipeline.reading import BlockReader
from daskclust.sampling.draw import WEIGHT_CLASSES, Collector, Draw, Partial
from daskclust.sampling.strata import Strata, build_strata
from daskclust.transforms.fitting import fit_chain

_MIN_PILOT_ROWS = 16
_MAX_UNSEEN_FRACTION = 0.02  # of all rows, beyond chance; above it, the strata are rebuilt


class _Stratifier(NamedTuple):
    chain: TransformChain  # provisional
    strata: Strata
    pilot_size: int
    cache: AssignmentCache | None


class _PassResult(NamedTuple):
    partial: Partial
    missing: MissingCounts
    category_names: dict[float, str]


@dataclass(frozen=True)
class _SamplingPass:
    policy: MissingPolicy
    rejects_zeros: bool
    stratifier: _Stratifier | None  # without one, the draw is uniform
    draw: Draw

    def assign_strata(self, rows: Array) -> Array:
        """Return each row's stratum as int32, or -1 if the row is not usable."""
        if self.stratifier:
            return self.stratifier.strata.assign(self.stratifier.chain.apply(rows))
        is_usable = self.policy.find_usable_rows(rows, self.rejects_zeros)
        return np.subtract(is_usable, 1, dtype=np.int32)

    def merge(self, a: _PassResult, b: _PassResult) -> _PassResult:
        names = merge_category_names(a.category_names, b.category_names)
        return _PassResult(self.draw.merge(a.partial, b.partial), a.missing + b.missing, names)


def draw_sample(
    plan: ExecutionPlan, options: SamplingOptions, scratch: Scratch | None = None
) -> tuple[Sample, AssignmentCache | None]:
    """Draw untransformed rows in a pilot and one read, or two if the pilot was unrepresentative.

    With `scratch`, the read may also write an assignment cache there.
    """
    pilot, policy = None, MissingPolicy(imputes=True)  # which keeps every row that has a value
    if plan.source.n_rows > options.sample_size:
        pilot = read_pilot(plan)
        if (missing := MissingCounts.from_rows(pilot.rows)).nonempty_count:
            policy = missing.resolve_policy(options.missing_policy)
    sampling = _prepare_pass(plan, pilot, policy, options, scratch)
    sample, result = _run_pass(plan, sampling)
    exact_policy = result.missing.resolve_policy(options.missing_policy)
    if not _is_sufficient(sample, result, sampling, exact_policy, options):
        sampling = _prepare_pass(plan, sample or pilot, exact_policy, options, scratch)
        sample, result = _run_pass(plan, sampling)
    sample = sample and _select_usable_rows(sample, plan.source, exact_policy, options)
    if not sample:
        raise _create_no_rows_error(plan, result.missing, exact_policy, options)
    return sample, sampling.stratifier.cache if sampling.stratifier else None


def _is_sufficient(
    sample: Sample | None,
    result: _PassResult,
    sampling: _SamplingPass,
    exact_policy: MissingPolicy,
    options: SamplingOptions,
) -> bool:
    """Return whether the first read confirms the pilot's decisions, or makes them irrelevant."""
    is_whole = sample is None or sample.whole
    has_same_rows = sampling.policy == exact_policy or (
        sampling.policy == MissingPolicy(imputes=True)
        and (is_whole or not result.missing.incomplete_count)
    )
    if not has_same_rows or is_whole or not _is_stratified(options):
        return has_same_rows
    if (stratifier := sampling.stratifier) is None:
        return False
    is_unseen = stratifier.strata.is_unseen
    counts = result.partial.counts.reshape(len(is_unseen), -1).sum(axis=1)
    expected_fraction = np.count_nonzero(counts[~is_unseen]) / stratifier.pilot_size
    return bool(counts[is_unseen].sum() / counts.sum() <= _MAX_UNSEEN_FRACTION + expected_fraction)


def _is_stratified(options: SamplingOptions) -> bool:
    return options.sampler != "uniform" and options.bias > 0


def _select_usable_rows(
    sample: Sample, source: Source, policy: MissingPolicy, options: SamplingOptions
) -> Sample:
    """Return the usable rows, described for `fit_chain`. Reject values whose squares overflow."""
    if not (is_usable := policy.find_usable_rows(sample.rows, options.rejects_zeros)).all():
        sample = sample.take(is_usable)
    rows = sample.rows
    if rows.dtype == np.float64 and len(rows):
        magnitude = np.abs(rows).max(where=np.isfinite(rows), initial=0)
        if magnitude > MAX_MAGNITUDE:
            raise InputError(
                f"The input holds a value of size {magnitude:.3g}, and the limit is "
                f"{MAX_MAGNITUDE:g}. If it stands for missing data, pass it as nodata; otherwise "
                "rescale the column."
            )
    return replace(
        sample,
        feature_names=source.feature_names,
        categorical_indices=source.categorical_indices,
        allows_missing=policy.imputes,
    )


def _prepare_pass(
    plan: ExecutionPlan,
    pilot: Sample | None,
    policy: MissingPolicy,
    options: SamplingOptions,
    scratch: Scratch | None,
) -> _SamplingPass:
    stratifier = None
    if pilot is not None and _is_stratified(options):
        pilot = _select_usable_rows(pilot, plan.source, policy, options)
        if len(pilot) >= _MIN_PILOT_ROWS:
            with plan.executor.track_stage("cells"):
                stratifier = _build_stratifier(plan, pilot, options, scratch)
    stratum_count = stratifier.strata.count if stratifier else 1
    stratum_count *= WEIGHT_CLASSES if plan.reader.weights else 1
    draw = Draw(options.sample_size, options.bias, options.random_state, stratum_count)
    return _SamplingPass(policy, options.rejects_zeros, stratifier, draw)


def _build_stratifier(
    plan: ExecutionPlan, pilot: Sample, options: SamplingOptions, scratch: Scratch | None
) -> _Stratifier | None:
    chain, transformed = fit_chain(pilot, options)
    if not len(transformed):  # all lie at the origin, where they have no direction
        return None
    strata = build_strata(transformed.to_expected(), options, plan.threads)
    cache = scratch and AssignmentCache.create(plan, scratch, chain, transformed, strata)
    return _Stratifier(chain, strata, len(pilot), cache or None)


def _run_pass(plan: ExecutionPlan, sampling: _SamplingPass) -> tuple[Sample | None, _PassResult]:
    result = plan.run_pass("sample", _sample_partition, sampling.merge, sampling)
    if not result.partial.counts.any():
        return None, result
    sample = sampling.draw.finalize(result.partial, plan.reader.weights is not None)
    codes = np.unique(sample.rows[:, list(plan.source.categorical_indices)]).tolist()
    names = {code: result.category_names[code] for code in codes if code in result.category_names}
    return replace(sample, category_names=names), result


def _sample_partition(
    reader: BlockReader,
    sampling: _SamplingPass,
    indices: range,
    inputs: Sequence[Any],
    report_progress: ProgressCallback,
) -> _PassResult:
    collector, missing = Collector(sampling.draw), MissingCounts.create(reader.source.n_features)
    category_names: dict[float, str] = {}
    if (recorder := record_categories(reader.source, category_names)) is not reader.source:
        reader = replace(reader, source=recorder, row_cache=None)  # cached rows record no text
    batches = reader.read_batches(indices, inputs, report_progress)
    if sampling.stratifier and sampling.stratifier.cache:
        assigned = sampling.stratifier.cache.record(batches)
    else:
        assigned = ((batch, sampling.assign_strata(batch.rows)) for batch in batches)
    requires_all_columns = sampling.policy == MissingPolicy(imputes=False)
    for batch, strata in assigned:
        if requires_all_columns and strata.min() >= 0:
            missing.add_complete_rows(len(strata))
        else:
            missing.add_rows(batch.rows)
        collector.add(batch.rows, strata, batch.get_row_indices(reader.source.shape), batch.weight)
    return _PassResult(collector.to_partial(), missing, category_names)


def _create_no_rows_error(
    plan: ExecutionPlan, missing: MissingCounts, policy: MissingPolicy, options: SamplingOptions
) -> InputError:
    if not missing.nonempty_count:
        return InputError("No row can be clustered: every value is missing, infinite or masked.")
    if policy.imputes or missing.incomplete_count < missing.nonempty_count:
        owner = "metric='cosine'" if options.metric == "cosine" else "feature_transform='lognorm'"
        causes = [f"is all zeros, which {owner} cannot use"] * options.rejects_zeros
        causes += ["has a sample_weight of zero"] * (plan.reader.weights is not None)
        return InputError(f"No row can be clustered: each complete row {' or '.join(causes)}.")
    names = get_column_names(plan.source.feature_names, plan.source.n_features)
    counts = np.where(missing.by_column < missing.nonempty_count, missing.by_column, 0)
    columns = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return InputError(
        "No row can be clustered: each has a missing or infinite value. These features lack a "
        f"value most often: {format_names(names, columns)}. Leave them out, "
        "or use missing_policy='impute'."
    )
