"""Dask collections whose row order differs between computations."""

import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import daskclust as dc
from tests.data import generate_base, is_same_partition
from tests.stores import read_labels

ROWS, TRUTH = generate_base()
TABLE = pd.DataFrame(ROWS, columns=list("abcd")).assign(id=np.arange(len(ROWS)))
OPTIONS = {"method": "kmeans", "n_clusters": 3, "sample_size": 500}
SEEDS = itertools.count()


def merge_halves():
    right = TABLE[["id", "c", "d"]].sample(frac=1, random_state=0).reset_index(drop=True)
    return dd.from_pandas(TABLE[["id", "a", "b"]], 8).merge(dd.from_pandas(right, 8), on="id")


def shuffle_rows(chunk):
    """Return the rows in an order that no other call gives."""
    order = np.random.default_rng(next(SEEDS)).permutation(len(chunk))
    return chunk.take(order, axis=0)


def make_permuted_frame(table=TABLE):
    shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    return dd.from_pandas(shuffled, 6).map_partitions(
        lambda partition: shuffle_rows(partition).reset_index(drop=True), clear_divisions=True
    )


def assert_ids_have_their_labels(labelled, id_column="id"):
    ids = labelled[id_column].to_numpy().astype(int)
    assert_array_equal(np.sort(ids), np.arange(len(ROWS)))
    assert is_same_partition(labelled["label"], TRUTH[ids])


FRAMES = {
    "merge": merge_halves,
    "shuffle": lambda: dd.from_pandas(TABLE, 8).shuffle("id"),
    "drop_duplicates": lambda: dd.from_pandas(TABLE, 8).drop_duplicates(split_out=4),
    "groupby": lambda: dd.from_pandas(TABLE, 8).groupby("id").mean(split_out=4),
    "permutation": make_permuted_frame,
}


@pytest.mark.parametrize("name", FRAMES)
def test_table_output_pairs_each_id_with_its_label(name, tmp_path):
    result = dc.cluster(FRAMES[name](), tmp_path / "out.parquet", model=tmp_path / "m", **OPTIONS)
    assert result.summary["cluster_sizes"] == [1000] * 3
    assert_ids_have_their_labels(pd.read_parquet(tmp_path / "out.parquet"))

    dc.predict(tmp_path / "m", FRAMES[name](), tmp_path / "new.csv")
    assert_ids_have_their_labels(pd.read_csv(tmp_path / "new.csv"))
    assert not list(tmp_path.glob("*unfinished"))


def test_unnamed_index_of_ids_is_written(tmp_path):
    frame = dd.from_pandas(TABLE.drop(columns="id").rename(index="{:04}".format), 4)
    dc.cluster(frame.map_partitions(shuffle_rows), tmp_path / "out.parquet", **OPTIONS)
    assert_ids_have_their_labels(pd.read_parquet(tmp_path / "out.parquet"), "index")


def test_index_of_positions_is_not_written(tmp_path):
    dc.cluster(dd.from_pandas(TABLE, 4), tmp_path / "out.parquet", **OPTIONS)
    assert list(pd.read_parquet(tmp_path / "out.parquet")) == ["id", "label"]


@pytest.mark.parametrize("output", ["out.zarr", "out.parquet"])
@pytest.mark.parametrize("collection", ["frame", "array"])
def test_output_by_position_is_rejected(collection, output, tmp_path):
    if collection == "frame":
        data = make_permuted_frame(TABLE.drop(columns="id"))
    else:
        data = da.from_array(ROWS, (700, 4)).map_blocks(shuffle_rows)
    with pytest.raises(dc.InputError, match="another row order"):
        dc.cluster(data, tmp_path / output, **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_prediction_and_sample_by_position_are_rejected(tmp_path):
    with pytest.raises(dc.InputError, match="another row order"):
        dc.predict(dc.KMeans(3).fit(ROWS), make_permuted_frame(), tmp_path / "out.zarr")
    with pytest.raises(dc.InputError, match="index would identify no row"):
        dc.sample(make_permuted_frame(), 100)


def test_rounding_differences_between_computations_are_accepted(tmp_path):
    def add_rounding_error(chunk):
        return chunk * (1 + 1e-6 * np.random.default_rng(next(SEEDS)).normal(size=chunk.shape))

    data = da.from_array(ROWS, (700, 4)).map_blocks(add_rounding_error)
    dc.cluster(data, tmp_path / "out.zarr", **OPTIONS)
    assert is_same_partition(read_labels(tmp_path / "out.zarr"), TRUTH)


@pytest.mark.filterwarnings("ignore::daskclust.ClusterWarning")
@pytest.mark.parametrize("name", ["merge", "shuffle", "permutation"])
def test_lazy_labels_stay_with_their_rows(name):
    frame = FRAMES[name]()
    labels = dc.KMeans(3).fit(frame).labels_
    assert_ids_have_their_labels(frame.assign(label=labels)[["id", "label"]].compute())
    classes = frame["id"] // 1000
    assert dc.metrics.adjusted_rand_score(classes, labels) == 1


@pytest.mark.filterwarnings("ignore::daskclust.ClusterWarning")
def test_lazy_labels_stay_with_their_rows_when_all_columns_are_features():
    frame = dd.from_pandas(TABLE[["a", "b"]], 8).shuffle("a", ignore_index=True)
    labelled = frame.assign(label=dc.KMeans(3).fit(frame).labels_)[["a", "label"]].compute()
    expected = pd.Series(TRUTH, TABLE["a"])[labelled["a"]]
    assert is_same_partition(labelled["label"], expected)


def test_estimator_warns_of_varying_order_and_rejects_weights():
    frame = make_permuted_frame(TABLE.drop(columns="id"))
    with pytest.warns(dc.ClusterWarning, match="Compute labels_ together with the rows"):
        dc.KMeans(3).fit(frame)
    with pytest.raises(dc.InputError, match="sample_weight cannot be matched"):
        dc.KMeans(3).fit(frame, sample_weight=frame["a"].abs())


def test_large_constant_column_does_not_hide_the_order(tmp_path):
    rows = np.c_[ROWS, np.full(len(ROWS), 1e9)]
    with pytest.raises(dc.InputError, match="another row order"):
        dc.cluster(
            da.from_array(rows, (700, 5)).map_blocks(shuffle_rows), tmp_path / "o", **OPTIONS
        )


def test_scores_that_pair_by_position_are_rejected():
    frame = make_permuted_frame()
    classes, labels = frame["id"] // 1000, dc.KMeans(3).fit(TABLE[list("abcd")]).predict(frame)
    for truth in (classes.values, classes.compute(), classes.astype(str).compute()):
        with pytest.raises(dc.InputError, match="cannot be paired by position"):
            dc.metrics.adjusted_rand_score(truth, labels)


def test_interval_categories_are_copied(tmp_path):
    table = TABLE.assign(band=pd.cut(TABLE["a"], 3))
    dc.cluster(dd.from_pandas(table, 4), tmp_path / "lazy.csv", **OPTIONS)
    dc.cluster(table, tmp_path / "eager.csv", **OPTIONS)
    assert (tmp_path / "lazy.csv").read_text() == (tmp_path / "eager.csv").read_text()
