"""The three interfaces through which the package is extended.

`rows` is always an (n, d) array of float32 or float64 in C order. It may hold NaN or infinity, and
a row's result depends on that row alone.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

if TYPE_CHECKING:
    from daskclust.core.model import Array, Fit, Sample


class Transform(Protocol):
    """One step of feature preparation, fitted on a sample and applied to batches.

    It is a frozen dataclass whose fields are arrays or JSON scalars, which a model stores. `names`
    are those of the columns that enter the step.
    """

    name: ClassVar[str]  # a key of the registry in `transforms`

    def validate(self, n_features: int) -> None:
        """Raise ValueError unless kernels can safely use the fields of a stored transform."""
        return

    def get_output_names(self, names: Sequence[str]) -> Sequence[str]:
        return names

    def describe(self, names: Sequence[str]) -> str:
        """Return a phrase for the summary."""

    def apply(self, rows: Array) -> Array:
        """Return the transformed rows, in the dtype of `rows`, which is not modified.

        Raise InvalidValueError for a finite value outside the transform's domain.
        """

    def apply_to_sample(self, sample: Sample) -> Array:
        """Return the transformed rows on which later steps and the method are fitted."""
        return self.apply(sample.rows)

    def invert(self, points: Array) -> Array:
        """Return transformed points in the columns and units that enter this step."""


class NeighborIndex(Protocol):
    """A search structure over finite points. `neighbors.index` chooses the implementation."""

    def query(self, rows: Array, threads: int = 1) -> tuple[Array, Array]:
        """Return each row's nearest point as an int32 index and a float64 squared distance.

        Ties go to the lowest index. A row that is not finite gets MISSING and NaN.
        """


class Predictor(Protocol):
    """Labels transformed rows from the arrays of a `Fit`."""

    # The keys of `Fit.arrays` whose values are cluster indices or NOISE.
    label_arrays: ClassVar[tuple[str, ...]] = ()

    def __init__(self, fit: Fit) -> None:
        """Prepare `fit` for many batches."""

    @staticmethod
    def validate(fit: Fit, n_features: int) -> None:
        """Raise ValueError or KeyError unless kernels can safely use the arrays of a stored fit."""

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """Return int32 labels, which may be NOISE or MISSING, and float64 squared distances."""
