"""The interface between the pipeline and a clustering method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

from daskclust.core.errors import InputError
from daskclust.core.shared_options import MethodOptions, SamplingOptions

if TYPE_CHECKING:
    from daskclust.core.model import Array, Fit, Sample


class Resources(NamedTuple):
    """What a fit may use. Its result must depend on neither field."""

    threads: int
    memory: int  # bytes that the fit may allocate: the user's budget, or else the free memory


class Fitter[O: MethodOptions](Protocol):
    """A method's `fit` module."""

    def fit(self, sample: Sample, options: O, resources: Resources) -> Fit:
        """Fit the transformed sample in memory."""


class Refiner[O: MethodOptions](Protocol):
    """Exact iterations over all rows, for a method that has the option `refine`."""

    def compute_totals(self, fit: Fit, rows: Array, weight: Array | None) -> dict[str, Array]:
        """Return arrays that add up over batches. `rows` are transformed and finite."""

    def update_fit(self, fit: Fit, totals: dict[str, Array], options: O) -> tuple[Fit, bool]:
        """Return the next fit, and whether it has converged."""


class SoftAssigner(Protocol):
    def compute_memberships(self, fit: Fit, rows: Array) -> Array:
        """Return (n, n_clusters) memberships, with NaN for a row that is not finite."""


@dataclass(frozen=True, kw_only=True)
class Method[O: MethodOptions]:
    """A method's declaration. Its `load_*` functions import the code, and with it Numba."""

    name: str
    summary: str
    options_type: type[O]
    default_bias: float
    get_default_sample_size: Callable[[O, int], int]  # from the options and the column count
    load_fitter: Callable[[], Fitter[O]]
    load_refiner: Callable[[], Refiner[O]] | None = None
    load_soft_assigner: Callable[[], SoftAssigner] | None = None
    default_sampler: str = "anchors"
    predicts_by_centers: bool = False  # in most fits, so an assignment cache is worth writing
    # From the options, the sample's row count and the column count. Checked before any read.
    estimate_fit_bytes: Callable[[O, int, int], int] = lambda _, rows, columns: 24 * rows * columns

    def resolve_options(self, options: O, n_features: int) -> O:
        """Replace the unset sampling options with this method's defaults."""
        sample_size = options.sample_size or self.get_default_sample_size(options, n_features)
        if isinstance(options.n_clusters, int) and options.n_clusters > sample_size:
            raise InputError(
                f"{options.n_clusters:,} clusters cannot be found in a sample of {sample_size:,} "
                "rows. Raise sample_size or lower n_clusters."
            )
        return replace(
            options,
            sample_size=sample_size,
            bias=self.default_bias if options.bias is None else options.bias,
            sampler=self.default_sampler if options.sampler == "auto" else options.sampler,
            sampler_scale=options.sampler_scale or options.scale,
        )

    def get_sampling_options(self, options: O, n_features: int) -> SamplingOptions:
        values = self.resolve_options(options, n_features).to_dict()
        values |= {"scale": values["sampler_scale"], "metric": options.metric}
        names = [option.name for option in SamplingOptions.list_options()]
        return SamplingOptions(**{name: values[name] for name in names if name in values})
