"""A message gives the true cause, and a printed command repeats the job."""

import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.cli import run
from tests.data import generate_base, write_zarr
from tests.stores import read_labels

ROWS, TRUTH = generate_base()
KMEANS = {"method": "kmeans", "n_clusters": 3}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_input_without_any_value_is_rejected():
    with pytest.raises(dc.InputError, match="every value is missing"):
        dc.cluster(np.full((30_000, 3), np.nan), "out.zarr")


def test_columns_that_are_never_filled_together_are_named():
    frame = pd.DataFrame(ROWS, columns=list("abcd"))
    frame.loc[:799, "b"] = frame.loc[800:, "d"] = np.nan
    with pytest.raises(dc.InputError, match=r"most often: 'd', 'b'\. Leave them out"):
        dc.KMeans(3, missing_policy="skip").fit(frame)


def test_complete_rows_are_not_called_missing():
    with pytest.raises(dc.InputError, match=r"each complete row is all zeros, which metric"):
        dc.KMeans(2, metric="cosine").fit(np.zeros((50, 3)))
    with pytest.raises(dc.InputError, match=r"each complete row has a sample_weight of zero"):
        dc.KMeans(2).fit(ROWS, sample_weight=0)


@pytest.mark.parametrize("name", ["a,b", ' padded "x" ', "-k", "$HOME 'q'", "größe"])
def test_command_repeats_a_job_with_an_odd_column_name(name, tmp_path):
    pd.DataFrame(ROWS, columns=[name, "y", "z", "w"]).to_parquet("-in.parquet")
    settings = {"columns": [name, "y"], "distances": True}
    command = dc.cluster("-in.parquet", "first.zarr", **settings).summary["command"]
    assert run([*shlex.split(command)[1:], "--quiet"]) == 0
    assert_array_equal(read_labels(tmp_path / "OUTPUT"), read_labels(tmp_path / "first.zarr"))
    assert (tmp_path / "OUTPUT" / "distances").is_dir()


def test_command_spells_out_a_tab(tmp_path):
    pd.DataFrame(ROWS, columns=list("abcd")).to_csv("in.txt", sep="\t", index=False)
    command = dc.cluster("in.txt", "first.zarr", delimiter="\t", **KMEANS).summary["command"]
    assert run([*shlex.split(command)[1:], "--quiet"]) == 0
    assert_array_equal(read_labels(tmp_path / "OUTPUT"), read_labels(tmp_path / "first.zarr"))


def test_no_command_is_given_where_none_would_repeat_the_job(capsys):
    pd.DataFrame(ROWS, columns=["a\nb", "y", "z", "w"]).to_parquet("in.parquet")
    assert run(["cluster", "in.parquet", "a.zarr", "--columns", '"a\nb",y']) == 0
    assert run(["predict", "a.zarr", "in.parquet", "b.zarr"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("\nchosen") == 2 and "\nrepeat" not in printed

    assert dc.cluster(ROWS, "c.zarr", **KMEANS).summary["command"] is None
    write_zarr("in.zarr", ROWS)
    assert dc.cluster("in.zarr", "d.zarr", init=ROWS[::1000], **KMEANS).summary["command"] is None


def test_stack_of_files_is_not_reported_as_its_first_file():
    for band in range(4):
        xr.Dataset({"value": (("y", "x"), ROWS[:, band].reshape(60, 50))}).to_netcdf(f"{band}.nc")
    stack = xr.concat([xr.load_dataarray(f"{band}.nc") for band in range(4)], "band")
    assert stack.encoding["source"].endswith("0.nc")
    summary = dc.cluster(stack, "out.zarr", **KMEANS).summary
    assert (summary["input"], summary["command"]) == ("<DataArray>", None)


@pytest.mark.parametrize(
    "arguments",
    [
        ["http://user:my S3CRET@127.0.0.1:1/a.csv"],
        ["--workers=http://user:my S3CRET@127.0.0.1:1/a.csv"],
        ["--scheduler", "tcp://user:S3CRET@127.0.0.1:1"],
    ],
)
def test_usage_errors_omit_passwords(arguments, capsys):
    write_zarr("in.zarr", ROWS)
    assert run(["cluster", "in.zarr", "out.zarr", *arguments]) == 2
    message = capsys.readouterr().err
    assert "Error" in message and "S3CRET" not in message
