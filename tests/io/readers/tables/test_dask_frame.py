import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import daskclust as dc
from tests.data import generate_base, is_same_partition
from tests.io.readers.reading import open_data, read_other_columns


def test_labels_are_a_lazy_series_with_the_index_of_the_frame():
    rows, truth = generate_base()
    frame = pd.DataFrame(rows, np.arange(len(rows)) * 3, list("abcd")).assign(name="x")
    lazy = dd.from_pandas(frame, npartitions=6)
    model = dc.KMeans(n_clusters=3).fit(lazy)
    assert isinstance(model.labels_, dd.Series)
    labelled = lazy.assign(label=model.labels_).compute()
    assert labelled.index.equals(frame.index) and is_same_partition(labelled["label"], truth)
    assert_array_equal(labelled["label"], dc.KMeans(n_clusters=3).fit(rows).labels_)

    mask = (rows[:, 0] < 10) & (rows[:, 3] > 0)  # leaves two partitions empty
    filtered = lazy[(lazy.a < 10) & (lazy.d > 0)]
    labels = dc.KMeans(n_clusters=2).fit(filtered).labels_.compute()
    assert labels.index.equals(frame.index[mask]) and is_same_partition(labels, truth[mask])


def test_prediction_is_lazy():
    frame = pd.DataFrame(generate_base()[0], columns=list("abcd"))
    model, calls = dc.FuzzyCMeans(n_clusters=3).fit(frame), []
    lazy = dd.from_pandas(frame, 3).map_partitions(lambda x: calls.append(1) or x, meta=frame[:0])
    memberships = model.predict_proba(lazy)
    assert not calls
    assert_array_equal(memberships.compute(), model.predict_proba(frame))


def test_pickled_source_excludes_the_data():
    source = open_data(dd.from_pandas(pd.DataFrame(generate_base()[0], columns=list("abcd")), 6))
    assert len(pickle.dumps(source)) < 2000


def test_partitions_with_incompatible_id_types_are_an_error():
    frames = [pd.DataFrame({"id": [value], "x": 0.5}) for value in (pd.Timestamp(0), "a")]
    with dask.config.set({"dataframe.convert-string": False}):
        source = open_data(dd.from_delayed(list(map(dask.delayed, frames)), verify_meta=False))
        with pytest.raises(dc.InputError, match="partitions of the data frame differ"):
            read_other_columns(source)
