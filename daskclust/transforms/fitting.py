"""Choose the steps of a chain, and fit each on the sample as the earlier ones leave it.

A step's module is imported only if it is used, which shortens the start of every other job.
"""

from dataclasses import replace

import numpy as np

from daskclust.core.chain import TransformChain, get_column_names
from daskclust.core.errors import InputError, InvalidValueError
from daskclust.core.model import Sample
from daskclust.core.protocols import Transform
from daskclust.core.shared_options import MethodOptions, SamplingOptions
from daskclust.numeric.reductions import find_finite_rows
from daskclust.numeric.threads import limit_blas_threads
from daskclust.transforms.scaling import fit_scaling
from daskclust.transforms.selection import ColumnSelection
from daskclust.transforms.unit_length import UnitLength


class _ChainBuilder:
    def __init__(self, sample: Sample) -> None:
        self.chain = TransformChain(get_column_names(sample.feature_names, sample.rows.shape[1]))
        self.sample = sample

    def add(self, *steps: Transform | None) -> None:
        for step in filter(None, steps):
            sample = self.sample
            try:
                self.sample = sample.replace_rows(step.apply_to_sample(sample))
            except InvalidValueError as error:
                raise InputError(error.format_message(self.chain.output_names)) from None
            self.chain = self.chain.append(step)
            if self.chain.imputes:
                expected_rows = step.apply(sample.to_expected().rows)
                self.sample = replace(self.sample, expected_rows=expected_rows)

    def set_indicators(self, columns: range) -> None:
        self.sample = replace(self.sample, categorical_indices=tuple(columns))

    def drop_unusable_rows(self) -> None:
        is_finite = find_finite_rows(self.sample.rows)
        if self.sample.expected_rows is not None:
            is_finite &= find_finite_rows(self.sample.expected_rows)
        if not is_finite.all():
            self.sample = self.sample.take(is_finite)


def fit_chain(
    sample: Sample, options: MethodOptions | SamplingOptions
) -> tuple[TransformChain, Sample]:
    """Return the chain, and the transformed sample without the rows that it makes unusable."""
    builder = _ChainBuilder(sample)
    numeric_count = _add_encoding(builder)
    if options.feature_transform != "none" and numeric_count:
        from daskclust.transforms.logarithms import fit_feature_transform

        builder.add(fit_feature_transform(builder.sample, options.feature_transform, numeric_count))
    if options.scale == "auto":
        from daskclust.transforms.automatic_scaling import fit_automatic_scaling

        builder.add(*fit_automatic_scaling(builder.sample, numeric_count, options.metric))
    else:
        builder.add(fit_scaling(builder.sample, options.scale, numeric_count))
    if sample.allows_missing:
        from daskclust.transforms.imputation.fit import fit_imputation

        with limit_blas_threads():
            builder.add(fit_imputation(builder.sample))
    if builder.chain.steps:
        builder.drop_unusable_rows()
    if options.pca != "none" and len(builder.sample):
        from daskclust.transforms.pca import fit_projection

        with limit_blas_threads():
            builder.add(fit_projection(builder.sample, options.pca, options.metric))
        if builder.chain.has_step("pca"):
            builder.set_indicators(range(0))
    if options.metric == "cosine":
        builder.add(UnitLength())
        builder.drop_unusable_rows()
    return builder.chain, builder.sample


def _add_encoding(builder: _ChainBuilder) -> int:
    """Leave out empty columns and encode categorical ones. Return the count of numeric columns."""
    rows = builder.sample.rows
    kept = np.arange(rows.shape[1])
    if not np.isfinite(rows[0]).all():
        kept = np.flatnonzero(np.isfinite(rows).any(axis=0))
    if len(kept) < rows.shape[1]:
        builder.add(ColumnSelection(kept, rows.shape[1]))
    if categorical := np.flatnonzero(np.isin(kept, builder.sample.categorical_indices)).tolist():
        from daskclust.transforms.one_hot import fit_one_hot

        builder.add(fit_one_hot(builder.sample.rows, categorical))
    numeric_count = len(kept) - len(categorical)
    builder.set_indicators(range(numeric_count, builder.sample.rows.shape[1]))
    return numeric_count
