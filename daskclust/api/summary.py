"""The summary of a finished job."""

from dataclasses import dataclass
from typing import Any

from daskclust.core.model import Model, Totals
from daskclust.core.source import Source
from daskclust.core.version import __version__
from daskclust.io.writers.checksums import to_json_value
from daskclust.transforms.selection import describe_empty_columns, get_empty_columns


@dataclass(frozen=True)
class JobResult:
    """A finished job. `summary` is plain JSON, and a Zarr result holds a copy of it."""

    summary: dict[str, Any]


def build_summary(
    source: Source, model: Model, totals: Totals, **run_fields: Any
) -> dict[str, Any]:
    chain, names = model.transform, source.feature_names or model.feature_names
    empty_columns = set(get_empty_columns(chain).tolist())
    skipped = sorted(totals.skipped_by_column.items(), key=lambda pair: (-pair[1], pair[0]))
    summary = {
        "version": __version__,
        "input": run_fields.pop("input"),
        "output": run_fields.pop("output"),
        "method": model.method,
        "options": model.options,
        "features": names and [x for index, x in enumerate(names) if index not in empty_columns],
        "notes": [*source.notes, *describe_empty_columns(chain)],
        "transforms": chain.describe(),
        "missing_policy": model.missing_policy,
        "rows": source.n_rows,
        "skipped_rows": totals.missing,
        "skipped_by_column": {chain.input_names[column]: count for column, count in skipped},
        "imputed_rows": totals.imputed,
        "noise_rows": totals.noise,
        "sample_size": model.sample_size,
        "n_clusters": model.fit.n_clusters,
        "cluster_sizes": totals.sizes,
        "inertia": totals.inertia,
        "converged": model.fit.converged,
        "warnings": model.fit.warnings,
        "info": model.fit.info,
        **run_fields,
    }
    return dict(to_json_value(summary))
