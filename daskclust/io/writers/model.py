"""Store a model as arrays and JSON, alone or inside a result."""

from typing import Any

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.limits import MAX_CLUSTERS, MAX_MODEL_BYTES
from daskclust.core.model import Array, Fit, Model
from daskclust.core.selection import Selection
from daskclust.core.sizes import format_bytes
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors, translate_write_errors
from daskclust.io.writers import checksums
from daskclust.io.writers.chain import restore_chain, serialize_chain
from daskclust.io.writers.group import GroupWriter, StoredGroup, open_group
from daskclust.io.writers.staging import Staging
from daskclust.io.writers.targets import GroupTarget

_MODEL_PREFIX = "cluster_model/"
_FIELD_TYPES = {
    "method": str,
    "options": dict,
    "rule": str,
    "info": dict,
    "converged": bool,
    "warnings": list,
    "unit_length": bool,
    "sample_size": int,
    "feature_names": list | None,
}


def save_model(model: Model, url: Any, overwrite: bool = False) -> None:
    """Write `model` atomically as a Zarr group."""
    target = GroupTarget(Directory.from_location(url), overwrite)
    job = {"method": "save", "the model": compute_model_fingerprint(model)}
    with Staging(target, job) as staging:
        if not staging.is_published:
            with translate_write_errors(target):
                writer = GroupWriter(staging.output_directory)
                writer.write_manifest("model", model=write_model(writer, model))
            staging.publish()


def load_model(url: Any) -> Model:
    """Read a saved model or a result's model. The predictor's arrays are not yet validated."""
    return read_model(open_group(url, "model", "result"))


def compute_model_fingerprint(model: Model) -> str:
    """Return a digest of the content of `model`."""
    crc32 = {name: checksums.compute_crc32(array) for name, array in _collect_arrays(model).items()}
    return checksums.compute_json_digest([_get_fields(model), crc32])


def write_model(writer: GroupWriter, model: Model) -> dict[str, Any]:
    """Write the arrays, and return the other fields for the manifest."""
    arrays = _collect_arrays(model)
    if (size := sum(values.nbytes for values in arrays.values())) > MAX_MODEL_BYTES:
        raise InputError(
            f"The model takes {format_bytes(size)}, and the limit for a stored model is "
            f"{format_bytes(MAX_MODEL_BYTES)}. Use a smaller sample_size."
        )
    for name, values in arrays.items():
        dims = [f"{name}_{axis}" for axis in range(values.ndim)]
        if name.startswith("cluster_"):
            dims[0] = "model_cluster"
        is_by_feature = name in ("cluster_centers", "shift", "divisor")
        if is_by_feature and values.shape[-1] == model.n_features:
            dims[-1] = "model_feature"
        writer.write_array(_MODEL_PREFIX + name, values, dims)
    return _get_fields(model)


def read_model(group: StoredGroup) -> Model:
    with translate_read_errors(group.directory):
        fields = checksums.restore_floats(group.manifest["model"])
        for name, field_type in _FIELD_TYPES.items():
            if not isinstance(fields[name], field_type):  # type: ignore[arg-type]
                raise ValueError(f"the model's {name} has the wrong type")
        arrays = group.load_arrays(_MODEL_PREFIX)
        fit_arrays = _select_by_prefix(arrays, "cluster_"), _select_by_prefix(arrays, "array_")
        warnings = tuple(map(str, fields["warnings"]))
        fit = Fit(fields["rule"], *fit_arrays, fields["info"], fields["converged"], warnings)
        names = fields["feature_names"] and tuple(map(str, fields["feature_names"]))
        chain = restore_chain(fields | {"feature_names": names}, arrays)
        categories = {float(code): str(name) for code, name in fields.get("category_names", [])}
        inputs = names, Selection(**fields.get("selection", {})).to_stored(), categories
        model = Model(
            fields["method"], fields["options"], fit, chain, fields["sample_size"], *inputs
        )
        _check_shapes(model)
    return model


def _collect_arrays(model: Model) -> dict[str, Array]:
    _, named = serialize_chain(model.transform)
    for prefix, arrays in (("cluster_", model.fit.clusters), ("array_", model.fit.arrays)):
        named = named | {prefix + name: values for name, values in arrays.items()}
    return {name: np.asarray(values) for name, values in named.items()}


def _get_fields(model: Model) -> dict[str, Any]:
    fields = {
        "method": model.method,
        "options": model.options,
        "rule": model.fit.predictor,
        "info": model.fit.info,
        "converged": bool(model.fit.converged),
        "warnings": model.fit.warnings,
        "unit_length": bool(model.transform.has_unit_length),
        "sample_size": model.sample_size,
        "n_features": model.n_features,
        "feature_names": model.feature_names,
        "selection": model.selection,
        "category_names": sorted(model.category_names.items()),
        "transforms": serialize_chain(model.transform)[0],
    }
    return dict(checksums.to_json_value(fields))


def _select_by_prefix(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {name[len(prefix) :]: arrays[name] for name in arrays if name.startswith(prefix)}


def _check_shapes(model: Model) -> None:
    """Check the invariants that every predictor relies on."""
    fit, n_clusters = model.fit, model.fit.n_clusters
    if not 1 <= n_clusters <= MAX_CLUSTERS:
        raise ValueError(f"n_clusters={n_clusters:,} is out of range")
    shape = n_clusters, len(model.transform.output_names)
    if fit.centers.dtype not in ("f4", "f8") or fit.centers.shape != shape:
        raise ValueError(f"the centers are not floats of shape {shape}")
    if any(values.shape[:1] != (n_clusters,) for values in fit.clusters.values()):
        raise ValueError(f"a per-cluster array does not match n_clusters={n_clusters}")
