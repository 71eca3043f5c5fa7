"""Read a finished result."""

from functools import cached_property
from typing import Any

from daskclust.core.model import Model, Sample
from daskclust.io.errors import translate_read_errors
from daskclust.io.writers.group import open_group
from daskclust.io.writers.model import read_model
from daskclust.io.writers.sample import read_sample


class Result:
    """Each part is read and validated on first use. Corrupt content raises InputError."""

    def __init__(self, url: Any) -> None:
        self._group = open_group(url, "result")
        with translate_read_errors(self._group.directory):
            self.summary: dict[str, Any] = dict(self._group.manifest["summary"])

    @cached_property
    def model(self) -> Model:
        return read_model(self._group)

    @cached_property
    def sample(self) -> Sample | None:
        return read_sample(self._group, self.model)

    @cached_property
    def labels(self) -> Any:
        """The Zarr array, whose layout and chunk count are verified."""
        with translate_read_errors(self._group.directory):
            return self._group.open_array("labels")
