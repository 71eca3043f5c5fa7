from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.predictors import validate_fit
from tests.data import generate_base, generate_blobs, is_same_partition
from tests.methods.shapes import generate_slanted_gaussians


def generate_overlapping():
    rows, _ = generate_blobs([[0, 0, 0], [4, 0, 1], [0, 5, 0]], [900, 400, 200])
    return rows @ [[1, 0.5, 0], [0, 1, 0], [0.3, 0, 2]]


@pytest.mark.parametrize(("covariance", "sklearn_name"), [("full", "full"), ("diagonal", "diag")])
def test_the_fit_is_scikit_learns_optimum(covariance, sklearn_name):
    rows = generate_overlapping()
    settings = {"tol": 1e-11, "max_iter": 5000}
    model = dc.GaussianMixture(3, covariance=covariance, shrinkage=0, scale="standard", **settings)
    model.fit(rows)
    reference = mixture.GaussianMixture(
        3, covariance_type=sklearn_name, means_init=model.means_, random_state=0, **settings
    ).fit(rows)
    assert_allclose(model.weights_, reference.weights_, atol=2e-3)
    assert_allclose(model.means_, reference.means_, atol=1e-2)
    assert_allclose(model.covariances_, reference.covariances_, atol=2e-2)


def test_labels_and_memberships_follow_the_densities_near_and_far():
    model = dc.GaussianMixture(3).fit(generate_overlapping())
    rows = np.random.default_rng(1).normal(size=(2000, 3)) * np.geomspace(1, 300, 2000)[:, None]
    components = zip(model.weights_, model.means_, model.covariances_, strict=True)
    logs = np.array(
        [np.log(w) + multivariate_normal(m, c).logpdf(rows) for w, m, c in components]
    ).T
    expected = np.exp(logs - logs.max(axis=1, keepdims=True))
    assert (model.predict(rows) == logs.argmax(axis=1)).all()
    assert_allclose(model.predict_proba(rows), expected / expected.sum(axis=1)[:, None], atol=1e-7)


def test_a_missing_row_has_no_label_and_no_memberships():
    model = dc.GaussianMixture(3).fit(generate_overlapping())
    rows = np.array([[0, np.nan, 0], [np.inf, 0, 0]])
    assert model.predict(rows).tolist() == [-2, -2]
    assert np.isnan(model.predict_proba(rows)).all()


def test_slanted_groups_are_recovered():
    rows, truth = generate_slanted_gaussians()
    assert adjusted_rand_score(truth, dc.GaussianMixture(3).fit_predict(rows)) > 0.99


def test_mixing_weights_describe_the_input_and_not_the_sample():
    rows, truth = generate_blobs([[0, 0], [12, 0], [0, 40]], [90_000, 9_900, 100])
    model = dc.GaussianMixture(3, sample_size=2000).fit(rows)
    assert is_same_partition(model.labels_, truth)
    assert_allclose(model.weights_, [0.9, 0.099, 0.001], rtol=0.1)


@pytest.mark.parametrize("shrinkage", [0, 1])
def test_constant_and_repeated_columns_do_not_change_the_partition(shrinkage):
    rows, truth = generate_base(200)
    rows = np.column_stack([rows, rows[:, 0], np.full(len(rows), 1e9), np.zeros(len(rows))])
    assert is_same_partition(dc.GaussianMixture(3, shrinkage=shrinkage).fit_predict(rows), truth)


def test_too_few_iterations_give_a_warning():
    with pytest.warns(dc.ClusterWarning, match="max_iter"):
        assert not dc.GaussianMixture(3, max_iter=2).fit(generate_overlapping()).converged_


@pytest.mark.parametrize("name", ["covariances", "shares"])
@pytest.mark.parametrize("corrupt", [np.negative, lambda a: a * np.nan, lambda a: a[:2]])
def test_a_corrupt_model_is_rejected(name, corrupt):
    fit = dc.GaussianMixture(3).fit(generate_overlapping()).model_.fit
    validate_fit(fit, 3)
    with pytest.raises(ValueError):
        validate_fit(replace(fit, clusters=fit.clusters | {name: corrupt(fit.clusters[name])}), 3)
