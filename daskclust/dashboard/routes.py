"""The scheduler's side of the page: serve it, and the progress that clients store as metadata."""

from importlib.resources import files
from typing import Any

from distributed.http.utils import RequestHandler
from tornado.web import Application, HTTPError

from daskclust.execution.dask_internals import add_http_application

JOBS_KEY = "daskclust-jobs"  # the key in the scheduler's metadata

_MAX_ENDED_JOBS = 5
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


def add_job(job_id: str, client_id: str, title: str, dask_scheduler: Any) -> None:
    """Register a job on the scheduler. The first job also adds the routes."""
    if dask_scheduler.get_metadata([JOBS_KEY], None) is None:
        dask_scheduler.set_metadata([JOBS_KEY], {})
        settings, base = {"dask_server": dask_scheduler}, ".*/daskclust"  # after any HTTP prefix
        routes: Any = [
            (base, _PageHandler, settings),
            (rf"{base}/jobs\.json", _JobsHandler, settings),
            (rf"{base}/(\w+)/plot\.json", _PlotHandler, settings),
        ]
        add_http_application(dask_scheduler, Application(routes))
    jobs = dask_scheduler.get_metadata([JOBS_KEY])
    ended = [key for key in jobs if _get_state(jobs[key], dask_scheduler) != "running"]
    for key in ended[:-_MAX_ENDED_JOBS]:
        del jobs[key]
    progress = {"state": "running", "stages": []}
    jobs[job_id] = {"client": client_id, "title": title, "progress": progress}


def _get_state(job: dict[str, Any], scheduler: Any) -> str:
    state = job.get("progress", {}).get("state", "running")
    is_disconnected = job.get("client") not in scheduler.clients
    return "interrupted" if state == "running" and is_disconnected else str(state)


class _PageHandler(RequestHandler):
    def get(self) -> None:
        self.set_header("Content-Security-Policy", _CONTENT_SECURITY_POLICY)
        self.write(files("daskclust.dashboard").joinpath("templates/dashboard.html").read_bytes())


class _JobsHandler(RequestHandler):
    def get(self) -> None:
        scheduler = self.server
        jobs = [
            {**job["progress"], "id": key, "title": job["title"], "has_plot": "plot" in job}
            | {"state": _get_state(job, scheduler)}
            for key, job in reversed(scheduler.get_metadata([JOBS_KEY]).items())
            if "title" in job
        ]
        workers, threads = len(scheduler.workers), scheduler.total_nthreads
        self.write({"jobs": jobs, "workers": workers, "threads": threads})


class _PlotHandler(RequestHandler):
    def get(self, job_id: str) -> None:
        plot = self.server.get_metadata([JOBS_KEY]).get(job_id, {}).get("plot")
        if plot is None:
            raise HTTPError(404)
        self.write(plot)
