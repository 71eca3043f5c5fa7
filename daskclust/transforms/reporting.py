"""Express a model's centres, weights and covariances in the input's columns and units."""

from collections.abc import Mapping

import numpy as np

from daskclust.core.chain import TransformChain
from daskclust.core.errors import InputError
from daskclust.core.model import Array, Model
from daskclust.numeric.threads import split_range
from daskclust.transforms.one_hot import OneHotEncoding
from daskclust.transforms.pca import Projection
from daskclust.transforms.selection import get_empty_columns

_DIRECTIONS_PER_BATCH = 256
_RELATIVE_STEP = 1e-3  # of a standard deviation, for the derivative of the inverse


def get_category_codes(chain: TransformChain) -> dict[int, Array]:
    """Return the ascending codes of each categorical column, by its index in the input."""
    if not (encoding := chain.get_step(OneHotEncoding)):
        return {}
    indices = np.delete(np.arange(chain.n_features), get_empty_columns(chain))[encoding.columns]
    return {int(index): encoding.get_codes(block) for block, index in enumerate(indices)}


def get_categories(model: Model) -> dict[int, dict[float, str | float]]:
    """Return each categorical column's text or number by code: numbers first, each kind sorted."""
    return _sort_categories(model.transform, model.category_names)


def _sort_categories(
    chain: TransformChain, names: Mapping[float, str]
) -> dict[int, dict[float, str | float]]:
    categories = {}
    for column, codes in get_category_codes(chain).items():
        pairs = [(code, names.get(code, code)) for code in codes.tolist()]
        categories[column] = dict(sorted(pairs, key=lambda x: (isinstance(x[1], str), x[1])))
    return categories


def compute_input_centers(model: Model) -> Array:
    """Return the centres, in which a column with text categories holds an index into them."""
    centers = np.array(model.transform.invert(model.fit.centers), np.float64)
    for column, codes in _list_text_codes(model.transform, model.category_names).items():
        indices = {code: index for index, code in enumerate(codes)}
        centers[:, column] = [indices[code] for code in centers[:, column].tolist()]
    return centers


def transform_centers(chain: TransformChain, names: Mapping[float, str], centers: Array) -> Array:
    """Transform `centers` of the form that `compute_input_centers` returns."""
    centers = centers.copy()
    for column, codes in _list_text_codes(chain, names).items():
        if not np.isin(centers[:, column], range(len(codes))).all():
            raise InputError(
                f"The text feature {chain.input_names[column]!r} needs an index into its sorted "
                f"categories, from 0 to {len(codes) - 1}."
            )
        centers[:, column] = np.take(codes, centers[:, column].astype(np.intp))
    return np.nan_to_num(chain.apply(centers))


def _list_text_codes(chain: TransformChain, names: Mapping[float, str]) -> dict[int, list[float]]:
    """Return the sorted categories' codes, for each column that has a text category."""
    categories = _sort_categories(chain, names)
    return {column: list(x) for column, x in categories.items() if names.keys() & x.keys()}


def compute_input_weights(chain: TransformChain, weights: Array) -> Array:
    """Distribute (k, m) weights over the input's columns, so that each row keeps its sum."""
    if projection := chain.get_step(Projection):
        weights = weights @ projection.axes**2
    columns = np.delete(np.arange(chain.n_features), get_empty_columns(chain))
    if encoding := chain.get_step(OneHotEncoding):
        indicators = np.repeat(columns[encoding.columns], encoding.widths)
        columns = np.r_[np.delete(columns, encoding.columns), indicators]
    return np.array([np.bincount(columns, row, chain.n_features) for row in weights])


def compute_input_covariance(chain: TransformChain, center: Array, covariance: Array) -> Array:
    """Map a (m, m) covariance to (d, d), or (m,) variances to (d,), by linearizing at `center`.

    Empty and categorical columns get NaN.
    """
    is_full, total = covariance.ndim == 2, 0
    factor = np.linalg.cholesky(covariance).T if is_full else None
    for part in split_range(len(center), _DIRECTIONS_PER_BATCH):
        if factor is None:
            directions = np.eye(part.stop - part.start, len(center), part.start) * covariance**0.5
        else:
            directions = factor[part]
        upper, lower = (chain.invert(center + x * _RELATIVE_STEP * directions) for x in (1, -1))
        mapped = (upper - lower) / (2 * _RELATIVE_STEP)
        mapped[:, list(get_category_codes(chain))] = np.nan
        total += mapped.T @ mapped if is_full else (mapped**2).sum(axis=0)
    return np.asarray(total)
