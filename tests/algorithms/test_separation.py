import numpy as np
import pytest

from daskclust.algorithms.separation import count_separated_clusters
from tests.data import BASE_CENTERS, generate_base

pytestmark = pytest.mark.filterwarnings("error")

ROWS = generate_base()[0]


@pytest.fixture(params=[False, True], ids=["deviation", "boundary"])
def count_separated(request):
    return lambda rows, centers: count_separated_clusters(
        rows, np.ones(len(rows)), np.array(centers, np.float64), by_boundary=request.param
    )


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_distant_groups_are_separated_in_any_units(count_separated, scale):
    assert count_separated(ROWS * scale, BASE_CENTERS * scale) == 3


def test_halves_of_one_group_are_not_separated(count_separated):
    assert count_separated(ROWS, [[-0.8, 0, 0, 0], [0.8, 0, 0, 0], *BASE_CENTERS[1:]]) == 2


def test_a_duplicated_center_is_not_separated(count_separated):
    assert count_separated(ROWS, BASE_CENTERS[[0, 0, 1, 2]]) == 2


@pytest.mark.parametrize(("size", "expected"), [(4, 3), (5, 4)])
def test_a_cluster_needs_five_rows(count_separated, size, expected):
    rows = np.vstack([ROWS, ROWS[:size] + 100])
    assert count_separated(rows, [*BASE_CENTERS, [100] * 4]) == expected


def test_diffuse_outliers_are_not_a_cluster(count_separated):
    outliers = np.random.default_rng(0).normal(0, [1, 1, 1, 100], (20, 4))
    outliers[:, 2] += 100
    assert count_separated(np.vstack([ROWS, outliers]), [*BASE_CENTERS, [0, 0, 100, 0]]) == 3
