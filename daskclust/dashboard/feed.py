"""The client's side of the page: collect a job's progress and store it on the scheduler."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urljoin
from uuid import uuid4

import numpy as np

from daskclust.algorithms.projection import project
from daskclust.algorithms.subsampling import select_balanced_subset
from daskclust.core.colors import get_cluster_color
from daskclust.core.model import Array, Model, Sample, Totals
from daskclust.core.progress import Listener
from daskclust.dashboard.routes import JOBS_KEY, add_job
from daskclust.pipeline.display_sample import select_displayed

_UPDATE_INTERVAL_SECONDS = 0.5
_CLOSE_TIMEOUT_SECONDS = 3.0
_MAX_POINTS = 3000
_MAX_BARS = 200
_COORDINATE_STEPS = 1000  # points are sent as small integers


@dataclass
class Stage:
    name: str
    rows: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def describe(self, end_time: float) -> dict[str, Any]:
        seconds = max(end_time - self.started, 1e-3)
        rate = self.done / seconds
        left = (self.rows - self.done) / rate if rate and self.rows else None
        return {**asdict(self), "seconds": seconds, "rows_per_second": rate, "seconds_left": left}


class Feed(Listener):
    """Forwards each event to `listener`. A thread updates the page, so the job never blocks."""

    def __init__(self, title: str, client: Any, listener: Listener) -> None:
        self._title, self._client, self._listener = title, client, listener
        self._job_id, self._state = uuid4().hex, "running"
        self._stages: list[Stage] = []
        self._unsent_fit: tuple[Model, Sample] | None = None
        self._clusters: dict[str, Any] | None = None
        self._closed = threading.Event()
        self._sender = threading.Thread(target=self._send, name="daskclust-page", daemon=True)

    def open(self) -> None:
        try:
            self._client.run_on_scheduler(add_job, self._job_id, self._client.id, self._title)
            link = urljoin(self._client.dashboard_link, "daskclust")
        except Exception as error:  # the page is optional
            self.note(f"This scheduler cannot show the job's page ({error!r}).")
            return
        self._sender.start()
        self.note(f"Dashboard: {link}")

    def __enter__(self) -> tuple[Listener, Callable[[], None]]:
        return self, self.open

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        failure = "failed" if isinstance(error, Exception) else "interrupted"
        self._state = "done" if error is None else failure
        self._closed.set()
        if self._sender.is_alive():
            self._sender.join(_CLOSE_TIMEOUT_SECONDS)

    def stage(self, name: str, rows: int | None) -> None:
        self._stages.append(Stage(name, rows))
        self._listener.stage(name, rows)

    def advance(self, rows: int) -> None:
        self._stages[-1].done += rows
        self._listener.advance(rows)

    def fitted(self, model: Model, sample: Sample) -> None:
        self._unsent_fit = model, sample
        self._clusters = _describe_sizes(model.fit.clusters["estimated_sizes"], exact=False)
        self._listener.fitted(model, sample)

    def labelled(self, totals: Totals) -> None:
        unclustered = {"noise": int(totals.noise), "missing": int(totals.missing)}
        self._clusters = _describe_sizes(totals.sizes, exact=True) | unclustered
        self._listener.labelled(totals)

    def note(self, text: str) -> None:
        self._listener.note(text)

    def _send(self) -> None:
        is_last = False
        while not is_last and self._client.status == "running":
            is_last, stages = self._closed.is_set(), self._stages.copy()
            end_times = [*(stage.started for stage in stages[1:]), time.monotonic()]
            progress: dict[str, Any] = {"state": self._state, "clusters": self._clusters}
            progress["stages"] = list(map(Stage.describe, stages, end_times, strict=False))
            with suppress(Exception):  # the job itself reports a lost scheduler
                self._client.set_metadata([JOBS_KEY, self._job_id, "progress"], progress)
                if fit := self._unsent_fit:
                    self._unsent_fit = None
                    self._client.set_metadata([JOBS_KEY, self._job_id, "plot"], _build_plot(*fit))
            self._closed.wait(_UPDATE_INTERVAL_SECONDS)


def _describe_sizes(sizes: Array, exact: bool) -> dict[str, Any]:
    displayed = np.rint(sizes[:_MAX_BARS]).astype(int).tolist()
    colors = [get_cluster_color(label) for label in range(len(displayed))]
    return {"count": len(sizes), "sizes": displayed, "colors": colors, "exact": exact}


def _build_plot(model: Model, sample: Sample) -> dict[str, Any]:
    displayed = select_displayed(model, sample)
    kept = select_balanced_subset(displayed.labels, _MAX_POINTS)
    labels = displayed.labels[kept]
    points = project(displayed.transformed[kept], labels, displayed.weight[kept])
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300)
    return {
        "method": model.method,
        "sample_size": len(sample),
        "columns": model.n_features,
        "steps": _COORDINATE_STEPS,
        "points": np.rint(points * _COORDINATE_STEPS).astype(int).tolist(),
        "labels": labels.tolist(),
        "colors": {str(label): get_cluster_color(label) for label in np.unique(labels).tolist()},
    }
