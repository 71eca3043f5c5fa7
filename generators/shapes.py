"""Generate small labelled sets of many shapes, with random sizes, gaps and noise.

The automatic method is tuned on the split "tuning" only. The split "checking" is held out.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from sklearn import datasets

ClassRows = list[np.ndarray]  # the rows of each class
Family = Callable[[Generator], ClassRows]

DRAWS_PER_FAMILY = 8
TABLES = {"tuning": ("iris", "wine", "breast_cancer"), "checking": ("digits",)}
FAMILIES: list[Family] = []


def register_family(generate: Family) -> Family:
    FAMILIES.append(generate)
    return generate


def draw_size(rng: Generator, minimum: int, maximum: int) -> int:
    """Draw a log-uniform integer."""
    return int(minimum * (maximum / minimum) ** rng.random())


def draw_positions(rng: Generator, n: int) -> np.ndarray:
    """Draw `n` positions in [0, 1), either uniformly or on a jittered grid."""
    return rng.random(n) if rng.random() < 0.6 else (np.arange(n) + rng.random(n)) / n


def convert_polar(radius: np.ndarray | float, turns: np.ndarray) -> np.ndarray:
    return (radius * np.array([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])).T


def draw_arc(
    rng: Generator, n: int, radius: float, noise: float, start: float = 0, end: float = 1
) -> np.ndarray:
    return rng.normal(convert_polar(radius, start + (end - start) * draw_positions(rng, n)), noise)


def draw_polyline(rng: Generator, n: int, corners: np.ndarray, noise: float) -> np.ndarray:
    arc_lengths = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    positions = draw_positions(rng, n) * arc_lengths[-1]
    return rng.normal(
        np.transpose([np.interp(positions, arc_lengths, axis) for axis in corners.T]), noise
    )


def draw_ball(rng: Generator, n: int, columns: int = 2, hollow: float = 0) -> np.ndarray:
    rows = rng.normal(size=(n, columns))
    radius = rng.uniform(hollow**columns, 1, (n, 1)) ** (1 / columns)
    return rows * radius / np.linalg.norm(rows, axis=1, keepdims=True)


def draw_rotation(rng: Generator, columns: int = 2) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(columns, columns)))[0]


def draw_centers(rng: Generator, count: int, gap: float, columns: int = 2) -> np.ndarray:
    centers, side = np.zeros((1, columns)), gap / 2
    while len(centers) < count:
        candidate, side = rng.uniform(-side, side, columns), side * 1.005
        if np.linalg.norm(centers - candidate, axis=1).min() > gap:
            centers = np.vstack([centers, candidate])
    return centers


@register_family
def generate_spirals(rng: Generator) -> ClassRows:
    arms, n, turns = rng.integers(2, 4), draw_size(rng, 100, 700), rng.uniform(0.9, 1.7)
    noise = rng.uniform(0.01, 0.09) / arms
    positions = [turns * draw_positions(rng, n) ** rng.uniform(0.6, 1) for _ in range(arms)]
    return [
        rng.normal(convert_polar(0.3 + t, t + arm / arms), noise) for arm, t in enumerate(positions)
    ]


@register_family
def generate_interlocked_rings(rng: Generator) -> ClassRows:
    n, noise = draw_size(rng, 100, 800), rng.uniform(0.03, 0.12)
    flat = (convert_polar(1, draw_positions(rng, n)) for _ in range(rng.integers(2, 4)))
    return [
        rng.normal(
            np.insert(ring, 1 + index % 2, 0, axis=1) + np.array([1.25 * index, 0, 0]), noise
        )
        for index, ring in enumerate(flat)
    ]


@register_family
def generate_nested_rings_in_noise(rng: Generator) -> ClassRows:
    n, noise = draw_size(rng, 120, 700), rng.uniform(0.03, 0.11)
    return [draw_arc(rng, n, 0.6 + index, noise) for index in range(rng.integers(2, 5))]


@register_family
def generate_moons(rng: Generator) -> ClassRows:
    n, noise, ratio = draw_size(rng, 70, 400), rng.uniform(0.04, 0.1), rng.uniform(1, 3)
    lower = draw_arc(rng, int(n * ratio), 1, noise, 0.5, 1) + np.array([1, rng.uniform(0.25, 0.5)])
    return [draw_arc(rng, n, 1, noise * ratio**0.4, 0, 0.5), lower]


@register_family
def generate_touching_diamonds(rng: Generator) -> ClassRows:
    n, gap = draw_size(rng, 120, 800), rng.uniform(2, 2.1)
    return [
        rng.uniform(-0.5, 0.5, (n, 2)) @ [[1, 1], [1, -1]] + [gap * index, 0]
        for index in range(rng.integers(2, 5))
    ]


@register_family
def generate_blobs_in_an_arc(rng: Generator) -> ClassRows:
    n, spread = draw_size(rng, 80, 400), rng.uniform(0.1, 0.16)
    inner = [rng.normal([x, 0], spread, (n, 2)) for x in (-0.38, 0.38)]
    return [draw_arc(rng, int(1.3 * n), rng.uniform(1, 1.2), 0.05, -0.12, 0.62), *inner]


@register_family
def generate_blob_under_a_bowl(rng: Generator) -> ClassRows:
    n = draw_size(rng, 90, 500)
    bowl = convert_polar(
        np.sqrt(rng.uniform(1, 2.9, 2 * n)), 0.55 + 0.4 * draw_positions(rng, 2 * n)
    )
    return [bowl, draw_ball(rng, n) * rng.uniform(0.6, 0.7) - [0, 0.2]]


@register_family
def generate_unequal_densities(rng: Generator) -> ClassRows:
    spreads = np.exp(rng.uniform(-2, 0, rng.integers(2, 7)))
    centers = draw_centers(rng, len(spreads), rng.uniform(3, 4.5) * spreads.max())
    return [
        rng.normal(center, spread, (draw_size(rng, 40, 600), 2))
        for center, spread in zip(centers, spreads, strict=True)
    ]


@register_family
def generate_core_in_a_shell(rng: Generator) -> ClassRows:
    n, columns = draw_size(rng, 100, 900), rng.integers(2, 4)
    core = rng.normal(0, rng.uniform(0.04, 0.14), (n, columns))
    return [core, draw_ball(rng, n, columns, rng.uniform(0.65, 0.95))]


@register_family
def generate_compound(rng: Generator) -> ClassRows:
    n = draw_size(rng, 40, 250)
    pair = [rng.normal([x, 4], 0.4, (n, 2)) for x in (-1, rng.uniform(0.9, 1.4))]
    far = rng.uniform(-1, 1, (2 * n, 2)) * [0.6, 2] + [rng.uniform(3.3, 5), 2]
    return [*pair, 1.7 * draw_ball(rng, 4 * n, 2, 0.55), 0.4 * draw_ball(rng, n // 2), far]


@register_family
def generate_bridged_discs(rng: Generator) -> ClassRows:
    n, radii = draw_size(rng, 80, 400), rng.uniform(0.45, 1, rng.integers(4, 8))
    centers = draw_centers(rng, len(radii), 2.1)
    parts = [
        c + r * draw_ball(rng, int(n * r * r) + 15) for c, r in zip(centers, radii, strict=True)
    ]
    bridge = draw_polyline(rng, n // 8, centers[:2], 0.02)
    side = np.linalg.norm(bridge[:, None] - centers, axis=2).argmin(axis=1)
    return [np.vstack([part, bridge[side == index]]) for index, part in enumerate(parts)]


@register_family
def generate_parallel_lines(rng: Generator) -> ClassRows:
    n, noise, length = draw_size(rng, 50, 500), rng.uniform(0.02, 0.14), rng.uniform(4, 12)
    lines = [
        np.array([[0, y], [length * rng.uniform(0.6, 1), y]]) for y in range(draw_size(rng, 2, 6))
    ]
    turn = draw_rotation(rng) if rng.random() < 0.5 else np.eye(2)
    return [draw_polyline(rng, n, line, noise) @ turn for line in lines]


@register_family
def generate_crossing_lines(rng: Generator) -> ClassRows:
    n, count = draw_size(rng, 80, 500), rng.integers(2, 4)
    ends = convert_polar(1, (np.arange(count) + rng.uniform(0, 0.4, count)) / count / 2)
    return [
        draw_polyline(rng, n, np.array([-end, end * rng.uniform(0.4, 1)]), 0.025) for end in ends
    ]


@register_family
def generate_smile(rng: Generator) -> ClassRows:
    n, noise = draw_size(rng, 40, 300), rng.uniform(0.01, 0.04)
    eyes = [rng.normal([x, 0.35], 0.06, (n, 2)) for x in (-0.35, 0.35)]
    return [*eyes, draw_arc(rng, n, 0.55, noise, 0.58, 0.92), draw_arc(rng, 3 * n, 1, noise)]


@register_family
def generate_maze(rng: Generator) -> ClassRows:
    n, noise = draw_size(rng, 60, 400), rng.uniform(0.03, 0.12)
    wall = np.array([[1, 0.4], [1, 1], [-1, 1], [-1, -1], [1, -1], [1, -0.2]])
    return [
        draw_polyline(rng, n * index, wall * index * (-1) ** index, noise)
        for index in range(1, draw_size(rng, 4, 7))
    ]


@register_family
def generate_waves(rng: Generator) -> ClassRows:
    n, noise, x = draw_size(rng, 100, 800), rng.uniform(0.03, 0.1), np.linspace(0, 9, 60)
    curves = [np.transpose([x, np.sin(x) + 1.3 * index]) for index in range(rng.integers(2, 5))]
    return [draw_polyline(rng, n, curve, noise) for curve in curves]


@register_family
def generate_many_gaussians(rng: Generator) -> ClassRows:
    n, centers = (
        draw_size(rng, 40, 200),
        draw_centers(rng, draw_size(rng, 12, 50), rng.uniform(3.5, 5.5)),
    )
    return [rng.normal(center, 1, (n, 2)) for center in centers]


@register_family
def generate_overlapping_ellipses(rng: Generator) -> ClassRows:
    n, centers = (
        draw_size(rng, 100, 350),
        draw_centers(rng, draw_size(rng, 5, 18), rng.uniform(3.2, 4.5)),
    )
    return [
        c + rng.normal(0, rng.uniform(0.5, 1.4, 2), (n, 2)) @ draw_rotation(rng) for c in centers
    ]


@register_family
def generate_few_small_gaussians(rng: Generator) -> ClassRows:
    columns = rng.integers(2, 4)
    centers = draw_centers(rng, rng.integers(3, 8), rng.uniform(3.8, 7), columns)
    return [
        rng.normal(c, rng.uniform(0.7, 1.2), (draw_size(rng, 25, 70), columns)) for c in centers
    ]


@register_family
def generate_long_ellipses(rng: Generator) -> ClassRows:
    n, centers = draw_size(rng, 40, 400), draw_centers(rng, rng.integers(3, 7), 4.5)
    return [
        c + rng.normal(0, [rng.uniform(1, 2.5), 0.3], (n, 2)) @ draw_rotation(rng) for c in centers
    ]


@register_family
def generate_heavy_tails(rng: Generator) -> ClassRows:
    n, centers = draw_size(rng, 50, 500), draw_centers(rng, rng.integers(2, 7), rng.uniform(6, 9))
    return [center + rng.standard_t(3, (n, 2)) for center in centers]


@register_family
def generate_shapes_in_noise(rng: Generator) -> ClassRows:
    n = draw_size(rng, 250, 900)
    bar, bend = np.array([[-1, 0], [1, 0]]), np.array([[-0.7, 0.7], [0, -0.7], [0.7, 0.7]])
    generators = (
        lambda: draw_ball(rng, n) * [1, rng.uniform(0.4, 1)],
        lambda: draw_ball(rng, n, 2, 0.7),
        lambda: draw_polyline(rng, n // 2, bar, 0.07),
        lambda: draw_polyline(rng, n, bend, 0.08),
    )
    centers = draw_centers(rng, rng.integers(4, 10), 2.25)
    return [center + generators[rng.integers(4)]() @ draw_rotation(rng) for center in centers]


@register_family
def generate_tiles(rng: Generator) -> ClassRows:
    n, gap = draw_size(rng, 80, 600), rng.uniform(1.12, 1.4)
    corners = gap * np.indices((2, rng.integers(1, 4))).reshape(2, -1).T
    return [corner + rng.random((int(n * rng.uniform(0.4, 1.6)), 2)) for corner in corners]


@register_family
def generate_mixed_units(rng: Generator) -> ClassRows:
    columns = draw_size(rng, 4, 16)
    centers = rng.normal(0, rng.uniform(3, 4.5) / columns**0.5, (rng.integers(2, 6), columns))
    units, mixing = 10 ** rng.uniform(-1, 2, columns), draw_rotation(rng, columns)
    spreads = rng.uniform(0.5, 1.3, columns)
    rows = (
        c + rng.normal(0, spreads, (draw_size(rng, 40, 200), columns)) @ mixing for c in centers
    )
    return [np.exp(0.15 * part) * units for part in rows]


def iter_shape_sets(split: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the name, rows and classes of each set in `split`. Class -1 is uniform noise."""
    for family_index, generate in enumerate(FAMILIES):
        for draw in range(DRAWS_PER_FAMILY):
            rng = np.random.default_rng([list(TABLES).index(split), family_index, draw])
            parts = generate(rng)
            if draw % 2:  # subsample, since small sets are the harder case
                fraction = draw_size(rng, 50, 130) / np.mean(list(map(len, parts)))
                parts = [part[:: max(round(1 / fraction), 1)] for part in parts]
            rows, truth = np.vstack(parts), np.repeat(range(len(parts)), list(map(len, parts)))
            if generate.__name__.endswith("in_noise"):
                count = int(len(rows) * rng.uniform(0.02, 0.15))
                noise = rng.uniform(rows.min(axis=0) - 0.5, rows.max(axis=0) + 0.5, (count, 2))
                rows, truth = np.vstack([rows, noise]), np.append(truth, np.full(count, -1))
            order = rng.permutation(len(rows))
            yield f"{generate.__name__.removeprefix('generate_')}_{draw}", rows[order], truth[order]
    for name in TABLES[split]:
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
