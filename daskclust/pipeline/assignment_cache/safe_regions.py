"""The safe regions of well-separated groups, and the proof that each takes a single label.

An anchor's safe region holds the rows that are near it, with a large margin: the amount by which
the squared distance to the second nearest anchor is greater.
"""

from typing import NamedTuple

import numpy as np

from daskclust.core.model import Array, Sample
from daskclust.neighbors.index import find_nearest
from daskclust.sampling.anchors import AnchorStrata

_MIN_PILOT_ROWS = 48  # fewer leave an anchor too far from its group's centre
_MIN_COVERAGE = 0.9  # of the rows; the others are stored whole
_EXCLUDED_FRACTION = 0.006  # of a group, by each of the two bounds
_TOLERANCE = 1e-3  # covers the rounding of margins, which are float32


class SafeRegions(NamedTuple):
    anchors: Array  # (m, d)
    bounds: Array  # (m, 2): the maximum squared distance (-1: no region), and the minimum margin


def find_safe_regions(pilot: Sample, strata: AnchorStrata, threads: int) -> SafeRegions | None:
    """Return None unless nearly all of `pilot` lies in groups with a gap around them."""
    nearest, squared, margin = strata.query_anchors(pilot.rows, threads)
    bounds = np.full((len(strata.anchors), 2), -1.0)
    covered_weight = 0.0
    for anchor in np.flatnonzero(np.bincount(nearest) >= _MIN_PILOT_ROWS):
        is_member = nearest == anchor
        weight = pilot.weight[is_member]
        median_squared, max_squared = np.quantile(
            squared[is_member], [0.5, 1 - _EXCLUDED_FRACTION], weights=weight, method="inverted_cdf"
        )
        min_margin, low_margin = np.quantile(
            margin[is_member], [_EXCLUDED_FRACTION, 0.1], weights=weight, method="inverted_cdf"
        )
        if low_margin > median_squared:
            bounds[anchor] = max_squared, max(min_margin, median_squared)
            covered_weight += weight[margin[is_member] >= bounds[anchor, 1]].sum()
    is_covered = covered_weight >= _MIN_COVERAGE * pilot.weight.sum()
    return SafeRegions(strata.anchors, bounds) if is_covered else None


def label_safe_regions(regions: SafeRegions, centers: Array) -> Array | None:
    """Return the centre nearest to every point of each region, or None if a region has none."""
    labels, _ = find_nearest(centers, regions.anchors)
    center_anchors, _ = find_nearest(regions.anchors, centers)
    for anchor, (max_squared, min_margin) in enumerate(regions.bounds):
        if max_squared < 0:
            continue
        is_other = np.arange(len(centers)) != labels[anchor]
        origin = regions.anchors[anchor]
        own, others = centers[labels[anchor]] - origin, centers[is_other] - origin
        normals = regions.anchors[center_anchors[is_other]] - origin
        # A row y is nearer to `own` than to another centre c if 2 y.(c - own) < |c|² - |own|².
        support = _compute_support(others - own, max_squared**0.5, normals, min_margin)
        norms = (others**2).sum(axis=1)
        if not (2 * support < norms - own @ own - _TOLERANCE * (norms + max_squared)).all():
            return None
    return labels


def _compute_support(directions: Array, radius: float, normals: Array, margin: float) -> Array:
    """Return the maximum of y.direction where |y| <= radius and |y - normal|² - |y|² >= margin."""
    length, normal_length = np.linalg.norm(directions, axis=1), np.linalg.norm(normals, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        offset = np.clip((normal_length**2 - margin) / (2 * normal_length), -radius, radius)
        parallel = (directions * normals).sum(axis=1) / normal_length
        perpendicular = np.sqrt(np.maximum(length**2 - parallel**2, 0))
        on_plane = offset * parallel + np.sqrt(radius**2 - offset**2) * perpendicular
        is_clipped = (normal_length > 0) & (parallel * radius > offset * length)
        return np.where(is_clipped, on_plane, radius * length)
