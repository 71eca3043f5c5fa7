"""Cluster data that does not fit in memory, in two reads, without losing the rare groups."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from daskclust.core.errors import (
    ClusterWarning,
    DaskclustError,
    FitError,
    InputError,
    MemoryBudgetError,
    RunError,
)
from daskclust.core.version import __version__
from daskclust.methods import REGISTRY as _REGISTRY

if TYPE_CHECKING:
    from daskclust import metrics
    from daskclust.api.cluster import cluster, predict
    from daskclust.api.sample import sample
    from daskclust.api.sweep import sweep
    from daskclust.estimators.affinity import AffinityPropagation
    from daskclust.estimators.auto import AutoCluster
    from daskclust.estimators.expansion import NeighborFuzzyCMeans
    from daskclust.estimators.fuzzy import FuzzyCMeans
    from daskclust.estimators.kmeans import KMeans
    from daskclust.estimators.loading import load
    from daskclust.estimators.mbsas import MBSAS
    from daskclust.estimators.minkowski import MinkowskiKMeans
    from daskclust.estimators.mixture import GaussianMixture
    from daskclust.estimators.sampled import SampledClusterer
    from daskclust.estimators.snn import SNN
    from daskclust.estimators.tree import SpanningTree

# Loaded on first use, so that importing the package costs no scikit-learn, Dask or Numba.
_MODULES = {
    **{entry.estimator: f"estimators.{entry.module}" for entry in _REGISTRY.values()},
    "cluster": "api.cluster",
    "load": "estimators.loading",
    "predict": "api.cluster",
    "sample": "api.sample",
    "sweep": "api.sweep",
}

__all__ = [
    "MBSAS",
    "SNN",
    "AffinityPropagation",
    "AutoCluster",
    "ClusterWarning",
    "DaskclustError",
    "FitError",
    "FuzzyCMeans",
    "GaussianMixture",
    "InputError",
    "KMeans",
    "MemoryBudgetError",
    "MinkowskiKMeans",
    "NeighborFuzzyCMeans",
    "RunError",
    "SampledClusterer",
    "SpanningTree",
    "__version__",
    "cluster",
    "load",
    "metrics",
    "predict",
    "sample",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("daskclust.metrics")
    if name in _MODULES:
        return getattr(import_module(f"daskclust.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'daskclust' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
