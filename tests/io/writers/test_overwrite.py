"""Only what daskclust wrote is ever replaced, and only on request."""

import os

import numpy as np
import pandas as pd
import pytest
import zarr

import daskclust as dc
from daskclust.io.directory import Directory
from tests.data import generate_base, write_zarr
from tests.io.writers.common import StageRecorder, read_files, read_labels, record_writes, run_job


@pytest.mark.parametrize("name", ["out.zarr", "out.csv", "out.parquet"])
def test_a_finished_output_needs_overwrite(points, tmp_path, name):
    run_job(points, tmp_path / name)
    before = read_files(tmp_path)
    with pytest.raises(dc.InputError, match="--overwrite"):
        run_job(points, tmp_path / name)
    assert read_files(tmp_path) == before
    assert run_job(points, tmp_path / name, n_clusters=2, overwrite=True)["n_clusters"] == 2
    assert read_files(tmp_path) != before
    assert set(os.listdir(tmp_path)) - {".out.csv.daskclust"} == {name, "points.zarr"}


def test_csv_ownership_follows_the_commit_record_and_not_the_columns(points, tmp_path):
    path = tmp_path / "out.csv"
    run_job(points, path)
    written = path.read_bytes()
    for foreign in (b'"x","label"\n1.5,2\n', written + b"7\n"):  # as R writes it, and edited
        path.write_bytes(foreign)
        with pytest.raises(dc.InputError, match="daskclust did not write"):
            run_job(points, path, overwrite=True)
        assert path.read_bytes() == foreign


@pytest.mark.parametrize("name", ["out.tsv", "out.csv.gz", "out.npy", "out.tif"])
def test_an_unsupported_extension_is_rejected(points, tmp_path, name):
    with pytest.raises(dc.InputError, match=r"\.zarr, \.parquet or \.csv"):
        run_job(points, tmp_path / name)


@pytest.mark.parametrize(
    "name", ["notes", "notes/a.txt", "other.zarr", "mine.csv", "mine.parquet", "parts.parquet"]
)
def test_foreign_files_are_never_replaced(points, tmp_path, name):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text("keep")
    zarr.open_group(tmp_path / "other.zarr").create_array("labels", data=np.arange(3))
    table = pd.DataFrame({"x": [1.5], "label": [1]})
    table.to_csv(tmp_path / "mine.csv", index=False)
    table.to_parquet(tmp_path / "mine.parquet")
    table.to_parquet(tmp_path / "parts.parquet", partition_cols=["label"])
    before = read_files(tmp_path)
    with pytest.raises(dc.InputError, match="daskclust did not write"):
        run_job(points, tmp_path / name, overwrite=True)
    assert read_files(tmp_path) == before


def test_an_empty_directory_is_used(points, output_path):
    output_path.mkdir()
    run_job(points, output_path)
    assert len(read_labels(output_path)) == 3000


def test_the_users_files_inside_a_result_survive(points, output_path):
    run_job(points, output_path, distances=True)
    for name in ("notes.txt", "labels/notes.txt", "distances/c/notes.txt"):
        (output_path / name).write_text("keep")
    write_zarr(output_path / "truth", np.arange(5))
    foreign = {
        k: v for k, v in read_files(output_path).items() if "notes" in k or k.startswith("truth")
    }
    run_job(points, output_path, n_clusters=2, overwrite=True)
    assert foreign.items() <= read_files(output_path).items()
    assert os.listdir(output_path / "distances" / "c") == ["notes.txt"]
    assert set(read_labels(output_path)) == {0, 1}


def test_a_conflicting_user_array_is_rejected(points, output_path):
    run_job(points, output_path)
    write_zarr(output_path / "distances", np.arange(5))
    before = read_files(output_path)
    with pytest.raises(dc.InputError, match=r"distances/.* did not write"):
        run_job(points, output_path, distances=True, overwrite=True)
    assert read_files(output_path) == before


def test_a_link_inside_a_result_is_not_followed(points, output_path, tmp_path):
    run_job(points, output_path)
    (output_path / "labels").rename(tmp_path / "moved")
    (output_path / "labels").symlink_to(tmp_path / "moved")
    before = read_files(tmp_path / "moved")
    with pytest.raises(dc.InputError, match="did not write"):
        run_job(points, output_path, n_clusters=2, overwrite=True)
    assert read_files(tmp_path / "moved") == before


def test_the_old_result_stays_until_the_new_one_is_complete(points, output_path, patch):
    run_job(points, output_path)
    old = read_labels(output_path)
    record_writes(patch, fail_at=7)
    with pytest.raises(dc.RunError):
        run_job(points, output_path, n_clusters=2, overwrite=True)
    assert np.array_equal(read_labels(output_path), old)
    patch.undo()
    assert run_job(points, output_path, n_clusters=2, overwrite=True)["resumed"]


def test_a_result_of_another_rank_is_replaced(points, output_path):
    run_job(points, output_path)
    run_job(generate_base()[0].reshape(50, 60, 4), output_path, overwrite=True)
    assert read_labels(output_path).shape == (50, 60)
    run_job(points, output_path, overwrite=True)
    assert read_labels(output_path).shape == (3000,)


@pytest.mark.parametrize("failing_call", [1, 3, 4, 5])
def test_a_swap_on_an_object_store_is_completed_by_the_rerun(points, s3, patch, failing_call):
    output = f"{s3}/out[1].zarr"
    small = write_zarr(points.with_name("small.zarr"), generate_base(10)[0])
    run_job(small, output, n_clusters=2, distances=True)
    calls = []

    def wrap_with_failure(method):
        def call_or_fail(directory, names, *rest):
            if rest or directory.url == output:
                calls.append(names)
                if len(calls) == failing_call:
                    method(directory, names[: len(names) // 2], *rest)
                    raise ConnectionError("lost")
            method(directory, names, *rest)

        return call_or_fail

    patch.setattr(Directory, "move", wrap_with_failure(Directory.move))
    patch.setattr(Directory, "remove", wrap_with_failure(Directory.remove))
    with pytest.raises(dc.RunError, match="lost"):
        run_job(small, output, overwrite=True)
    patch.undo()
    assert (Directory(output) / "zarr.json").is_file() == (failing_call == 1)
    stages = StageRecorder()
    assert run_job(small, output, overwrite=True, listener=stages)["cluster_sizes"] == [10] * 3
    assert stages.names == [] and set(read_labels(output)) == {0, 1, 2}
    expected_names = ["cluster_model", "cluster_sample", "labels", "zarr.json"]
    assert Directory(output).list_names() == expected_names


@pytest.mark.parametrize("output", ["points.zarr", "points.zarr/out", "link", "link/out", "."])
@pytest.mark.parametrize("is_object", [False, True])
def test_the_input_is_never_written(points, tmp_path, output, is_object):
    (tmp_path / "link").symlink_to(points)
    before = read_files(points)
    source = zarr.open_array(points, mode="r") if is_object else points
    with pytest.raises(dc.InputError, match="inside the other"):
        run_job(source, tmp_path / output, overwrite=True)
    assert read_files(points) == before


def test_an_output_that_the_input_pattern_would_match_is_rejected(tmp_path):
    with pytest.raises(dc.InputError, match="inside the other"):
        run_job(tmp_path / "*.parquet", tmp_path / "out.parquet")


def test_a_result_is_not_replaced_while_it_is_read(points, output_path):
    run_job(points, output_path)
    with pytest.raises(dc.InputError, match="inside the other"):
        run_job(output_path / "cluster_sample" / "rows", output_path, overwrite=True)
    with pytest.raises(dc.InputError, match="inside the other"):
        dc.predict(output_path, points, output_path, overwrite=True)


@pytest.mark.parametrize("artifact", ["model", "report"])
@pytest.mark.parametrize("path", ["mine.txt", "mine.txt/below", "out.zarr"])
def test_an_invalid_artifact_path_is_rejected_before_any_pass(
    points, output_path, tmp_path, artifact, path
):
    (tmp_path / "mine.txt").write_text("keep")
    stages = StageRecorder()
    with pytest.raises(dc.InputError):
        run_job(points, output_path, overwrite=True, listener=stages, **{artifact: tmp_path / path})
    assert stages.names == [] and not output_path.exists()
    assert (tmp_path / "mine.txt").read_text() == "keep"
