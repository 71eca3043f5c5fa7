import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.shared_options import SAMPLER
from tests.data import generate_base, generate_blobs, generate_skewed_classes

every_sampler = pytest.mark.parametrize("sampler", SAMPLER.choices)


@every_sampler
@pytest.mark.parametrize("columns", [1, 3, 40])
def test_size_weights_and_independence_of_chunks(sampler, columns):
    rows = np.random.default_rng(0).standard_t(3, size=(60_000, columns))
    rows[::100, 0] = np.nan
    drawn = dc.sample(rows, 1500, sampler=sampler, bias=0.5)
    assert len(np.unique(drawn.index)) == 1500
    assert_array_equal(drawn.rows, rows[drawn.index])
    assert np.isfinite(drawn.rows).all()
    assert drawn.weight.sum() == pytest.approx(59_400, rel=0.03)
    again = dc.sample(da.from_array(rows, chunks=(7001, 2)), 1500, sampler=sampler, bias=0.5)
    assert_array_equal(again.index, drawn.index)
    other = dc.sample(rows, 1500, sampler=sampler, bias=0.5, random_state=1)
    assert not np.array_equal(other.index, drawn.index)


@every_sampler
def test_weights_undo_the_bias(sampler):
    rows, truth = generate_blobs([[0, 0], [15, 0]], [190_000, 10_000])
    drawn = dc.sample(rows, 5000, sampler=sampler)
    assert drawn.weight[truth[drawn.index] == 1].sum() == pytest.approx(10_000, rel=0.2)


@every_sampler
def test_constant_rows_and_a_pilot_without_values(sampler):
    rows = np.full((50_000, 2), np.nan)
    rows[2000:8000] = 7
    rows[5000:5005] = 9
    drawn = dc.sample(rows, 100, sampler=sampler)
    assert len(drawn) == 100
    assert sampler == "uniform" or (drawn.rows[:, 0] == 9).sum() == 5


def test_a_small_input_is_taken_whole():
    drawn = dc.sample(generate_base(100)[0], 300)
    assert_array_equal(drawn.index, np.arange(300))
    assert (drawn.weight == 1).all()


def generate_arranged(seed, arrangement):
    rows, truth = generate_skewed_classes(seed)
    if arrangement == "outliers":
        rng = np.random.default_rng(seed)
        rows[rng.choice(np.flatnonzero(truth == 0), 300)] = rng.uniform(-1e6, 1e6, (300, 2))
    if arrangement in ("rare last", "rare inside"):
        order = np.argsort(truth == 4, kind="stable")
        order = np.roll(order, -130_000 if arrangement == "rare inside" else 0)
        return rows[order], truth[order]
    return rows, truth


@pytest.mark.parametrize("arrangement", ["shuffled", "rare last", "rare inside", "outliers"])
def test_the_smallest_of_five_classes(arrangement):
    by_default, adaptive = [], []
    for seed in range(10, 14):
        rows, truth = generate_arranged(seed, arrangement)
        by_default.append((truth[dc.sample(rows, 1000).index] == 4).sum())
        drawn = dc.sample(rows, 1000, sampler="adaptive-grid", bias=0.5)
        adaptive.append((truth[drawn.index] == 4).sum())
    assert min(by_default) >= 50
    assert 19 <= np.mean(adaptive) <= 30


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_rare_class_in_many_columns(shuffle):
    rng = np.random.default_rng(5)
    sizes = [120_000, 50_000, 20_000, 9_920, 80]
    rows, truth = generate_blobs(rng.normal(0, 14.4 / 96**0.5, (5, 96)), sizes, dtype=np.float32)
    order = rng.permutation(len(rows)) if shuffle else np.arange(len(rows))
    assert (truth[order][dc.sample(rows[order], 2000).index] == 4).sum() >= 30


@pytest.mark.parametrize(("columns", "min_count"), [(2, 40), (6, 10)])
@pytest.mark.parametrize("outliers", [0, 300])
def test_strata_learned_from_a_first_sample_keep_the_rare_class(columns, min_count, outliers):
    """The pilot misses the third class, so the strata are learned again from weighted rows."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        centers = 11 * np.column_stack([rng.permutation(5) for _ in range(columns)])
        sizes = [780_000, 180_000, 30_000, 9_000, 1_000]
        rows, truth = generate_blobs(centers, sizes, seed=seed, dtype=np.float32)
        rows[rng.choice(200_000, outliers)] = rng.normal(0, 1e3, (outliers, columns))
        assert (truth[dc.sample(rows, 1000).index] == 4).sum() >= min_count


@pytest.mark.parametrize("seed", range(3))
def test_isolated_rows_at_a_moderate_distance_do_not_take_every_anchor(seed):
    rng = np.random.default_rng(seed)
    sizes = [117_000, 27_000, 4_500, 1_400, 60]
    rows, truth = generate_blobs(rng.normal(0, 1.5, (5, 96)), sizes, seed=seed, dtype=np.float32)
    rows[rng.choice(100_000, 750)] = rng.normal(0, 18, (750, 96))
    assert (truth[dc.sample(rows, 3000).index] == 4).sum() >= 25
