"""The division of an input into blocks: the unit that is labelled, written and resumed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from daskclust.core.model import Array, Totals
from daskclust.core.source import Region


def count_rows(region: Region) -> int:
    return math.prod(part.stop - part.start for part in region)


@dataclass(frozen=True, slots=True)
class Block:
    index: int
    region: Region

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.region)

    @property
    def n_rows(self) -> int:
        return count_rows(self.region)


@dataclass(frozen=True)
class BlockGrid:
    """Regular blocks over a grid, indexed in C order. Each is one chunk of the output."""

    shape: tuple[int, ...]
    block_shape: tuple[int, ...]

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of blocks along each axis."""
        return tuple(
            -(-size // step) for size, step in zip(self.shape, self.block_shape, strict=True)
        )

    def __len__(self) -> int:
        return math.prod(self.counts)

    def get_block(self, index: int) -> Block:
        coordinates = map(int, np.unravel_index(index, self.counts))
        steps = zip(coordinates, self.block_shape, self.shape, strict=True)
        return Block(index, tuple(slice(i * step, min((i + 1) * step, n)) for i, step, n in steps))


class Sink(Protocol):
    """The destination of labelled blocks. It is pickled, and a write may be repeated."""

    def get_committed_totals(self, block: Block) -> Totals | None:
        """Return the totals of `block` if an earlier run committed it."""

    def write(self, block: Block, values: Mapping[str, Array], totals: Totals) -> None:
        """Store "labels", and optionally "distances" and "memberships", in the block's shape."""
