import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.core.errors import InputError, InvalidValueError
from daskclust.core.model import Sample
from daskclust.transforms.logarithms import Arcsinh, Log1p, LogNormalization, fit_feature_transform
from tests.data import load_public_set

OPTIONS = ["log1p", "arcsinh:5", "lognorm"]
for_each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def fit_step(option, rows, numeric_count=None, weight=None):
    sample = Sample(rows, np.arange(len(rows)), np.ones(len(rows)) if weight is None else weight)
    return fit_feature_transform(sample, option, numeric_count or rows.shape[1])


def generate_counts(dtype=np.float64):
    rng = np.random.default_rng(0)
    return rng.poisson(rng.uniform(1, 9, (500, 1)) * [100, 300, 600]).astype(dtype)


def generate_floats(dtype):
    """Return a column with every exponent, the extremes, and many values near -1 and 0."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    values = np.frombuffer(rng.bytes(400_000), dtype)
    extremes = [0, info.smallest_subnormal, info.tiny, info.max, info.min, info.epsneg - 1]
    parts = [values[np.isfinite(values)], rng.uniform(-1, 3, 50_000), extremes]
    return np.concatenate(parts, dtype=dtype)[:, None]


@for_each_dtype
def test_log1p_and_arcsinh_are_accurate_over_the_whole_range(dtype):
    values, info = generate_floats(dtype), np.finfo(dtype)
    tolerances = {"rtol": 3 * info.eps, "atol": info.smallest_subnormal}
    assert_allclose(Arcsinh(1, 1.0).apply(values), np.arcsinh(values.astype("g")), **tolerances)
    values = values[values[:, 0] > -1]
    assert_allclose(Log1p(1).apply(values), np.log1p(values.astype("g")), **tolerances)


@pytest.mark.parametrize("cofactor", [0.01, 1e-60])
def test_arcsinh_survives_a_quotient_that_overflows(cofactor):
    rows = np.array([[3e38, -3e38, 0, 1, np.inf]], np.float32)
    expected = np.r_[np.arcsinh(rows[0, :4].astype(np.float64) / cofactor), np.nan]
    assert_allclose(Arcsinh(5, cofactor).apply(rows)[0], expected, rtol=1e-6)


@for_each_dtype
@pytest.mark.parametrize("option", OPTIONS)
def test_a_row_gives_the_same_bits_in_any_batch(option, dtype):
    rows = np.random.default_rng(0).lognormal(0, 3, (700, 3)).astype(dtype)
    step = fit_step(option, rows)
    assert_array_equal(np.vstack([step.apply(row[None]) for row in rows]), step.apply(rows))
    assert step.apply(rows[:0]).shape == (0, 3)


@for_each_dtype
@pytest.mark.parametrize("option", OPTIONS)
def test_missing_values_stay_missing_and_indicators_are_unchanged(option, dtype):
    rows = np.c_[generate_counts(), np.full(500, -0.125)].astype(dtype)
    rows[:3, 0] = np.nan, np.inf, -np.inf
    rows[3, :3] = np.nan
    original, result = rows.copy(), fit_step(option, rows, 3).apply(rows)
    assert result.dtype == dtype
    assert_array_equal(np.isfinite(result), np.isfinite(rows))
    assert_array_equal(result[:, 3], rows[:, 3])
    assert_array_equal(rows, original)


@pytest.mark.parametrize("option", OPTIONS[:2])
def test_invert_returns_the_input(option):
    step = fit_step(option, rows := generate_counts(), 2)
    assert_allclose(step.invert(step.apply(rows)), rows)


@pytest.mark.parametrize(("option", "value"), [("log1p", -1), ("lognorm", -0.5)])
@pytest.mark.parametrize("row", [1, 499])
def test_an_invalid_value_is_reported_with_its_column(option, value, row):
    step = fit_step(option, rows := generate_counts(np.float32))
    rows[0, 0], rows[row, 2] = -np.inf, value
    with pytest.raises(InvalidValueError) as raised:
        step.apply(rows)
    assert raised.value.args[:2] == (2, value)
    with pytest.raises(InputError, match=f"'column 2' holds {value}, .*'{option}'"):
        dc.KMeans(2, feature_transform=option, sample_size=50).fit(rows)


def test_lognorm_scales_rows_to_the_weighted_median_total():
    rows = np.array([[1.0, 3, 0], [10, 10, 1], [60, 40, 0], [0, 0, 1]])
    step = fit_step("lognorm", rows, 2, weight=np.array([1.0, 1, 3, 9]))
    expected = np.array([[25, 75], [50, 50], [60, 40], [np.nan, np.nan]])
    assert_allclose(step.apply(rows), np.c_[np.log1p(expected), [0, 1, 0, np.nan]])
    assert_allclose(step.invert(step.apply(rows))[:, :2], expected)


def test_lognorm_estimates_the_total_of_an_incomplete_row():
    rows = (complete := generate_counts()).copy()
    rows[np.arange(500), np.arange(500) % 3] = np.nan
    expected = np.where(np.isnan(rows), np.nan, fit_step("lognorm", complete).apply(complete))
    assert_allclose(fit_step("lognorm", rows).apply(rows), expected, atol=0.2)


@pytest.mark.parametrize(
    "step",
    [
        Log1p(3),
        Arcsinh(2, 0.0),
        LogNormalization(2, 1.0, np.ones(1)),
        LogNormalization(2, np.nan, np.ones(2)),
    ],
)
def test_corrupt_parameters_are_rejected(step):
    with pytest.raises(ValueError, match="the transform's"):
        step.validate(2)


def test_arcsinh_recovers_cell_types_from_raw_cytometry_counts():
    rows, truth = load_public_set("large/cytof_multicentre")
    labels = np.asarray(dc.AutoCluster(feature_transform="arcsinh:5").fit(rows).labels_)
    assert adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) >= 0.93
