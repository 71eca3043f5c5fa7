"""The options that choose and parse the features of an input."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from daskclust.core.errors import InputError
from daskclust.core.source import Source


@dataclass(frozen=True)
class Selection:
    """Validated on construction. An option that is None takes the reader's default."""

    columns: Sequence[str] | None = None
    exclude_columns: Sequence[str] | None = None
    categorical_columns: Sequence[str] | None = None
    variable: str | None = None
    feature_dim: str | int | Sequence[str | int] | None = None
    nodata: float | None = None
    mask: Any = None
    delimiter: str | None = None
    decimal: str | None = None
    skip: int | None = None
    header: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        # Users pass one name or any collection of names, such as a data frame's `columns`.
        for option in ("columns", "exclude_columns", "categorical_columns"):
            if (names := getattr(self, option)) is not None:
                is_collection = isinstance(names, Iterable) and not isinstance(names, str)
                names = list(map(str, names if is_collection else [names]))
                object.__setattr__(self, option, names if names or option == "columns" else None)
        object.__setattr__(self, "feature_dim", _validate_feature_dim(self.feature_dim))
        object.__setattr__(self, "nodata", _validate_nodata(self.nodata))

    @property
    def feature_dims(self) -> tuple[str | int, ...] | None:
        """The names or indices of `feature_dim`, in the order of the features."""
        dims = self.feature_dim
        return None if dims is None else (dims,) if isinstance(dims, str | int) else tuple(dims)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Take the options from the arguments of an entry point, which may have others."""
        return cls(**{x.name: arguments[x.name] for x in fields(cls) if x.name in arguments})

    def resolve_dims(self, source: Source) -> Self:
        """Replace indices in `feature_dim` with the names in `source`, which a transpose keeps."""
        has_names = self.feature_dim is not None and source.feature_dims
        return replace(self, feature_dim=source.feature_dims) if has_names else self

    def to_stored(self) -> dict[str, Any]:
        """Return the options that a model keeps, as the defaults for the inputs that it labels."""
        names = ["exclude_columns", "categorical_columns", "feature_dim"]
        names += ["nodata"] * math.isfinite(self.nodata or 0)
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def _validate_feature_dim(value: Any) -> Any:
    """Return None, one name or index, or a list of several."""
    if value is None:
        return None
    items = list(value) if isinstance(value, list | tuple) or np.ndim(value) == 1 else [value]
    if not items or any(isinstance(x, bool) or not isinstance(x, str | Integral) for x in items):
        raise InputError(
            f"feature_dim={value!r} (--feature-dim) is not an axis. Expected the name or index of "
            "a dimension, or a list of them."
        )
    dims = [str(x) if isinstance(x, str) else int(x) for x in items]
    return dims if len(dims) > 1 else dims[0]


def _validate_nodata(value: Any) -> float | None:
    """Return None or a Python number. An integer stays one, since a float may round it."""
    if value is None:
        return None
    if isinstance(value, Real) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) else float(value)
        if isinstance(number, float) or abs(number) <= sys.float_info.max:
            return number
    raise InputError(f"nodata must be one number, such as -9999, not {value!r}.")
