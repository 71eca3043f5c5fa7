"""Render the report's images as data URLs. Column names stay in the HTML, which has any font."""

import base64
import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from daskclust.core.colors import get_cluster_color, to_rgba
from daskclust.core.model import Array
from daskclust.pipeline.display_sample import DisplaySample
from daskclust.report.plots import draw_points

_DPI = 190  # about two image pixels per CSS pixel
_MAX_BARS = 60
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], "#d5d9e0"),
    **dict.fromkeys([f"{part}.labelcolor" for part in ("axes", "xtick", "ytick")], "#5b6472"),
    **dict.fromkeys(["axes.spines.right", "axes.spines.top", "axes.formatter.useoffset"], False),
    "axes.formatter.limits": (-5, 8),
    "font.size": 8.5,
    "grid.color": "#e8ebf0",
    "text.color": "#5b6472",
}


def render_scatter(sample: DisplaySample) -> tuple[str, dict[int, Array]]:
    """Return the image, and each label's position as fractions from its bottom left corner."""
    columns = sample.axis_count
    with _create_axes(6.6, 3.0 if columns == 1 else 5.0) as ax:
        positions = draw_points(ax, sample)
        ax.spines["left"].set_visible(columns == 2)
        ax.spines["bottom"].set_visible(columns > 0)
        if columns == 2:
            ax.locator_params(nbins=6)
        image = _to_data_url(ax.figure.canvas.print_png)
        to_fractions = ax.transData + ax.figure.transFigure.inverted()
        return image, {label: to_fractions.transform(point) for label, point in positions.items()}


def render_sizes(sizes: Sequence[int]) -> str:
    """Render a bar for each cluster, on a logarithmic scale."""
    count, top = len(sizes), math.log10(max(*sizes, 1))
    with _create_axes(4.0, 2.5) as ax:
        # Plain logarithms with their own ticks: a log axis would load mathtext.
        heights = np.log10(np.maximum(sizes, 0.5))
        floor = max(math.ceil(heights.min() - 1.2), 0) if heights.min() > 0.2 else -0.3
        if count <= _MAX_BARS:
            colors = to_rgba(np.arange(count)) / 255
            ax.bar(range(count), heights - floor, bottom=floor, color=colors)
        else:
            edges, steps = np.arange(count + 1) - 0.5, np.append(heights, floor)
            ax.fill_between(edges, floor, steps, step="post", color=get_cluster_color(0), lw=0)
        powers = range(math.ceil(floor), math.floor(top) + 2)
        ax.set_yticks(powers, [f"{10**power:,}" for power in powers])
        tick_count = 10 if count < 100 else 5
        ax.xaxis.set_major_locator(MaxNLocator(tick_count, integer=True, min_n_ticks=1))
        ax.set(xlim=(-0.7, count - 0.3), ylim=(floor, max(math.ceil(top), floor + 1)))
        ax.set(xlabel="cluster", axisbelow=True)
        ax.grid(axis="y")
        return _to_data_url(ax.figure.canvas.print_png)


def render_label_map(labels: Array) -> str:
    return _to_data_url(partial(imsave, arr=to_rgba(labels), format="png", origin="upper"))


@contextmanager
def _create_axes(width: float, height: float) -> Iterator[Any]:
    """Yield axes that are independent of pyplot and of the user's own Matplotlib settings."""
    with matplotlib.style.context(_STYLE, after_reset=True):
        yield FigureCanvasAgg(Figure((width, height), _DPI, layout="tight")).figure.add_subplot()


def _to_data_url(write_png: Callable[[io.BytesIO], None]) -> str:
    write_png(file := io.BytesIO())
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
