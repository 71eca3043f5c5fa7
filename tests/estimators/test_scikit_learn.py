"""Every estimator passes scikit-learn's checks and works in its meta-estimators."""

import pytest
import sklearn.cluster
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import daskclust as dc
from tests.data import generate_blobs

ESTIMATORS = [
    dc.KMeans(3),
    dc.AffinityPropagation(n_clusters=3),
    dc.FuzzyCMeans(3),
    dc.NeighborFuzzyCMeans(3),
    dc.SNN(),
    dc.MinkowskiKMeans(3),
    dc.MBSAS(),
    dc.SpanningTree(3),
    dc.GaussianMixture(3),
    dc.AutoCluster(),
    dc.SampledClusterer(sklearn.cluster.KMeans(3)),
]
pytestmark = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks(estimator):
    reason = "a weight and a repeated row affect a random draw differently"
    excepted = {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(estimator, expected_failed_checks=excepted, on_fail=None)
    assert len(results) > 30
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_in_a_pipeline_and_a_grid_search(estimator):
    rows, truth = generate_blobs([[0, 0, 0], [20, 0, 20], [0, 20, 40]], 200)
    pipeline = make_pipeline(StandardScaler(), clone(estimator))
    grid = {f"{pipeline.steps[-1][0]}__scale": ["none", "range"]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(
        pipeline, grid, scoring="adjusted_rand_score", cv=folds, error_score="raise"
    )
    assert search.fit(rows, truth).best_score_ > 0.95
    assert search.best_estimator_.score(rows) <= 0
