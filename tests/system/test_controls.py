"""A real node at its machine, with a PLC, a scanner and a browser: first with the hub, and then without."""

import os
import pty
import socket
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from benchmarks.rigs.plc import Plc
from node.recipes import last_wanted
from node.settings import CameraSettings
from node.signals import settings as wiring
from node.sources.simulated import Simulation
from rollsight.demo.mill import Line, Mill
from tests.hub.playing import PASSWORD, roll_summaries
from tests.waiting import PATIENCE_S, eventually

PIN = "408213"
STOP, BEAT, NEXT_ROLL = range(3)
CLOTH = Simulation(
    seed=7, width_px=768, flaws_per_frame=0, spot_every=8, speed_m_per_min=15, frames_per_roll=10**6
)


class Wired(Mill):
    """With no worker."""

    def __init__(self, folder, **tables):
        super().__init__(folder, workers=())
        self._tables = tables

    def start(self, name, command, settings):
        return super().start(
            name, command, replace(settings, **self._tables) if command == "node" else settings
        )


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_S * 1000)


@pytest.mark.slow
def test_a_shift_goes_on_without_the_hub(tmp_path, quick_engine, page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scanner, device = pty.openpty()
    line = Line("loom", "Poplin", quick_engine, CameraSettings(0.25, CLOTH))
    with Plc() as plc:
        signals = wiring.SignalSettings(
            plc=wiring.Plc("127.0.0.1", plc.port),
            stop=wiring.Point(coil=STOP),
            heartbeat=wiring.Heartbeat(coil=BEAT, toggle_s=0.1),
            next_roll=wiring.Point(discrete_input=NEXT_ROLL),
        )
        tables = {
            "page": wiring.PageSettings(PIN, port=port),
            "scanner": wiring.ScannerSettings(Path(os.ttyname(device))),
        }
        with closing(Wired(tmp_path, signals=signals, **tables)) as mill:
            mill.enrol(line)
            with mill.office() as office:
                office.add_user("ada", PASSWORD)
            mill.start_hub()
            page.goto(f"{mill.console_url}/articles/1")
            page.fill("[name=name]", "ada")
            page.fill("[name=password]", PASSWORD)
            page.keyboard.press("Enter")
            page.locator("#stops").get_by_label("Any flaw").check()
            page.get_by_role("button", name="Save stop rules").click()
            shows(page, "#recipe h2", "version 2")
            mill.start_node(line)

            def stops():
                return [is_on for _, coil, is_on in plc.changes if coil == STOP]

            eventually(stops)
            page.goto(f"{mill.console_url}/lines/1")
            shows(page, "#alarms", "The line was stopped")
            page.get_by_role("button", name="Clear stop").click()
            eventually(lambda: stops()[:3] == [True, False, True])
            page.goto(f"{mill.console_url}/rolls/1")
            shows(page, "#measures", "mm")

            mill.children["hub"].stop()
            assert last_wanted(tmp_path / "loom").stops.any_flaw
            page.goto(f"http://127.0.0.1:{port}")
            page.fill("[name=pin]", PIN)
            page.keyboard.press("Enter")
            shows(page, "#notices", "Line stopped")
            page.get_by_role("button", name="Clear stop").click()
            eventually(lambda: stops()[:5] == [True, False, True, False, True])
            page.fill("[name=number]", "R-7")
            page.fill("[name=colourway]", "Navy")
            page.get_by_role("button", name="Start roll").click()
            shows(page, "#roll", "R-7")
            expect(page.locator("[name=colourway]")).to_have_value("Navy", timeout=PATIENCE_S * 1000)
            os.write(scanner, b"S-41\r\n")
            shows(page, "#roll", "S-41")
            plc.set_input(NEXT_ROLL, True)
            shows(page, "#roll", "S-41 part 2")
            assert sum(coil == BEAT for _, coil, _ in plc.changes) > 4
            page.on("dialog", lambda dialog: dialog.accept())
            page.get_by_role("button", name="End roll").click()
            shows(page, "#roll", "No roll is running")

            def heartbeat_has_dropped():
                changes, writes = len(plc.changes), plc.writes
                eventually(lambda: plc.writes > writes + 3)
                return len(plc.changes) == changes and not plc.coil(BEAT)

            eventually(heartbeat_has_dropped)
            mill.start_hub()
            with mill.office() as office:
                eventually(lambda: len(roll_summaries(office)) == 5)
                _, by_signal, scanned, typed, _ = (roll.started for roll in roll_summaries(office))
            assert (typed.number, scanned.number, by_signal.ticket.colourway) == ("R-7", "S-41", "Navy")
        assert plc.coil(STOP)
