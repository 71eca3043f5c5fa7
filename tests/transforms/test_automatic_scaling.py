import numpy as np
import pytest
from numpy.testing import assert_allclose

from daskclust.core.chain import TransformChain, get_column_names
from daskclust.core.model import Sample
from daskclust.transforms.automatic_scaling import fit_automatic_scaling
from daskclust.transforms.compression import TailCompression
from daskclust.transforms.scaling import Scaling
from generators.workloads import Workload
from tests.data import generate_blobs, get_public_path

pytestmark = pytest.mark.filterwarnings("error")
ROW_COUNT = 3000


def fit_chain(rows, numeric_count=None, weight=None, metric="euclidean"):
    weight = np.ones(len(rows)) if weight is None else weight
    sample = Sample(rows, np.arange(len(rows)), weight)
    numeric_count = rows.shape[1] if numeric_count is None else numeric_count
    steps = fit_automatic_scaling(sample, numeric_count, metric)
    return TransformChain(get_column_names(None, rows.shape[1]), tuple(steps))


def get_divisor(rows, **options):
    return fit_chain(rows, **options).get_step(Scaling).divisor


def generate_noise(deviations, seed=0):
    return np.random.default_rng(seed).normal(size=(ROW_COUNT, len(deviations))) * deviations


@pytest.mark.parametrize(
    "rows",
    [
        generate_noise([100, 100, 200]),
        generate_noise(np.arange(1, 51) ** -0.5),
        generate_blobs([[10 * index, 0] for index in range(30)], 100)[0],
        generate_blobs([[0, 0], [1000, 0], [5000, 0]], [2500, 400, 100])[0],
        Workload(5000, 16, 32, 1000).generate_data()[0],
        np.zeros((50, 3)),
        np.array([[1.0, 1000.0]]),
    ],
    ids=["similar", "components", "row of blobs", "distant groups", "skewed", "constant", "single"],
)
def test_shared_units_give_no_step(rows):
    assert not fit_chain(rows).steps


@pytest.mark.parametrize("name", ["fashion", "salinas", "bone_marrow", "agnews"])
def test_pixels_bands_components_and_embeddings_give_no_step(name):
    with np.load(get_public_path("real") / f"{name}.npz") as archive:
        assert not fit_chain(archive["X"].astype(np.float32)).steps


def test_cosine_metric_and_indicators_alone_give_no_step():
    rows = generate_noise([1, 1000])
    assert not fit_chain(rows, metric="cosine").steps
    assert not fit_chain(rows, numeric_count=0).steps


@pytest.mark.parametrize(
    ("value", "count"), [(9.96e36, 1), (-9999, 30), (-9999, 300), (np.nan, 1500), (np.inf, 300)]
)
@pytest.mark.parametrize("column", range(3))
def test_divisors_ignore_outliers_sentinels_and_missing_values(value, count, column):
    rows = generate_noise([1, 10, 0.001]).astype(np.float32)
    rows[:count, column] = value
    assert_allclose(get_divisor(rows), [1, 10, 0.001], rtol=0.25)


def test_divisors_follow_the_weights():
    rows = np.vstack([generate_noise([1, 100]), generate_noise([1, 10_000], seed=1)])
    weight = np.repeat([1000.0, 1.0], ROW_COUNT)
    assert_allclose(get_divisor(rows, weight=weight), [1, 100], rtol=0.1)


@pytest.mark.parametrize("probability", [0, 0.001, 0.03, 0.5, 1])
def test_flags_and_constant_columns_keep_their_unit(probability):
    flag = np.random.default_rng(1).random(ROW_COUNT) < probability
    assert get_divisor(np.c_[generate_noise([1, 100]), flag])[-1] == 1


def test_vector_keeps_its_unit_beside_a_timestamp():
    divisor = get_divisor(generate_noise([*np.linspace(5, 15, 40), 1e7]))
    assert (divisor[:-1] == 1).all()
    assert divisor[-1] == pytest.approx(1e6, rel=0.1)


@pytest.mark.parametrize("deviation", [0.01, 1, 100])
def test_numeric_columns_match_the_indicators(deviation):
    rows = np.c_[generate_noise([deviation] * 3), np.eye(3)[np.arange(ROW_COUNT) % 3]]
    scaled = fit_chain(rows, numeric_count=3).apply(rows)
    assert_allclose(scaled[:, :3].std(axis=0), 1, rtol=0.1)
    assert (scaled[:, 3:] == rows[:, 3:]).all()


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda rng: rng.lognormal(3, 1.5, ROW_COUNT),
        lambda rng: -rng.lognormal(3, 1.5, ROW_COUNT),
        lambda rng: rng.pareto(1, ROW_COUNT),
        lambda rng: rng.zipf(1.5, ROW_COUNT),
        lambda rng: rng.lognormal(3, 1.5, ROW_COUNT) * (rng.random(ROW_COUNT) < 0.1),
    ],
    ids=["lognormal", "negative", "pareto", "zipf", "zero-inflated"],
)
def test_heavy_tail_is_compressed_invertibly(draw_values):
    rows = np.c_[generate_noise([1, 1]), draw_values(np.random.default_rng(1))]
    chain = fit_chain(rows)
    assert chain.get_step(TailCompression).columns.tolist() == [2]
    assert 0.2 < chain.apply(rows)[:, 2].std() < 2
    assert_allclose(chain.invert(chain.apply(rows)), rows, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compression_equals_numpy(dtype):
    rows = generate_noise([1, 100, 1e6]).astype(dtype)
    rows[:2, 2] = np.nan, np.inf
    step = TailCompression(np.array([0, 2]), np.array([1.0, -5.0]), np.array([0.5, 30.0]))
    expected = rows.astype(np.float64)
    expected[:, [0, 2]] = np.arcsinh((expected[:, [0, 2]] - step.center) / step.width)
    expected[1, 2] = np.nan
    assert step.apply(rows).dtype == dtype
    assert_allclose(step.apply(rows), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="columns"):
        step.validate(2)
