from fractions import Fraction
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from daskclust import InputError
from daskclust.algorithms import agreement
from daskclust.algorithms.contingency import Contingency, count_contingency


def generate_noisy_labels(seed, rows=400, classes=6, clusters=8):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    wrong = rng.random(rows) < rng.random() ** 2
    return truth, np.where(wrong, rng.integers(-1, clusters, size=rows), truth % clusters)


def find_matched_gains(gain):
    return gain[linear_sum_assignment(gain, maximize=True)]


def test_worked_example():
    table = count_contingency([0, 0, 0, 0, 1, 1, 1, 2, 2, 2], [1, 1, 1, 0, 0, 0, 0, 2, 2, -1])
    assert table.to_dense().tolist() == [[0, 1, 3, 0], [0, 3, 0, 0], [1, 0, 0, 2]]
    scores = agreement.compute_agreement(table)
    assert scores.matched_accuracy == 0.8
    assert scores.rand_score == pytest.approx(0.8222, abs=5e-5)
    assert scores.adjusted_rand_score == pytest.approx(0.52)
    assert scores.classes_found == 2
    assert list(agreement.compute_class_f1(table).values()) == pytest.approx([6 / 7, 6 / 7, 0.8])


@pytest.mark.parametrize("dense_cells", [0, 10**6])
@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_reference_implementations(seed, dense_cells, monkeypatch):
    monkeypatch.setattr(agreement, "_MAX_DENSE_CELLS", dense_cells)
    truth, labels = generate_noisy_labels(seed, classes=2 + seed, clusters=2 + seed * 7 % 23)
    table = count_contingency(truth, labels)
    for name in ("adjusted_rand_score", "rand_score", "normalized_mutual_info_score"):
        expected = getattr(metrics, name)(truth, labels)
        assert getattr(agreement.compute_agreement(table), name) == pytest.approx(
            expected, abs=1e-12
        )
    dense = metrics.cluster.contingency_matrix(truth, labels)
    assert np.array_equal(table.to_dense(), dense)
    clustered = np.unique(labels) >= 0
    assert agreement.compute_matched_accuracy(table) == find_matched_gains(
        dense[:, clustered]
    ).sum() / len(truth)
    f1 = find_matched_gains((2 * dense / np.add.outer(dense.sum(1), dense.sum(0)))[:, clustered])
    assert sum(agreement.compute_class_f1(table).values()) == pytest.approx(f1.sum())
    assert agreement.count_found_classes(table) == (f1 > 0.8).sum()


@pytest.mark.parametrize(
    "names",
    [
        np.array([-7, 0, 3, 4, 100, 127], np.int8),
        np.array([-(2**63), -5, 0, 2**40, 2**62, 2**63 - 1]),
        2**64 - np.array([6, 5, 4, 3, 2, 1], np.uint64).astype(object),
        np.arange(2**64 - 7, 2**64 - 1, dtype=np.uint64),
        np.array([0, 0.5, 1, 1.5, 2, np.inf]),
        np.arange(6, dtype=np.float32) * 2 + 2**24,
        np.array(["a", "b", "bb", "c", "d", "é"]),
        np.array([b"a", b"b", b"c", b"d", b"e", b"f"]),
        np.array([1, 2.5, 3, "a", "b", "c"], object),
        np.arange(6).astype("datetime64[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_tables_of_chunks_add_up_for_any_values(names):
    truth, labels = generate_noisy_labels(3)
    cuts = [0, 0, 1, 1, 7, 250]
    parts = map(
        count_contingency, np.split(names[truth], cuts), np.split(labels, cuts), strict=True
    )
    table = reduce(add, parts)
    assert table.classes.tolist() == names.tolist()
    assert np.array_equal(table.to_dense(), metrics.cluster.contingency_matrix(truth, labels))


@pytest.mark.parametrize(
    "truth",
    [
        [0, 0, 1, 1, -1, -1],
        [0, 0, 1, 1, np.nan, -1],
        ["a", "a", "b", "b", "", ""],
        np.array(["a", "a", "b", "b", None, np.nan], object),
        pd.array(["a", "a", "b", "b", None, None], "string"),
        np.ma.array([0, 0, 1, 1, 0, 1], mask=[0, 0, 0, 0, 1, 1]),
    ],
)
def test_rows_without_class_or_label_are_left_out(truth):
    table = count_contingency(truth, [5, -2, 6, 6, 6, 7])
    assert table.to_dense().tolist() == [[1, 0], [0, 2]]
    assert (table + table).n_left_out == 6


def test_noise_is_never_matched():
    scores = agreement.compute_agreement(count_contingency([0, 0, 0, 1], [-1, -1, -1, 0]))
    assert (scores.matched_accuracy, scores.classes_found) == (0.25, 1)
    assert scores.adjusted_rand_score == 1
    assert agreement.compute_matched_accuracy(count_contingency([0, 1], [-1, -1])) == 0


@pytest.mark.parametrize("labels", [[], [3], [3, 3, 3], [0, 1, 2], [True, False]])
def test_equal_partitions_score_one(labels):
    assert agreement.compute_agreement(count_contingency(labels, labels))[:4] == (1, 1, 1, 1)


def test_counts_beyond_int64_pairs_are_exact():
    n = 10**12
    sides = np.arange(2), np.arange(2), np.array([0, 0, 1]), np.array([0, 1, 1])
    table = Contingency(*sides, np.array([n, n, n]))
    expected = 1 - Fraction(2 * n * n, 3 * n * (3 * n - 1) // 2)
    assert agreement.compute_rand_index(table) == float(expected)


def test_many_classes_stay_sparse():
    rows = np.arange(60_000)
    table = count_contingency(rows // 2, (rows + 1) // 2)
    assert len(table.counts) == len(rows)
    assert agreement.compute_matched_accuracy(table) == 0.5


def test_differing_shapes_are_rejected():
    with pytest.raises(InputError, match="shape"):
        count_contingency([0, 1], [0, 1, 2])
