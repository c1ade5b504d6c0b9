"""The first day's own blocks, run in order by a shell. What it asks of the console is done in a browser."""

import math
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from engines.data.web import GeneratedWeb
from tests.docs.manual import ROOT, page_called
from tests.waiting import PATIENCE_S, eventually

pytestmark = pytest.mark.slow

PASSWORD = "a long password"
OWN_TERMINAL = "# in a terminal of its own"
LONGEST_STEP_S = 1_200
MM_PER_PX = 0.25
ROWS_PX, COLUMNS_PX, BACKGROUND_PX = 4_032, 3_024, 160
TURNED_CLOCKWISE = 6


def photograph(folder, indexes, **faults):
    """Saves 12-megapixel JPEGs as a phone held upright does. Gives each chalk mark's place in mm."""
    folder.mkdir()
    web = GeneratedWeb(7, "plain", COLUMNS_PX + 2 * BACKGROUND_PX, ROWS_PX, colour=True, **faults)
    exif, marks = Image.Exif(), []
    exif[ExifTags.Base.Orientation] = TURNED_CLOCKWISE
    for count, index in enumerate(indexes):
        photo = Image.fromarray(web.frame(index)[0][:, BACKGROUND_PX:-BACKGROUND_PX, ::-1])
        photo.transpose(Image.Transpose.ROTATE_90).save(folder / f"IMG_{index:04}.JPG", quality=90, exif=exif)
        boxes = (box.moved(-BACKGROUND_PX, count * ROWS_PX) for box in web.marks(index))
        marks += [(box.y0 * MM_PER_PX, box.x0 * MM_PER_PX) for box in boxes]
    return marks


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


class Reader:
    """Pastes the blocks as they stand, but for the two ports, which may be in use here."""

    def __init__(self, folder):
        self.folder, self.blocks, self.terminals = folder, list(page_called("first-day.md").blocks), {}
        self.console_port, self.nodes_port = free_ports(2)
        self.console = f"http://127.0.0.1:{self.console_port}"
        command = folder / "bin" / "rollsight"
        command.parent.mkdir()
        command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m rollsight "$@"\n')
        command.chmod(0o755)
        path = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
        self.place = {"cwd": folder, "env": os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}}

    def follow(self, step):
        """Runs the next blocks, which must be those under this heading. Gives what they printed."""
        assert self.blocks[0].section.endswith(step)
        printed = ""
        while self.blocks and self.blocks[0].section.endswith(step):
            text = self._with_our_ports(self.blocks.pop(0).text)
            if OWN_TERMINAL in text:
                self._open_terminal(text)
            else:
                printed += self.run(text)
        return printed

    def run(self, text):
        shell, typed = ["bash", "-e", "-c", text], f"{PASSWORD}\n"
        return subprocess.check_output(shell, input=typed, text=True, timeout=LONGEST_STEP_S, **self.place)

    def press_ctrl_c(self, service):
        with self.terminals.pop(service) as process:
            process.send_signal(signal.SIGINT)
        assert process.returncode == 0

    def _open_terminal(self, text):
        service = text.split()[1]
        shell = ["bash", "-c", f"exec {text}"]
        process = self.terminals[service] = subprocess.Popen(shell, stdout=subprocess.PIPE, **self.place)
        if service == "hub":
            assert process.stdout.readline().decode().split() == ["console", self.console]

    def _with_our_ports(self, text):
        ports = f'console_port = {self.console_port}\nnodes_address = "tcp://127.0.0.1:{self.nodes_port}"'
        text = text.replace('folder = "hub-data"', f'folder = "hub-data"\n{ports}')
        return text.replace(":8080", f":{self.console_port}").replace(":5560", f":{self.nodes_port}")


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    yield reader
    for process in reader.terminals.values():
        with process:
            process.terminate()


def choose(page, *links):
    for link in links:
        page.get_by_role("link", name=link).first.click()


def press(page, button, **fields):
    """Opens a dialog by its button, fills it in and sends it."""
    page.get_by_role("button", name=button).first.click()
    dialog = page.locator("dialog[open]")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        field.set_input_files(value) if name == "files" else field.fill(value)
    with page.expect_navigation():
        dialog.locator(".primary").click()


def review(api, roll, marks):
    """Dismisses the chalk marks and confirms the rest."""
    flaws = api.get(f"/rolls/{roll['id']}/flaws").json()["items"]
    for flaw in flaws:
        place = flaw["box"]["along_m"] * 1_000, flaw["box"]["across_mm"]
        action = "dismiss" if any(math.dist(place, mark) < 10 for mark in marks) else "confirm"
        api.post(
            f"/rolls/{roll['id']}/reviews", json={"action": action, "flaws": [flaw["id"]]}
        ).raise_for_status()


def approve_unless_refused(page):
    """So few reviews may give either outcome, as the page says."""
    approve, steps = page.get_by_role("button", name="Approve and roll out"), page.locator(".steps")
    expect(steps).to_contain_text(
        re.compile(r"Roll-out\s+(To approve|Failed)"), timeout=LONGEST_STEP_S * 1_000
    )
    expect(steps).to_contain_text("Evaluate Done")
    if approve.is_visible():
        approve.click()
        expect(steps).to_contain_text("Roll-out Done", timeout=LONGEST_STEP_S * 1_000)
    else:
        expect(page.get_by_text("Refused", exact=True)).to_be_visible()


def test_the_first_day(reader, page):
    folder, faults = reader.folder, {"flaws_per_frame": 5, "flaw_strength": 2.5, "marks_per_frame": 6}
    page.context.set_default_timeout(PATIENCE_S * 1_000)
    photograph(folder / "good", range(1, 6))
    marks = {
        "R-1": photograph(folder / "R-1", (11, 12), **faults),
        "R-2": photograph(folder / "R-2", (21, 22), **faults),
    }
    assert "Wrote poplin.engine" in reader.follow("Learn the article")
    inspected = reader.follow("Inspect a roll")
    assert "R-1: 2.02 m by 756 mm" in inspected
    assert "Uninspected stretches: 0\nFAIL" in inspected
    assert (folder / "report" / "report.html").is_file()

    reader.follow("Start a hub")
    reader.follow("Run a node")
    token = reader.run("rollsight hub --config hub.toml add-token admin tests --role admin").strip()
    bearer = {"Authorization": f"Bearer {token}"}
    api = httpx.Client(base_url=f"{reader.console}/api", headers=bearer, timeout=PATIENCE_S)

    def rolls(**query):
        return {roll["number"]: roll for roll in api.get("/rolls", params=query).json()["items"]}

    page.goto(reader.console)
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    for number, places in marks.items():
        eventually(lambda number=number: rolls().get(number, {}).get("verdict") == "fail")
        review(api, rolls()[number], places)
        choose(page, "Review", number)
        press(page, "Sign off")
    assert rolls(state="signed").keys() == marks.keys()

    reader.follow("Get a report")
    assert "R-1" in reader.run("pdftotext R-1.pdf -")

    reader.follow("Run a live line")
    choose(page, "Lines", "Line 1")
    press(page, "Start roll", number="R-3")
    eventually(lambda: "R-3" in rolls())
    shutil.copy(folder / "R-1" / "IMG_0011.JPG", folder / "incoming")
    expect(page.locator("#flaws img").first).to_be_visible(timeout=PATIENCE_S * 1_000)
    press(page, "End roll")
    eventually(lambda: rolls()["R-3"]["verdict"] == "fail")

    page.goto(reader.console)
    choose(page, "Retraining", "Poplin")
    press(page, "Add clean cloth", files=sorted(folder.glob("good/*"))[:2], roll="good")
    press(page, "Retrain")
    approve_unless_refused(page)

    reader.press_ctrl_c("hub")
    reader.follow("Back up and upgrade")
    api.post("/defect-codes", json={"name": "after the backup", "code": "AB"}).raise_for_status()
    assert "The hub is as it was" in reader.follow("Restore")
    assert "after the backup" not in eventually(lambda: answer_to(api, "/defect-codes")).text
    assert rolls(state="signed").keys() == marks.keys()
    assert reader.blocks == []


def answer_to(api, path):
    """None while the hub is starting again."""
    with suppress(httpx.HTTPError):
        return api.get(path).raise_for_status()
    return None
