"""A mask leaves out rows, whatever its container and chunks, and must match the input's grid."""

import shlex

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.api.identity import compute_identity
from daskclust.cli import run
from daskclust.core.errors import ClusterWarning, InputError
from daskclust.pipeline.weights import open_weights
from tests.data import generate_base, write_zarr
from tests.io.readers.reading import open_data
from tests.io.writers.common import record_writes

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

ROWS = np.abs(generate_base(400)[0])
MASK = np.random.default_rng(0).random(len(ROWS)) < 0.7
OPTIONS = {"n_clusters": 3, "sample_size": 300, "feature_transform": "log1p"}
INVALID_ROWS = np.where(MASK[:, None], ROWS, -5)  # log1p would reject the masked rows
FRAME = pd.DataFrame(INVALID_ROWS, pd.RangeIndex(5, 1205, name="key"), list("abcd"))
GRID = {"time": np.array(["2024-01", "2024-02"], "M8[ns]"), "y": np.arange(20) / 3, "x": range(30)}
CUBE = xr.DataArray(ROWS.reshape(2, 20, 30, 4), GRID, (*GRID, "band"), name="v")
CLEAR = CUBE[0, ..., 0].drop_vars("time").copy(data=MASK[:600].reshape(20, 30))


def save_npy(path, values):
    np.save(path, values)
    return path


def save_table(path, values):
    pd.DataFrame({"keep": values}).to_csv(path, index=False)
    return path


MASK_FORMATS = {
    "list": lambda _: MASK.tolist(),
    "floats": lambda _: np.where(MASK, -2.5, np.nan),
    "column": lambda _: MASK[:, None],
    "series": lambda _: pd.Series(MASK, dtype="boolean").where(MASK),
    "dask": lambda _: da.from_array(MASK, 170),
    "dask series": lambda _: dd.from_pandas(pd.Series(MASK), 5),
    "npy": lambda directory: save_npy(directory / "mask.npy", MASK),
    "zarr": lambda directory: write_zarr(directory / "mask.zarr", MASK.astype("u1"), 70),
    "csv": lambda directory: save_table(directory / "mask.csv", MASK),
}


@pytest.fixture(scope="module")
def expected():
    return dc.KMeans(**OPTIONS).fit(np.where(MASK[:, None], ROWS, np.nan)).labels_


@pytest.mark.parametrize("create_mask", MASK_FORMATS.values(), ids=MASK_FORMATS)
def test_masked_rows_count_as_empty(create_mask, expected, tmp_path):
    mask, stored = create_mask(tmp_path), write_zarr(tmp_path / "rows.zarr", INVALID_ROWS)
    for data in (INVALID_ROWS, stored, da.from_array(INVALID_ROWS, (500, 3))):
        estimator = dc.KMeans(**OPTIONS, mask=mask).fit(data)
        assert_array_equal(estimator.labels_, expected)
        assert estimator.cluster_sizes_.sum() == MASK.sum()
    assert estimator.labels_.chunks == ((500, 500, 200),)


def test_a_dask_frame_keeps_its_index_and_other_columns(expected, tmp_path):
    frame = dd.from_pandas(FRAME, 4)
    estimator = dc.FuzzyCMeans(3, mask=frame["a"] >= 0).fit(frame)
    memberships = estimator.predict_proba(frame).compute()
    assert_array_equal(memberships.index, FRAME.index)
    assert_array_equal(memberships.notna().all(axis=1), MASK)
    labels = dc.KMeans(**OPTIONS).fit_predict(frame, mask=MASK)
    assert_array_equal(frame.assign(label=labels).compute()["label"], expected)
    dc.cluster(frame, tmp_path / "labels.csv", method="kmeans", mask=MASK, **OPTIONS)
    assert_array_equal(pd.read_csv(tmp_path / "labels.csv"), np.c_[FRAME.index, expected])


@pytest.mark.parametrize("is_column", [False, True])
def test_labels_are_assigned_to_a_dask_frame_whose_index_repeats(is_column, expected, tmp_path):
    padded = FRAME.assign(**{f"note{index}": "text" for index in range(12)})  # so reads are fused
    for index, start in enumerate([0, 200, 400, 1200, 600, 800, 1000]):  # one file is empty
        padded[start : start + 200].to_parquet(tmp_path / f"{index}.parquet", index=False)
    frame = dd.read_parquet(tmp_path)
    mask = frame["a"] >= 0 if is_column else da.from_array(MASK, 170)
    with pytest.warns(ClusterWarning, match="left out"):
        estimator = dc.KMeans(**OPTIONS, mask=mask).fit(frame)
    for labels in (estimator.labels_, estimator.predict(frame)):
        assert_array_equal(labels.compute(), expected)
        assert_array_equal(frame.assign(label=labels).compute()["label"], expected)


def test_a_mask_skips_the_empty_partitions_of_a_dask_frame():
    estimator, frame = dc.KMeans(3).fit(FRAME), dd.from_pandas(FRAME, 6)
    keys = [405, 805, 806, 807]
    frame = frame.map_partitions(lambda part: part[part.index.isin(keys)])
    labels = estimator.predict(frame, mask=[True, False, True, False]).compute()
    assert labels.index[labels == -2].tolist() == keys[1::2]


def test_only_a_column_masks_a_prediction_whose_row_order_varies():
    estimator = dc.KMeans(3).fit(FRAME)
    frame = dd.from_pandas(FRAME, 3).map_partitions(lambda part: part.sample(frac=1))
    result = frame.assign(label=estimator.predict(frame, mask=frame["a"] >= 0)).compute()
    assert_array_equal(result["label"] == -2, result["a"] < 0)
    with pytest.raises(InputError, match="mask cannot be matched"):
        estimator.predict(frame, mask=MASK)


def test_the_mask_of_an_estimator_is_not_applied_to_another_index():
    train, test = FRAME[:600], FRAME[600:]
    estimator = dc.KMeans(3, mask=train["a"] >= 0).fit(train)
    with pytest.warns(ClusterWarning, match="not applied"):
        assert estimator.predict(test).min() == 0


def test_an_axis_of_length_one_broadcasts_as_in_numpy():
    mask = MASK[:100].reshape(10, 1, 10)
    labels = dc.KMeans(3, mask=mask).fit(ROWS[:1000].reshape(10, 10, 10, 4)).labels_
    assert_array_equal(labels != -2, np.broadcast_to(mask, labels.shape))


def test_a_scalar_weight_is_not_expanded(tmp_path):
    stored = zarr.create_array(tmp_path / "rows.zarr", shape=(10**12, 2), dtype="f4")
    weights = open_weights(2.0, open_data(stored))
    assert weights.read((slice(5, 8),), ()).take(3).tolist() == [2, 2, 2]


@pytest.mark.parametrize("name", ["labels.zarr", "labels.parquet"])
def test_a_job_resumes_only_with_the_same_mask_and_nodata(name, expected, tmp_path):
    stored, output = write_zarr(tmp_path / "rows.zarr", INVALID_ROWS, 100), tmp_path / name
    mask = save_npy(tmp_path / "mask.npy", MASK)
    options = {"method": "kmeans", "mask": mask, "nodata": -9999, **OPTIONS}
    with pytest.MonkeyPatch.context() as patch:
        record_writes(patch, fail_at=5)
        with pytest.raises(dc.RunError, match="interrupted"):
            dc.cluster(stored, output, **options)
    for option, value in (("nodata", -1), ("mask", None), ("mask", MASK)):
        with pytest.raises(InputError, match=f"differs.*{option}"):
            dc.cluster(stored, output, **options | {option: value})
    original = mask.rename(tmp_path / "original.npy")
    save_npy(mask, ~MASK)
    with pytest.raises(InputError, match="the input or its mask changed"):
        dc.cluster(stored, output, **options)
    original.replace(mask)
    summary = dc.cluster(stored, output, **options).summary
    assert summary["resumed"]
    assert summary["cluster_sizes"] == np.bincount(expected[MASK]).tolist()


def test_on_a_cluster(expected, tmp_path):
    stored = write_zarr(tmp_path / "rows.zarr", INVALID_ROWS)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **addresses) as cluster, Client(cluster):
        for mask in (MASK, da.from_array(MASK, 170).persist(), MASK_FORMATS["csv"](tmp_path)):
            for data in (stored, INVALID_ROWS):
                assert_array_equal(dc.KMeans(**OPTIONS, mask=mask).fit(data).labels_, expected)
        frame = dd.from_pandas(FRAME, 3)
        assert_array_equal(dc.KMeans(**OPTIONS, mask=MASK).fit(frame).labels_.compute(), expected)


def test_a_spatial_mask_broadcasts_over_time(tmp_path):
    xr.Dataset({"v": CUBE.chunk(7), "clear": CLEAR.T.chunk(11)}).to_zarr(
        path := tmp_path / "a.zarr"
    )
    packed = CLEAR.assign_attrs(add_offset=1.0).expand_dims(band=[1])
    for mask in (CLEAR.values, CLEAR.T.chunk(9), packed, path / "clear"):
        for data in (CUBE, path):
            labels = dc.KMeans(3, sample_size=300, mask=mask).fit(data).labels_
            assert_array_equal(labels != -2, [CLEAR, CLEAR])


def test_another_grid_is_an_error(tmp_path):
    xr.Dataset({"a": CLEAR[::-1], "b": CLEAR[::-1]}).to_zarr(path := tmp_path / "masks.zarr")
    for mask, message in (
        (CLEAR.values.T, r"shape \(30, 20\)"),
        (CLEAR.values[0], "shape"),
        (CLEAR.rename(x="column"), "shape"),
        ([True], "shape"),
        (False, "mask"),
        (CLEAR[::-1], "coordinate 'y'"),
        (path / "a", "coordinate 'y'"),
        (path, "GROUP.zarr/NAME"),
        (tmp_path / "absent.npy", "mask.*absent"),
        (CLEAR.expand_dims(time=GRID["time"][::-1]), "coordinate 'time'"),
    ):
        with pytest.raises(InputError, match=message):
            open_data(CUBE, mask=mask)
    open_data(CUBE, mask=CLEAR.assign_coords(y=CLEAR.y.astype("f4")))
    with pytest.raises(InputError, match="index of mask"):
        open_data(FRAME, mask=(FRAME["a"] > 0)[::-1])


def test_the_mask_of_an_estimator_applies_to_its_own_grid(tmp_path):
    estimator = dc.KMeans(3, mask=CLEAR).fit(CUBE)
    assert_array_equal(estimator.predict(CUBE), estimator.labels_)
    assert_array_equal(estimator.distances(CUBE).notnull(), [CLEAR, CLEAR])
    assert estimator.score(CUBE) == pytest.approx(-estimator.inertia_)
    assert_array_equal(estimator.predict(CUBE, mask=~CLEAR) == -2, [CLEAR, CLEAR])
    assert estimator.predict(CUBE, mask=True).min() == estimator.predict(ROWS).min() == 0
    with pytest.warns(ClusterWarning, match="not applied"):
        assert estimator.predict(CUBE.assign_coords(x=CUBE.x + 30)).min() == 0
    estimator.save(tmp_path / "model")
    assert dc.load(tmp_path / "model").predict(CUBE).min() == 0


def test_a_mask_is_part_of_the_identity_and_of_the_paths_of_a_job(tmp_path):
    stored = write_zarr(tmp_path / "rows.zarr", ROWS)
    masks = [None, MASK, ~MASK, MASK.copy()]
    assert len({compute_identity(open_data(stored, mask=mask)) for mask in masks}) == 3
    assert compute_identity(open_data(stored, mask=da.from_array(MASK))) is None
    path = write_zarr(tmp_path / "mask.zarr", MASK)
    with pytest.raises(InputError, match="the mask"):
        dc.cluster(stored, path, mask=path, overwrite=True)
    summary = dc.cluster(stored, tmp_path / "a.zarr", method="kmeans", mask=MASK).summary
    assert (summary["selection"]["mask"], summary["command"]) == ("<ndarray>", None)


@pytest.mark.parametrize("method", ["kmeans", "auto"])
def test_the_printed_command_repeats_a_job(method, tmp_path):
    cube = CUBE.assign_coords(band=["a", "b,c", "d", "e"]).astype("f4").copy()
    cube[0, ::3, :, 0] = -3.4028235e38
    cube[..., 3] = cube[..., 3] > 1
    cube.to_zarr(path := tmp_path / "cube.zarr")
    summary = dc.cluster(
        path,
        tmp_path / "first.zarr",
        method=method,
        feature_dim=(-1, "time"),
        exclude_columns=["b,c"],
        categorical_columns=["e"],
        nodata=-3.4028235e38,
        mask=save_npy(tmp_path / "my mask.npy", CLEAR.values),
        feature_transform="arcsinh:2.5",
        missing_policy="impute",
        pca=3,
    ).summary
    assert summary["skipped_rows"] == (~CLEAR).sum()
    second = str(tmp_path / "second.zarr")
    assert run([second if x == "OUTPUT" else x for x in shlex.split(summary["command"])[1:]]) == 0
    labels = [zarr.open_array(tmp_path / f"{x}.zarr/labels")[:] for x in ("first", "second")]
    assert_array_equal(*labels)
