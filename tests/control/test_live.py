"""The live page, over HTTP and in a real browser."""

import os
import shutil
import signal
import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from processes import eventually
from typer.testing import CliRunner

from kids_bo import Tuner
from kids_bo.cli import app
from kids_bo.control.live.following import Reader

MARKUP = "<img src=x onerror=alert(1)>"
BROWSERS = "chromium", "chromium-browser", "google-chrome"
QUIET = "background-networking", "component-update", "sync", "quic"


@pytest.fixture
def tuner():
    options = {"formulas": {"<b>y": "`<i>z` - 1"}, "constraints": {"<u>loss": (None, 1)}}
    with Tuner({MARKUP: (0, 1)}, maximize="<b>y", journal="run.jsonl", **options) as tuner:
        yield tuner


def tell(tuner, count):
    for _ in range(count):
        (x,) = (setting := tuner.ask()).values()
        tuner.tell(setting, {"<i>z": 2 - (x - 0.7) ** 2, "<u>loss": x})


def port_of(process):
    return int(process.hear(r"http://127\.0\.0\.1:(\d+)/")[1])


def fetch(port, path="/", method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.fixture
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        assert not os.environ.get("KIDS_BO_NEEDS_BROWSER")
        pytest.skip("The live page is not tried in a browser, for want of Chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{each}" for each in QUIET]
        yield playwright.chromium.launch(executable_path=program, args=flags)


def test_a_browser_follows_the_run_and_text_stays_text(kids_bo, tuner, browser):
    server, page = kids_bo("watch", "run.jsonl", "--port", 0), browser.new_page()
    requests, alarms = [], []
    address = f"http://127.0.0.1:{port_of(server)}/"
    page.set_default_timeout(60_000)
    page.on("request", lambda request: requests.append(request.url))
    for event in "dialog", "pageerror":
        page.on(event, lambda alarm: alarms.append(alarm))
    page.goto(address)
    page.get_by_text("no readings yet").wait_for()
    tell(tuner, 10)
    tuner.tell(tuner.ask(), None, error="<script>alert(2)</script>")
    page.get_by_text("rests on 11 readings").wait_for()
    page.locator("#status").get_by_text("<script>alert(2)</script>").wait_for()
    page.locator("#analysis img").first.wait_for()
    text = page.inner_text("body")
    assert all(each in text for each in (MARKUP, "<b>y = `<i>z` - 1", "<u>loss", "s ago"))
    assert page.locator("section b, section i, section u, section script").count() == 0
    eventually(lambda: page.evaluate("[...document.images].every(each => each.naturalWidth)"))
    for width in 1200, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not alarms
    assert all(url.startswith((address, "data:")) for url in requests)
    assert page.locator("#offline").is_hidden()
    server.signal(signal.SIGINT)
    assert server.status() == 0
    page.get_by_text("no longer live").wait_for()


def test_the_server_is_local_and_read_only_and_says_when_the_journal_is_damaged(kids_bo, tuner):
    tell(tuner, 3)
    before = Path("run.jsonl").read_bytes()
    port = port_of(kids_bo("watch", "run.jsonl", "--port", 0))
    eventually(lambda: "rests on 3 readings" in fetch(port)[1])
    assert fetch(port, Host=f"localhost:{port}")[0] == 200
    assert fetch(port, Host="example.org")[0] == fetch(port, Host="127.0.0.1.example.org")[0] == 400
    assert fetch(port, method="POST")[0] == 405
    assert fetch(port, "/run.jsonl")[0] == 404
    # This address is free only if the server has not taken all of them.
    socket.create_server(("127.0.0.2", port)).close()
    assert Path("run.jsonl").read_bytes() == before
    Path("run.jsonl").write_bytes(before + b"damage\n")
    eventually(lambda: "is damaged" in (text := fetch(port)[1]) and "Recommended" not in text)
    Path("run.jsonl").write_bytes(before + b'{"setting": {')
    eventually(lambda: "rests on 3 readings" in fetch(port)[1])


def test_the_page_of_a_run_outlives_ctrl_c_and_not_the_run(kids_bo):
    example = Path(__file__).parents[2] / "examples/ares.toml"
    options = "--journal", "run.jsonl", "--budget", 1000, "--yes", "--watch", "--port", 0
    process = kids_bo("run", example, *options, fresh=True)
    port = port_of(process)
    process.hear("reading 2")
    process.signal(signal.SIGINT)
    process.hear("stay here")
    eventually(lambda: "Recommended" in fetch(port)[1])
    process.child.kill()
    assert process.status() == -9
    with pytest.raises(ConnectionRefusedError):
        fetch(port)


def test_a_missing_journal_or_a_taken_port_is_refused(tuner):
    assert "Cannot read the journal" in CliRunner().invoke(app, ["watch", "no.jsonl"]).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "--port" in CliRunner().invoke(app, ["watch", "run.jsonl", "--port", port]).stderr


def test_the_reader_follows_corrections_and_a_new_run(tuner):
    reader = Reader(Path("run.jsonl"))
    tell(tuner, 6)
    first = reader.tuner()
    tuner.discard([2], "The screen was out")
    tell(tuner, 2)
    assert reader.tuner() is first
    assert first.history.equals(tuner.history)
    assert first.recommend() == tuner.recommend()
    tuner.close()
    Path("run.jsonl").unlink()
    with Tuner({"c": (0, 1)}, minimize="y", journal="run.jsonl") as other:
        other.tell({"c": 0.5}, 1)
    assert reader.tuner().history["c"].tolist() == [0.5]
