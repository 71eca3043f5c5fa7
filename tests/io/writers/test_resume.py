"""An interrupted job resumes, never mixes two runs, and locks its output."""

import errno
import os
import shutil

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr

import daskclust as dc
from daskclust.io.directory import Directory
from daskclust.io.writers import lock
from daskclust.io.writers.group import STAGING_NAME
from daskclust.io.writers.result import Result
from daskclust.io.writers.staging import Staging
from tests.data import generate_base, is_same_partition, write_zarr
from tests.io.writers import killed_jobs
from tests.io.writers.common import (
    StageRecorder,
    read_files,
    read_labels,
    record_writes,
    run_job,
    start_process,
)

EXACT_KEYS = ("cluster_sizes", "inertia", "skipped_rows", "noise_rows", "rows")


def run_interrupted(patch, source, output, **settings):
    written = record_writes(patch, fail_at=7)
    with pytest.raises(dc.RunError, match="interrupted"):
        run_job(source, output, **settings)
    patch.undo()
    return written


def test_a_half_written_result_does_not_open(points, output_path, patch):
    run_interrupted(patch, points, output_path)
    for opener in (zarr.open_group, zarr.open_array):
        for path in (output_path, output_path / "labels"):
            with pytest.raises(FileNotFoundError):
                opener(path, mode="r")
    with pytest.raises(dc.InputError, match="unfinished"):
        dc.load(output_path)


def test_a_rerun_skips_the_fit_and_the_finished_blocks(points, output_path, tmp_path, patch):
    uninterrupted = run_job(points, tmp_path / "uninterrupted.zarr", distances=True)
    before = run_interrupted(patch, points, output_path, distances=True)
    after, stages = record_writes(patch), StageRecorder()
    summary = run_job(points, output_path, distances=True, listener=stages)
    assert sorted(before + after) == list(range(12)) and len(after) <= 6
    assert stages.names == ["label"]
    assert summary["resumed"] and not uninterrupted["resumed"]
    assert [summary[key] for key in EXACT_KEYS] == [uninterrupted[key] for key in EXACT_KEYS]
    actual, expected = read_files(output_path), read_files(tmp_path / "uninterrupted.zarr")
    assert {name for name in actual | expected if actual[name] != expected[name]} == {"zarr.json"}


def test_other_options_are_named_and_nothing_is_mixed(points, output_path, patch):
    run_interrupted(patch, points, output_path)
    with pytest.raises(dc.InputError, match=r"n_clusters was 3 and is 2.*--overwrite"):
        run_job(points, output_path, n_clusters=2)
    with pytest.raises(dc.InputError, match="distances was False and is True"):
        run_job(points, output_path, distances=True)
    written = record_writes(patch)
    assert not run_job(points, output_path, n_clusters=2, overwrite=True)["resumed"]
    assert len(written) == 12 and set(read_labels(output_path)) == {0, 1}


def test_a_changed_input_is_named(points, output_path, patch):
    run_interrupted(patch, points, output_path)
    zarr.open_array(points, mode="r+")[0] = 5
    with pytest.raises(dc.InputError, match="the input changed"):
        run_job(points, output_path)


def test_rows_in_memory_resume_only_if_they_are_equal(output_path, patch):
    rows = generate_base(30_000)[0]
    run_interrupted(patch, rows, output_path)
    changed = rows.copy()
    changed[-1, -1] += 1
    with pytest.raises(dc.InputError, match="the input changed"):
        run_job(changed, output_path)
    assert run_job(rows.copy(), output_path)["resumed"]


def test_an_input_that_cannot_be_identified_restarts(output_path, patch):
    rows, truth = generate_base()
    run_interrupted(patch, da.from_array(rows, chunks=(250, 4)), output_path)
    assert not output_path.exists()
    assert not run_job(da.from_array(rows[::-1], chunks=(250, 4)), output_path)["resumed"]
    assert is_same_partition(read_labels(output_path), truth[::-1])


def test_a_killed_run_without_an_identity_is_not_resumed_for_another_input(
    points, output_path, tmp_path
):
    snapshot = tmp_path / "killed.zarr"

    class SnapshotListener(StageRecorder):
        def labelled(self, totals):
            shutil.copytree(output_path, snapshot)  # the files that a kill would leave

    rows, truth = generate_base()
    other_rows = da.from_array(rows[::-1], chunks=(250, 4))
    run_job(other_rows, output_path, n_clusters=2, listener=SnapshotListener())
    assert not run_job(points, snapshot)["resumed"]
    assert is_same_partition(read_labels(snapshot), truth)


def test_a_failed_fit_leaves_nothing(points, output_path):
    with pytest.raises(dc.InputError):
        run_job(points, output_path, n_clusters=5000)
    assert not output_path.exists()


def test_a_repaired_input_is_not_rejected_as_changed(points, output_path):
    model = dc.KMeans(3).fit(generate_base()[0])
    chunk = points / "c" / "11" / "0"
    content = chunk.read_bytes()
    chunk.write_bytes(content[:100])
    with pytest.raises(dc.InputError, match="corrupt"):
        dc.predict(model, points, output_path)
    chunk.write_bytes(content)
    dc.predict(model, points, output_path)
    assert np.array_equal(read_labels(output_path), model.labels_)


@pytest.mark.parametrize(
    "pattern", ["labels/c/*", "receipts/*", "cluster_centers/c/0/0", "state.json"]
)
def test_files_truncated_by_a_power_failure_are_rewritten(points, output_path, patch, pattern):
    run_interrupted(patch, points, output_path)
    next((output_path / STAGING_NAME).rglob(pattern)).write_bytes(b"")
    assert run_job(points, output_path)["cluster_sizes"] == [1000] * 3
    assert is_same_partition(read_labels(output_path), generate_base()[1])


@pytest.mark.parametrize("name", ["out.zarr", "out.csv"])
def test_a_full_disk_is_reported_and_resumable(points, tmp_path, patch, name):
    replace = os.replace

    def replace_or_fail(source, target):
        if str(target).endswith("labels/c/7"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    patch.setattr(os, "replace", replace_or_fail)
    with pytest.raises(dc.RunError, match=f"no space left to write .*{name}"):
        run_job(points, tmp_path / name)
    patch.undo()
    assert run_job(points, tmp_path / name)["resumed"]


@pytest.mark.parametrize("storage", ["disk", "s3"])
def test_a_live_run_holds_the_lock_and_a_killed_one_does_not(
    points, output_path, request, patch, storage
):
    output = f"{request.getfixturevalue('s3')}/out.zarr" if storage == "s3" else output_path
    with start_process("blocked_job", points, output) as first:
        try:
            assert first.stdout.readline() == "waiting\n"
            for overwrite in (False, True):
                with pytest.raises(dc.InputError, match="Another run is writing"):
                    run_job(points, output, overwrite=overwrite)
        finally:
            first.kill()
    written = record_writes(patch)
    patch.setattr(lock, "HEARTBEAT_SECONDS", 0.05)
    assert run_job(points, output)["resumed"]
    assert 5 in written and len(written) < 12
    assert is_same_partition(read_labels(output), generate_base()[1])


@pytest.mark.parametrize(("name", "stride"), [("out.zarr", 7), ("out.csv", 11)])
def test_a_kill_at_any_moment_of_an_overwrite_loses_nothing(tmp_path, name, stride):
    source = write_zarr(tmp_path / "points.zarr", generate_base(100)[0], chunks=100)
    (tmp_path / "start").mkdir()
    run_job(source, tmp_path / "start" / name, n_clusters=2, distances=True)
    read = (lambda path: path.read_bytes()) if name.endswith(".csv") else read_label_bytes
    with start_process("killed_jobs", source, tmp_path, name, stride) as driver:
        steps = int(driver.stdout.read())
    assert steps > 30
    old, new = read(tmp_path / "start" / name), read(tmp_path / "uninterrupted" / name)
    expected_files = set(read_files(tmp_path / "uninterrupted"))
    observed = []
    for directory in (tmp_path / str(step) for step in range(0, steps, stride)):
        observed.append(read(directory / name))
        assert observed[-1] in (old, new, None)
        summary = killed_jobs.run_overwrite(source, directory, name)
        assert summary["resumed"] or observed[-1] is not None
        assert read(directory / name) == new
        assert set(read_files(directory)) == expected_files
        assert dc.load(directory / "model.zarr").n_clusters_ == 3
    assert observed == sorted(observed, key=[old, None, new].index) and observed[0] == old


def read_label_bytes(path):
    """Return the labels as bytes, or None during a swap."""
    if not (path / "zarr.json").exists():
        return None
    return Result(path).labels[...].tobytes()


def test_an_input_on_an_object_store_resumes_until_it_changes(points, output_path, s3, patch):
    bucket = Directory.from_location(f"{s3}/points.zarr")
    for name, content in read_files(points).items():
        bucket.put(name, content)
    run_interrupted(patch, bucket.url, output_path)
    bucket.put("c/0/0", bucket.get("c/1/0"))
    with pytest.raises(dc.InputError, match="the input changed"):
        run_job(bucket.url, output_path)
    run_interrupted(patch, bucket.url, output_path, overwrite=True)
    assert run_job(bucket.url, output_path)["resumed"]


def test_a_table_resumes_with_its_ids_model_and_report(tmp_path, patch):
    rows, truth = generate_base(20_000)
    table = pd.DataFrame(rows.round(2), columns=list("abcd"))
    table.insert(0, "name", [f"row {index}" for index in range(len(rows))])
    table.to_csv(tmp_path / "in.csv", index=False)
    artifacts = {"model": tmp_path / "model.zarr", "report": tmp_path / "report.html"}
    patch.setattr(Staging, "publish", wrap_with_interrupt(Staging.publish))
    with pytest.raises(KeyboardInterrupt):
        run_job(tmp_path / "in.csv", tmp_path / "out.parquet", **artifacts)
    assert all(path.exists() for path in artifacts.values())
    assert not (tmp_path / "out.parquet").exists()
    written = record_writes(patch)
    assert run_job(tmp_path / "in.csv", tmp_path / "out.parquet", **artifacts)["resumed"]
    labelled = pd.read_parquet(tmp_path / "out.parquet")
    assert written == [] and list(labelled.name) == list(table.name)
    assert is_same_partition(labelled.label, truth)


def wrap_with_interrupt(publish):
    def publish_or_interrupt(staging, *args):
        if str(staging.target).endswith(".parquet"):
            raise KeyboardInterrupt
        publish(staging, *args)

    return publish_or_interrupt


@pytest.mark.parametrize("name", ["in.zarr", "in.parquet"])
def test_an_input_that_changes_during_the_run_is_not_published(tmp_path, output_path, name):
    rows, path = generate_base()[0], tmp_path / name

    def write_input(rows):
        if name == "in.zarr":
            zarr.create_array(path, data=rows, overwrite=True)
        else:
            pd.DataFrame(rows, columns=list("abcd")).to_parquet(path)

    class InputRewriter(StageRecorder):
        def stage(self, name, count):
            if name == "label":
                write_input(rows[::-1])

    write_input(rows)
    with pytest.raises(dc.InputError, match="changed while it was read"):
        run_job(path, output_path, listener=InputRewriter())
    assert not (output_path / "zarr.json").exists()
    assert not run_job(path, output_path)["resumed"]
