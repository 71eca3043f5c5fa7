"""Any scikit-learn clusterer, out of core."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from sklearn.base import OutlierMixin, clone
from sklearn.utils.validation import has_fit_parameter

from daskclust.core.errors import InputError
from daskclust.core.model import Array, Model
from daskclust.core.shared_options import MethodOptions
from daskclust.estimators.base import SampledEstimator
from daskclust.methods.sampled import METHOD


@dataclass(eq=False, repr=False)
class SampledClusterer(SampledEstimator):
    """Fits a clone of `estimator` on the sample; each row takes its nearest sample row's label.

    `estimator` is anything that scikit-learn can clone and that has `fit_predict`. If its own
    `random_state` is None, it gets this one's. The fitted clone is `estimator_`: it has seen
    scaled rows, and has its own cluster indices. A saved model holds arrays only, so a
    loaded one predicts, but has no estimator.
    """

    _method = METHOD

    estimator: Any
    _: KW_ONLY
    metric: str = "euclidean"

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        loaded = cls(None, **model.options, **model.selection)
        loaded._set_model(model)
        return loaded

    def _extend_options(self, options: Any) -> MethodOptions:
        inner = self.estimator
        is_clusterer = hasattr(inner, "fit_predict") and hasattr(inner, "get_params")
        if not is_clusterer or isinstance(inner, type | OutlierMixin):
            raise InputError(
                "estimator must be a scikit-learn clusterer with fit_predict, such as HDBSCAN(), "
                f"not {inner!r}. A loaded model has none until you set one."
            )
        return replace(options, fit_predict=self._cluster)

    def _cluster(self, rows: Array, seed: int, sample_weight: Array | None = None) -> Any:
        inner = clone(self.estimator)
        unseeded = [
            name
            for name, value in inner.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        inner.set_params(**dict.fromkeys(unseeded, seed % 2**32))
        is_weighted = sample_weight is not None and has_fit_parameter(inner, "sample_weight")
        labels = inner.fit_predict(rows, **{"sample_weight": sample_weight} if is_weighted else {})
        self.estimator_ = inner
        return labels
