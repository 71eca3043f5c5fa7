"""The registry of methods. A method is a package with a `METHOD` in its `__init__`."""

from importlib import import_module
from typing import Any, NamedTuple

from daskclust.core.errors import InputError
from daskclust.core.method import Method


class RegistryEntry(NamedTuple):
    module: str  # in both `daskclust.methods` and `daskclust.estimators`
    estimator: str  # the class, which `daskclust` exports and `load` returns
    is_selectable: bool = True  # by `method=` and `--method`


REGISTRY = {
    "auto": RegistryEntry("auto", "AutoCluster"),
    "kmeans": RegistryEntry("kmeans", "KMeans"),
    "ap": RegistryEntry("affinity", "AffinityPropagation"),
    "fcm": RegistryEntry("fuzzy", "FuzzyCMeans"),
    "nne-fc": RegistryEntry("expansion", "NeighborFuzzyCMeans"),
    "snn": RegistryEntry("snn", "SNN"),
    "minkowski": RegistryEntry("minkowski", "MinkowskiKMeans"),
    "mbsas": RegistryEntry("mbsas", "MBSAS"),
    "tree": RegistryEntry("tree", "SpanningTree"),
    "mixture": RegistryEntry("mixture", "GaussianMixture"),
    "sampled": RegistryEntry("sampled", "SampledClusterer", is_selectable=False),
}
METHOD_NAMES = tuple(name for name, entry in REGISTRY.items() if entry.is_selectable)


def get_method(name: str) -> Method[Any]:
    """Return the method of a registered `name`, such as a model's."""
    method: Method[Any] = import_module(f"{__name__}.{REGISTRY[name].module}").METHOD
    return method


def select_method(name: str) -> Method[Any]:
    """Return the method that a user names."""
    if name not in METHOD_NAMES:
        raise InputError(f"There is no method {name!r}. Choose one of {', '.join(METHOD_NAMES)}.")
    return get_method(name)
