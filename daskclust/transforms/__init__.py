"""Feature preparation: the registry of `Transform` classes. `fitting` puts them in order."""

from pkgutil import resolve_name

from daskclust.core.protocols import Transform

# By `Transform.name`, which stored models hold.
_REGISTRY = {
    "selection": "selection:ColumnSelection",
    "one_hot": "one_hot:OneHotEncoding",
    "log1p": "logarithms:Log1p",
    "arcsinh": "logarithms:Arcsinh",
    "lognorm": "logarithms:LogNormalization",
    "compression": "compression:TailCompression",
    "scaling": "scaling:Scaling",
    "imputation": "imputation:Imputation",
    "pca": "pca:Projection",
    "unit_length": "unit_length:UnitLength",
}


def get_transform_type(name: str) -> type[Transform]:
    if name not in _REGISTRY:
        raise ValueError(f"unknown transform {name!r}")
    transform_type: type[Transform] = resolve_name(f"{__name__}.{_REGISTRY[name]}")
    return transform_type
