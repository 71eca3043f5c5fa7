import numpy as np
import pytest
from numpy.testing import assert_allclose

import daskclust as dc
from daskclust.core.model import Sample
from daskclust.methods.kmeans import KMeansOptions
from daskclust.methods.kmeans.initialization import initialize_centers
from generators.papers import evaluate_spambase_init
from tests.data import generate_base, get_public_path, is_same_partition

pytestmark = pytest.mark.filterwarnings("error")

INITS = "max-min", "noise-set", "anomalous"
WORKED = np.array([0.0, 1, 2, 3, 20, 21, 22, 23, 60])[:, None]


def find_seeds(init, rows=WORKED, user_weight=None, **options):
    sample = Sample(rows, np.arange(len(rows)), np.ones(len(rows)), user_weight=user_weight)
    options = KMeansOptions(n_clusters=2, init=init, **options)
    centers, warnings = initialize_centers(sample, options, np.random.default_rng(0), 1)
    return centers.ravel(), warnings


@pytest.mark.parametrize(
    ("init", "seeds", "centers"),
    [("max-min", [0, 60], [11.5, 60]), ("noise-set", [0, 23], [1.5, 29.2])],
)
def test_worked_seeds_and_centers(init, seeds, centers):
    assert_allclose(find_seeds(init)[0], seeds)
    model = dc.KMeans(2, init=init).fit(WORKED)
    assert_allclose(np.sort(model.cluster_centers_.ravel()), centers)


def test_worked_anomalous_centers():
    model = dc.KMeans(2, init="anomalous").fit([[0], [1], [2], [20], [21], [50]])
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [1, 30.333], atol=1e-3)


def test_a_heavy_row_or_a_large_asymmetry_keeps_the_outlier():
    seeds, _ = find_seeds("noise-set", user_weight=np.array([1.0] * 8 + [5]))
    assert_allclose(seeds, [0, 60])
    assert_allclose(find_seeds("noise-set", asymmetry=4.5)[0], [0, 60])


def test_the_noise_set_warns_at_max_rounds():
    seeds, warnings = find_seeds("noise-set", max_rounds=1)
    assert_allclose(seeds, [0, 60])
    assert "max_rounds" in warnings[0]


def test_the_noise_set_keeps_its_best_round_when_too_few_rows_are_eligible():
    rows = np.array([0.0] * 50 + [10] * 3 + [100])[:, None]
    seeds, warnings = find_seeds("noise-set", rows)
    assert_allclose(seeds, [0, 10])
    assert "smallest has 4" in warnings[0]


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_separated_groups_are_recovered(init, dtype):
    rows, truth = generate_base(dtype=dtype)
    assert is_same_partition(dc.KMeans(3, init=init).fit_predict(rows + 500_000), truth)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("count", [1, 9])
def test_one_cluster_and_one_per_distinct_row(init, count):
    model = dc.KMeans(count, init=init).fit(np.repeat(WORKED, 2, axis=0))
    expected = WORKED.ravel() if count > 1 else [WORKED.mean()]
    assert_allclose(np.sort(model.cluster_centers_.ravel()), expected)


def test_the_noise_set_repairs_max_min_on_spambase():
    sizes, scores = evaluate_spambase_init(get_public_path(""), "max-min")
    assert max(sizes) < 50 and max(scores) < 0.65
    sizes, scores = evaluate_spambase_init(get_public_path(""), "noise-set")
    assert min(sizes) > 300 and min(scores) > 0.78
