import shutil
import threading
from contextlib import ExitStack, closing

import httpx
import pytest
from playwright.sync_api import sync_playwright

from hub.ingest import Ingest
from hub.office import Office
from hub.settings import HubSettings
from hub.web.server import Console
from protocol.keys import KeyPair
from tests.hub.playing import PASSWORD, PlayedNode


@pytest.fixture
def office(tmp_path):
    with Office.open(HubSettings(tmp_path / "hub")) as opened:
        yield opened


@pytest.fixture
def connect(office):
    """Runs ingest on a real socket, and gives a way to enrol a node and connect it."""
    stop = threading.Event()

    def take_in():
        while not stop.is_set():
            ingest.step(0.02)

    def connect(name="loom-pc", line="Line 1"):
        keys = KeyPair.generate()
        if line:
            office.enrol(name, line, keys.public)
        return stack.enter_context(closing(PlayedNode(ingest.address, keys, office.public_key)))

    with ExitStack() as stack:
        ingest = stack.enter_context(closing(Ingest(office, "tcp://127.0.0.1:*", keys_kept_s=0)))
        thread = threading.Thread(target=take_in)
        thread.start()
        yield connect
        stop.set()
        thread.join()


@pytest.fixture
def console(office):
    office.add_user("ada", PASSWORD)
    with closing(Console(office, "127.0.0.1", 0)) as running:
        yield running


@pytest.fixture
def stranger(console):
    with httpx.Client(base_url=console.url, trust_env=False) as client:
        yield client


@pytest.fixture
def client(stranger):
    assert stranger.post("/login", data={"name": "ada", "password": PASSWORD}).status_code == 303
    return stranger


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test on any script error, and on anything that the content security policy blocks."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        yield page
    assert not errors
