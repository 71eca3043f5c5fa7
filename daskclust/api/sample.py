"""`sample`: draw the density-biased sample without clustering it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from daskclust.api.inputs import get_input_name, get_read_paths, open_input
from daskclust.api.paths import check_disjoint_paths
from daskclust.core.model import Sample
from daskclust.core.progress import Listener
from daskclust.core.selection import Selection
from daskclust.core.shared_options import SamplingOptions
from daskclust.core.source import Source
from daskclust.io.errors import translate_write_errors
from daskclust.io.writers.group import GroupWriter
from daskclust.io.writers.sample import write_sample
from daskclust.io.writers.staging import Staging
from daskclust.io.writers.targets import TableTarget, select_target
from daskclust.pipeline.plan import plan_reading
from daskclust.pipeline.sampling import draw_sample


def sample(
    X: Any,
    sample_size: int = 10_000,
    *,
    output: Any = None,
    overwrite: bool = False,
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
) -> Sample:
    """Draw a sample that keeps rare groups, in one read.

    Parameters
    ----------
    X : path, URL, array, xarray object or data frame
        The input. Rows with a missing or infinite value are drawn only if `missing_policy` is set.
    sample_size : int
        The exact number of rows to draw. A smaller input is returned whole.
    output : path or URL
        Where to also write the sample: a table for `.parquet` or `.csv`, otherwise a Zarr group.
    **options
        `sampler`, `bias`, `scale`, `random_state` and the samplers' own options. The other
        arguments are as in `cluster`.

    Returns
    -------
    Sample
        `rows` (n, d), `index` (n,) with their indices in X, and `weight` (n,), which is
        1 / the inclusion probability. A categorical column holds codes, and
        `category_names` maps those that stand for text.
    """
    validated = SamplingOptions.from_mapping({"sample_size": sample_size, **options}, "sample")
    selection = Selection.from_arguments(locals())
    with ExitStack() as stack:
        if output is not None:
            target = select_target(output, overwrite)
            check_disjoint_paths(get_read_paths(X, selection), {"output": output})
            staging = stack.enter_context(Staging(target))
        source, executor = stack.enter_context(
            open_input(X, selection, scheduler, workers, memory, listener)
        )
        plan = plan_reading(source, executor, sample_size=validated.sample_size)
        drawn, _ = draw_sample(plan, validated)
        executor.row_order.require_stable("The sample's index would identify no row.")
        if output is not None:
            provenance = {"input": get_input_name(X), "options": validated.to_dict()}
            _publish_sample(staging, drawn, source, provenance)
    return drawn


def _publish_sample(staging: Staging, drawn: Sample, source: Source, provenance: Any) -> None:
    if isinstance(staging.target, TableTarget):
        from daskclust.io.writers.table import save_table, to_sample_batch

        save_table(staging, [to_sample_batch(drawn, source.feature_names)])
    else:
        summary = {**provenance, "features": source.feature_names, "rows": source.n_rows}
        summary["category_names"] = sorted(drawn.category_names.items())
        with translate_write_errors(staging.target):
            writer = GroupWriter(staging.output_directory)
            writer.write_manifest("sample", sample=write_sample(writer, drawn), summary=summary)
    staging.publish()
