"""The rendered report, in headless Chromium."""

import base64
import errno
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from fsspec.implementations.local import LocalFileSystem
from matplotlib.colors import to_hex
from matplotlib.image import imread
from playwright.sync_api import sync_playwright
from sklearn import metrics

import daskclust as dc
from daskclust.core.colors import get_cluster_color
from daskclust.io.writers.result import Result
from daskclust.report.page import write_report
from tests.data import BASE_CENTERS, generate_base, generate_blobs, write_zarr

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def open_report(browser):
    """Open a report offline. It must request nothing, log nothing, and fit both viewports."""
    context = browser.new_context(offline=True)

    def open_page(path):
        page, requests, messages = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert messages == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("script").count() == 0
        for width in (390, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()


@pytest.fixture
def report(tmp_path, open_report):
    """Run a job, and open its report."""

    def run(data, method="kmeans", **options):
        path = tmp_path / "report.html"
        job = dc.cluster(data, tmp_path / "result.zarr", method=method, report=path, **options)
        return open_report(path), job.summary

    return run


@pytest.fixture
def arguments(tmp_path):
    """The arguments of `write_report` after the path."""
    dc.cluster(generate_base(100)[0], tmp_path / "result.zarr", method="kmeans", n_clusters=3)
    result = Result(tmp_path / "result.zarr")
    return result.model, result.sample, result.summary, result.labels


def read_facts(page):
    names, values = (page.locator(f"#facts {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def read_pixels(image):
    return imread(io.BytesIO(base64.b64decode(image.get_attribute("src").partition(",")[2])))


def test_two_clusters_in_the_users_names_and_units(report):
    rows, _ = generate_blobs([[170, 0, 5000], [170, 0, 9000]], [4000, 200], noise=10)
    rows[:7, 0] = np.nan
    table = pd.DataFrame(rows, columns=["height", "drift", "income"])
    page, summary = report(table, n_clusters=2, scale="max", columns=["height", "income"])

    assert page.title().startswith("2 clusters")
    assert read_facts(page).items() >= {"rows": "4,200", "skipped": "7", "columns": "2"}.items()
    assert page.locator(".size b").all_inner_texts() == ["3,993", "200"]
    trait = page.locator("#cluster-1 .trait").first
    assert trait.locator("bdi, em").all_inner_texts() == ["income", "high"]
    median = float(trait.locator("b").inner_text().replace(",", ""))
    assert median == pytest.approx(np.median(rows[4000:, 2]), abs=0.3)
    others = float(trait.inner_text().partition("rest:")[2].replace(",", ""))
    assert others == pytest.approx(np.median(rows[7:4000, 2]), abs=0.3)
    typical = page.locator("#cluster-1 .typical tr").all_inner_texts()[1:]
    assert len(typical) == 3
    for line in typical:
        position, *values = map(float, line.replace(",", "").split())
        assert position >= 4000
        assert values == pytest.approx(rows[int(position), [0, 2]], abs=0.06)
    assert all(stage in page.inner_text("#time") for stage in summary["stage_seconds"])
    assert page.locator("#map, #choice, .warning").count() == 0


def test_quality_scores_equal_scikit_learn(report):
    rows, truth = generate_blobs([[0, 0, 0], [12, 0, 0], [0, 30, 0]], [3000, 1000, 50])
    page, _ = report(rows, n_clusters=3)
    scores = metrics.silhouette_score, metrics.davies_bouldin_score, metrics.calinski_harabasz_score
    displayed = [
        float(text.replace(",", "")) for text in page.locator("#quality td").all_inner_texts()
    ]
    assert displayed == pytest.approx([score(rows, truth) for score in scores], rel=1e-3, abs=0.01)


def test_cluster_annotation_lies_on_its_points_and_links_to_its_card(report):
    page, _ = report(generate_base()[0], n_clusters=3)
    image, frame = (
        read_pixels(page.locator("#sample img")),
        page.locator(".annotations").bounding_box(),
    )
    for label in range(3):
        box = page.locator(".annotations a").nth(label).bounding_box()
        y, x = (
            int((box[start] + box[size] / 2 - frame[start]) / frame[size] * count)
            for start, size, count in zip("yx", ("height", "width"), image.shape, strict=False)
        )
        expected = matplotlib.colors.to_rgba(get_cluster_color(label))
        assert image[y, x] == pytest.approx(expected, abs=0.1)
    page.locator(".annotations a").nth(2).click()
    assert page.locator(":target").get_attribute("id") == "cluster-2"


def test_page_of_200_clusters_in_768_columns_is_small(report, tmp_path):
    rows, _ = generate_blobs(
        np.random.default_rng(1).normal(0, 3, (200, 768)), 10, dtype=np.float32
    )
    page, _ = report(rows, n_clusters=200, init=rows[::10])
    assert page.locator(".cluster").count() == 200
    assert page.locator("#medians tbody tr").count() == 201
    assert (tmp_path / "report.html").stat().st_size < 1_500_000
    assert page.evaluate("document.documentElement.scrollHeight") < 4000
    assert page.locator("#cluster-199").is_visible()
    page.locator(".annotations a[href='#cluster-100']").click()
    assert page.locator("#cluster-100").is_visible()


def test_only_the_largest_and_smallest_of_many_clusters_are_listed(report):
    rows = np.random.default_rng(0).random((3000, 3))
    page, _ = report(rows, n_clusters=1000, init=rows[:1000])
    listed = page.locator(".cluster .chip").all_text_contents()
    assert list(map(int, listed)) == [*range(150), *range(850, 1000)]
    assert "Only the 150 largest and the 150 smallest" in page.inner_text("#clusters")


def test_rasters_map_shows_every_label(report, tmp_path):
    bands = generate_blobs(BASE_CENTERS, [2400, 1600, 800])[0].reshape(60, 80, 4)
    bands[:20, :20] = np.nan
    raster = xr.DataArray(bands, dims=("north", "east", "band"))
    page, _ = report(raster, n_clusters=3, feature_dim="band")
    labels = zarr.open_array(tmp_path / "result.zarr/labels", mode="r")[:]
    image = read_pixels(page.locator("#map img"))
    assert np.array_equal(image[..., 3] == 0, labels == -2)
    for label in range(3):
        colors = np.unique(image[labels == label], axis=0)
        assert list(map(to_hex, colors)) == [get_cluster_color(label)]
    assert "north runs down from position 0 to 59" in page.inner_text("#map")
    y, x = map(int, page.locator("#cluster-2 .typical tr + tr th").first.inner_text().split(","))
    assert labels[y, x] == 2
    assert read_facts(page)["skipped"] == "400"


def test_cropped_map_is_marked_as_cropped(arguments, tmp_path, open_report):
    settings = {"chunks": (1, 4096, 4096), "dtype": "int32", "dimension_names": ("time", "y", "x")}
    labels = zarr.create_array({}, shape=(9, 10**6, 10**6), **settings)
    write_report(tmp_path / "report.html", *arguments[:3], labels)
    text = open_report(tmp_path / "report.html").inner_text("#map")
    assert "The middle only" in text
    assert "time is at position 4 of 9" in text


def test_noise_is_counted(report):
    rows = np.vstack([generate_base(500)[0], np.random.default_rng(1).uniform(-300, 300, (40, 4))])
    page, summary = report(rows, "snn")
    assert summary["noise_rows"] > 0
    assert read_facts(page)["noise"] == f"{summary['noise_rows']:,}"
    assert "Grey is noise" in page.inner_text("#sample")


def test_automatic_choice_is_explained_and_its_command_repeats_it(report, tmp_path):
    page, summary = report(write_zarr(tmp_path / "my points.zarr", generate_base(300)[0]), "auto")
    info = summary["info"]
    assert info["choice"]["reason"] in page.inner_text("#choice")
    assert page.locator("#choice tbody tr").count() == len(info["candidates"])
    (chosen,) = (row for row in info["candidates"] if row["chosen"])
    assert f"{chosen['score']:.3f}" in page.inner_text("#choice .chosen")

    argv = shlex.split(page.inner_text("#command"))
    subprocess.run([sys.executable, "-m", *argv], cwd=tmp_path, check=True)
    first, again = (Result(tmp_path / name).labels[:] for name in ("result.zarr", "OUTPUT"))
    assert np.array_equal(first, again)


@pytest.mark.parametrize("count", [2, 5])
def test_column_names_are_not_interpreted_as_markup(report, count):
    names = [
        "<img src=x onerror=\"alert('1')\"> &amp;",
        r"$\nonsense$ {{ 7 * 7 }} </style>",
        "身長 высота ارتفاع 🌲",
        "long" * 500,
        "<!--",
    ][:count]
    rows, _ = generate_blobs(np.eye(count) * 20, 100)
    page, _ = report(pd.DataFrame(rows, columns=names), n_clusters=count)
    assert page.locator("#columns bdi").all_text_contents() == names
    assert page.locator("#medians thead bdi").all_text_contents()[:3] == names[:3]
    assert page.locator("img").count() == 2


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (np.ones((1, 1)), {"n_clusters": 1}),
        (np.zeros((50, 70)), {"n_clusters": 1}),
        (generate_base(50)[0][:, :1], {"n_clusters": 2}),
        (generate_base(50)[0] * 1e130, {"n_clusters": 3}),
        (generate_base(50)[0][:, :2] * 1e-100, {"n_clusters": 3}),
        ((generate_base(50, np.float32)[0] * 1e36), {"n_clusters": 3}),
        (np.eye(4, 3, dtype=np.uint8), {"n_clusters": 3, "metric": "cosine"}),
    ],
)
def test_degenerate_data_gives_no_nan_in_the_page(report, rows, options):
    page, _ = report(rows, **options)
    assert page.locator(".typical").count() == options["n_clusters"]
    assert not re.search(r"\b(nan|inf|None)\b", page.text_content("body"))


def test_warnings_come_first(arguments, tmp_path, open_report):
    model, sample, summary, _ = arguments
    summary = {**summary, "converged": False, "warnings": ["Raise <max_iter>."]}
    write_report(tmp_path / "report.html", model, sample, summary, None)
    first = open_report(tmp_path / "report.html").locator("main > *").first
    assert first.inner_text() == "Warning. Raise <max_iter>."


def test_command_reports_on_a_prediction_which_has_no_sample(arguments, tmp_path, open_report):
    dc.predict(tmp_path / "result.zarr", generate_base(100)[0][:150], tmp_path / "new.zarr")
    command = [sys.executable, "-m", "daskclust", "report", "new.zarr", "new.html"]
    subprocess.run(command, cwd=tmp_path, check=True)
    page = open_report(tmp_path / "new.html")
    assert sorted(page.locator(".size b").all_inner_texts()) == ["0", "100", "50"]
    assert page.locator("#sample, #command").count() == 0


def test_matplotlib_settings_are_ignored_and_preserved(arguments, tmp_path):
    write_report(tmp_path / "plain.html", *arguments)
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        write_report(tmp_path / "styled.html", *arguments)
        assert matplotlib.rcParams["figure.facecolor"] == "black"
    assert (tmp_path / "plain.html").read_bytes() == (tmp_path / "styled.html").read_bytes()


def test_report_is_written_to_an_object_store(arguments, tmp_path, s3):
    write_report(tmp_path / "report.html", *arguments)
    write_report(f"{s3}/report.html", *arguments)
    with fsspec.open(f"{s3}/report.html") as file:
        assert file.read() == (tmp_path / "report.html").read_bytes()


def test_full_disk_leaves_the_earlier_report(arguments, tmp_path, monkeypatch):
    def write_half(self, path, content):
        Path(path).write_bytes(content[:1000])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "report.html"
    write_report(path, *arguments)
    earlier = path.read_bytes()
    monkeypatch.setattr(LocalFileSystem, "pipe_file", write_half)
    with pytest.raises(dc.RunError, match="no space left"):
        write_report(path, *arguments)
    assert path.read_bytes() == earlier


@pytest.mark.parametrize("library", ["jinja2", "matplotlib"])
def test_missing_library_error_names_the_extra(arguments, tmp_path, monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(dc.InputError, match=rf"needs {library}.*daskclust\[all\]"):
        write_report(tmp_path / "report.html", *arguments)
    assert not (tmp_path / "report.html").exists()


def test_profiles_show_input_units_categories_and_missing_values(report):
    rng, is_pro = np.random.default_rng(0), np.arange(4000) < 1000
    plans = np.where(is_pro, "<b>pro</b>", rng.choice(["free", "trial"], 4000, p=[0.8, 0.2]))
    frame = pd.DataFrame({"plan": plans, "spend": rng.lognormal(np.where(is_pro, 9, 3), 0.01)})
    frame = frame.assign(trial_days=np.where(is_pro, np.nan, 14), unused=np.nan)
    options = {"categorical_columns": ["plan"], "feature_transform": "log1p"}
    page, _ = report(frame, n_clusters=2, **options)
    assert page.locator("#medians thead th").all_inner_texts()[1:] == [
        "plan",
        "spend",
        "trial_days",
    ]
    cells = page.locator("#medians tr").last.locator("td").all_inner_texts()
    assert (cells[0], cells[2]) == ("<b>pro</b>", "–")
    assert float(cells[1].replace(",", "")) == pytest.approx(np.exp(9), rel=0.01)
    assert "<b>pro</b> (100%) · rest:\xa00%" in page.locator("#cluster-1 summary").inner_text()
    assert "1,000" in page.locator("#sizes tr", has_text="Imputed").inner_text()
    assert "one-hot encode 'plan'; log1p" in page.locator("#job").inner_text()
