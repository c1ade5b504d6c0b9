import pytest
from playwright.sync_api import expect

from hub.reports.folder import write_report
from protocol.messages import Status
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

    return visit


def spot_on_the_map(page, along, across):
    return page.evaluate("([x, y]) => ({x: rollMap.xOf(x), y: rollMap.yOf(y)})", [along, across])


def colour_on_the_map(page, along, across):
    read = "({x, y}) => [...rollMap.pen.getImageData(x, y, 1, 1).data]"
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
