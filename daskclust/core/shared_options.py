"""The options that several methods share, and those of the sampler."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from daskclust.core.limits import MAX_CLUSTERS, MAX_SAMPLE_SIZE
from daskclust.core.options import Option, Options, create_field

if TYPE_CHECKING:
    from daskclust.core.model import Array

N_CLUSTERS = Option(
    int, 8, "The number of clusters.", at_least=1, at_most=MAX_CLUSTERS, name="n_clusters"
)
MAX_ITER = Option(int, 300, "The maximum number of iterations.", at_least=1, at_most=10**9)
TOL = Option(float, 1e-5, "The fit stops when an iteration changes less than this.", at_least=0)
REFINE = Option(
    int,
    0,
    "The maximum number of exact iterations over all rows after the fit. Each costs one read.",
    at_least=0,
)
METRIC = Option(
    str,
    "euclidean",
    "'cosine' compares directions; a row of zeros has none and counts as missing.",
    choices=("euclidean", "cosine"),
)
SCALE = Option(
    str,
    "none",
    "How each column is scaled before distances are computed. 'auto' rescales only columns in "
    "other units, and compresses heavy tails.",
    choices=("none", "standard", "robust", "range", "max", "auto"),
)
FEATURE_TRANSFORM = Option(
    str,
    "none",
    "A function of each value, before scaling. 'lognorm' scales each row to a common total, and "
    "then applies log1p. COFACTOR, above 0, divides the values.",
    choices=("none", "log1p", "lognorm"),
    template="arcsinh:COFACTOR",
)
MISSING_POLICY = Option(
    str,
    "auto",
    "Whether a row with a missing feature gets -2, or is labelled from its other features. 'auto' "
    "imputes if over 10% of the non-empty rows are incomplete.",
    choices=("auto", "skip", "impute"),
)
PCA = Option(
    int,
    "none",
    "The number of principal components to cluster in. 'auto' reduces only wide rows.",
    choices=("none", "auto"),
    at_least=1,
)
SAMPLE_SIZE = Option(
    int,
    None,
    "Rows in the sample; by default set by the method. A smaller input is used whole.",
    at_least=1,
    at_most=MAX_SAMPLE_SIZE,
)
SAMPLER = Option(
    str,
    "auto",
    "How the feature space is divided into the strata that the sample is drawn from.",
    choices=("auto", "uniform", "grid", "variable-grid", "adaptive-grid", "anchors"),
)
BIAS = Option(
    float,
    None,
    "From 0 (uniform) to 1 (equally many rows from each stratum); by default set by the method.",
    at_least=0,
    at_most=1,
)
RANDOM_STATE = Option(int, 0, "The seed of the sample and the fit.", at_least=0, below=2**63)


class SamplingOptions(Options):
    """The options of `daskclust.sample`. A fit derives them from its `MethodOptions`."""

    sample_size: int = SAMPLE_SIZE.to_field(
        default=10_000, help="Rows in the sample. A smaller input is taken whole."
    )
    sampler: str = SAMPLER.to_field()
    bias: float = BIAS.to_field(
        default=1.0, help="From 0 (uniform) to 1 (equally many rows from each stratum)."
    )
    scale: str = SCALE.to_field(
        help="The scaling in which strata are built. The rows keep their own units."
    )
    feature_transform: str = FEATURE_TRANSFORM.to_field()
    missing_policy: str = MISSING_POLICY.to_field(
        default="skip", help="Whether rows with a missing feature are drawn too, with their NaN."
    )
    metric: str = METRIC.to_field()
    n_bins: int | None = create_field(
        int,
        None,
        "A grid's initial intervals per axis: by default 10, 32 (variable) or 64 (adaptive).",
        at_least=1,
        at_most=200,
    )
    merge_ratio: float = create_field(
        float,
        10.0,
        "The variable grid merges adjacent intervals whose density ratio is at most this.",
        at_least=1,
    )
    random_state: int = RANDOM_STATE.to_field()
    # Never an option: the pilot lacks most rare groups, so its components would discard them.
    pca: str = "none"

    @property
    def rejects_zeros(self) -> bool:
        """Whether a row of zeros is unusable, because rows are divided by their size."""
        return self.metric == "cosine" or self.feature_transform == "lognorm"


class MethodOptions(Options):
    """What the pipeline reads of any method's options."""

    # A method that supports one of these redeclares it as an option.
    n_clusters: int | str | None = None
    refine: int = 0
    metric: str = "euclidean"

    feature_transform: str = FEATURE_TRANSFORM.to_field()
    scale: str = SCALE.to_field()
    missing_policy: str = MISSING_POLICY.to_field()
    pca: int | str = PCA.to_field()
    sample_size: int | None = SAMPLE_SIZE.to_field()
    sampler: str = SAMPLER.to_field()
    sampler_scale: str | None = SCALE.to_field(
        default=None, help="The scaling in which strata are built; by default scale."
    )
    bias: float | None = BIAS.to_field()
    random_state: int = RANDOM_STATE.to_field()

    @property
    def has_fixed_indices(self) -> bool:
        """Whether these options define each cluster's index, so that none is moved or dropped."""
        return False

    def apply_transform(self, transform: Callable[[Array], Array], n_features: int) -> Self:
        """Return the options with any value in the input's units converted by `transform`."""
        return self
