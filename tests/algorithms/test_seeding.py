import numpy as np
import pytest
from scipy.spatial.distance import cdist

from daskclust.algorithms.rows import find_distinct_rows, to_unit_length
from daskclust.algorithms.seeding import find_farthest_pair, find_max_min_seeds

SHAPES = {
    "normal": lambda rng: rng.normal(size=(2500, 3)),
    "wide": lambda rng: rng.normal(size=(2500, 60)),
    "sphere": lambda rng: to_unit_length(rng.normal(size=(2500, 3))),
    "skewed": lambda rng: rng.exponential(size=(2500, 2)) ** 3,
    "ties": lambda rng: rng.integers(0, 2, (2500, 14)).astype(np.float64),
    "uneven ties": lambda rng: (rng.uniform(size=(2500, 24)) < 0.15).astype(np.float64),
    "large offset": lambda rng: (rng.normal(size=(2500, 2)) * 50 + 5.4e6).astype(np.float32),
    "huge": lambda rng: rng.normal(size=(300, 2)) * 1e120,
    "tiny": lambda rng: rng.normal(size=(300, 2)) * 1e-120,
    "two rows": lambda rng: rng.normal(size=(2, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(2))
def test_farthest_pair_is_the_first_of_maximum_distance(shape, seed):
    rows = SHAPES[shape](np.random.default_rng(seed))
    rows = rows[find_distinct_rows(rows).first]
    assert find_farthest_pair(rows) == divmod(cdist(rows, rows).argmax(), len(rows))


def test_each_further_seed_is_the_farthest_row():
    rows = np.random.default_rng(0).normal(size=(500, 4))
    seeds = find_max_min_seeds(rows, 9)
    for count in range(2, 9):
        assert (seeds[count] == rows[cdist(rows, seeds[:count]).min(axis=1).argmax()]).all()
