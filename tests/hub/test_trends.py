from datetime import date, datetime, time, timedelta

import pytest
from playwright.sync_api import expect

from hub.roles import Role
from tests.hub.graded_rolls import add_roll, open_page
from tests.hub.playing import report
from tests.protocol.roll.made import segment, sighting, started

DAY = date.today() - timedelta(3)
SHIFTS = [{"name": "Day", "starts": "6:00"}, {"name": "Night", "starts": "18:15"}]


def at(hour, minute=0, day=DAY):
    return datetime.combine(day, time(hour, minute)).timestamp()


@pytest.fixture
def mill(office):
    """Each roll is 150 m², but for the last one's dark tenth."""
    marks = [sighting(5 + 0.628 * turn, name="roller mark") for turn in range(6)]
    add_roll(office, sighting(1, name="hole"), *marks, number="A", loom="L1", started_at=at(18, 14))
    add_roll(office, sighting(1, name="hole"), number="B", loom="L2", started_at=at(18, 15))
    add_roll(office, number="C", article="Poplin", dark_m=10, started_at=at(2, day=DAY + timedelta(1)))
    report(office, started(0, "still running", epoch=9), segment(0, 5, sighting(1), epoch=9))


def trends(client, by, **params):
    answer = client.get("/api/trends", params={"by": by, **params}).json()
    return {
        row["name"]: (row["rolls"], row["inspected_m2"], row["flaws"])
        for row in answer["items"]
        if row["rolls"]
    }


def test_flaws_by_day_class_article_line_loom_and_shift(mill, client):
    assert trends(client, "day") == {str(DAY): (2, 300, 8), str(DAY + timedelta(1)): (1, 135, 0)}
    assert trends(client, "class") == {"hole": (2, 435, 2), "roller mark": (1, 435, 6)}
    assert trends(client, "article") == {"Twill": (2, 300, 8), "Poplin": (1, 135, 0)}
    assert trends(client, "line") == {"Line 1": (3, 435, 8)}
    assert trends(client, "loom", **{"class": "roller mark"}) == {
        "": (1, 135, 0),
        "L1": (1, 150, 6),
        "L2": (1, 150, 0),
    }
    assert trends(client, "class", only="loom", name="L2") == {"hole": (1, 150, 1)}
    assert trends(client, "shift") == {}
    assert client.put("/api/shifts", json=SHIFTS).status_code == 200
    assert trends(client, "shift") == {"Day": (1, 150, 7), "Night": (2, 285, 1)}
    assert trends(client, "class", only="shift", name="Night") == {"hole": (1, 285, 1)}

    [repeat] = client.get("/api/repeats", params={"only": "line", "name": "Line 1"}).json()["items"]
    assert (repeat["roll_number"], repeat["flaws"], round(repeat["roller_diameter_mm"])) == ("A", 6, 200)
    assert client.get("/api/repeats", params={"only": "loom", "name": "L2"}).json()["items"] == []


def test_trends_and_repeats_follow_reviews(mill, client):
    def review(action, flaw_ids):
        assert client.post("/api/rolls/1/reviews", json={"action": action, "flaws": flaw_ids}).is_success

    [repeat] = client.get("/api/rolls/1/repeats").json()
    before = trends(client, "class")
    review("dismiss", repeat["flaw_ids"])
    assert trends(client, "class") == {"hole": (2, 435, 2)}
    assert client.get("/api/repeats").json()["items"] == []
    client.post("/api/rolls/1/undo", json={})
    review("mend", repeat["flaw_ids"])
    assert trends(client, "class") == before
    assert [row["points"] for row in client.get("/api/trends?by=class").json()["items"]] == [4, 0]
    client.post("/rolls/1/details", data={"number": "A", "article": "Twill", "loom": "L2"})
    assert trends(client, "loom") == {"": (1, 135, 0), "L2": (2, 300, 8)}


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_day_with_nothing_inspected_has_no_rate(client):
    assert {row["flaws_per_100_m2"] for row in client.get("/api/trends").json()["items"]} == {None}
    assert "No rolls in this period" in client.get("/trends").text


@pytest.mark.parametrize("backend", ["sqlite"])
def test_bad_requests_name_the_cause(client, client_as):
    for query, cause in (
        ("first=2020-01-01", "up to 366 days"),
        ("first=2026-02-01&last=2026-01-01", "after its end"),
        ("by=loom&only=article&name=Twill", "by day and by class"),
        ("name=L1", "Say with `only`"),
    ):
        assert cause in client.get(f"/api/trends?{query}").json()["error"]
    for starts, cause in (("06:10", "quarter of an hour"), ("06:00", "both start at 06:00")):
        assert (
            cause
            in client.put("/api/shifts", json=[*SHIFTS, {"name": "X", "starts": starts}]).json()["error"]
        )
    assert client_as(Role.OPERATOR).put("/api/shifts", json=SHIFTS).status_code == 403


def test_from_the_trend_to_the_roller_in_a_browser(mill, console, page):
    open_page(page, console, "/trends")
    page.get_by_role("button", name="Set shifts").click()
    page.get_by_label("Shift 1").fill("Early")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Early must start on a quarter")
    page.get_by_label("Start 1").fill("06:00")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#by-shift")).to_contain_text("Early")

    page.locator("#by-class").get_by_role("link", name="roller mark").click()
    expect(page.get_by_role("link", name="Class: roller mark")).to_be_visible()
    page.locator("#by-loom").get_by_role("link", name="L1").click()
    expect(page.locator(".headline dd").first).to_have_text("4.00")
    page.locator("#repeats").get_by_role("link", name="A", exact=True).click()
    expect(
        page.get_by_role("heading", name="Every 628 mm: a roller about 200 mm in diameter")
    ).to_be_visible()


def test_a_roll_counts_once_by_its_first_complete_inspection(office, client):
    def renumber(roll_id, number, article="Twill"):
        assert client.patch(f"/api/rolls/{roll_id}", json={"number": number, "article": article}).is_success

    add_roll(office, sighting(1), number="A", dark_m=50, started_at=at(1))
    whole = add_roll(office, sighting(1), sighting(70), number="B", started_at=at(2))
    mended = add_roll(office, number="C", started_at=at(3))
    renumber(mended, "A")
    assert trends(client, "article") == {"Twill": (2, 300, 2)}
    renumber(whole, "A")
    assert trends(client, "article") == {"Twill": (1, 150, 2)}
    renumber(whole, "A", "Poplin")
    assert trends(client, "article") == {"Twill": (1, 150, 0), "Poplin": (1, 150, 2)}
    renumber(mended, "C")
    assert trends(client, "article") == {"Twill": (2, 225, 1), "Poplin": (1, 150, 2)}
