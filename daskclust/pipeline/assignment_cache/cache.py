"""The assignment cache: `record` in the first read, and `lookup` in place of the second.

The first read stores one byte for each row in an anchor's safe region, and the few other rows
whole. If the fitted centres provably give each safe region one label, these entries are all that
labelling needs. Otherwise, or if a block has no entry, the rows are read again. The labels are the
same either way.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol, Self
from uuid import uuid4

import numpy as np

from daskclust.core.blocks import Block, BlockGrid
from daskclust.core.chain import TransformChain
from daskclust.core.model import MISSING, Array, Sample, Totals
from daskclust.pipeline.assignment_cache.kernels import STORED_WHOLE, decode_labels, encode_rows
from daskclust.pipeline.assignment_cache.safe_regions import (
    SafeRegions,
    find_safe_regions,
    label_safe_regions,
)
from daskclust.pipeline.evaluation import Evaluator
from daskclust.pipeline.plan import ExecutionPlan
from daskclust.pipeline.reading import Batch
from daskclust.sampling.anchors import AnchorStrata
from daskclust.sampling.strata import Strata

_UNFITTED_STEPS = ("log1p", "arcsinh")  # equal for the pilot and the sample, as labelling requires
_MIN_INPUT_VALUES = 2**22  # reading a smaller input again costs next to nothing
_MAX_STORED_FRACTION = 0.15  # of a block's rows; above it, reading the block again is as cheap


class Scratch(Protocol):
    """A key-value store that every worker can reach."""

    def put(self, name: str, content: bytes) -> None: ...

    def get(self, name: str) -> bytes | None: ...


@dataclass(frozen=True)
class AssignmentCache:
    scratch: Scratch
    block_grid: BlockGrid
    chain: TransformChain
    strata: AnchorStrata
    regions: SafeRegions
    region_labels: Array = field(default_factory=lambda: np.empty(0))  # set by `attach`
    token: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def create(
        cls,
        plan: ExecutionPlan,
        scratch: Scratch,
        chain: TransformChain,
        pilot: Sample,
        strata: Strata,
    ) -> Self | None:
        """Return None unless the input is large and `pilot` lies almost wholly in safe regions."""
        if not all(step.name in _UNFITTED_STEPS for step in chain.steps):
            return None
        value_count = plan.source.n_rows * plan.source.n_features
        if value_count < _MIN_INPUT_VALUES or not isinstance(strata, AnchorStrata):
            return None
        regions = find_safe_regions(pilot, strata, plan.threads)
        return regions and cls(scratch, plan.reader.block_grid, chain, strata, regions)

    def attach(self, plan: ExecutionPlan, evaluator: Evaluator) -> Self | None:
        """Return the cache ready for `lookup`, or None unless it provably gives equal outputs."""
        model = evaluator.model
        if (
            plan.reader.block_grid != self.block_grid
            or tuple(evaluator.outputs) != ("labels",)
            or model.fit.predictor != "centers"
            or model.transform != self.chain
        ):
            return None
        labels = label_safe_regions(self.regions, model.fit.centers)
        return None if labels is None else replace(self, region_labels=labels)

    def record(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Array]]:
        """Yield each batch with its rows' strata, and store one entry for each block."""
        anchors, bounds = self.regions
        for batch in batches:
            if batch.offset == 0:
                codes = np.empty(batch.block.n_rows, np.uint8)
                sums = np.zeros((len(anchors), anchors.shape[1] + 2))
                stored_rows, capacity = [], _MAX_STORED_FRACTION * batch.block.n_rows
            rows = self.chain.apply(batch.rows)
            nearest, squared, margin = self.strata.query_anchors(rows)
            if capacity >= 0:
                part = codes[batch.block_slice]
                encode_rows(rows, nearest, squared, margin, anchors, bounds, part, sums)
                stored_rows.append(batch.rows.take(np.flatnonzero(part == STORED_WHOLE), axis=0))
                capacity -= len(stored_rows[-1])
            if batch.ends_block and capacity >= 0:
                entry = io.BytesIO()  # a zip file, so that a corrupt entry fails its checksum
                np.savez(entry, codes=codes, sums=sums, rows=np.concatenate(stored_rows))
                self.scratch.put(f"{self.token}-{batch.block.index}", entry.getvalue())
            yield batch, self.strata.assign_from_nearest(nearest, squared)

    def lookup(self, block: Block, evaluator: Evaluator) -> tuple[Array, Totals] | None:
        """Return the labels and totals of `block`, or None on a cache miss."""
        try:
            content = self.scratch.get(f"{self.token}-{block.index}")
            with np.load(io.BytesIO(content or b"")) as entry:
                codes, sums, rows = entry["codes"], entry["sums"], entry["rows"]
        except Exception:  # any failure is a miss, since the input still has the rows
            return None
        values = evaluator.allocate(len(rows))
        totals = evaluator.fill(rows, values, slice(None))
        totals += self._compute_totals(sums, evaluator.model.fit.centers, len(codes) - len(rows))
        code_labels = np.full(256, MISSING, np.int32)
        code_labels[: len(self.region_labels)] = self.region_labels
        labels = np.empty(len(codes), np.int32)
        decode_labels(codes, code_labels, values["labels"], labels)
        return labels, totals

    def _compute_totals(self, sums: Array, centers: Array, row_count: int) -> Totals:
        """Return the totals of the `row_count` encoded rows, from the sums of `encode_rows`."""
        residuals, squared, counts = sums[:, :-2], sums[:, -2], sums[:, -1]
        offsets = self.regions.anchors - centers[self.region_labels]
        inertia = squared.sum() + (offsets * (2 * residuals + counts[:, None] * offsets)).sum()
        sizes = np.bincount(self.region_labels, counts, len(centers)).astype(np.int64)
        return Totals(sizes, 0, row_count - int(sizes.sum()), max(float(inertia), 0))
