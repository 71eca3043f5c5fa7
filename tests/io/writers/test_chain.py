"""A stored chain is complete, readable without daskclust, and validated before kernels use it."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal

import daskclust as dc
from daskclust.core.chain import TransformChain
from daskclust.io.writers.chain import restore_chain, serialize_chain
from daskclust.io.writers.model import save_model
from generators.customers import generate_customers
from tests.data import generate_base
from tests.io.writers.common import update_manifest

FRAME = pd.DataFrame(generate_customers(2000, has_categories=True, missing_fraction=0.05)[0])
FRAME["empty"] = np.nan

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusterWarning")


@pytest.fixture(scope="module")
def models():
    settings = {"feature_transform": "lognorm", "metric": "cosine", "pca": 3}, {"scale": "auto"}
    return [dc.KMeans(4, categorical_columns="channel", **x).fit(FRAME).model_ for x in settings]


def test_every_changed_shape_or_type_is_rejected(models):
    checked = set()
    for model in models:
        chain = model.transform
        for index, step in enumerate(chain.steps):
            for field in fields(step):
                value = getattr(step, field.name)
                invalid = [None, "1", -1]
                if isinstance(value, np.ndarray):
                    invalid += [value.astype(np.float32), value[None], value + np.nan]
                for other in invalid:
                    changed = replace(step, **{field.name: other})
                    steps = (*chain.steps[:index], changed, *chain.steps[index + 1 :])
                    documents, arrays = serialize_chain(TransformChain(chain.input_names, steps))
                    stored = {"transforms": documents, "n_features": 9, "feature_names": None}
                    with pytest.raises((ValueError, TypeError, AttributeError)):
                        restore_chain(stored, arrays)
                checked.add(step.name)
    expected = {"selection", "one_hot", "lognorm", "compression", "scaling", "imputation", "pca"}
    assert checked == expected


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model["transforms"].append({"name": "unknown"}),
        lambda model: model["transforms"].append(model["transforms"][-1]),
        lambda model: model["transforms"].pop(0),
        lambda model: model["transforms"][0].update(columns=3),
        lambda model: model.update(n_features=10**9),
        lambda model: model.update(selection={"mask": "other.zarr", "unknown": 1}),
        lambda model: model.update(category_names=[1]),
    ],
)
def test_an_invalid_manifest_is_an_input_error(models, edit, tmp_path):
    save_model(models[1], tmp_path / "model")
    assert_array_equal(
        dc.load(tmp_path / "model").categories_["channel"], sorted({*FRAME.channel.dropna()})
    )
    update_manifest(tmp_path / "model", lambda manifest: edit(manifest["model"]))
    with pytest.raises(dc.InputError, match="corrupt"):
        dc.load(tmp_path / "model")


def test_zarr_and_numpy_alone_reproduce_the_labels(tmp_path):
    rows = generate_base()[0] + 10
    options = {"feature_transform": "arcsinh:5", "scale": "standard", "pca": 2}
    dc.cluster(rows, tmp_path / "out", method="kmeans", n_clusters=5, **options)
    result = zarr.open_group(tmp_path / "out", mode="r")
    steps, arrays = result.attrs["daskclust"]["model"]["transforms"], result["cluster_model"]
    assert [step["name"] for step in steps] == ["arcsinh", "scaling", "pca"]
    points = (np.arcsinh(rows / steps[0]["cofactor"]) - arrays["shift"][:]) / arrays["divisor"][:]
    points = (points - arrays["pca_center"][:]) @ arrays["pca_axes"][:].T
    distances = np.linalg.norm(points[:, None] - arrays["cluster_centers"][:], axis=2)
    assert_array_equal(distances.argmin(axis=1), result["labels"][:])
