"""Allocations and cuts, against cases worked by hand."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from daskclust.sampling.cuts import compute_adaptive_cuts, compute_variable_cuts
from daskclust.sampling.draw import Collector, Draw, compute_expected_rows, round_allocations

COUNTS = np.array([900, 90, 10])
HISTOGRAM = np.array([1, 60, 400, 60, 1, 0, 0, 2, 30, 2])


def test_allocations_worked_by_hand():
    expected = compute_expected_rows(COUNTS, 20, 0.5)
    assert_allclose(expected, [14.068, 4.449, 1.483], atol=1e-3)
    assert round_allocations(expected, 0).tolist() == [14, 4, 2]
    assert round_allocations(expected, 0.5).tolist() == [14, 5, 1]
    assert_allclose(compute_expected_rows(COUNTS, 60, 1), [25, 25, 10])


def test_cuts_worked_by_hand():
    assert compute_variable_cuts(HISTOGRAM, HISTOGRAM, 10) == [1, 4, 8, 9]
    assert compute_adaptive_cuts(HISTOGRAM, HISTOGRAM, 10) == [1, 4, 6, 7]


@given(
    st.lists(st.integers(1, 10**9), min_size=1, max_size=40),
    st.integers(1, 500),
    st.floats(0, 1),
    st.floats(0, 1, exclude_max=True),
)
def test_allocations_sum_to_the_size_and_fit_their_strata(counts, size, bias, offset):
    counts = np.array(counts)
    expected = compute_expected_rows(counts, size, bias)
    allocations = round_allocations(expected, offset)
    assert allocations.sum() == min(size, counts.sum())
    assert (allocations <= counts).all()
    assert (np.abs(allocations - expected) <= 1 + 1e-6).all()


def collect(draw, strata, indices):
    collector = Collector(draw)
    for part in np.array_split(indices, 3):
        collector.add(part[:, None] * 1.0, strata[part], part, None)
    return collector.to_partial()


@given(st.sampled_from([0, 0.3, 0.5, 1]), st.integers(1, 300), st.integers(0, 99))
def test_partials_merge_in_any_order(bias, size, seed):
    rng = np.random.default_rng(seed)
    strata = np.sort(rng.zipf(1.5, 20_000) % 500).astype(np.int32)
    draw, indices = Draw(size, bias, seed, 500), np.arange(len(strata))
    parts = [collect(draw, strata, p) for p in np.split(indices, np.sort(rng.choice(indices, 9)))]
    merged = reduce(draw.merge, [parts[i] for i in rng.permutation(10)])
    whole = draw.finalize(collect(draw, strata, indices), False)
    assert len(whole) == size
    assert_array_equal(draw.finalize(merged, False).index, whole.index)


@pytest.mark.parametrize("bias", [0.5, 1])
def test_candidate_count_is_bounded(bias):
    strata = np.random.default_rng(0).integers(4096, size=10**6, dtype=np.int32)
    partial = collect(Draw(100, bias, 0, 4096), strata, np.arange(len(strata)))
    assert len(partial.candidates.keys) <= 8 * 4096
