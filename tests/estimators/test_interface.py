"""The estimators' methods take what scikit-learn's take, and name what they cannot use."""

import inspect
import warnings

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
from tests.data import generate_base, is_same_partition
from tests.estimators.test_scikit_learn import ESTIMATORS

ROWS, TRUTH = generate_base()
FRAME = pd.DataFrame(ROWS, columns=list("abcd"))
REFERENCES = [
    sklearn.cluster.KMeans,
    sklearn.cluster.AffinityPropagation,
    sklearn.cluster.DBSCAN,
    sklearn.mixture.GaussianMixture,
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda x: type(x).__name__)
def test_signatures_start_with_those_of_scikit_learn(estimator):
    compared = set()
    for reference in REFERENCES:
        for name, method in inspect.getmembers(reference, inspect.isfunction):
            if name.startswith("_") or not hasattr(estimator, name):
                continue
            expected, actual = (
                [(x.name, x.default) for x in parameters.values() if x.kind is not x.VAR_KEYWORD]
                for parameters in (
                    inspect.signature(method).parameters,
                    inspect.signature(getattr(type(estimator), name)).parameters,
                )
            )
            assert actual[: len(expected)] == expected, name
            compared.add(name)
    assert compared >= {"fit", "fit_predict", "predict", "score"}


@pytest.mark.parametrize("form", ["numpy", "zarr", "dask", "series", "nullable"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_score_is_the_weighted_inertia(form, is_lazy):
    weight = np.random.default_rng(0).uniform(0, 5, len(ROWS))
    given = {
        "numpy": weight,
        "zarr": zarr.array(weight, chunks=(333,)),
        "dask": da.from_array(weight, 333),
        "series": dd.from_pandas(pd.Series(weight), 7),
        "nullable": dd.from_pandas(pd.Series(weight, dtype="Float64"), 7),
    }[form]
    model = dc.KMeans(3).fit(ROWS)
    expected = weight @ ((ROWS - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1)
    X = da.from_array(ROWS, (700, 4)) if is_lazy else ROWS
    assert_allclose(model.score(X, sample_weight=given), -expected, rtol=1e-6)


def test_lazy_weights_of_a_raster_follow_its_pixels():
    weight = np.random.default_rng(0).uniform(0, 5, (60, 50))
    model = dc.KMeans(3).fit(ROWS)
    X = da.from_array(ROWS.reshape(60, 50, 4), (25, 20, 4))
    expected = model.score(ROWS, sample_weight=weight.ravel())
    assert_allclose(model.score(X, sample_weight=da.from_array(weight, (7, 31))), expected)


def test_xarray_weights_are_matched_by_dimension_name():
    scene = xr.DataArray(ROWS[:2500].reshape(50, 50, 4), dims=("y", "x", "band"))
    weight = xr.DataArray(np.random.default_rng(0).uniform(0, 5, (50, 50)), dims=("y", "x"))
    model = dc.KMeans(3).fit(ROWS)
    expected = model.score(ROWS[:2500], sample_weight=weight.to_numpy().ravel())
    assert_allclose(model.score(scene, sample_weight=weight.T), expected)


def test_dict_of_dask_columns_is_rejected():
    with pytest.raises(dc.InputError, match="'a' in the dict is a Dask collection"):
        dc.KMeans(2).fit({"a": da.arange(10)})


def test_predicting_on_no_rows_gives_no_labels():
    model = dc.FuzzyCMeans(3).fit(FRAME)
    for empty in (ROWS[:0], FRAME[:0]):
        assert model.predict(empty).shape == (0,) and model.predict(empty).dtype == np.int32
        assert model.predict_proba(empty).shape == (0, 3)
    with pytest.raises(dc.InputError, match="no column 'd'"):
        model.predict(FRAME[list("abc")][:0])

    frame = dd.from_pandas(FRAME, 6)
    labels = frame[frame["a"] > 10].map_partitions(model.predict).compute()
    assert_array_equal(labels, model.labels_[TRUTH == 1])


def test_columns_that_are_left_out_are_named_in_a_warning():
    frame = FRAME.assign(user_id=np.arange(len(ROWS)) * 7, name="x")
    for X in (frame, dd.from_pandas(frame, 3)):
        with pytest.warns(dc.ClusterWarning, match="left out: 'user_id', 'name'"):
            model = dc.KMeans(3).fit(X)
    with warnings.catch_warnings(action="error"):
        assert is_same_partition(model.predict(frame), TRUTH)
        dc.KMeans(3).fit(FRAME)


def test_polars_frame_is_read_by_name():
    import polars as pl

    frame = pl.from_pandas(FRAME).with_columns(user_id=np.arange(len(ROWS))[::-1] * 1000)
    with pytest.warns(dc.ClusterWarning, match="user_id"):
        model = dc.KMeans(3).fit(frame)
    assert is_same_partition(model.labels_, TRUTH)
    assert_array_equal(model.predict(frame["b", "a", "user_id", "c", "d"]), model.labels_)


def test_dask_frame_whose_embedding_starts_with_nulls():
    rows, truth = generate_base(4000)
    vectors = pd.Series([None] * 10_500 + list(rows[::8]), dtype=object)
    table = pd.DataFrame({"token_count": np.arange(len(vectors)) % 97, "embedding": vectors})
    with pytest.warns(dc.ClusterWarning, match="token_count"):
        labels = dc.KMeans(3).fit(dd.from_pandas(table, 12)).labels_.compute()
    assert (labels[:10_500] == -2).all() and is_same_partition(labels[10_500:], truth[::8])


class EndlessSequence:
    shape = (5, 2)

    def __len__(self):
        return 5

    def __getitem__(self, index):
        return self


@pytest.mark.parametrize("X", [EndlessSequence(), iter([[1, 2]]), {1, 2}, ["a.csv", "b.csv"]])
def test_unknown_object_is_named(X):
    with pytest.raises(dc.InputError, match=type(X).__name__):
        dc.KMeans(2).fit(X)


def test_anndata_is_named():
    anndata = pytest.importorskip("anndata")
    with pytest.raises(dc.InputError, match="AnnData"):
        dc.KMeans(2).fit(anndata.AnnData(ROWS))


def test_sweep_takes_one_column_name():
    (scores,) = dc.sweep(FRAME.rename(columns={"a": "spend"}), [2], columns="spend", resamples=0)
    centered = ROWS[:, 0] - pd.Series(ROWS[:, 0]).groupby(TRUTH == 1).transform("mean")
    assert_allclose(scores.estimated_inertia, (centered**2).sum(), rtol=1e-6)
