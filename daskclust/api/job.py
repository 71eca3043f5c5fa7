"""Run a job from input to output: lock the output, fit or resume, label, publish."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, NamedTuple

from daskclust.api.artifacts import Artifacts
from daskclust.api.identity import compute_identity
from daskclust.api.summary import JobResult, build_summary
from daskclust.core.commands import format_command
from daskclust.core.errors import ClusterWarning, InputError
from daskclust.core.method import Method
from daskclust.core.model import Model, Totals
from daskclust.core.selection import Selection
from daskclust.core.shared_options import MethodOptions
from daskclust.core.source import Source, record_categories
from daskclust.core.version import __version__
from daskclust.execution.executor import Executor
from daskclust.io.files import create_changed_error
from daskclust.io.writers.staged_result import StagedResult
from daskclust.io.writers.staging import Staging
from daskclust.io.writers.targets import TableTarget, Target
from daskclust.pipeline.assignment_cache.cache import AssignmentCache
from daskclust.pipeline.fitting import fit_model
from daskclust.pipeline.labelling import label_blocks
from daskclust.pipeline.plan import ExecutionPlan, plan_fit, plan_reading
from daskclust.pipeline.reading import plan_block_grid


class FitRequest(NamedTuple):
    method: Method[Any]
    options: MethodOptions
    selection: Selection


@dataclass(frozen=True)
class Job:
    """The steps that `cluster` and `predict` share. They differ in the origin of the model."""

    input_name: str
    output_name: str
    target: Target
    settings: Mapping[str, Any]  # every option that determines the model or the rows
    distances: bool
    memberships: bool
    artifacts: Artifacts = field(default_factory=Artifacts)
    is_repeatable: bool = False  # `daskclust cluster` on `input_name` reads the same rows
    start_time: float = field(default_factory=time.perf_counter)

    @property
    def outputs(self) -> list[str]:
        return ["labels", *(name for name in ("distances", "memberships") if getattr(self, name))]

    def check_outputs(self) -> None:
        """Reject an invalid output path before the input is opened, which may be slow."""
        self.target.check_before_locking()
        if not self.target.staging.exists():
            self.artifacts.check(resumed=None)

    def run(self, source: Source, executor: Executor, model: Model | FitRequest) -> JobResult:
        # The checksum of a fit's input is its first read, so it applies the limit on categories.
        is_fit = isinstance(model, FitRequest)
        identity = compute_identity(record_categories(source, {}) if is_fit else source)
        input_key = "the input or its mask" if source.is_masked else "the input"
        description = {input_key: identity, "daskclust's version": __version__, **self.settings}
        description |= {"distances": self.distances, "memberships": self.memberships}
        with Staging(self.target, description if identity else None) as staging:
            if staging.is_published:
                summary = {**staging.checkpoint["summary"], "resumed": True}
            else:
                plan, result, cache = self._prepare_result(source, executor, staging, model)
                plan = plan.replace_block_grid(result.block_grid)
                totals = label_blocks(plan, result.model, result.sink, self.outputs, cache)
                summary = self._publish_result(identity, plan, result, totals)
        for message in summary["warnings"]:
            warnings.warn(message, ClusterWarning, stacklevel=3)
        return JobResult(summary)

    def _prepare_result(
        self, source: Source, executor: Executor, staging: Staging, model: Model | FitRequest
    ) -> tuple[ExecutionPlan, StagedResult, AssignmentCache | None]:
        """Resume the staged result, or fit the model if requested and stage a new result."""
        if self.target.staging.is_local:
            executor.require_shared([self.target.staging.url], source.is_local)
        result = self._resume_result(staging, executor) if staging.checkpoint else None
        self.artifacts.check(result)
        if isinstance(self.target, TableTarget):
            from daskclust.api.copying import copy_if_lazy  # which imports the table readers

            source = copy_if_lazy(source, staging.scratch, executor)
        if result:
            return plan_reading(source, executor), result, None
        if isinstance(model, FitRequest):
            plan = plan_fit(source, executor, model.method, model.options)
            model, sample, cache = fit_model(plan, *model, strict=True, scratch=staging.scratch)
        else:
            plan, sample, cache = plan_reading(source, executor), None, None
        extra_bytes = 8 * self.distances + 8 * model.fit.n_clusters * self.memberships
        block_grid = plan_block_grid(source, extra_bytes)
        create = partial(StagedResult.create, staging, model, sample, block_grid, source)
        return plan, _call_with_scheduler(plan, partial(create, self.outputs)), cache

    def _resume_result(self, staging: Staging, executor: Executor) -> StagedResult | None:
        try:
            result = StagedResult.resume(staging)
        except InputError:
            executor.listener.note(f"The unfinished run in {self.target} is corrupt. Restarting.")
            staging.restart()
            return None
        executor.listener.note(f"Resuming the unfinished run in {self.target}.")
        if result.sample is not None:
            executor.listener.fitted(result.model, result.sample)
        return result

    def _publish_result(
        self, identity: str | None, plan: ExecutionPlan, result: StagedResult, totals: Totals
    ) -> dict[str, Any]:
        """Verify and publish the labelled `result`, and return the summary."""
        source, executor = plan.source, plan.executor
        executor.row_order.require_stable(
            "Labels stored by position would belong to no row.",
            ", or write a .parquet or .csv output from a data frame with an id column",
        )
        result.check_complete()
        if isinstance(self.target, TableTarget):
            with executor.track_stage("write"):
                _call_with_scheduler(plan, partial(result.write_table, source))
        if not source.in_memory and compute_identity(source) != identity:
            raise create_changed_error(self.input_name)
        summary = build_summary(
            source,
            result.model,
            totals,
            input=self.input_name,
            output=self.output_name,
            selection={option.name: self.settings[option.name] for option in fields(Selection)},
            resumed=result.sink.is_resumed,
            stage_seconds=executor.stage_seconds,
            seconds=time.perf_counter() - self.start_time,
        )
        summary["command"] = format_command(summary, self.outputs) if self.is_repeatable else None
        self.artifacts.write(result, summary)
        if not isinstance(self.target, TableTarget):
            result.write_manifest(summary)
        distribute = executor.send_requests if executor.is_on_cluster(source.is_local) else None
        result.staging.publish({"summary": summary}, distribute)
        return summary


def _call_with_scheduler[Result](plan: ExecutionPlan, function: Callable[[], Result]) -> Result:
    """Call `function` so that lazy coordinates are computed where the source's rows are read."""
    return function() if plan.source.is_local else plan.executor.call_with_scheduler(function)
