"""Draw the sample as a scatter plot, for notebooks and for the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from daskclust.algorithms.projection import project
from daskclust.core.colors import to_rgba
from daskclust.core.errors import import_extra
from daskclust.core.model import NOISE, Array, Model, Sample
from daskclust.pipeline.display_sample import DisplaySample, select_displayed
from daskclust.report.formatting import format_count, truncate_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_ANNOTATED = 250  # clusters; more text would hide the points
_LABEL_SIZE = np.array([0.035, 0.02])  # as fractions of the axes
_OUTLIER_DISTANCE = 100  # times the central 98% range; axes that include it show nothing else


def plot_sample(model: Model, sample: Sample, ax: Axes | None = None) -> Axes:
    """Draw the sample, coloured and numbered by cluster, on `ax` or on a new figure."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot()")
        ax = pyplot.subplots(figsize=(7.5, 5.5), layout="constrained")[1]
    from matplotlib.patheffects import withStroke

    positions = draw_points(ax, displayed := select_displayed(model, sample))
    size, halo = 9 if len(positions) <= 40 else 6, withStroke(linewidth=2, foreground="white")
    style: dict[str, Any] = {"size": size, "path_effects": [halo], "in_layout": False}
    for label, position in positions.items():
        ax.text(*position, str(label), ha="center", va="center", color="k", **style)
    if displayed.axis_count:
        names = map(truncate_name, model.transform.input_names)
        for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False):
            axis.set_label_text(name, parse_math=False, usetex=False, family=_find_fonts(name))
    clusters = format_count(model.fit.n_clusters, "cluster")
    ax.set_title(f"{clusters} in a sample of {format_count(len(sample), 'row')}")
    return ax


def draw_points(ax: Axes, sample: DisplaySample) -> dict[int, tuple[float, float]]:
    """Draw the rows and configure the axes. Return the position of each cluster's label."""
    columns = sample.axis_count
    rows = sample.transformed if sample.coordinates is None else sample.coordinates
    points = project(rows, sample.labels, sample.weight)
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    margin = np.where(high > low, _OUTLIER_DISTANCE * (high - low), np.inf)
    inside = ((points >= low - margin) & (points <= high + margin)).all(axis=1)
    if not inside.all():
        text = f"Not shown: {format_count(int((~inside).sum()), 'row')} far outside this frame"
        ax.text(0.99, 0.01, text, transform=ax.transAxes, ha="right", va="bottom", size=8)
    points, labels = points[inside], sample.labels[inside]

    counts = np.bincount(labels - NOISE)[labels - NOISE]
    order = np.lexsort((-counts, labels != NOISE))  # noise at the back, small clusters in front
    area = np.clip(40_000 / len(points), 4, 30) * np.where(counts < 10, 2.5, 1)
    colors = to_rgba(labels) / 255 * [1, 1, 1, 0.75]
    ax.scatter(points[order, 0], points[order, 1], s=area[order], c=colors[order], linewidths=0)

    ranges = np.ptp(points, axis=0)
    if columns != 1 and ranges.max() < (5 if columns == 2 else 30) * ranges.min():
        ax.set_aspect("equal", adjustable="datalim")
    if not columns:
        ax.set_xticks([])
    if columns != 2:
        ax.set_yticks([])
    return _locate_labels(points, labels, ranges)


def _locate_labels(points: Array, labels: Array, ranges: Array) -> dict[int, tuple[float, float]]:
    """Return a position for each label, unless it would cover that of a larger cluster."""
    present = np.unique(labels[labels >= 0]).tolist()
    positions: dict[int, tuple[float, float]] = {}
    for label in present if len(present) <= _MAX_ANNOTATED else []:
        members = points[labels == label]
        # A point on the cluster, which may be a ring, or just above a very small cluster.
        offsets = (members - np.median(members, axis=0)) / np.where(ranges > 0, ranges, 1)
        x, y = members[(offsets**2).sum(axis=1).argmin()]
        if (np.ptp(members, axis=0) < 0.03 * ranges).all():
            y = members[:, 1].max() + 0.02 * ranges[1]
        position = float(x), float(y)
        gaps = np.abs(np.reshape(list(positions.values()), (-1, 2)) - position)
        if (gaps > _LABEL_SIZE * ranges).any(axis=1).all():
            positions[label] = position
    return positions


def _find_fonts(text: str) -> list[str]:
    """Return the user's font, then installed ones for the characters of `text` that it lacks."""
    from matplotlib import font_manager, rcParams

    def find_missing(path: str, chars: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {char for char in chars if not font.get_char_index(ord(char))}

    families = list(rcParams["font.family"])
    missing = find_missing(font_manager.findfont(font_manager.FontProperties()), set(text))
    for entry in font_manager.fontManager.ttflist:
        if not missing:
            break
        is_plain = entry.style == "normal" and entry.weight == 400
        # "Last Resort" has a placeholder glyph for every character.
        if is_plain and "Resort" not in entry.name:
            before, missing = missing, find_missing(entry.fname, missing)
            families += [entry.name] * (missing != before)
    return families
