"""One iteration over all rows, from sums that add up across blocks.

At p = 2 it is exact. Otherwise a centre has no closed form, so the pass measures the slope of each
column's objective at the centre and at the offsets ±`probes`, and takes a secant step. Its fixed
point is the exact centre.
"""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.minkowski import Measure, compute_power_sums
from daskclust.core.model import Array, Fit
from daskclust.methods.minkowski import MinkowskiOptions

_PROBE_GROWTH = 4


def initialize_probes(dispersions: Array, weight: Array, p: float) -> Array:
    """Return a fraction of each within-cluster deviation, or of their mean where one is 0."""
    deviation = (dispersions / weight[:, None]) ** (1 / p)
    return np.asarray(np.where(deviation > 0, deviation, deviation.mean() or 1.0) / _PROBE_GROWTH)


def compute_totals(fit: Fit, rows: Array, weight: Array | None) -> dict[str, Array]:
    measure, centers = Measure.from_fit(fit), fit.centers
    labels, _ = measure.assign(rows, centers, fit.clusters["feature_weights"])
    weight = np.ones(len(rows)) if weight is None else weight
    members = rows.astype(np.float64, copy=False), labels, weight
    totals = {"weight": np.bincount(labels, weight, len(centers)).astype(np.float64)}
    totals["slope"], totals["dispersion"] = compute_power_sums(*members, centers, measure.p)
    if measure.p != 2:
        above = compute_power_sums(*members, centers + fit.clusters["probes"], measure.p)[0]
        below = compute_power_sums(*members, centers - fit.clusters["probes"], measure.p)[0]
        totals["slope_change"] = above - below
    if measure.eta:
        totals["directions"] = measure.sum_directions(*members, centers)
    return totals


def update_fit(fit: Fit, totals: dict[str, Array], options: MinkowskiOptions) -> tuple[Fit, bool]:
    measure, probes, tol = Measure.from_fit(fit), fit.clusters["probes"], options.tol
    weight, slope = totals["weight"][:, None], totals["slope"]
    curvature = weight if measure.p == 2 else totals["slope_change"] / (2 * probes)
    max_step = np.inf if measure.p == 2 else _PROBE_GROWTH * probes
    fallback = -np.sign(slope) * _PROBE_GROWTH * probes  # where the slope is constant, as at p = 1
    step = np.divide(-slope, curvature, out=fallback, where=curvature > 0).clip(-max_step, max_step)
    centers = fit.centers + step
    dispersions = totals["dispersion"] + measure.p * slope * step / 2
    if measure.eta:
        shift = measure.compute_directions(centers) - measure.compute_directions(fit.centers)
        sums, squares = totals["directions"]
        dispersions += measure.eta / 2 * (squares + 2 * shift * sums + weight * shift**2)
    previous = fit.clusters["feature_weights"]
    updated = np.where(weight > 0, measure.compute_weights(dispersions.clip(0)), previous)
    radius = (totals["dispersion"].sum() / weight.sum()) ** (1 / measure.p)
    converged = np.abs(step).max() <= tol * radius and np.abs(updated - previous).max() <= tol
    probes = np.maximum(np.abs(step), probes / _PROBE_GROWTH).clip(np.spacing(np.abs(centers)))
    clusters = {**fit.clusters, "centers": centers, "feature_weights": updated, "probes": probes}
    return replace(fit, clusters=clusters), bool(converged)
