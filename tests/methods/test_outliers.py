"""Outliers in a biased sample must not take the clusters of real groups."""

from functools import partial

import numpy as np
import pytest

import daskclust as dc
from tests.data import generate_blobs, is_same_partition

ESTIMATORS = [dc.AffinityPropagation, dc.MBSAS, dc.FuzzyCMeans, dc.NeighborFuzzyCMeans]
SIZES = [160_000, 32_000, 6_000, 1_800, 200]


def make_centers(columns):
    return 14 * np.eye(5, columns)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, partial(dc.MinkowskiKMeans, scale="none")])
@pytest.mark.parametrize(("columns", "count", "distance"), [(4, 200, 80), (32, 20, 3000)])
def test_outliers_take_no_cluster(estimator, columns, count, distance):
    rows, truth = generate_blobs(make_centers(columns), SIZES)
    rows[:count] = np.random.default_rng(1).normal(0, distance, (count, columns))
    labels = estimator(n_clusters=5).fit_predict(rows)
    assert is_same_partition(labels[count:], truth[count:])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_diffuse_rare_groups_beside_a_compact_one_are_not_outliers(estimator):
    rows, truth = generate_blobs(make_centers(8), [198_000, 800, 600, 400, 200])
    rows[truth == 0] = make_centers(8)[0] + (rows[truth == 0] - make_centers(8)[0]) / 100
    assert is_same_partition(estimator(n_clusters=5).fit_predict(rows), truth)
