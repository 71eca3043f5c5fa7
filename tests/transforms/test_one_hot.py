"""Categories become indicator columns of bounded width."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.preprocessing import OneHotEncoder

import daskclust as dc
from daskclust.transforms.one_hot import fit_one_hot
from tests.data import is_same_partition


def test_equals_scikit_learn_also_for_unseen_categories():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.integers(5, size=500), rng.normal(size=500), rng.integers(64, size=500) / 2]
    other = rows + np.array([2, 0, 9])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(rows[:, [0, 2]])
    encoding = fit_one_hot(rows, [0, 2])
    expected = np.c_[other[:, 1], encoder.transform(other[:, [0, 2]])]
    assert_array_equal(encoding.apply(other), expected)
    assert_array_equal(encoding.invert(encoding.apply(rows)), rows)


def test_a_missing_category_is_a_block_of_nan():
    rows = np.array([[1, 5], [2, np.nan], [3, 6]])
    assert_array_equal(
        fit_one_hot(rows, [1]).apply(rows), [[1, 1, 0], [2, np.nan, np.nan], [3, 0, 1]]
    )


def test_thousands_of_categories_keep_their_distances_in_64_columns():
    rows = np.arange(3000.0)[:, None]
    encoding = fit_one_hot(rows[:2000], [0])
    encoded = encoding.apply(rows)
    distances = pdist(encoded)
    assert encoded.shape == (3000, 64)
    assert_allclose(np.mean(distances**2), 2, rtol=0.01)
    assert distances.min() > 0.75
    assert_array_equal(encoding.invert(encoded[:2000]), rows[:2000])


@pytest.mark.parametrize("scale", ["none", "standard", "robust", "range", "max", "auto"])
def test_centres_name_the_main_category_and_indicators_keep_their_size(scale):
    rng = np.random.default_rng(0)
    plans = rng.choice(["team", "basic", "pro", "rare"], 3000, p=[0.4, 0.3, 0.299, 0.001])
    frame = pd.DataFrame({"plan": plans, "tier": pd.factorize(plans)[0] * 10, "constant": 1.0})
    model = dc.KMeans(3, categorical_columns=["plan", "tier"], scale=scale).fit(frame)
    is_common = plans != "rare"
    assert is_same_partition(model.labels_[is_common], plans[is_common])
    assert model.categories_ == {"plan": ["basic", "pro", "rare", "team"], "tier": [0, 10, 20, 30]}
    centers = model.cluster_centers_[model.labels_][is_common]
    assert_array_equal(
        np.take(model.categories_["plan"], centers[:, 0].astype(int)), plans[is_common]
    )
    assert_allclose(centers[:, 1:], frame[is_common][["tier", "constant"]])
    assert model.distances(frame).max() == pytest.approx(2, rel=0.01)
    assert model.predict(frame.head(5).assign(plan="new")).tolist() == model.labels_[:5].tolist()
