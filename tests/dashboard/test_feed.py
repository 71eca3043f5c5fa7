"""The page /daskclust in a real browser."""

import json
import shutil
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from distributed import Client, LocalCluster

from daskclust.core.colors import get_cluster_color
from daskclust.dashboard import open_monitor
from daskclust.dashboard.feed import Feed, Stage
from daskclust.execution.executor import open_executor
from tests.execution import support
from tests.execution.support import SIZES, Recorder, run_job, wait_until

READ_OPAQUE_PIXELS = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return [...new Set(new Uint32Array(pixels.buffer))].filter((pixel) => pixel >>> 24 > 170);
}"""


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    playwright.expect.set_options(timeout=60_000)
    flags = ["--disable-background-networking", "--no-proxy-server"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=flags).new_page()


def wait_for_link(recorder):
    wait_until(lambda: recorder.messages)
    return recorder.messages[0].removeprefix("Dashboard: ")


def fetch_jobs(link):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{link}/jobs.json") as response:
        return json.load(response)["jobs"]


def test_page_tracks_a_job_on_a_running_cluster(page, client, tmp_path, output, gate):
    from playwright.sync_api import expect

    input = support.store_rows(tmp_path / "<img src=x onerror=alert(1)> & co.zarr")
    recorder, requests, errors = Recorder(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    client.run(support.block_writes, gate, after=3)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(
            run_job, input, output, scheduler=client.scheduler.address, listener=recorder
        )
        try:
            page.goto(link := wait_for_link(recorder))
            card = page.locator("article").first
            expect(card.locator(".stage")).to_have_text("label")
            expect(card.locator(".left")).to_contain_text(" s")
            expect(card.locator("canvas")).to_be_visible()
            expect(card.locator(".about-sizes")).to_contain_text("4 clusters, estimated")
            assert card.locator(".state").inner_text() == "running"
            assert 0 < int(card.locator(".done").inner_text().replace(",", "")) <= sum(SIZES) / 2
            assert int(card.locator(".rate").inner_text().replace(",", "")) > 0
        finally:
            gate.touch()
        job.result()

    expect(card.locator(".state")).to_have_text("done")
    assert card.locator(".sizes td:last-child").all_inner_texts() == [f"{n:,}" for n in SIZES]
    pixels = [
        pixel.to_bytes(4, "little")[:3]
        for pixel in card.locator("canvas").evaluate(READ_OPAQUE_PIXELS)
    ]
    for label in range(4):
        color = bytes.fromhex(get_cluster_color(label)[1:])
        assert any(max(abs(a - b) for a, b in zip(color, p, strict=True)) < 4 for p in pixels)
    assert card.locator("h2").inner_text() == input
    assert page.locator("img").count() == 0
    assert page.locator("#cluster").inner_text() == "2 workers, 2 threads"
    assert all(url.startswith(link) for url in requests)
    assert not errors


def open_job(title, scheduler, listener):
    return open_executor(scheduler, listener=listener, open_monitor=partial(open_monitor, title))


def test_page_under_a_prefix_shows_failed_and_interrupted_jobs(page):
    from playwright.sync_api import expect

    recorder = Recorder()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, scheduler_kwargs={"http_prefix": "/team"}, **local) as cluster:
        with pytest.raises(KeyError), open_job("a", cluster, listener=recorder) as executor:
            executor.cluster.start()
            raise KeyError
        with Client(cluster, set_as_default=False) as disconnecting:
            Feed("b", disconnecting, recorder).open()
        page.goto(wait_for_link(recorder).replace("/daskclust", "/team/daskclust"))
        expect(page.locator(".state")).to_have_text(["interrupted", "failed"])
    expect(page.locator("#closed")).to_be_visible()
    assert page.locator("h2").all_inner_texts() == ["b", "a"]


def test_scheduler_keeps_few_ended_jobs(client):
    recorder = Recorder()
    for index in range(10):
        with open_job(f"job {index}", client, listener=recorder) as executor:
            executor.cluster.start()
    assert [job["title"] for job in fetch_jobs(wait_for_link(recorder))] == [
        f"job {n}" for n in range(9, 3, -1)
    ]


def test_rate_and_time_left():
    stage = Stage("label", rows=1000, done=250, started=100.0)
    described = stage.describe(end_time=105.0)
    assert (described["rows_per_second"], described["seconds_left"]) == (50, 15)
