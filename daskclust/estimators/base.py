"""The base class of the estimators: scikit-learn's interface to the pipeline."""

import inspect
import textwrap
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from dask import is_dask_collection
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from daskclust.api.inputs import open_on_executor
from daskclust.core.errors import ClusterWarning, EmptyInputError, InputError
from daskclust.core.method import Method
from daskclust.core.model import Array, Model, Totals
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.core.shared_options import MethodOptions
from daskclust.core.source import Source
from daskclust.dashboard import open_monitor
from daskclust.execution.executor import Executor, open_executor
from daskclust.io.readers.filtered import list_readers
from daskclust.io.readers.grid_values import GridValues
from daskclust.io.readers.open import open_model_input, open_source
from daskclust.io.readers.tables.table_objects import is_table_object, is_text_array
from daskclust.pipeline.evaluation import Evaluator, check_features
from daskclust.pipeline.fitting import fit_model
from daskclust.pipeline.labelling import label_blocks
from daskclust.pipeline.outputs import build_lazy_output, compute_output
from daskclust.pipeline.pilot import check_mask_order
from daskclust.pipeline.plan import plan_fit, plan_reading
from daskclust.pipeline.weights import open_weights
from daskclust.transforms.reporting import compute_input_centers, get_categories
from daskclust.transforms.selection import describe_empty_columns

_SELECTION_HELP = {
    "exclude_columns : list of str or int": (
        "The columns, variables or bands to leave out, or the column indices of a plain array."
    ),
    "categorical_columns : list of str or int": (
        "The columns to one-hot encode, named as in `exclude_columns`."
    ),
    "feature_dim : str, int or a list of them": (
        "The names or indices of the dimensions that hold an array's features."
    ),
    "nodata : number": "A stored value that means missing.",
    "mask : array or path": (
        "One value per row; a row gets -2 where it is false, 0 or NaN. It applies to the fit and "
        "to any later input of the same grid. A method's own `mask` overrides it, and `mask=True` "
        "keeps every row."
    ),
}


class FitWarning(ClusterWarning, ConvergenceWarning):
    """A ClusterWarning that filters for scikit-learn's ConvergenceWarning also catch."""


# A subclass is a dataclass too, whose fields repeat the defaults of its method's options.
@dataclass(eq=False, repr=False, kw_only=True)
class SampledEstimator(ClusterMixin, BaseEstimator):
    """Fits on a density-biased sample, and labels every row.

    `X` is a NumPy, Dask, Zarr or xarray array, a data frame, or a path. Per-row results are lazy
    unless `X` is in memory. `missing_policy` decides whether a row with NaN or infinity gets -2.
    """

    _method: ClassVar[Method[Any]]
    # Metadata routing would add `mask` to the signatures that scikit-learn generates.
    __metadata_request__fit: ClassVar[dict[str, str]] = {"mask": UNUSED}
    __metadata_request__predict = __metadata_request__score = __metadata_request__fit

    feature_transform: str = "none"
    scale: str = "none"
    missing_policy: str = "auto"
    pca: int | str = "none"
    sample_size: int | None = None
    sampler: str = "auto"
    sampler_scale: str | None = None
    bias: float | None = None
    random_state: Any = 0
    exclude_columns: Any = None
    categorical_columns: Any = None
    feature_dim: Any = None
    nodata: float | None = None
    mask: Any = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "_method" in vars(cls) and cls.__doc__:
            cls.__doc__ = _add_parameters(cls.__doc__, cls._method)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, mask: Any = None) -> Self:
        """Draw the sample and fit it. That is one read of `X`, and `labels_` is the second.

        A row whose `sample_weight` is 0 is labelled, but takes no part in the fit.
        """
        return self._fit(X, sample_weight, mask)

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, mask: Any = None
    ) -> Any:
        """Fit on `X`, and return `labels_`."""
        return self._fit(X, sample_weight, mask).labels_

    def predict(self, X: Any, *, mask: Any = None) -> Any:
        """Return each row's cluster, -1 for noise, or -2 for a skipped or masked row."""
        return self._get_output(X, "labels", mask)

    def distances(self, X: Any, *, mask: Any = None) -> Any:
        """Return each row's distance to its cluster, in scaled units."""
        return self._get_output(X, "distances", mask)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, *, mask: Any = None) -> float:
        """Return the negative (weighted) inertia of `X`. It costs one read."""
        check_is_fitted(self)
        has_graph = _has_graph(X, sample_weight, self.mask if mask is None else mask)
        with self._open_executor("score", has_graph) as executor:
            source = open_on_executor(executor, has_graph, partial(self._open_matching, X, mask))
            plan = plan_reading(source, executor, open_weights(sample_weight, source))
            return -label_blocks(plan, self.model_).inertia

    def save(self, path: Any, overwrite: bool = False) -> None:
        """Store the model as arrays and JSON, for `daskclust.load`."""
        from daskclust.io.writers.model import save_model

        check_is_fitted(self)
        save_model(self.model_, path, overwrite=overwrite)

    def plot(self, ax: Any = None) -> Any:
        """Plot the sample in two dimensions, coloured by cluster. Return the Matplotlib axes."""
        from daskclust.report.plots import plot_sample

        check_is_fitted(self)
        if not hasattr(self, "sample_"):
            raise InputError("A loaded model has no sample to draw. Use `daskclust report RESULT`.")
        return plot_sample(self.model_, self.sample_, ax)

    @property
    def cluster_centers_(self) -> Array:
        """(n_clusters_, n_features_in_), in the input's units.

        An empty column is NaN. A categorical one holds the cluster's main category, or for text,
        its index in `categories_`.
        """
        return compute_input_centers(self.model_)

    @property
    def categories_(self) -> dict[str, list[str | float]]:
        """By categorical column, the sorted categories that the sample held."""
        names, categories = self.model_.transform.input_names, get_categories(self.model_)
        return {names[column]: list(values.values()) for column, values in categories.items()}

    @property
    def transforms_(self) -> list[str]:
        """The steps that prepare a row, in order."""
        return self.model_.transform.describe()

    @property
    def missing_policy_(self) -> str:
        """The policy that the model applies: "skip" or "impute"."""
        return self.model_.missing_policy

    @property
    def n_clusters_(self) -> int:
        """The number of clusters, not counting noise."""
        return self.model_.fit.n_clusters

    @property
    def converged_(self) -> bool:
        """False if an option, such as `max_iter`, prevented convergence."""
        return self.model_.fit.converged

    @property
    def n_iter_(self) -> int:
        """The iterations of the fit's last run."""
        return int(self.model_.fit.info.get("n_iter", 1))

    @property
    def sample_size_(self) -> int:
        """The number of rows in the sample."""
        return self.model_.sample_size

    @property
    def cluster_sizes_(self) -> Array:
        """Exact row counts. For lazy input, the first use of this or `inertia_` costs one read."""
        return self._get_totals().sizes

    @property
    def inertia_(self) -> float:
        """The exact (weighted) sum of all rows' squared distances, in scaled units."""
        return self._get_totals().inertia

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __dir__(self) -> list[str]:
        # scikit-learn's __dir__ and its notebook view evaluate attributes, which would read X.
        lazy = {"inertia_", "cluster_sizes_"} if self._has_lazy_totals() else set()
        return [name for name in object.__dir__(self) if name not in lazy and hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_fitted_on" in state:
            state["_fitted_on"] = _FittedRows(state["_fitted_on"].totals)
        return state

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        estimator = cls(**model.options, **model.selection)
        estimator._set_model(model)
        return estimator

    def _extend_options(self, options: MethodOptions) -> MethodOptions:
        """Add the values that are not options, because they cannot be stored."""
        return options

    def _fit(self, X: Any, sample_weight: Any, mask: Any) -> Self:
        method = self._method
        values = {x.name: getattr(self, x.name) for x in method.options_type.list_options()}
        if not isinstance(values["random_state"], Integral):
            values["random_state"] = check_random_state(values["random_state"]).randint(2**31 - 1)
        options = self._extend_options(method.options_type.from_mapping(values, method.name))
        selection = Selection.from_arguments(vars(self) | ({} if mask is None else {"mask": mask}))
        has_graph = _has_graph(X, sample_weight, selection.mask)
        with self._open_executor("fit", has_graph) as executor:
            open_data = partial(open_source, _check_array(X, selection), selection)
            source = open_on_executor(executor, has_graph, open_data)
            weights = open_weights(sample_weight, source)
            plan = plan_fit(source, executor, method, options, weights)
            model, sample, _ = fit_model(plan, method, options, selection.resolve_dims(source))
            if source.in_memory:
                self.labels_, totals = compute_output(plan, model, "labels")
                self._fitted_on = _FittedRows(totals)
            else:
                self.labels_ = build_lazy_output(source, model, "labels", selection.mask)
                self._fitted_on = _FittedRows(None, source, weights, has_graph)
        self._set_model(model)
        self.sample_ = sample
        for text in _list_input_warnings(source, executor, model):
            warnings.warn(text, ClusterWarning, stacklevel=3)
        for text in model.fit.warnings:
            warnings.warn(text, FitWarning, stacklevel=3)
        return self

    def _set_model(self, model: Model) -> None:
        self.model_ = model
        self.n_features_in_ = model.n_features
        self.__dict__.pop("feature_names_in_", None)
        if model.feature_names:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)

    def _get_output(self, X: Any, name: str, mask: Any) -> Any:
        try:
            source = self._open_matching(X, mask)
        except EmptyInputError:  # such as an empty partition in `map_partitions(model.predict)`
            return Evaluator(self.model_, [name]).allocate(0)[name]
        if not source.in_memory:
            mask = self.mask if mask is None else mask
            reader: Any = list_readers(source)[0]
            if source.is_masked and hasattr(X, "map_partitions") and not reader.is_aligned(mask):
                with self._open_executor("predict", has_graph=True) as executor:
                    check_mask_order(open_on_executor(executor, True, lambda: source), executor)
            return build_lazy_output(source, self.model_, name, mask)
        with open_executor() as executor:
            return compute_output(plan_reading(source, executor), self.model_, name)[0]

    def _open_matching(self, X: Any, mask: Any) -> Source:
        check_is_fitted(self)
        is_table = is_table_object(X) or hasattr(X, "map_partitions")
        if not is_table and getattr(X, "shape", None) == (0, self.n_features_in_):
            raise EmptyInputError("X has no rows.")
        X = _check_array(X, Selection(**self.model_.selection))
        source = open_model_input(X, Selection(mask=mask), self.model_, self.mask)
        check_features(self.model_, source, type(self).__name__)
        return source

    def _open_executor(self, step: str, has_graph: bool) -> AbstractContextManager[Executor]:
        monitor = partial(open_monitor, f"{type(self).__name__}.{step}")
        return open_executor(has_graph=has_graph, open_monitor=monitor)

    def _has_lazy_totals(self) -> bool:
        return hasattr(self, "_fitted_on") and self._fitted_on.totals is None

    def _get_totals(self) -> Totals:
        rows = getattr(self, "_fitted_on", _FittedRows())
        if rows.totals is None:
            if rows.source is None:
                raise AttributeError("This model has no fitted rows to count. Use `score(X)`.")
            with self._open_executor("cluster_sizes_", rows.has_graph) as executor:
                plan = plan_reading(rows.source, executor, rows.weights)
                rows.totals = label_blocks(plan, self.model_)
        return rows.totals


@dataclass
class _FittedRows:
    """The totals of the fitted rows, or the input from which to compute them."""

    totals: Totals | None = None
    source: Source | None = None
    weights: GridValues | None = None
    has_graph: bool = False


def _has_graph(*values: Any) -> bool:
    return any(map(is_dask_collection, values))


def _list_input_warnings(source: Source, executor: Executor, model: Model) -> list[str]:
    messages = describe_empty_columns(model.transform)
    if source.left_out_columns:
        names = format_names(source.left_out_columns)
        messages.append(
            f"These columns are not features and were left out: {names}. "
            "To use text as a feature, list it in categorical_columns. To silence this warning, "
            "list the columns in exclude_columns."
        )
    if executor.row_order.varies:
        messages.append(
            "X has another row order each time it is computed, as after a merge or a shuffle. "
            "Compute labels_ together with the rows, as in X.assign(label=model.labels_), or "
            "persist X first."
        )
    return messages


def _check_array(X: Any, selection: Selection) -> Any:
    """Validate a NumPy or sparse array with scikit-learn, whose errors its users expect."""
    is_array = type(X) in (np.ndarray, np.matrix) and not is_text_array(X, selection)
    if issparse(X) or (is_array and not is_table_object(X)):
        return check_array(X, ensure_all_finite=False, allow_nd=True, input_name="X")
    return X


def _add_parameters(docstring: str, method: Method[Any]) -> str:
    descriptions = {
        f"{option.name} : {option.describe_values()}, default={option.default!r}": option.help
        for option in method.options_type.list_options()
    }
    descriptions |= {f"{key}, default=None": text for key, text in _SELECTION_HELP.items()}
    entries = [
        f"{heading}\n{textwrap.indent(textwrap.fill(text, 88), '    ')}"
        for heading, text in descriptions.items()
    ]
    return inspect.cleandoc(docstring) + "\n\nParameters\n----------\n" + "\n".join(entries) + "\n"
