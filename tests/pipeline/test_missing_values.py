"""The missing-value policy follows exact counts, and the summary reports them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from daskclust.cli import run
from generators.customers import generate_customers
from tests.data import generate_blobs, is_same_partition, remove_values, write_zarr
from tests.stores import create_counted_array, read_labels

pytestmark = pytest.mark.filterwarnings("error")

KMEANS = {"method": "kmeans", "n_clusters": 3}


def generate_shuffled(row_count, columns=4):
    rows, truth = generate_blobs(np.outer([0, 20, 40], np.ones(columns)), -(-row_count // 3))
    order = np.random.default_rng(0).permutation(len(rows))[:row_count]
    return rows[order], truth[order]


@pytest.mark.parametrize("sample_size", [500, 20_000])
@pytest.mark.parametrize("start", [0, 1200])  # the pilot sees many incomplete rows, or few
@pytest.mark.parametrize(("count", "policy"), [(800, "skip"), (801, "impute")])
def test_auto_compares_exact_counts_of_nonempty_rows(count, policy, start, sample_size):
    rows, truth = generate_shuffled(10_000)
    rows[8000:] = np.nan
    rows[start : start + count, 2] = np.nan
    model = dc.KMeans(3, sample_size=sample_size).fit(rows)
    is_labelled = (np.all if policy == "skip" else np.any)(np.isfinite(rows), axis=1)
    assert model.missing_policy_ == policy
    assert_array_equal(model.labels_ >= 0, is_labelled)
    assert is_same_partition(model.labels_[is_labelled], truth[is_labelled])
    assert model.sample_size_ == min(sample_size, is_labelled.sum())
    assert model.sample_.weight.sum() == pytest.approx(is_labelled.sum(), rel=0.02)


@pytest.mark.parametrize("sampler", ["auto", "uniform"])
def test_only_a_misled_pilot_costs_a_third_read(sampler, tmp_path):
    rows, truth = generate_shuffled(64_000)
    hidden = rows.copy()
    for start in 1000, 9000, 25_000, 33_500, 41_500:  # between the pilot's runs
        hidden[start : start + 2000, 1] = np.nan
    evenly = remove_values(rows, 0.2, keeps_first=True)
    for name, values, read_count in (("evenly", evenly, 2), ("hidden", hidden, 3)):
        array, reads = create_counted_array(tmp_path / name, values, 500)
        assert is_same_partition(dc.KMeans(3, sampler=sampler).fit_predict(array), truth)
        assert read_count <= reads.total() / 128 < read_count + 0.2


def test_the_model_keeps_its_policy_for_other_data(tmp_path):
    rows, truth = generate_shuffled(3000)
    incomplete = remove_values(rows, 0.3, keeps_first=True)
    dc.KMeans(3, missing_policy="impute").fit(rows).save(tmp_path / "model")
    assert is_same_partition(dc.load(tmp_path / "model").predict(incomplete), truth)
    for model in dc.KMeans(3).fit(rows), dc.KMeans(3, missing_policy="skip").fit(incomplete):
        assert_array_equal(model.predict(incomplete) == -2, np.isnan(incomplete).any(axis=1))


@pytest.mark.parametrize("row_count", [3000, 600_000])  # the larger uses the assignment cache
def test_summary_names_the_columns_that_cause_skipped_rows(row_count, tmp_path):
    rows, _ = generate_shuffled(row_count, 8)
    rows[100:130, 5], rows[120:220, 1], rows[500:507] = np.inf, np.nan, np.nan
    store = write_zarr(tmp_path / "in.zarr", rows.astype(np.float32), row_count // 10)
    summary = dc.cluster(store, tmp_path / "out.zarr", **KMEANS).summary
    assert list(summary["skipped_by_column"].items()) == [("column 1", 100), ("column 5", 30)]
    assert (summary["skipped_rows"], summary["imputed_rows"]) == (127, 0)
    summary = dc.cluster(store, tmp_path / "all.zarr", missing_policy="impute", **KMEANS).summary
    assert (summary["skipped_rows"], summary["imputed_rows"]) == (7, 120)
    assert summary["skipped_by_column"] == {}


def test_the_command_prints_the_counts_and_the_chain(tmp_path, capsys):
    frame = pd.DataFrame(generate_shuffled(3000)[0], columns=["age", "float", "c", "d"])
    frame.loc[:24, "float"] = np.nan
    frame.to_parquet(tmp_path / "in.parquet")
    command = ["cluster", str(tmp_path / "in.parquet"), str(tmp_path / "out"), "--overwrite"]
    assert run([*command, "--method", "kmeans"]) == 0
    assert "lacking   float (25)\n" in capsys.readouterr().out
    options = ["--missing-policy", "impute", "--feature-transform", "arcsinh:5", "--pca", "2"]
    assert run([*command, "--method", "kmeans", *options]) == 0
    lines = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert lines["imputed"] == "25 incomplete rows"
    assert [step.split()[0] for step in lines["prepared"].split("; ")][1] == "impute"
    assert "--feature-transform arcsinh:5 --scale none --missing-policy impute" in lines["repeat"]


@pytest.mark.parametrize("policy", ["auto", "skip", "impute"])
@pytest.mark.parametrize("sample_size", [500, 5000])
def test_empty_columns_are_left_out_and_named(policy, sample_size, tmp_path):
    rows, truth = generate_shuffled(3000)
    frame = pd.DataFrame(rows, columns=list("abcd")).assign(b=np.nan)
    options = {"missing_policy": policy, "sample_size": sample_size}
    summary = dc.cluster(frame, tmp_path / "out.zarr", **KMEANS, **options).summary
    assert is_same_partition(read_labels(tmp_path / "out.zarr"), truth)
    assert summary["features"] == list("acd")
    assert summary["notes"] == ["Columns left out because they have no value: 'b'."]
    assert (summary["skipped_rows"], summary["imputed_rows"]) == (0, 0)
    with pytest.warns(dc.ClusterWarning, match="no value: 'column 1'"):
        model = dc.KMeans(3, **options).fit(frame.to_numpy())
    assert_array_equal(np.isnan(model.cluster_centers_), [[False, True, False, False]] * 3)
    assert_array_equal(model.predict(rows), model.labels_)


def test_a_column_that_is_empty_only_in_the_pilot_is_used():
    rows = np.random.default_rng(0).normal(size=(64_000, 3))
    rows[:, 2] = np.nan
    rows[2000:6000, 2] = np.repeat([0, 50], 2000)
    labels = dc.KMeans(2, missing_policy="skip", sample_size=1000).fit_predict(rows)
    assert is_same_partition(labels, np.nan_to_num(rows[:, 2], nan=-1))


def test_a_sample_holds_incomplete_rows_only_on_request():
    rows = remove_values(generate_shuffled(30_000)[0], 0.2, keeps_first=True)
    assert np.isfinite(dc.sample(rows, 1000).rows).all()
    drawn = dc.sample(rows, 1000, missing_policy="impute")
    assert_array_equal(drawn.rows, rows[drawn.index])
    assert np.isnan(drawn.rows).any()
    assert drawn.weight.sum() == pytest.approx(30_000, rel=0.02)


@pytest.mark.parametrize("options", [{}, {"method": "kmeans", "n_clusters": 4}])
def test_a_cloudy_time_series_is_labelled_and_recovered(options, tmp_path):
    rng, dates = np.random.default_rng(0), np.arange(24)[:, None, None]
    truth = np.kron(rng.integers(4, size=(10, 10)), np.ones((20, 20), int))
    curves = 0.15 + 0.6 * np.exp(-(((dates - 5 - 4 * truth) / 4) ** 2))
    cube = remove_values(curves + rng.normal(0, 0.05, curves.shape), 0.25).astype(np.float32)
    raster = xr.DataArray(cube, dims=("time", "y", "x")).chunk(y=50)
    summary = dc.cluster(raster, tmp_path / "out.zarr", feature_dim="time", **options).summary
    assert summary["skipped_rows"] == 0
    assert summary["imputed_rows"] == np.isnan(cube).any(axis=0).sum() > 0.99 * truth.size
    assert adjusted_rand_score(truth.ravel(), read_labels(tmp_path / "out.zarr").ravel()) > 0.99


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("row_count", [3000, 60_000])
def test_an_incomplete_customer_table_is_labelled_and_recovered(row_count, seed, tmp_path):
    columns, truth = generate_customers(row_count, 4, seed, True, missing_fraction=0.062)
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "in.csv", index=False)
    job = dc.cluster(tmp_path / "in.csv", tmp_path / "out.zarr", categorical_columns=["channel"])
    assert job.summary["skipped_rows"] == 0
    assert job.summary["imputed_rows"] == frame.isna().any(axis=1).sum() > 0.38 * row_count
    assert adjusted_rand_score(truth, read_labels(tmp_path / "out.zarr")) > 0.9
