"""Saved models: they predict the same labels, and a corrupt one raises InputError."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import daskclust as dc
from daskclust.io.writers.model import load_model, save_model
from daskclust.io.writers.result import Result
from daskclust.methods import METHOD_NAMES
from tests.data import generate_base, write_zarr
from tests.io.writers.common import read_files, read_labels, run_job, update_manifest

VERSION_1 = Path(__file__).parents[2] / "stored" / "version-1.zarr"
# The input of that result: three groups of four rows, three duplicates, and a row with NaN.
STORED_ROWS = np.array([[x + 0.5 * step, 2 * x] for x in (0, 10, 30) for step in range(4)])
STORED_ROWS = np.vstack([STORED_ROWS, STORED_ROWS[:2], STORED_ROWS[4:5], [[np.nan, 0]]])
STORED_LABELS = [0] * 4 + [1] * 4 + [2] * 4 + [0, 0, 1, -2]

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.sampled_from([-1, 0, 1, 2, 10**9, 10**30, 0.5, 1e308, "", "..", "/", "int8", "points"])
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.fixture
def copy_store(tmp_path):
    def create_copy():
        shutil.rmtree(tmp_path / "copy.zarr", ignore_errors=True)
        return shutil.copytree(VERSION_1, tmp_path / "copy.zarr")

    return create_copy


def test_a_result_of_format_version_1_still_reads():
    result = Result(VERSION_1)
    assert result.labels[...].tolist() == STORED_LABELS
    assert result.summary["cluster_sizes"] == [6, 5, 4]
    assert np.array_equal(result.sample.rows, STORED_ROWS[:-1])
    assert dc.load(VERSION_1).predict(STORED_ROWS).tolist() == STORED_LABELS


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_every_method_predicts_the_same_labels_after_loading(tmp_path, output_path, method):
    rows = generate_base(100)[0]
    dc.cluster(rows, output_path, method=method, scale="standard", model=tmp_path / "model.zarr")
    for path in (output_path, tmp_path / "model.zarr"):
        loaded = dc.load(path)
        assert loaded._method.name == method and loaded.scale == "standard"
        assert np.array_equal(loaded.predict(rows), read_labels(output_path))
    dc.predict(output_path, rows, tmp_path / "again.zarr")
    assert np.array_equal(read_labels(tmp_path / "again.zarr"), read_labels(output_path))


def test_a_model_needs_neither_its_process_nor_its_data(points, tmp_path):
    fitted = dc.KMeans(3, sample_size=300).fit(points)
    np.save(tmp_path / "labels.npy", np.asarray(fitted.labels_))
    np.save(tmp_path / "rows.npy", generate_base()[0])
    fitted.save(tmp_path / "model.zarr")
    shutil.rmtree(points)
    code = (
        "import daskclust as dc, numpy as np; "
        "assert (dc.load('model.zarr').predict(np.load('rows.npy')) == np.load('labels.npy')).all()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    large_input = write_zarr(tmp_path / "many.zarr", generate_base(30_000)[0], chunks=30_000)
    dc.KMeans(3, sample_size=300).fit(large_input).save(tmp_path / "larger.zarr")
    small, large = (
        sum(map(len, read_files(tmp_path / name).values()))
        for name in ("model.zarr", "larger.zarr")
    )
    assert large < 1.05 * small


def test_every_value_type_survives_a_round_trip(tmp_path):
    model = load_model(VERSION_1)
    arrays = {"none": np.empty((0, 2)), "one": np.array(2.5), "flags": np.array([True, False])}
    fit = replace(model.fit, arrays=arrays, info={"radius": np.inf, "steps": np.int64(3)})
    save_model(replace(model, fit=fit, feature_names=("a/b", "ü")), tmp_path / "model.zarr")
    loaded = load_model(tmp_path / "model.zarr")
    np.testing.assert_equal(loaded.fit.arrays, arrays)
    assert loaded.fit.info == {"radius": np.inf, "steps": 3}
    assert loaded.feature_names == ("a/b", "ü")


def test_predict_finds_columns_by_name_and_rejects_others(tmp_path, output_path):
    table = pd.DataFrame(generate_base(50)[0], columns=list("abcd"))
    run_job(table, output_path)
    dc.predict(output_path, table[list("dcba")].assign(more=1.0), tmp_path / "new.zarr")
    assert np.array_equal(read_labels(tmp_path / "new.zarr"), read_labels(output_path))
    for invalid in (table.rename(columns={"a": "z"}), generate_base(50)[0][:, :3]):
        with pytest.raises(dc.InputError):
            dc.predict(output_path, invalid, tmp_path / "wrong.zarr")
    with pytest.raises(dc.InputError, match="fitted"):
        dc.predict(dc.KMeans(), table, tmp_path / "wrong.zarr")
    assert not (tmp_path / "wrong.zarr").exists()


def test_loading_a_non_model_names_the_cause(points, tmp_path):
    dc.sample(points, 10, output=tmp_path / "sample.zarr")
    (tmp_path / "model.pkl").write_bytes(b"\x80")
    causes = {
        "nothing": "does not exist",
        "points.zarr": "is not a model",
        "model.pkl": "is not a model",
        "sample.zarr": "holds a sample",
    }
    for name, cause in causes.items():
        with pytest.raises(dc.InputError, match=cause):
            dc.load(tmp_path / name)


def test_a_newer_format_is_neither_read_nor_replaced(copy_store):
    store = copy_store()
    update_manifest(store, lambda manifest: manifest.update(format_version=3))
    with pytest.raises(dc.InputError, match=r"version 3.*Upgrade"):
        dc.load(store)
    with pytest.raises(dc.InputError, match="cannot be replaced"):
        run_job(STORED_ROWS, store, overwrite=True)


@pytest.mark.parametrize("shape", [[10**12, 2], [3, 2]])
def test_an_oversized_array_is_rejected_before_it_is_read(copy_store, shape):
    store, name, huge = copy_store(), "cluster_model/cluster_centers", [10**12, 2]
    metadata = json.loads((store / name / "zarr.json").read_text())
    metadata["shape"], metadata["chunk_grid"]["configuration"]["chunk_shape"] = shape, huge
    (store / name / "zarr.json").write_text(json.dumps(metadata))
    update_manifest(
        store, lambda manifest: manifest["arrays"][name].update(shape=shape, chunks=huge)
    )
    with pytest.raises(dc.InputError, match="limit"):
        dc.load(store)


def test_arrays_that_a_kernel_would_overrun_are_rejected(tmp_path, output_path):
    dc.cluster(generate_base(100)[0], output_path, method="tree", n_clusters=3)
    model = load_model(output_path)
    labels = model.fit.arrays["point_labels"]
    for invalid in (labels + 3, labels[:-1], labels.astype(float)):
        fit = replace(model.fit, arrays={**model.fit.arrays, "point_labels": invalid})
        save_model(replace(model, fit=fit), tmp_path / "model.zarr", overwrite=True)
        with pytest.raises(dc.InputError, match="corrupt"):
            dc.load(tmp_path / "model.zarr")


def test_a_fuzzy_model_without_its_fuzzifier_is_rejected(output_path):
    run_job(generate_base(100)[0], output_path, method="fcm")
    update_manifest(output_path, lambda manifest: manifest["model"]["info"].clear())
    with pytest.raises(dc.InputError, match="corrupt"):
        dc.load(output_path)


def read_valid_parts(store):
    """Return each part of the result that does not raise InputError."""
    readers = {
        "predicted": lambda: dc.load(store).predict(STORED_ROWS).tolist(),
        "summary": lambda: Result(store).summary,
        "sample": lambda: Result(store).sample,
        "labels": lambda: Result(store).labels,
    }
    parts = {}
    for name, read in readers.items():
        with suppress(dc.InputError):
            parts[name] = read()
    return parts


def assert_correct_or_rejected(store):
    parts = read_valid_parts(store)
    assert parts.get("predicted", STORED_LABELS) == STORED_LABELS
    assert "summary" not in parts or parts["summary"] == Result(VERSION_1).summary
    assert "sample" not in parts or np.array_equal(parts["sample"].rows, STORED_ROWS[:-1])
    if "labels" in parts:
        with suppress(ValueError):  # Zarr raises it for a checksum mismatch
            assert parts["labels"][...].tolist() == STORED_LABELS


def replace_random_value(document, data):
    """Replace or remove one value at any depth."""
    key = data.draw(
        st.sampled_from(list(document) if isinstance(document, dict) else range(len(document)))
    )
    inner = document[key]
    if inner and isinstance(inner, dict | list) and data.draw(st.integers(0, 5)):
        replace_random_value(inner, data)
    elif data.draw(st.integers(0, 5)):
        document[key] = data.draw(JSON)
    else:
        del document[key]


@settings(max_examples=60)
@given(st.data())
def test_corrupt_bytes_never_give_wrong_values(copy_store, data):
    store = copy_store()
    path = store / data.draw(st.sampled_from(sorted(read_files(store))))
    content = bytearray(path.read_bytes())
    offset = data.draw(st.integers(0, len(content) - 1))
    corruption = data.draw(st.sampled_from(["flip", "truncate", "remove"]))
    content[offset] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(content[:offset] if corruption == "truncate" else content)
    if corruption == "remove":
        path.unlink()
    assert_correct_or_rejected(store)


@settings(max_examples=60)
@given(st.data())
def test_changed_metadata_never_gives_wrong_values(copy_store, data):
    store = copy_store()
    path = data.draw(st.sampled_from(sorted(store.rglob("zarr.json"))))
    document = json.loads(path.read_text())
    replace_random_value(document, data)
    path.write_text(json.dumps(document))
    assert_correct_or_rejected(store)


@settings(max_examples=60)
@given(st.data())
def test_an_invalid_manifest_with_a_valid_checksum_raises_only_input_errors(
    copy_store, tmp_path, data
):
    store = copy_store()
    (tmp_path / "zarr.json").write_text("outside")
    update_manifest(store, lambda manifest: replace_random_value(manifest, data))
    read_valid_parts(store)
    with suppress(dc.InputError):
        save_model(load_model(VERSION_1), store, overwrite=True)
    assert (tmp_path / "zarr.json").read_text() == "outside"
