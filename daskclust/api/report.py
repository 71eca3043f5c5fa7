"""Write the HTML report of a finished result."""

from typing import Any

from daskclust.api.artifacts import check_report_path
from daskclust.api.models import load_valid_model
from daskclust.api.paths import check_disjoint_paths
from daskclust.io.writers.result import Result
from daskclust.report.page import write_report


def report(result: Any, file: Any) -> None:
    """Write the report to `file`, replacing an earlier one. The job's input is not read."""
    opened = Result(result)
    check_disjoint_paths({"result": result}, {"report": file})
    check_report_path(file, overwrite=True)
    write_report(file, load_valid_model(result), opened.sample, opened.summary, opened.labels)
