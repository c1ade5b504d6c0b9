import pytest
from playwright.sync_api import expect

from hub.reports.folder import write_report
from hub.store.figures import refresh_stale_figures
from protocol.geometry import PixelBox
from protocol.messages import Status
from tests.hub.made_lots import flaw, hide, know_engines, run_lot, zipper
from tests.hub.playing import PASSWORD, a_photo, report
from tests.protocol.roll.made import ended, roll, segment, sighting, started

MARKUP = "</script><img src=x onerror=boom()>"

expect.set_options(timeout=20_000)


@pytest.fixture
def visit(console, page):
    def visit(path):
        page.goto(console.url + path)
        page.get_by_label("Name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("button", name="Log out").wait_for()
        page.wait_for_load_state()

    return visit


@pytest.fixture
def failing_roll(office):
    """It may have 7 points, and has 11. The long flaw's photo shows 100 mm by 100 mm, from 1.95 m along."""
    sha256, jpeg = a_photo()
    office.photos.store(sha256, jpeg)
    photo = {"photo_sha256": sha256, "photo_box": PixelBox(-24, -23, 26, 27)}
    seen = [
        sighting(1),
        sighting(2, length_mm=300, name="thread_error", score=0.5, **photo),
        sighting(4, 900, name="hole", width_mm=40),
        sighting(6),
        sighting(7, 1200),
        sighting(9, counts=False),
    ]
    report(office, started(), segment(0, 10, *seen), ended(10))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).locator("visible=true").last.click()


def fill(page, **fields):
    for label, value in fields.items():
        page.locator(f"[name={label}]:visible").fill(value)


def expect_points(page, points):
    expect(page.locator("#grade dd").nth(1)).to_have_text(str(points))


def spot_on_the_map(page, along_m, across_mm):
    where = "([x, y]) => ({x: rollMap.painter.xOf(x), y: rollMap.painter.yOf(y)})"
    return page.evaluate(where, [along_m * 1e6, across_mm * 1e3])


def colour_on_the_map(page, along, across):
    read = "({x, y}) => [...rollMap.painter.pen.getImageData(x, y, 1, 1).data]"
    return page.evaluate(read, spot_on_the_map(page, along, across))


def test_the_front_page_follows_a_line_and_says_when_the_hub_is_gone(console, connect, page, visit):
    visit("/")
    expect(page.get_by_text("No lines yet")).to_be_visible()
    expect(page.get_by_text("No rolls yet")).to_be_visible()
    node = connect(line=MARKUP)
    expect(page.locator(".line")).to_contain_text("Silent")
    node.ask(Status(simulated=True, speed_m_per_min=30, trouble="camera lost"))
    expect(page.locator(".line")).to_contain_text("camera lost")
    expect(page.locator(".line h2")).to_have_text(f"{MARKUP} Simulated")
    console.close()
    expect(page.get_by_text("The hub is not answering")).to_be_visible()


def test_a_roll_fills_in_live(office, page, visit):
    sha256, jpeg = a_photo()
    report(office, started(simulated=True))
    visit("/rolls/1")
    expect(page.get_by_text("This roll is simulated")).to_be_visible()
    expect(page.locator("#notices")).to_contain_text("loom-pc has never been heard from")
    expect(page.locator("#grade .badge")).to_have_text("Incomplete")

    report(office, segment(0, 50, sighting(12, name="hole", photo_sha256=sha256)))
    expect(page.locator(".card")).to_contain_text("12.00 m along")
    office.photos.store(sha256, jpeg)
    expect(page.locator(".card img")).to_have_js_property("naturalWidth", 32)

    report(office, segment(50, 50.5, reason="the picture is dark"), segment(50.5, 100), ended(100))
    expect(page.locator("#grade .badge")).to_have_text("Pass")
    expect(page.locator("#uninspected")).to_contain_text("the picture is dark")

    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login*")
    page.go_back()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_the_report_stands_alone_and_its_map_works(page, tmp_path):
    sha256, jpeg = a_photo()
    flaws = sighting(100, 300, name=MARKUP, photo_sha256=sha256), sighting(1500, 900, name="hole")
    summary = roll(2000, segment(0, 1000, flaws[0]), segment(1000.001, 2000, flaws[1]))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = write_report(tmp_path, summary, MARKUP, {sha256: jpeg}.get).as_uri()
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".card").first).to_contain_text(MARKUP)
    expect(page.locator(".card img")).to_have_js_property("naturalWidth", 32)
    # One missed millimetre in two kilometres still shows.
    assert colour_on_the_map(page, 1004, 700) != colour_on_the_map(page, 1050, 700)

    page.locator("#map").click(position=spot_on_the_map(page, 1500, 900))
    expect(page.locator("#detail")).to_contain_text("1500.00 m along")
    page.get_by_role("button", name="Show on the map").click()
    expect(page.locator("#shown")).to_contain_text("1 of 2")
    for _ in range(4):
        page.keyboard.press("ArrowLeft")
    expect(page.locator(".card")).to_have_count(0)
    page.get_by_role("button", name="Whole roll").click()
    expect(page.locator(".card")).to_have_count(2)


def test_reviewing_by_keyboard_and_signing_off(failing_roll, page, visit):
    visit("/review")
    expect(page.locator("#rolls")).to_contain_text("Review could change it")
    page.get_by_role("link", name="R-1").click()
    about = page.locator("#about")
    expect(about).to_contain_text("thread error")
    expect(page.get_by_text("Could change the verdict")).to_be_visible()

    # Faster than the hub answers.
    page.keyboard.type("dc1")
    expect_points(page, 8)
    expect(about).to_contain_text("6.00 m along")
    page.keyboard.press("u")
    expect_points(page, 7)
    expect(about).to_contain_text("1.00 m along")
    expect(page.locator("#grade")).to_contain_text("Provisional")

    page.keyboard.press("a")
    expect(page.locator("#tiles .card")).to_have_count(3)
    page.get_by_label("Only those at this place").check()
    press(page, "Dismiss these")
    expect_points(page, 5)
    page.keyboard.press("m")
    expect(page.get_by_text("No flaw awaits review")).to_be_visible()
    page.get_by_role("button", name="Rejected regions").click()
    page.keyboard.press("r")
    page.get_by_role("dialog").get_by_role("combobox").select_option("hole")
    press(page, "Rename")
    expect_points(page, 6)

    press(page, "Sign off")
    expect(page.get_by_role("dialog")).to_contain_text("with 6 points")
    press(page, "Sign off")
    expect(page.locator("#grade")).to_contain_text("By ada")
    expect(page.locator("#grade")).to_contain_text("first verdict: fail, 11 points")
    press(page, "Reopen")
    fill(page, reason="A claim")
    page.keyboard.press("Enter")
    expect(page.locator("#grade")).to_contain_text("Provisional")
    page.get_by_role("link", name="History").click()
    expect(page.locator("#history")).to_contain_text("A claim")
    press(page, "Undo review 1")
    expect_points(page, 10)


def test_a_box_is_redrawn_on_the_photo_and_a_refusal_brings_the_flaw_back(failing_roll, client, page, visit):
    visit("/rolls/1/review")
    page.keyboard.press("b")
    photo = page.locator("#picture img").bounding_box()
    x, y, side = (
        photo["x"] + photo["width"] / 2,
        photo["y"] + photo["height"] / 2,
        min(photo["width"], photo["height"]),
    )
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + side / 10, y + side / 4)
    page.mouse.up()
    press(page, "Save the box")
    expect_points(page, 8)
    box = client.get("/api/rolls/1/flaws?status=confirmed").json()["items"][0]["box"]
    assert box == pytest.approx({"along_m": 2, "across_mm": 500, "length_mm": 25, "width_mm": 10}, abs=0.5)

    page.get_by_role("button", name="To review").click()
    expect(page.locator("#about")).to_contain_text("hole")
    client.delete("/api/defect-codes/4").raise_for_status()
    page.keyboard.press("4")
    expect(page.locator("#said")).to_contain_text("Not saved. 'fly yarn' is not one of")
    expect(page.locator("#about")).to_contain_text("4.00 m along")
    expect(page.locator("#about")).to_contain_text("Not reviewed")


def test_a_link_holds_the_spot_and_the_filters_and_a_flaw_is_added_in_yards(failing_roll, page, visit):
    visit("/rolls/1")
    page.locator("#legend").get_by_role("button", name="oil spot").click()
    page.get_by_label("Go to").fill("6.5")
    page.keyboard.press("Enter")
    page.wait_for_url("**#class=oil+spot&at=5.5-7.5")
    page.reload()
    expect(page.locator("#shown")).to_contain_text("2 of 3 that pass")

    page.get_by_role("link", name="Points").click()
    page.get_by_role("link", name="4.00 m").click()
    expect(page.locator("#detail")).to_contain_text("hole4 points")
    page.keyboard.press("Escape")

    press(page, "Yards")
    expect(page.locator("#grade")).to_contain_text("10.94 yd")
    press(page, "Add a flaw")
    fill(page, along="99", across="10", length="4", width="1")
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("past the roll's end")
    fill(page, along="9")
    press(page, "Add")
    expect_points(page, 13)
    expect(page.locator(".card").last).to_contain_text("9.00 yd along, 10 in across")


def test_two_fingers_zoom_the_map(failing_roll, page, visit):
    visit("/rolls/1")
    canvas = page.locator("#map").bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, apart_px in (("touchStart", 100), ("touchMove", 200), ("touchMove", 400)):
        xs = (canvas["x"] + 600 - apart_px / 2, canvas["x"] + 600 + apart_px / 2)
        fingers = [{"x": x, "y": canvas["y"] + 50, "id": index} for index, x in enumerate(xs)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator("#shown")).to_contain_text("in the stretch on the map")
    assert page.evaluate("rollMap.span") == pytest.approx(2.5e6, rel=0.05)


def test_a_buyers_terms_from_settings_to_a_shipment_and_an_audit(failing_roll, office, console, page, visit):
    visit("/settings/codes")
    press(page, "Add knitting's codes")
    press(page, "Edit ladder")
    page.get_by_role("dialog").get_by_label("Counts as a hole").check()
    press(page, "Save")
    expect(page.get_by_role("row", name="ladder")).to_contain_text("as a hole")

    page.get_by_role("link", name="Buyer profiles").click()
    page.get_by_role("link", name="New profile").click()
    fill(page, name="Shirting", roll_limit="60", shipment_limit="30", selvedge_margin="an inch")
    page.get_by_role("group", name="do not count").get_by_label("oil spot").check()
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("'an inch' is not a length")
    fill(page, selvedge_margin="1 in")
    press(page, "Save")
    expect(page.get_by_role("row", name="Shirting")).to_contain_text("ignores oil spot")

    page.goto(f"{console.url}/rolls/1/compare")
    expect(page.locator(".grade .badge")).to_have_text(["Fail", "Pass"])
    expect(page.locator("#differences tbody tr")).to_have_count(3)
    press(page, "Grade by this")
    expect(page.locator("#grade")).to_contain_text("Graded by Shirting")
    press(page, "Edit details")
    fill(page, number="R 2", lot="L-5")
    press(page, "Save")
    expect(page.locator("#heading")).to_contain_text("L-5")

    page.get_by_role("link", name="Audit").click()
    listed = {"name": "list.csv", "mimeType": "text/csv", "buffer": b"class,along_m,length_mm\nLA,3,5\n"}
    page.get_by_label("The inspector's list").set_input_files(listed)
    press(page, "Compare")
    page.get_by_role("link", name="Only on the list").click()
    expect(page.locator("#audit tbody tr")).to_contain_text(["ladder, 2 points"])

    page.get_by_role("link", name="Shipments").click()
    press(page, "New shipment")
    fill(page, name="S-1")
    page.get_by_label("Profile").select_option(label="Shirting")
    press(page, "Make it")
    press(page, "Add rolls")
    fill(page, numbers="R 2\n\n")
    press(page, "Add")
    expect(page.locator("#rolls")).to_contain_text("being graded")
    refresh_stale_figures(office.database)
    expect(page.locator("#grade")).to_contain_text("their average is over the limit")
    press(page, "Take out R 2")
    expect(page.locator("#grade")).to_contain_text("It has no rolls")


def test_hides_and_zippers_are_reviewed_by_keyboard(office, page, visit):
    know_engines(office)
    hides = run_lot(office, "leather", hide(flaw(side=120), flaw(MARKUP, 500)), hide(), hide(flaw()))
    zippers = run_lot(office, "zipper", zipper("split_teeth"), lot="L2")
    visit(f"/lots/{hides}")
    page.get_by_role("link", name="Review 2").click()

    def after(key, shown):
        page.wait_for_load_state()
        page.keyboard.press(key)
        expect(page.locator("main")).to_contain_text(shown)

    expect(page.locator(".outcome")).to_contain_text("Bad")
    after("d", "Flaw 2 of 2")
    expect(page.locator(".outcome")).to_contain_text("Good")
    after("3", "Hide 3")
    after("u", "Flaw 2 of 2 · unreviewed")
    after("ArrowLeft", "Flaw 1 of 2 · dismissed")
    page.locator("#picture a").last.click()
    expect(page.locator(".side")).to_contain_text("Flaw 2 of 2")
    page.goto(page.url.partition("/lots")[0] + f"/lots/{zippers}/pieces/1")
    after("1", "Every piece was judged")
    expect(page.locator("#pieces")).to_contain_text("broken teeth")
