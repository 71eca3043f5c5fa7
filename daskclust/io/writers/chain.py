"""Store a model's chain: each step's arrays, and its other fields as JSON."""

from dataclasses import fields
from typing import Any, cast

import numpy as np

from daskclust.core.chain import TransformChain, get_column_names
from daskclust.core.limits import MAX_COLUMNS
from daskclust.core.model import Array
from daskclust.core.protocols import Transform
from daskclust.transforms import get_transform_type
from daskclust.transforms.scaling import create_scaling
from daskclust.transforms.unit_length import UnitLength


def serialize_chain(chain: TransformChain) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """Return each step's JSON, and the arrays of all steps."""
    # A model always has these two, so that a reader needs no special case for scale="none".
    arrays = {"shift": np.zeros(chain.n_features), "divisor": np.ones(chain.n_features)}
    documents: list[dict[str, Any]] = []
    for step in chain.steps:
        documents.append({"name": step.name})
        for field in fields(cast(Any, step)):
            if isinstance(value := getattr(step, field.name), np.ndarray):
                arrays[_get_array_name(step.name, field.name)] = value
            else:
                documents[-1][field.name] = value
    return documents, arrays


def restore_chain(model: dict[str, Any], arrays: dict[str, Array]) -> TransformChain:
    """Return the chain of the manifest's entry `model`. Raise ValueError or KeyError if corrupt."""
    if "transforms" in model:
        n_features = model["n_features"]
        steps = [_restore_step(document, arrays) for document in model["transforms"]]
    else:  # format version 1
        n_features = arrays["shift"].size
        scaling = create_scaling(arrays["shift"], arrays["divisor"])
        steps = [*([scaling] if scaling else []), *[UnitLength()] * model["unit_length"]]
    if not isinstance(n_features, int) or not 1 <= n_features <= MAX_COLUMNS:
        raise ValueError(f"n_features={n_features!r} is out of range")
    chain = TransformChain(get_column_names(model["feature_names"], n_features))
    if chain.n_features != n_features:
        raise ValueError(f"feature_names does not match n_features={n_features}")
    for step in steps:
        if chain.has_step(step.name):
            raise ValueError(f"the transform {step.name} is repeated")
        step.validate(len(chain.output_names))
        chain = chain.append(step)
    return chain


def _restore_step(document: dict[str, Any], arrays: dict[str, Array]) -> Transform:
    step_type = get_transform_type(document["name"])
    names = [field.name for field in fields(cast(Any, step_type))]
    stored = {x: arrays[_get_array_name(step_type.name, x)] for x in names if x not in document}
    return step_type(**stored, **{x: document[x] for x in names if x in document})


def _get_array_name(step_name: str, field_name: str) -> str:
    return field_name if step_name == "scaling" else f"{step_name}_{field_name}"
