"""Every method keeps the same promises."""

import inspect
import pickle
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.mixture
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import daskclust as dc
from daskclust.core.selection import Selection
from daskclust.core.shared_options import SAMPLER, SCALE
from tests.data import BASE_CENTERS, generate_base, generate_blobs, is_same_partition, write_zarr
from tests.stores import create_counted_array, read_labels

pytestmark = pytest.mark.filterwarnings("error")

ESTIMATORS = {
    "kmeans": lambda k, **options: dc.KMeans(k, **options),
    "ap": lambda k, **options: dc.AffinityPropagation(n_clusters=k, **options),
    "fcm": lambda k, **options: dc.FuzzyCMeans(k, **options),
    "nne-fc": lambda k, **options: dc.NeighborFuzzyCMeans(k, **options),
    "snn": lambda k, **options: dc.SNN(assign_noise=True, **options),
    "minkowski": lambda k, **options: dc.MinkowskiKMeans(k, **options),
    "mbsas": lambda k, **options: dc.MBSAS(n_clusters=k, **options),
    "tree": lambda k, **options: dc.SpanningTree(n_clusters=k, **options),
    "mixture": lambda k, **options: dc.GaussianMixture(n_clusters=k, **options),
    "auto": lambda k, **options: dc.AutoCluster(n_clusters=k, **options),
    "sampled": lambda k, **options: dc.SampledClusterer(
        sklearn.mixture.GaussianMixture(k, random_state=0), **options
    ),
}
ROWS, TRUTH = generate_base()


@pytest.fixture(params=ESTIMATORS)
def create_estimator(request):
    """Create the estimator. Its small sample means that even small inputs are sampled."""
    return lambda k=3, **options: ESTIMATORS[request.param](k, **{"sample_size": 600, **options})


def fit_labels(estimator, rows):
    return np.asarray(estimator.fit(rows).labels_)


def test_keywords_are_the_declared_options(create_estimator):
    estimator = create_estimator()
    keywords = inspect.signature(type(estimator)).parameters
    others = {"estimator", *vars(Selection())}
    defaults = {name: keywords[name].default for name in keywords if name not in others}
    assert defaults == {
        option.name: option.default for option in estimator._method.options_type.list_options()
    }


@pytest.mark.parametrize("sample_size", [600, 3000])
def test_two_reads_and_a_pilot(create_estimator, sample_size, tmp_path):
    order = np.random.default_rng(0).permutation(len(ROWS))
    array, reads = create_counted_array(tmp_path / "in.zarr", ROWS[order], 47)
    assert array.nchunks == 64
    assert is_same_partition(
        fit_labels(create_estimator(sample_size=sample_size), array), TRUTH[order]
    )
    assert reads.total() <= 2.2 * 64


def test_labels_are_lazy_and_totals_cost_one_read(create_estimator, tmp_path):
    array, reads = create_counted_array(tmp_path / "in.zarr", ROWS, 500)
    model = create_estimator().fit(array)
    after_fit = reads.total()
    assert isinstance(model.labels_, da.Array)
    assert isinstance(model.predict(array), da.Array)
    assert model._repr_html_()
    assert reads.total() == after_fit
    assert_array_equal(model.cluster_sizes_, [1000] * 3)
    assert model.inertia_ > 0
    assert reads.total() == after_fit + 6


def test_chunking_and_format_change_no_label(create_estimator, tmp_path):
    rows = ROWS + np.random.default_rng(1).normal(0, 2, ROWS.shape)  # so that boundaries matter
    expected = create_estimator().fit(rows)
    np.save(tmp_path / "in.npy", np.asfortranarray(rows))
    for form in (
        da.from_array(rows, chunks=(37, 4)),
        da.from_array(rows, chunks=((0, 1, 1499, 0, 1500, 0), 4)),
        da.stack([da.from_array(column, chunks=1000) for column in rows.T], axis=1),
        zarr.open_array(write_zarr(tmp_path / "split.zarr", rows, (700, 3))),
        write_zarr(tmp_path / "one.zarr", rows, 3000, zarr_format=2),
        tmp_path / "in.npy",
    ):
        model = create_estimator().fit(form)
        assert_array_equal(model.sample_.index, expected.sample_.index)
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(expected.predict(form), expected.labels_)
    with dask.config.set(num_workers=1):
        assert_array_equal(fit_labels(create_estimator(), rows), expected.labels_)


def test_chunks_of_unknown_length(create_estimator):
    lazy = da.from_array(ROWS, chunks=(500, 4))
    kept = ROWS[:, 3] > 0
    assert is_same_partition(fit_labels(create_estimator(), lazy[lazy[:, 3] > 0]), TRUTH[kept])
    frame = pd.DataFrame(ROWS, columns=list("abcd"), index=np.arange(3000) * 2)
    labels = create_estimator().fit(dd.from_pandas(frame, npartitions=6)).labels_.compute()
    assert is_same_partition(labels, TRUTH)
    assert labels.index.equals(frame.index)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float16])
def test_any_numeric_type(create_estimator, dtype):
    rows, truth = generate_blobs([[10] * 3, [128] * 3, [245] * 3], 1000, noise=3)
    rows = rows.round().clip(0, 255).astype(dtype)
    model = create_estimator().fit(rows)
    assert is_same_partition(model.labels_, truth)
    as_float = create_estimator().fit(rows.astype(np.float64)).cluster_centers_
    assert_allclose(np.sort(model.cluster_centers_, axis=0), np.sort(as_float, axis=0), rtol=1e-3)


def test_float32_far_from_the_origin(create_estimator):
    corner = np.array([500_000, 5_400_000])
    rows, truth = generate_blobs(
        corner + np.array([[0, 0], [100, 0], [0, 100]]), 1000, 5, 0, np.float32
    )
    model = create_estimator().fit(rows)
    assert is_same_partition(model.labels_, truth)
    assert_array_equal(model.predict(rows), model.labels_)
    assert is_same_partition(
        fit_labels(create_estimator(), (rows - corner).astype(np.float32)), truth
    )


@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e-100, "f8"), (1e100, "f8"), (1e-30, "f4"), (1e36, "f4"), (2**55, "i8")]
)
def test_values_at_the_edges_of_their_type(create_estimator, unit, dtype):
    estimator = create_estimator()
    if isinstance(estimator, dc.SampledClusterer):  # the inner one has its own range of values
        estimator.scale = "max"
    assert is_same_partition(fit_labels(estimator, (ROWS * unit).astype(dtype)), TRUTH)


def test_values_whose_squares_overflow_are_rejected(create_estimator):
    with pytest.raises(dc.InputError, match="rescale"):
        create_estimator().fit(ROWS * 1e200)


def test_missing_rows_are_excluded_from_the_fit(create_estimator):
    rows = ROWS.copy()
    rows[::50, 1], rows[7, 0], rows[8] = np.nan, np.inf, -np.inf
    finite = np.isfinite(rows).all(axis=1)
    model = create_estimator().fit(rows)
    assert_array_equal(model.labels_ == -2, ~finite)
    assert is_same_partition(model.labels_[finite], TRUTH[finite])
    assert np.isfinite(model.cluster_centers_).all()
    with pytest.raises(dc.InputError, match="missing"):
        create_estimator(missing_policy="skip").fit(rows[~finite])


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_group_survives(create_estimator, seed):
    centers = [*BASE_CENTERS, [300, 300, 0, 0]]
    rows, truth = generate_blobs(centers, [66_650] * 3 + [50], seed=seed, dtype=np.float32)
    order = np.random.default_rng(seed).permutation(len(rows)) if seed % 2 else slice(None)
    model = create_estimator(4, sample_size=2000, random_state=seed).fit(rows[order])
    assert_array_equal(model.labels_ == model.n_clusters_ - 1, truth[order] == 3)
    assert dc.metrics.classes_found(truth[order], model.labels_) == 4
    assert model.sample_size_ == 2000
    assert model.cluster_sizes_[-1] == 50
    assert model.cluster_sizes_.sum() == len(rows)


@pytest.mark.parametrize("scale", SCALE.choices)
def test_constant_columns_change_nothing(create_estimator, scale):
    rows, truth = generate_blobs([[0, 0, 0], [20, 0, 20], [0, 20, 40]], 1000)
    padded = np.hstack([rows, np.broadcast_to([0, 0.1, 1e9], (3000, 3))])
    model = create_estimator(scale=scale).fit(padded)
    assert is_same_partition(model.labels_, truth)
    assert_allclose(model.cluster_centers_[:, 3:], [[0, 0.1, 1e9]] * 3, atol=1e-12)
    assert_allclose(np.sort(model.cluster_centers_[:, 2]), [0, 20, 40], atol=2)


@pytest.mark.parametrize("sampler", SAMPLER.choices)
def test_every_sampler(create_estimator, sampler):
    labels = fit_labels(create_estimator(sampler=sampler), ROWS)
    assert dc.metrics.classes_found(TRUTH, labels) == 3


@pytest.mark.parametrize("rows", [ROWS[:1], ROWS[:2], ROWS[:1].repeat(900, axis=0), ROWS[:, :1]])
def test_the_smallest_inputs(create_estimator, rows):
    estimator = create_estimator(1)
    if isinstance(estimator, dc.SampledClusterer) and len(np.unique(rows, axis=0)) == 1:
        estimator.estimator = sklearn.cluster.KMeans(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dc.ClusterWarning)
        labels = fit_labels(estimator, rows)
    assert labels.min() == 0
    assert isinstance(estimator, dc.SNN) or not labels.any()


def test_values_outside_an_options_range_are_rejected(create_estimator):
    for option in create_estimator()._method.options_type.list_options():
        outside = [option.above, option.below, "no such choice", float("nan")]
        outside += (
            [option.at_least - abs(option.at_least) - 1] if option.at_least is not None else []
        )
        outside += [2 * option.at_most] if option.at_most is not None else []
        for value in [value for value in outside if value is not None]:
            with pytest.raises(ValueError, match=f"{option.name}|seed|Seed"):
                create_estimator().set_params(**{option.name: value}).fit(ROWS)


def test_values_at_the_ends_of_an_options_range_work_or_are_explained(create_estimator):
    rows, outcomes = ROWS[::20], set()
    for option in create_estimator()._method.options_type.list_options():
        ends = [option.at_least, option.at_most if option.kind is float else None]
        ends += [option.above + 1e-3] if option.above is not None and option.kind is float else []
        for value in [*(end for end in ends if end is not None), *option.choices]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", dc.ClusterWarning)
                try:
                    model = create_estimator().set_params(**{option.name: value}).fit(rows)
                except ValueError as error:
                    assert isinstance(error, dc.InputError) or hasattr(
                        create_estimator(), "estimator"
                    )
                    continue
            outcomes.add(option.name)
            assert np.isfinite(model.cluster_centers_).all(), (option.name, value)
            assert -1 <= model.labels_.min() <= model.labels_.max() < model.n_clusters_
    assert {"bias", "scale", "sampler", "random_state"} <= outcomes


def test_a_masked_raster(create_estimator):
    cube = ROWS[np.arange(4800) // 1600 * 1000 + np.arange(4800) % 1000].T.reshape(4, 60, 80)
    cube[:, :20, :20] = cube[2, 40, 30:40] = np.nan
    coordinates = {"y": np.arange(60.0), "x": np.arange(80.0) + 5}
    raster = xr.DataArray(cube, coordinates, ("band", "y", "x")).chunk(band=1, y=20, x=20)
    labels = create_estimator().fit(raster).labels_
    assert labels.dims == ("y", "x")
    assert_array_equal(labels.x, raster.x)
    stripes = np.where(np.isnan(cube).any(axis=0), -2, np.arange(60)[:, None] // 20)
    assert (labels.values == -2).sum() == 410
    assert is_same_partition(labels.values, stripes)


def test_the_job_the_saved_model_and_a_pickle_agree(create_estimator, tmp_path):
    store = write_zarr(tmp_path / "in.zarr", ROWS)
    model = create_estimator().fit(store)
    expected = np.asarray(model.labels_)
    model.save(tmp_path / "model.zarr")
    assert_array_equal(dc.load(tmp_path / "model.zarr").predict(ROWS), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(ROWS), expected)
    dc.predict(tmp_path / "model.zarr", store, tmp_path / "predicted.zarr")
    assert_array_equal(read_labels(tmp_path / "predicted.zarr"), expected)
    if model.model_.method != "sampled":
        dc.cluster(store, tmp_path / "out.zarr", method=model.model_.method, **model.get_params())
        assert_array_equal(read_labels(tmp_path / "out.zarr"), expected)


def test_clusters_are_ordered_by_size(create_estimator):
    rows, truth = generate_blobs(BASE_CENTERS, [600, 3000, 1400])
    assert_array_equal(fit_labels(create_estimator(), rows), np.array([2, 0, 1])[truth])
