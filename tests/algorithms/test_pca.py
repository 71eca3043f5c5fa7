import numpy as np
from numpy.testing import assert_allclose

from daskclust.algorithms.pca import compute_principal_axes


def test_axes_are_the_leading_eigenvectors_of_the_weighted_covariance():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 60)) * np.geomspace(100, 0.01, 60) + 1000
    weight = rng.lognormal(0, 1, 500)
    expected = np.linalg.eigh(np.cov(rows.T, aweights=weight))[1].T[::-1][:4]
    assert_allclose(
        np.abs(compute_principal_axes(rows, weight, 4) @ expected.T), np.eye(4), atol=1e-6
    )
