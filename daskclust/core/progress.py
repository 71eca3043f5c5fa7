"""The progress callbacks of a job."""

from daskclust.core.model import Model, Sample, Totals


class Listener:
    """Base progress callback. Every method is a no-op."""

    def stage(self, name: str, rows: int | None) -> None:
        """Called when a stage starts. `rows` is its row count, or None if that is unknown."""

    def advance(self, rows: int) -> None:
        """Called when `rows` more rows of the current stage are done."""

    def fitted(self, model: Model, sample: Sample) -> None:
        """Called after the fit."""

    def labelled(self, totals: Totals) -> None:
        """Called after every row is labelled."""

    def note(self, text: str) -> None:
        """Called with a message for immediate display, such as the dashboard's link."""
