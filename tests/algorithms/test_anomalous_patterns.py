import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from daskclust.algorithms.anomalous_patterns import find_anomalous_seeds, iter_patterns
from daskclust.algorithms.minkowski import Measure
from tests.data import load_reference

WORKED = np.array([[0.0], [1], [2], [20], [21], [50]])


def find_patterns(rows, **settings):
    measure = Measure.from_rows(rows, **settings)
    return [sorted(members) for members, _ in iter_patterns(rows, np.ones(len(rows)), measure)]


def find_reference_patterns(rows):
    origin, remaining, patterns = rows.mean(axis=0), np.arange(len(rows)), []
    while len(remaining):
        to_origin = ((rows[remaining] - origin) ** 2).sum(axis=1)
        members, previous = remaining == remaining[to_origin.argmax()], None
        while not np.array_equal(members, previous):
            to_center = ((rows[remaining] - rows[remaining[members]].mean(axis=0)) ** 2).sum(axis=1)
            previous, members = members, to_center < to_origin
            members[to_origin.argmax()] = True
        patterns.append(sorted(remaining[members]))
        remaining = remaining[~members]
    return patterns


def test_worked_patterns():
    assert find_patterns(WORKED) == [[5], [0, 1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("count", "expected"),
    [(1, [1]), (2, [1, 20.5]), (None, [1, 20.5]), (4, [1, 20.5, 50, 0])],
)
def test_seeds_are_the_largest_patterns_then_the_farthest_rows(count, expected):
    seeds = find_anomalous_seeds(WORKED, np.ones(6), count, Measure(np.ones(1, bool)))
    assert_allclose(seeds.ravel(), expected)


@pytest.mark.parametrize("columns", [2, 10, 40, 150])
def test_patterns_match_the_reference_implementation(columns):
    rows = np.random.default_rng(columns).normal(size=(400, columns))
    assert find_patterns(rows) == find_reference_patterns(rows)


@pytest.mark.parametrize("name", ["ik", "iwk_beta3", "imwk_beta2", "imwk_beta1.2", "imwk_beta3"])
def test_pattern_sizes_on_iris(name):
    case, rows = load_reference("weighted_kmeans")[name], load_iris().data
    scaled = (rows - rows.mean(0)) / np.ptp(rows, axis=0)
    patterns = find_patterns(scaled, p=case["p"], beta=case["beta"])
    assert sorted(map(len, patterns), reverse=True) == case["seed_group_sizes"]
