"""A shift in a real browser, with a real hub, worker and node. Only the hub ever has an engine's file."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from node.recorder import BETWEEN_ROLLS
from node.screening import NO_ENGINE
from node.settings import KEY_FILE, CameraSettings
from node.sources.simulated import Simulation
from protocol.keys import KeyPair
from rollsight.demo.mill import Line, Mill
from tests.hub.playing import PASSWORD, roll_summaries
from tests.waiting import PATIENCE_S, eventually

CLOTH = Simulation(
    seed=7, width_px=768, flaws_per_frame=0, spot_every=20, speed_m_per_min=25, frames_per_roll=10**6
)
LEARNING_MS = 300_000


@pytest.fixture
def mill(tmp_path, monkeypatch):
    # With no weights there is no second look, which is most of the time that learning takes.
    monkeypatch.setenv("ROLLSIGHT_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with closing(Mill(tmp_path)) as mill:
        with mill.office() as office:
            office.add_user("ada", PASSWORD)
            office.enrol("loom", "loom", KeyPair.load_or_create(tmp_path / "loom" / KEY_FILE).public)
        mill.start_hub()
        mill.start_worker()
        mill.start_node(Line("loom", "", None, CameraSettings(0.25, CLOTH)))
        yield mill


def press(page, opener, **fields):
    page.locator(f"[data-opens={opener}]").click()
    for name, value in fields.items():
        page.locator(f"#{opener} [name={name}]").fill(value)
    with page.expect_navigation():
        page.locator(f"#{opener} .primary").click()


def shows(page, selector, text, timeout_ms=PATIENCE_S * 1000):
    expect(page.locator(selector)).to_contain_text(text, timeout=timeout_ms)


def test_a_new_line_learns_its_first_article_and_obeys_the_operator(mill, page):
    page.goto(f"{mill.console_url}/articles")
    page.fill("[name=name]", "ada")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    press(page, "new-article", name="Poplin")
    page.locator("[data-opens=from-line]").click()
    page.select_option("[name=megapixels]", "4")
    page.locator("#from-line .primary").click()
    shows(page, "#lessons .badge", "Learned", LEARNING_MS)

    page.goto(f"{mill.console_url}/lines/1")
    expect(page.locator("#picture.stale")).to_have_count(0, timeout=PATIENCE_S * 1000)
    shows(page, "#alarms", "Cloth is running with no roll")
    page.keyboard.type("R-1\n\nNavy\n")
    with page.expect_navigation():
        page.locator("#start .primary").click()
    shows(page, "#roll h2", "R-1")
    shows(page, "#roll .pairs", "%")
    expect(page.locator("#flaws img").first).to_be_visible(timeout=PATIENCE_S * 1000)
    page.locator("[data-opens=flaw]").click()
    page.locator("#flaw").get_by_text("hole").click()
    with page.expect_navigation():
        page.locator("#flaw .primary").click()
    press(page, "split", number="R-2")
    shows(page, "#roll h2", "R-2")
    press(page, "end")
    shows(page, "#roll", "has run uninspected")
    alarm = page.locator("#alarms > div", has_text="Cloth is running with no roll")
    alarm.get_by_role("button", name="Acknowledge").click(timeout=PATIENCE_S * 1000)
    shows(page, "#alarms", "Acknowledged by ada")

    with mill.office() as office:
        after, second, first, *before = roll_summaries(office)
    assert [
        (roll.started.number, roll.started.ticket.colourway, roll.uninspected_um) for roll in (first, second)
    ] == [
        ("R-1", "Navy", 0),
        ("R-2", "Navy", 0),
    ]
    assert {each.reason for roll in (after, *before) for each in roll.uninspected} == {
        BETWEEN_ROLLS,
        NO_ENGINE,
    }
    assert all(roll.uninspected_um == roll.length_um for roll in (after, *before))
    rolls = [after, second, first, *before][::-1]
    assert [roll.started.at_um + roll.length_um for roll in rolls[:-1]] == [
        roll.started.at_um for roll in rolls[1:]
    ]
    flaws = page.request.get(f"{mill.console_url}/api/rolls/{len(before) + 1}/flaws").json()["items"]
    assert [flaw["flaw_class"] for flaw in flaws if flaw["origin"] == "hand"] == ["hole"]
    assert eventually(lambda: list((mill.folder / "worker" / "fetched").glob("*.engine")))
