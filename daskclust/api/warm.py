"""Fill the kernel cache by running every method on a small synthetic input."""

import itertools
from collections.abc import Callable

import numpy as np

from daskclust.core.model import Sample
from daskclust.execution.executor import open_executor
from daskclust.io.readers.arrays.numpy_arrays import NumpySource
from daskclust.methods import METHOD_NAMES, get_method
from daskclust.neighbors.index import build_index, build_margin_index
from daskclust.pipeline.assignment_cache.kernels import decode_labels, encode_rows
from daskclust.pipeline.fitting import fit_model
from daskclust.pipeline.outputs import compute_output
from daskclust.pipeline.plan import plan_fit
from daskclust.transforms.fitting import fit_chain


def compile_kernels(report_progress: Callable[[str], None]) -> None:
    """Compile each method's kernels and the transforms', passing names to `report_progress`."""
    rng = np.random.default_rng(0)
    with open_executor() as executor:
        for method in map(get_method, METHOD_NAMES):
            report_progress(method.name)
            # Kernels are specialised by dtype, and narrow and wide rows use different ones.
            for dtype, columns in itertools.product((np.float32, np.float64), (2, 24)):
                rows = rng.normal(size=(3000, columns)) + 20 * rng.integers(3, size=(3000, 1))
                settings = {"sample_size": 600, "scale": "standard"} if columns == 2 else {}
                options = method.options_type(**settings)
                plan = plan_fit(NumpySource(rows.astype(dtype)), executor, method, options)
                output = "memberships" if method.load_soft_assigner else "labels"
                compute_output(plan, fit_model(plan, method, options).model, output)
    _compile_large_job_kernels(rng)
    report_progress("transforms")
    _compile_transform_kernels(rng)


def _compile_transform_kernels(rng: np.random.Generator) -> None:
    """Fit and apply chains that hold every step. Only a heavy tail is compressed."""
    rows = np.c_[rng.lognormal(0, 2, 1000), rng.random((1000, 3)), rng.integers(3, size=1000)]
    rows[::5, 1] = rows[10:, 2] = np.nan  # a nearly empty column has a kernel of its own
    options_type = get_method("kmeans").options_type
    for dtype, (feature_transform, metric) in itertools.product(
        (np.float32, np.float64),
        [("none", "euclidean"), ("arcsinh:1", "cosine"), ("lognorm", "euclidean")],
    ):
        indices, weight = np.arange(len(rows)), np.ones(len(rows))
        sample = Sample(
            rows.astype(dtype), indices, weight, categorical_indices=(4,), allows_missing=True
        )
        options = options_type(
            feature_transform=feature_transform, metric=metric, scale="auto", pca=2
        )
        fit_chain(sample, options)[0].apply(sample.rows)


def _compile_large_job_kernels(rng: np.random.Generator) -> None:
    """Call the kernels of the GEMM search and the assignment cache, which small jobs skip."""
    gemm_index = build_index(rng.normal(size=(4000, 400)))
    index, codes = build_margin_index(np.zeros((1, 2))), np.zeros(1, np.uint8)
    bounds, sums = np.zeros((1, 2)), np.zeros((1, 4))
    for dtype in np.float32, np.float64:
        gemm_index.query(np.zeros((1, 400), dtype))
        rows = np.zeros((1, 2), dtype)
        encode_rows(rows, *index.query_with_margin(rows), index.points, bounds, codes, sums)
    decode_labels(codes, np.zeros(256, np.int32), np.zeros(1, np.int32), np.empty(1, np.int32))
