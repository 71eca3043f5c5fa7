"""Centres, weights and covariances are reported in the input's columns and units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc

RNG = np.random.default_rng(0)
ROWS = (
    RNG.normal(size=(4000, 2)) @ [[3, 1, 0, 2], [0, 2, 5, -1]]
    + RNG.normal(0, 0.01, (4000, 4))
    + 900
)


@pytest.mark.parametrize(
    "options", [{"scale": "standard"}, {"pca": 2}, {"feature_transform": "log1p", "scale": "range"}]
)
def test_full_covariance(options):
    model = dc.GaussianMixture(1, covariance="full", **options).fit(ROWS)
    assert_allclose(model.covariances_[0], np.cov(ROWS.T), atol=0.1)


def test_variances_of_principal_components_return_to_the_columns():
    model = dc.GaussianMixture(1, covariance="diagonal", pca=2).fit(ROWS)
    assert_allclose(model.covariances_[0], ROWS.var(axis=0), rtol=0.01)


def test_categorical_and_empty_columns_have_no_variance():
    rows = np.c_[np.arange(4000) % 3, np.full(4000, np.nan), ROWS]
    with pytest.warns(dc.ClusterWarning, match="no value"):
        model = dc.GaussianMixture(1, covariance="diagonal", categorical_columns=[0]).fit(rows)
    assert_array_equal(model.covariances_[0, :2], np.nan)
    assert_allclose(model.covariances_[0, 2:], ROWS.var(axis=0), rtol=0.01)


@pytest.mark.filterwarnings("ignore:Columns left out")
@pytest.mark.parametrize("pca", ["none", 4])
def test_feature_weights_follow_the_input_columns(pca):
    rows = np.c_[np.arange(4000) % 3, np.full(4000, np.nan), ROWS[:, :2], np.ones(4000)]
    weights = dc.MinkowskiKMeans(2, categorical_columns=[0], pca=pca).fit(rows).feature_weights_
    assert_allclose(weights.sum(axis=1), 1)
    assert_array_equal(weights > 1e-9, [[True, False, True, True, False]] * 2)


def test_init_indexes_text_categories_as_centers_do():
    frame = pd.DataFrame({"plan": list("dacb") * 50})
    model = dc.KMeans(4, init=[[2], [0], [3], [1]], categorical_columns=["plan"]).fit(frame)
    assert_array_equal(model.cluster_centers_[:, 0], [2, 0, 3, 1])
    assert_array_equal(model.labels_[:4], [2, 1, 0, 3])
    with pytest.raises(dc.InputError, match=r"init is invalid.*'plan'.*from 0 to 3"):
        model.set_params(init=[[2], [0], [3], [4]]).fit(frame)
