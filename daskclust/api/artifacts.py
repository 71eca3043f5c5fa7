"""The model and the report that a job may write beside its output."""

from dataclasses import dataclass
from typing import Any

from daskclust.core.errors import InputError
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_write_errors
from daskclust.io.writers.model import compute_model_fingerprint, load_model, save_model
from daskclust.io.writers.staged_result import StagedResult
from daskclust.io.writers.targets import GroupTarget

_REPORT_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Artifacts:
    """They are written before the output, so a finished output implies that they exist."""

    model: Any = None
    report: Any = None
    overwrite: bool = False

    def check(self, resumed: StagedResult | None) -> None:
        """Raise InputError now for a path that `write` would reject after the job."""
        if self.model is not None and not (resumed and self._is_model_saved(resumed)):
            GroupTarget(Directory.from_location(self.model), self.overwrite).check_before_locking()
        if self.report is not None:
            from daskclust.report.page import check_libraries

            check_libraries()
            check_report_path(self.report, self.overwrite or resumed is not None)

    def write(self, result: StagedResult, summary: dict[str, Any]) -> None:
        if self.model is not None:
            save_model(result.model, self.model, self.overwrite or self._is_model_saved(result))
        if self.report is not None:
            from daskclust.report.page import write_report

            labels = result.sink.open_array("labels")
            write_report(self.report, result.model, result.sample, summary, labels)

    def _is_model_saved(self, result: StagedResult) -> bool:
        try:
            saved = load_model(self.model)
        except InputError:
            return False
        return compute_model_fingerprint(saved) == compute_model_fingerprint(result.model)


def check_report_path(url: Any, overwrite: bool) -> None:
    """Raise InputError unless `url` is free or, with `overwrite`, an earlier report."""
    path = Directory.from_location(url)
    with translate_write_errors(path, InputError):
        path.check_writable()
        if not path.exists():
            return
        head = path.get("", _REPORT_HEAD_BYTES) or b""
    if not (b"<html" in head and b'content="daskclust' in head):
        raise InputError(f"{path} exists and is not a daskclust report. Choose another path.")
    if not overwrite:
        raise InputError(f"Report {path} exists. Use --overwrite (overwrite=True) to replace it.")
