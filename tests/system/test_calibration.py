"""An engineer calibrates a GenICam camera in a real browser, and then swaps the node's board."""

import shutil
from contextlib import closing
from types import SimpleNamespace

import cv2
import pytest
from playwright.sync_api import expect

from benchmarks.rigs.gentl import GenTlRig
from hub.lines import line_states
from node.calibration.store import load_calibration
from node.settings import KEY_FILE, CameraSettings
from protocol.keys import KeyPair
from rollsight.demo.mill import Line, Mill
from tests.engines.optics.rendered import COLOUR_SHAPE, Rig, chart, chart_values, dyes, photographed
from tests.hub.playing import PASSWORD
from tests.node.cameras.watching import feeding
from tests.waiting import PATIENCE_S, eventually

PATCHES = dyes(24, seed=1)


def start_board(mill, state, camera):
    with mill.office() as office:
        office.enrol("loom", "loom", KeyPair.load_or_create(state / KEY_FILE).public)
    mill.start_node(Line("loom", "", None, CameraSettings(0.25, camera.settings, "left")))


def problems(mill):
    with mill.office() as office, office.database.reading() as session:
        return " ".join(line_states(session)[0].problems)


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_S * 1000)


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def show_camera(page, scene, image):
    """Returns once the page's own figures are of that image."""
    scene.image = image
    level = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).mean()
    shows(page, "#level", f"{level:.0f}")


@pytest.mark.slow
def test_a_camera_is_calibrated_on_its_page_and_a_spare_board_takes_over(tmp_path, page):
    target = cv2.cvtColor(Rig(COLOUR_SHAPE[:2], k1=-2).target((160, 10)), cv2.COLOR_GRAY2BGR)
    scene, state = SimpleNamespace(image=target // 5), tmp_path / "loom"
    with GenTlRig() as rig, closing(Mill(tmp_path, workers=())) as mill:
        camera = rig.camera("left", COLOUR_SHAPE, "BGR8")
        with mill.office() as office:
            office.add_user("ada", PASSWORD)
        mill.start_hub()
        start_board(mill, state, camera)
        with feeding(camera.send, lambda _: scene.image, keeps=lambda number: number % 8 == 0):
            page.goto(f"{mill.console_url}/cameras")
            page.fill("[name=name]", "ada")
            page.fill("[name=password]", PASSWORD)
            press(page, "Log in")
            eventually(lambda: page.reload() and page.get_by_role("link", name="left").count())
            page.get_by_role("link", name="left").click()
            shows(page, "#advice", "The picture is dark")

            show_camera(page, scene, target)
            press(page, "Add this view")
            page.fill("[name=across_mm]", "160")
            page.fill("[name=along_mm]", "10")
            show_camera(page, scene, target)
            press(page, "Measure the lens")
            shows(page, "#notes", "A pixel is 0.300")

            page.get_by_role("button", name="Measure the flat field").click()
            shows(page, ".refusal", "card")
            show_camera(page, scene, photographed(0.85))
            press(page, "Measure the flat field")

            show_camera(page, scene, chart(PATCHES))
            scale = page.locator("#picture").bounding_box()["width"] / COLOUR_SHAPE[1]
            for x, y in [(100, 60), (400, 60), (400, 240), (100, 240)]:
                page.click("#picture", position={"x": x * scale, "y": y * scale})
            values = {"name": "chart.csv", "mimeType": "text/csv", "buffer": chart_values(PATCHES).encode()}
            page.set_input_files("[name=values]", values)
            page.select_option("[name=illuminant]", "D65")
            press(page, "Measure the colours")
            shows(page, "#notes", "The patches fit")

        made = eventually(lambda: (found := load_calibration(state, "left")) and found.colour and found)
        assert made.across_mm == pytest.approx(300 - 329 * 0.3, abs=0.5)
        assert made.colour.error < 0.5
        eventually(lambda: "restart the node to use the new calibration of left" in problems(mill))

        mill.children["loom"].stop()
        shutil.rmtree(state)
        camera = rig.camera("left", (200, 640, 3), "BGR8")
        start_board(mill, state, camera)
        with feeding(camera.send, lambda _: target[:200], keeps=lambda number: number % 8 == 0):
            eventually(lambda: "640 x 200 px colour frames where 640 x 300 px" in problems(mill))
        assert load_calibration(state, "left") == made
