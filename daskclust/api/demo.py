"""A first job on generated data: a million rows in groups of very different sizes."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from daskclust.api.cluster import cluster
from daskclust.core.errors import InputError
from daskclust.core.progress import Listener
from daskclust.io.directory import Directory
from daskclust.metrics import classes_found

_SIZES = (700_000, 200_000, 70_000, 20_000, 7_000, 2_000, 800, 200)
_COLUMNS = 6
_ATTRIBUTE = "daskclust_demo"


def run_demo(directory: str, listener: Listener) -> tuple[dict[str, Any], str]:
    """Return the job's summary, and a message that states the result and the report's path."""
    points, output, page = (
        Path(directory, name) for name in ("points.zarr", "result.zarr", "report.html")
    )
    if Directory.from_location(points).exists() and not _is_demo_input(points):
        raise InputError(f"{points} exists and is not the demo's. Name another directory.")
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(np.arange(len(_SIZES)), _SIZES))
    centers = rng.normal(0, 8, (len(_SIZES), _COLUMNS)).astype(np.float32)
    rows = centers[truth] + rng.standard_normal((len(truth), _COLUMNS), np.float32)
    zarr.create_array(
        points, data=rows, chunks=(125_000, _COLUMNS), attributes={_ATTRIBUTE: True}, overwrite=True
    )
    can_draw = find_spec("matplotlib") and find_spec("jinja2")
    result = cluster(
        points, output, report=page if can_draw else None, overwrite=True, listener=listener
    )
    found = classes_found(truth, zarr.open_array(output / "labels", mode="r"))
    return result.summary, (
        f"Found {found} of the {len(_SIZES)} true groups; the smallest has {min(_SIZES)} rows.\n"
        + (f"Open {page} to see them." if can_draw else "The extra 'all' adds a report to this.")
    )


def _is_demo_input(points: Path) -> bool:
    try:
        return _ATTRIBUTE in zarr.open_array(points, mode="r").attrs
    except OSError, ValueError:
        return False
