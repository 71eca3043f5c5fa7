"""The chain of transforms that prepares rows for the strata, the fit and the predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from daskclust.core.errors import InputError, InvalidValueError
from daskclust.core.protocols import Transform

if TYPE_CHECKING:
    from daskclust.core.model import Array, Sample


@dataclass(frozen=True)
class TransformChain:
    """Applies `steps` in order. No two have the same name."""

    input_names: tuple[str, ...]
    steps: tuple[Transform, ...] = ()

    @cached_property
    def _names(self) -> list[Sequence[str]]:
        """The names of the columns that enter each step, and of those that leave the last."""
        names: list[Sequence[str]] = [self.input_names]
        for step in self.steps:
            names.append(step.get_output_names(names[-1]))
        return names

    @property
    def n_features(self) -> int:
        return len(self.input_names)

    @property
    def output_names(self) -> Sequence[str]:
        return self._names[-1]

    @property
    def max_width(self) -> int:
        """The column count of the widest intermediate result."""
        return max(map(len, self._names))

    @property
    def has_unit_length(self) -> bool:
        """Whether output rows are unit vectors, whose distances are reported as 1 - cosine."""
        return self.has_step("unit_length")

    @property
    def imputes(self) -> bool:
        return self.has_step("imputation")

    def has_step(self, name: str) -> bool:
        return any(step.name == name for step in self.steps)

    def get_step[Step](self, step_type: type[Step]) -> Step | None:
        return next((step for step in self.steps if isinstance(step, step_type)), None)

    def append(self, step: Transform) -> TransformChain:
        return TransformChain(self.input_names, (*self.steps, step))

    def describe(self) -> list[str]:
        """Return one phrase for each step."""
        return [x.describe(names) for x, names in zip(self.steps, self._names, strict=False)]

    def apply(self, rows: Array) -> Array:
        for step, names in zip(self.steps, self._names, strict=False):
            try:
                rows = step.apply(rows)
            except InvalidValueError as error:
                raise InputError(error.format_message(names)) from None
        return rows

    def apply_to_sample(self, sample: Sample) -> Sample:
        """Return the sample as a method sees it. Its values have passed `apply`."""
        for step in self.steps:
            sample = sample.replace_rows(step.apply_to_sample(sample))
        return sample

    def invert(self, points: Array) -> Array:
        for step in reversed(self.steps):
            points = step.invert(points)
        return points


def get_column_names(feature_names: Sequence[str] | None, n_features: int) -> tuple[str, ...]:
    """Return `feature_names`, or generated names if the input has none."""
    return tuple(feature_names or (f"column {index}" for index in range(n_features)))
