"""The real command, in a real browser."""

import json
import os
import signal
import socket
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from engines.data import leather
from engines.vision.images import read_image
from protocol.errors import InputError
from rollsight.view.server import serving
from tests.hub.browsing import plain_client
from tests.waiting import eventually

HIDE = leather.generated_hide(3, 640, 480, flaws=3)[0]
SOUND_HIDE = leather.generated_hide(4, 640, 480, flaws=0)[0]
MARKUP = "<img src=x onerror=boom()>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def view(tmp_path_factory, segmenter_engine):
    """On a folder with a flawed hide, a sound one and a black picture."""
    folder = tmp_path_factory.mktemp("bench")
    segmenter_engine.save(folder / "a.engine")
    for name, image in ((f"1 {MARKUP}", HIDE), ("2", SOUND_HIDE), ("3", np.zeros_like(HIDE))):
        cv2.imwrite(folder / f"{name}.png", image)
    options = ["--engine", "a.engine", "--mm-per-px", "0.5", "--limit", "0.1", "--port", "0", "--no-browser"]
    command = [sys.executable, "-m", "rollsight", "view", ".", *options]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), folder, process
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_hiding_a_class_changes_the_drawing_and_not_the_verdict_or_the_numbers(page, view):
    address, folder, _ = view
    page.goto(address)
    word, picture = page.locator("#word"), page.locator("#picture")
    expect(word).to_contain_text("Fail")
    expect(page.locator("#about")).to_contain_text(MARKUP)
    page.set_viewport_size({"width": 1600, "height": 500})
    expect(picture).to_be_in_viewport(ratio=1)
    table, drawings = page.locator("table").inner_text(), [picture.get_attribute("src")]

    def redrawn():
        drawings.append(eventually(lambda: (now := picture.get_attribute("src")) not in drawings and now))

    for mode in ("Mask", "Original", "Side by side"):
        page.get_by_label(mode).check()
        redrawn()
    page.get_by_label("Opacity").fill("1")
    redrawn()
    for box in page.locator("[name=shown]").all():
        box.uncheck()
    redrawn()
    expect(word).to_contain_text("Fail")
    expect(page.locator("table")).to_have_text(table, use_inner_text=True)

    page.get_by_text("Save a snapshot").click()
    expect(page.locator("#saved")).to_contain_text("Saved")
    files = {path.name.partition("_")[2]: path for path in (folder / "snapshots").iterdir()}
    assert files.keys() == {"original.png", "overlay.png", "mask.png", "indexes.png", "result.json"}
    result = json.loads(files["result.json"].read_text())
    assert (result["verdict"], result["visible"], result["most_flawed_percent"]) == ("bad", [], 0.1)
    assert np.count_nonzero(read_image(files["indexes.png"])) == result["areas"]["flawed"]["px"]
    assert f"{result['areas']['flawed']['px']:,}" in table
    assert np.array_equal(read_image(files["original.png"]), HIDE)
    assert len(np.unique(read_image(files["mask.png"]).reshape(-1, 3), axis=0)) == 2


def test_a_pass_is_taken_down_when_the_view_hangs_or_the_picture_is_unfit(page, view):
    address, _, process = view
    page.goto(address)
    word = page.locator("#word")
    page.get_by_text("Next").click()
    expect(word).to_contain_text("Pass")
    process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#reason")).to_contain_text("does not answer")
        expect(word).to_contain_text("Not judged")
        expect(page.locator("#picture")).to_be_hidden()
    finally:
        process.send_signal(signal.SIGCONT)
    expect(word).to_contain_text("Pass")
    page.get_by_text("Next").click()
    expect(page.locator("#reason")).to_contain_text("blank picture")
    expect(word).to_contain_text("Not judged")
    expect(page.locator("table")).not_to_contain_text("0")
    page.get_by_text("Next").click()
    expect(word).to_contain_text("Fail")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        pytest.param({}, 200, id="plain"),
        pytest.param(
            {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200, id="through-a-tunnel"
        ),
        pytest.param({"Host": "other.example"}, 403, id="another-host"),
        pytest.param({"Origin": "http://other.example"}, 403, id="another-origin"),
        pytest.param({"Origin": "http://127.0.0.1:1"}, 403, id="another-port"),
        pytest.param({"Origin": "null"}, 403, id="a-local-file"),
        pytest.param({"Sec-Fetch-Site": "cross-site"}, 403, id="embedded"),
    ],
)
def test_only_its_own_page_is_answered(view, headers, status):
    with plain_client(view[0]) as client:
        assert client.get("/", headers=headers).status_code == status
        assert client.post("/look", json={"style": {}}, headers=headers).status_code == status


def test_it_listens_on_loopback_only(view):
    listening = [each for each in psutil.Process(view[2].pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        serving(None, taken.getsockname()[1]).__enter__()
