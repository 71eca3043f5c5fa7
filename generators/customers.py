"""Generate a customer table: segments in columns of mixed units, with heavy tails and flags."""

import numpy as np

_CHANNELS = np.array(["web", "store", "phone", "partner"], object)


def generate_customers(
    row_count: int,
    segment_count: int = 4,
    seed: int = 0,
    has_categories: bool = False,
    missing_fraction: float = 0.0,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the columns by name, and each row's segment.

    `has_categories` adds the text column "channel". `missing_fraction` is the probability that a
    cell is NaN, or None in the text column.
    """
    rng = np.random.default_rng(seed)
    fractions = rng.dirichlet(np.full(segment_count, 8.0))
    truth = rng.choice(segment_count, row_count, p=fractions)

    def draw_levels(low: float, high: float) -> np.ndarray:
        return rng.permutation(np.linspace(low, high, segment_count))[truth]

    columns = {
        "age": np.round(rng.normal(draw_levels(28, 62), 5)),
        "income": np.round(rng.lognormal(draw_levels(9.8, 11.8), 0.3), -1),
        "spend": np.round(rng.lognormal(draw_levels(3, 7.5), 0.6), 2),
        "visits": rng.zipf(draw_levels(1.8, 2.6)).astype(np.float64),
        "discount_ratio": rng.beta(30 * (mean := draw_levels(0.15, 0.8)), 30 * (1 - mean)),
        "is_member": (rng.random(row_count) < draw_levels(0.02, 0.98).round()).astype(np.float64),
        "has_complained": (rng.random(row_count) < 0.03).astype(np.float64),
    }
    if has_categories:
        is_typical = rng.random(row_count) < 0.9
        channels = np.where(is_typical, truth, rng.integers(len(_CHANNELS), size=row_count))
        columns["channel"] = _CHANNELS[channels % len(_CHANNELS)]
    for values in columns.values():
        values[rng.random(row_count) < missing_fraction] = None  # NaN in a float array
    return columns, truth
