"""Generate Gaussian classes with geometrically decreasing sizes, block by block from a seed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

CHUNK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Workload:
    rows: int
    columns: int
    classes: int
    skew: float  # size ratio of the largest class to the smallest
    seed: int = 0
    sorted: bool = False
    dtype: str = "float32"

    @property
    def chunk_rows(self) -> int:
        return min(self.rows, CHUNK_BYTES // (self.columns * np.dtype(self.dtype).itemsize))

    def generate_truth(self) -> np.ndarray:
        fractions = self.skew ** -np.linspace(0, 1, self.classes)
        edges = np.round(np.cumsum(fractions) / fractions.sum() * self.rows).astype(np.int64)
        classes = np.repeat(np.arange(self.classes, dtype=np.int16), np.diff(edges, prepend=0))
        if not self.sorted:
            np.random.default_rng([self.seed, 0]).shuffle(classes)
        return classes

    def iter_blocks(self, truth: np.ndarray) -> Iterator[np.ndarray]:
        rng = np.random.default_rng([self.seed, 1])
        centers = rng.normal(0, 14.4 / self.columns**0.5, (self.classes, self.columns))
        deviations = rng.uniform(0.7, 1.3, self.classes).astype(np.float32)
        for start in range(0, self.rows, self.chunk_rows):
            classes = truth[start : start + self.chunk_rows]
            block = rng.standard_normal((len(classes), self.columns), np.float32)
            block = block * deviations[classes, None] + centers.astype(np.float32)[classes]
            if self.dtype == "uint8":
                block = np.clip(np.round(128 + 6 * block), 0, 255)
            yield block.astype(self.dtype, copy=False)

    def generate_data(self) -> tuple[np.ndarray, np.ndarray]:
        """Return all rows as one array, and the class of each."""
        truth = self.generate_truth()
        return np.concatenate(list(self.iter_blocks(truth))), truth


WORKLOADS = {
    "small": Workload(100_000, 8, 10, 100),
    "medium": Workload(4_000_000, 16, 32, 1000),
    "large": Workload(20_000_000, 16, 32, 1000),
    "huge": Workload(100_000_000, 16, 32, 1000),
    "wide": Workload(2_000_000, 128, 256, 100),
}
