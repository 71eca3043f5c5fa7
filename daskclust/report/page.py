"""Write the HTML report: one file without scripts or network requests."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from daskclust.algorithms import scores
from daskclust.core.colors import get_cluster_color, get_text_color
from daskclust.core.errors import import_extra
from daskclust.core.model import Model, Sample
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_read_errors, translate_write_errors
from daskclust.pipeline.display_sample import DisplaySample, select_displayed
from daskclust.report import formatting
from daskclust.report.cards import build_cards, build_median_table
from daskclust.report.label_map import read_label_map
from daskclust.report.profiles import describe_clusters

_SILHOUETTE_ROWS = 2000  # its time is quadratic in them
_LISTED_PER_END = 150  # of more clusters, the page lists the largest and the smallest


def check_libraries() -> None:
    """Raise InputError if a library that the report needs is not installed."""
    for library in ("jinja2", "matplotlib"):
        import_extra(library, "The report")


def write_report(
    url: Any, model: Model, sample: Sample | None, summary: Mapping[str, Any], labels: Any
) -> None:
    """Write the page atomically. `labels` is the result's Zarr array, or None."""
    destination = Directory.from_location(url)
    check_libraries()
    import jinja2

    from daskclust.report import images

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("daskclust.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        color=get_cluster_color,
        text_color=get_text_color,
        counted=formatting.format_count,
        duration=formatting.format_duration,
        grouped="{:,}".format,
        percent=formatting.format_percent,
        shorten=formatting.truncate_name,
    )
    clusters, names = range(summary["n_clusters"]), model.transform.input_names
    listed = sorted({*clusters[:_LISTED_PER_END], *clusters[-_LISTED_PER_END:]})
    shape = () if labels is None else labels.shape
    template_sample = None
    if sample:
        displayed = select_displayed(model, sample)
        profiles = describe_clusters(displayed, listed)
        template_sample = {
            "whole": sample.whole,
            "displayed": displayed,
            "scores": _format_scores(displayed),
            "cards": build_cards(profiles, displayed, names, shape),
            "medians": build_median_table(profiles, names),
        }
    page = environment.get_template("report.html").render(
        images=images,
        job=summary,
        unit="pixel" if len(shape) > 1 else "row",
        names=names,
        listed=listed,
        has_centers=model.fit.predictor != "points",
        sample=template_sample,
        raster=None if labels is None else _describe_raster(labels),
    )
    with translate_write_errors(destination):
        destination.put("", page.encode(errors="replace"))  # a file name may not be valid Unicode


def _describe_raster(labels: Any) -> dict[str, Any] | None:
    with translate_read_errors("The array of labels"):
        if not (label_map := read_label_map(labels)):
            return None
    dimensions = zip(labels.metadata.dimension_names, labels.shape, label_map.region, strict=True)
    axes = [{"name": name, "size": size, "index": index} for name, size, index in dimensions]
    plane = [axis for axis in axes if isinstance(axis["index"], slice)]
    height, width = (axis["index"].stop - axis["index"].start for axis in plane)
    return {
        "labels": label_map.labels,
        "plane": plane,
        "fixed": [axis for axis in axes if axis not in plane and axis["size"] > 1],
        "is_cropped": height * width < plane[0]["size"] * plane[1]["size"],
        "ratio": float(np.clip(width / height, 1 / 8, 8)),
    }


def _format_scores(displayed: DisplaySample) -> list[tuple[str, str, str]]:
    """Return the name, interpretation and value of each quality score that is defined."""
    data = displayed.transformed, displayed.labels, displayed.weight
    silhouette = scores.compute_silhouette(*data, max(_SILHOUETTE_ROWS, 5 * displayed.labels.max()))
    return [
        (name, interpretation, formatting.format_value(value, max(0.01, value / 100)))
        for name, interpretation, value in (
            ("Silhouette", "−1 to 1; higher is better", silhouette),
            ("Davies-Bouldin", "lower is better", scores.compute_davies_bouldin(*data)),
            ("Calinski-Harabasz", "higher is better", scores.compute_calinski_harabasz(*data)),
        )
        if np.isfinite(value)
    ]
