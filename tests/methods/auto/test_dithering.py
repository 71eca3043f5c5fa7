"""Flags and categories form clusters only if they agree, or if nothing else does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from tests.data import generate_base, is_same_partition

ROWS, TRUTH = generate_base()


@pytest.mark.parametrize("level_counts", [[2], [5, 20], [100], [3000, 300]])
def test_unrelated_categories_split_no_group(level_counts):
    codes = np.random.default_rng(0).integers(level_counts, size=(len(ROWS), len(level_counts)))
    model = dc.AutoCluster(categorical_columns=range(len(level_counts)))
    assert is_same_partition(model.fit_predict(np.c_[codes, ROWS]), TRUTH)


def test_unrelated_flags_split_no_group():
    flags = np.random.default_rng(0).integers(2, size=(len(ROWS), 8))
    assert is_same_partition(dc.AutoCluster().fit_predict(np.c_[ROWS, flags[:, :2]]), TRUTH)
    assert dc.AutoCluster().fit(flags).n_clusters_ == 1


def test_flags_that_agree_form_clusters():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    bits = truth[:, None] ^ np.arange(16) % 2 ^ (rng.random((3000, 16)) < 0.05)
    assert is_same_partition(dc.AutoCluster().fit_predict(bits), truth)


def test_categories_that_agree_form_clusters():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((3000, 5)) < 0.9, TRUTH[:, None], rng.integers(3, size=(3000, 5)))
    labels = dc.AutoCluster(categorical_columns=range(5)).fit_predict(codes)
    assert adjusted_rand_score(TRUTH, labels) > 0.98


@pytest.mark.parametrize("columns", [["plan"], ["plan", "noise"]])
def test_one_category_forms_clusters_if_nothing_else_does(columns):
    frame = pd.DataFrame({"plan": np.array(["a", "b", "c"])[TRUTH], "noise": ROWS[:, 3]})
    labels = dc.AutoCluster(categorical_columns="plan").fit_predict(frame[columns])
    assert is_same_partition(labels, TRUTH)


def test_one_cell_does_not_make_a_constant_column_a_flag():
    rows = np.c_[ROWS, np.zeros(len(ROWS))]
    rows[0, -1] = 9.96e36
    assert is_same_partition(dc.AutoCluster().fit_predict(rows)[1:], TRUTH[1:])
