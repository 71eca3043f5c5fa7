"""The default method on columns in mixed units, with outliers and sentinels."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from generators.customers import generate_customers
from tests.data import is_same_partition

SQUARE = np.array([[0, 0, 0], [0, 20, 0], [20, 0, 0], [20, 20, 0]])
INPUTS = pytest.mark.parametrize(
    ("seed", "row_count", "dtype"),
    [(0, 1200, "f4"), (1, 1200, "f8"), (2, 100_000, "f4"), (3, 100_000, "f8")],
)


def fit_labels(rows, dtype, seed):
    return dc.AutoCluster(sample_size=2000, random_state=seed).fit_predict(rows.astype(dtype))


def generate_rare_group(row_count, rng):
    truth = (rng.permutation(row_count) < 200).astype(int)
    return rng.normal(size=(row_count, 3)) + truth[:, None] * [20, 0, 0], truth


@INPUTS
@pytest.mark.parametrize("is_sorted", [False, True])
def test_timestamp_does_not_hide_a_rare_group(is_sorted, seed, row_count, dtype):
    rng = np.random.default_rng(seed)
    rows, truth = generate_rare_group(row_count, rng)
    seconds = 1.7e9 + rng.uniform(0, 3e7, row_count)
    rows = np.c_[rows, np.sort(seconds) if is_sorted else seconds]
    assert is_same_partition(fit_labels(rows, dtype, seed), truth)


def test_rare_group_among_a_million_timestamped_rows_gets_a_cluster():
    rng = np.random.default_rng(0)
    rows, truth = generate_rare_group(1_000_000, rng)
    rows = np.c_[rows, 1.7e9 + rng.uniform(0, 3e7, len(rows))]
    assert is_same_partition(dc.AutoCluster().fit_predict(rows), truth)


@pytest.mark.parametrize("factors", [(1, 10, 1), (1, 1000, 10), (0.001, 1, 1)])
def test_column_units_do_not_hide_a_rare_group(factors):
    rows, truth = generate_rare_group(100_000, np.random.default_rng(0))
    assert is_same_partition(fit_labels(rows * factors, "f4", 0), truth)


@INPUTS
@pytest.mark.parametrize(
    ("factors", "value", "fraction"),
    [
        ((1, 1, 1), 9.96e36, 0),
        ((0.001, 1, 1), 9.96e36, 0),
        ((1, 1, 1), -9999, 0.01),
        ((1, 1, 1000), 1e6, 0),
    ],
    ids=["fill value", "scaled fill value", "sentinel", "outlier"],
)
def test_altered_cells_do_not_hide_groups(factors, value, fraction, seed, row_count, dtype):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=row_count)
    rows = (SQUARE[truth] + rng.normal(size=(row_count, 3))) * factors
    altered_count = max(1, int(fraction * row_count))
    rows[:altered_count, 0] = value
    labels = fit_labels(rows, dtype, seed)
    assert labels.min() >= 0
    assert is_same_partition(labels[altered_count:], truth[altered_count:])


@pytest.mark.parametrize("seed", range(2))
def test_customer_segments_are_recovered(seed):
    columns, truth = generate_customers(2000, 3 + seed, seed)
    labels = dc.AutoCluster().fit_predict(np.column_stack(list(columns.values())))
    assert adjusted_rand_score(truth, labels) > 0.95
