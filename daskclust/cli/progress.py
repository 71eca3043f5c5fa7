"""Progress on standard error: bars on a terminal, and only messages in a log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from daskclust.core.progress import Listener


class MessagePrinter(Listener):
    def note(self, text: str) -> None:
        click.echo(text, err=True)


class _ProgressBars(Listener):
    def __init__(self, progress: Any) -> None:
        self._progress = progress

    def stage(self, name: str, rows: int | None) -> None:
        self.close_stage()
        self._progress.add_task(name, total=rows)

    def advance(self, rows: int) -> None:
        self._progress.advance(self._progress.task_ids[-1], rows)

    def note(self, text: str) -> None:
        self._progress.console.print(text, markup=False, soft_wrap=True)

    def close_stage(self) -> None:
        for task in self._progress.tasks[-1:]:
            self._progress.update(task.id, total=task.total or 1, completed=task.total or 1)


@contextmanager
def open_progress_bars() -> Iterator[Listener]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=5) as progress:
        listener = _ProgressBars(progress)
        yield listener
        listener.close_stage()
