"""`cluster` and `predict`: resumable jobs from an input to a stored output."""

import os
from collections.abc import Sequence
from typing import Any

from daskclust.api.artifacts import Artifacts
from daskclust.api.inputs import (
    describe_selection,
    get_input_name,
    get_read_paths,
    is_repeatable_path,
    open_input,
)
from daskclust.api.job import FitRequest, Job
from daskclust.api.models import get_model
from daskclust.api.paths import check_disjoint_paths
from daskclust.api.summary import JobResult
from daskclust.core.errors import InputError
from daskclust.core.progress import Listener
from daskclust.core.selection import Selection
from daskclust.io.urls import redact_url
from daskclust.io.writers.model import compute_model_fingerprint
from daskclust.io.writers.targets import select_target
from daskclust.methods import METHOD_NAMES, get_method, select_method
from daskclust.pipeline.evaluation import check_features


def cluster(
    input: Any,
    output: Any,
    *,
    method: str = "auto",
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
    distances: bool = False,
    memberships: bool = False,
    model: Any = None,
    report: Any = None,
    overwrite: bool = False,
    scheduler: Any = None,
    workers: int | None = None,
    memory: Any = None,
    listener: Listener | None = None,
    **options: Any,
) -> JobResult:
    """Fit on a sample of `input`, and write every row's label to `output`, in two reads.

    After an interruption the same call resumes: it skips the fit and the finished blocks.

    Parameters
    ----------
    input : path, URL, array, xarray object or data frame
        The rows. It is never written.
    output : path or URL
        A table if it ends in `.parquet` or `.csv`, else a Zarr group.
    method : str
        The method's name, such as "kmeans".
    columns, exclude_columns, variable, feature_dim
        Which part of the input holds the features. `feature_dim` may list several dimensions.
    categorical_columns : list of str
        The columns to one-hot encode.
    nodata, mask
        A value that means missing; an array or path of the input's grid, false for rows to skip.
    delimiter, decimal, skip, header, encoding
        How to read an ambiguous CSV file.
    distances, memberships : bool
        Also write each row's distance to its cluster, or its membership in every cluster.
    model, report : path or URL
        Also save the model, or an HTML report, there.
    overwrite : bool
        Replace what daskclust wrote there before, once the new output is complete.
    scheduler, workers, memory
        A running Dask scheduler or a number of local processes, and the memory budget.
    listener : Listener
        Receives progress callbacks.
    **options
        The method's options, named as in its estimator: `n_clusters`, `scale` and so on.

    Returns
    -------
    JobResult
        Its `summary` is a dictionary of row counts, cluster sizes, inertia and times.
    """
    selected = select_method(method)
    validated = selected.options_type.from_mapping(options, f"The method {method}")
    selection = Selection.from_arguments(locals())
    _check_memberships(memberships, method)
    target = select_target(output, overwrite)
    check_disjoint_paths(
        get_read_paths(input, selection), {"output": output, "model": model, "report": report}
    )
    settings = {"method": method, **validated.to_dict(), **describe_selection(selection)}
    artifacts = Artifacts(model, report, overwrite)
    is_repeatable = is_repeatable_path(input) and (mask is None or is_repeatable_path(mask))
    names = get_input_name(input), redact_url(output)
    job = Job(*names, target, settings, distances, memberships, artifacts, is_repeatable)
    job.check_outputs()
    with open_input(input, selection, scheduler, workers, memory, listener) as opened:
        source, executor = opened
        request = FitRequest(selected, validated, selection.resolve_dims(source))
        return job.run(source, executor, request)


def predict(
    model: Any,
    input: Any,
    output: Any,
    *,
    columns: Sequence[str] | None = None,
    exclude_columns: Sequence[str] | None = None,
    variable: str | None = None,
    feature_dim: str | int | Sequence[str | int] | None = None,
    nodata: float | None = None,
    mask: Any = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    distances: bool = False,
    memberships: bool = False,
    overwrite: bool = False,
    scheduler: Any = None,
    workers: int | None = None,
    memory: Any = None,
    listener: Listener | None = None,
) -> JobResult:
    """Label the rows of `input` with an existing model, in one read.

    `model` is the path of a saved model or a result, or a fitted estimator. Named columns are
    found by their names. The other arguments, the output and resuming are as in `cluster`.
    """
    fitted = get_model(model)
    selection = Selection.from_arguments(locals())
    _check_memberships(memberships, fitted.method)
    target = select_target(output, overwrite)
    stored = model if isinstance(model, str | os.PathLike) else None
    check_disjoint_paths(get_read_paths(input, selection) | {"model": stored}, {"output": output})
    settings = {
        "method": "predict",
        "the model": compute_model_fingerprint(fitted),
        **describe_selection(selection),
    }
    job = Job(get_input_name(input), redact_url(output), target, settings, distances, memberships)
    job.check_outputs()
    arguments = scheduler, workers, memory, listener
    with open_input(input, selection, *arguments, model=fitted) as (source, executor):
        check_features(fitted, source)
        return job.run(source, executor, fitted)


def _check_memberships(is_requested: bool, method: str) -> None:
    if is_requested and not get_method(method).load_soft_assigner:
        names = [name for name in METHOD_NAMES if get_method(name).load_soft_assigner]
        raise InputError(
            f"The method {method} gives no memberships. Leave them out, or use {', '.join(names)}."
        )
