"""The scores of `dc.metrics`, on every kind of container."""

import pickle
import tracemalloc
from itertools import product

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client
from sklearn import metrics as sklearn_metrics

import daskclust as dc
from daskclust.metrics import counting

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(5, size=600)
LABELS = np.where(RNG.random(600) < 0.1, RNG.integers(-1, 7, size=600), TRUTH)
NAMES = np.array(["ash", "birch", "cedar", "elm", "fir"])
TABLE = sklearn_metrics.cluster.contingency_matrix(TRUTH, LABELS)


def to_zarr(values, chunks):
    stored = zarr.create_array({}, shape=values.shape, chunks=chunks, dtype=values.dtype)
    stored[...] = values
    return stored


def make_unknown_length(values, step):
    keep = da.from_array(np.arange(2 * len(values)) % 2 == 0, chunks=step)
    return da.from_array(np.repeat(values, 2), chunks=step)[keep]


CONTAINERS = {
    "list": lambda values, step: values.tolist(),
    "numpy": lambda values, step: values,
    "dask": lambda values, step: da.from_array(values, chunks=((0, step, 0, 600 - step),)),
    "filtered": make_unknown_length,
    "zarr": lambda values, step: to_zarr(values, (step,)),
    "xarray": lambda values, step: xr.DataArray(values),
    "lazy xarray": lambda values, step: xr.DataArray(values).chunk(step),
    "series": lambda values, step: pd.Series(values, index=np.arange(600)[::-1]),
    "categories": lambda values, step: pd.Series(values, dtype="category"),
    "dask series": lambda values, step: dd.from_pandas(pd.Series(values), chunksize=step),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(counting, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(counting, "_BATCH_ROWS", 50)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("first", "second"), list(product(CONTAINERS, ["numpy", "dask", "zarr"])))
def test_any_two_containers(first, second):
    one, other = CONTAINERS[first], CONTAINERS[second]
    for truth, labels in (
        (one(TRUTH, 170), other(LABELS, 110)),
        (other(TRUTH, 170), one(LABELS, 110)),
    ):
        assert np.array_equal(dc.metrics.contingency_table(truth, labels).to_dense(), TABLE)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("kind", CONTAINERS)
def test_classes_as_text(kind):
    table = dc.metrics.contingency_table(CONTAINERS[kind](NAMES[TRUTH], 170), LABELS)
    assert table.classes.tolist() == NAMES.tolist()
    assert np.array_equal(table.to_dense(), TABLE)


@pytest.mark.usefixtures("small_blocks")
def test_rasters_with_differing_chunks_and_axis_order(tmp_path):
    truth, labels = TRUTH.reshape(4, 10, 15), LABELS.reshape(4, 10, 15)
    named = xr.DataArray(truth, dims=("t", "y", "x"), name="truth")
    named.to_zarr(
        tmp_path / "t.zarr", encoding={"truth": {"chunks": (2, 5, 4)}}, consolidated=False
    )
    unread = xr.open_zarr(tmp_path / "t.zarr", chunks=None, consolidated=False)["truth"]
    for pair in (
        (to_zarr(truth, (1, 7, 4)), to_zarr(labels, (3, 2, 15))),
        (da.from_array(truth, chunks=(3, 3, 6)), da.from_array(labels, chunks=(1, 10, 4))),
        (np.asfortranarray(truth), da.from_array(labels, chunks=4)),
        (named.transpose("x", "t", "y").chunk(3), named.copy(data=labels)),
        (unread, labels),
    ):
        assert np.array_equal(dc.metrics.contingency_table(*pair).to_dense(), TABLE)


def test_all_scores_read_each_chunk_once():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    labels = da.from_array(LABELS, chunks=70).map_blocks(read, meta=LABELS[:0])
    scores = dc.metrics.all_scores(da.from_array(TRUTH, chunks=110), labels)
    assert sum(reads) == scores.n_rows == 600
    for name in ("adjusted_rand_score", "rand_score", "normalized_mutual_info_score"):
        assert getattr(scores, name) == pytest.approx(getattr(sklearn_metrics, name)(TRUTH, LABELS))
    for name in scores._fields[:5]:
        assert getattr(dc.metrics, name)(TRUTH, LABELS) == getattr(scores, name)


def test_class_f1_names_the_classes():
    f1 = dc.metrics.class_f1(["a", "a", "a", "b", float("nan")], [0, 0, 0, 0, 1])
    assert f1 == {"a": 6 / 7, "b": 0}


def test_unlabelled_rows():
    def list_classes(truth, **settings):
        return dc.metrics.contingency_table(truth, [0, 1, 2], **settings).classes.tolist()

    assert list_classes([-1, 0, 1]) == [0, 1]
    assert list_classes([-1, 0, 1], unlabelled=None) == [-1, 0, 1]
    assert list_classes([-1, 0, 1], unlabelled=0) == [-1, 1]
    assert list_classes(["?", "a", "b"], unlabelled="?") == ["a", "b"]
    assert list_classes([-1, 1, 1]) == [-1, 1]
    assert list_classes(pd.Series([3, None, 4], dtype="Int64")) == [3, 4]


def test_peak_memory_is_independent_of_the_row_count():
    labels = da.arange(40_000_000, chunks=250_000, dtype=np.int32) % 7
    tracemalloc.start()
    with dask.config.set(num_workers=2):
        score = dc.metrics.matched_accuracy(labels // 2, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(4 / 7)
    assert peak < labels.nbytes / 4


def test_on_a_cluster(tmp_path):
    stored = zarr.create_array(tmp_path / "labels.zarr", data=LABELS, chunks=(100,))
    settings = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with Client(n_workers=2, dashboard_address=None, **settings):
        table = dc.metrics.contingency_table(da.from_array(TRUTH, chunks=70), stored)
    assert np.array_equal(table.to_dense(), TABLE)


@pytest.mark.parametrize(
    ("truth", "labels", "message"),
    [
        ([0, 1], [0, 1, 2], "shape"),
        ([], [], "nothing to score"),
        ([0, 1], [-2, -2], "nothing to score"),
        ([0, 1], "result.zarr", "labels must be an array"),
        ([0, 1], zarr.create_group({}), "labels must be an array"),
        (xr.Dataset({"a": ("x", [0, 1])}), xr.DataArray([0, 1], dims="x"), "truth must be"),
        (None, [0, 1], "truth must be an array"),
    ],
)
def test_invalid_input_is_rejected(truth, labels, message):
    with pytest.raises(dc.InputError, match=message):
        dc.metrics.adjusted_rand_score(truth, labels)


def test_scores_are_pickled_by_name():
    for name in dc.metrics.__all__:
        assert pickle.loads(pickle.dumps(getattr(dc.metrics, name))).__name__ == name
