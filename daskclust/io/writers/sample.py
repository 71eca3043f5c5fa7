"""Store a sample as arrays, alone or inside a result."""

from daskclust.core.model import Model, Sample
from daskclust.io.errors import translate_read_errors
from daskclust.io.writers.group import GroupWriter, StoredGroup

SAMPLE_PREFIX = "cluster_sample/"  # inside a result


def write_sample(writer: GroupWriter, sample: Sample, prefix: str = "") -> dict[str, bool]:
    """Write the arrays, and return the other fields for the manifest."""
    writer.write_array(f"{prefix}rows", sample.rows, ("sample_row", "sample_feature"))
    writer.write_array(f"{prefix}index", sample.index, ("sample_row",))
    writer.write_array(f"{prefix}weight", sample.weight, ("sample_row",))
    return {"whole": bool(sample.whole)}


def read_sample(group: StoredGroup, model: Model) -> Sample | None:
    """Return the sample inside a result. A result of `predict` has none."""
    if group.manifest.get("sample") is None:
        return None
    with translate_read_errors(group.directory):
        arrays = group.load_arrays(SAMPLE_PREFIX)
        rows, index, weight = arrays["rows"], arrays["index"], arrays["weight"]
        if (
            rows.shape[1:] != (model.n_features,)
            or not index.shape == weight.shape == rows.shape[:1]
        ):
            raise ValueError("the arrays of its sample have inconsistent shapes")
        if rows.dtype not in ("f4", "f8") or (index.dtype, weight.dtype) != ("i8", "f8"):
            raise ValueError("the arrays of its sample have the wrong dtypes")
        whole = bool(group.manifest["sample"]["whole"])
        return Sample(rows, index, weight, whole, None, model.feature_names)
