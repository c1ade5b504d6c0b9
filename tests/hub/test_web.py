import re
from datetime import date, timedelta
from html import unescape

from hub.roles import Role
from tests.hub.playing import batch, report, store
from tests.protocol.roll.made import ended, segment, sighting, started

MARKUP = "<i>布</i>"


def numbers(client, **filters):
    return [roll["number"] for roll in client.get("/api/rolls", params=filters).json()["items"]]


def test_paging_shows_each_roll_once_while_new_ones_arrive(office, client):
    store(office, batch(*(started(number, f"R-{number}") for number in range(60))))
    first = client.get("/rolls").text
    store(office, batch(started(99, "R-99"), stream="later"))
    second = client.get(unescape(re.search(r'href="([^"]+)">Next page', first)[1])).text
    assert re.findall(r">R-(\d+)<", first + second) == [str(number) for number in reversed(range(60))]
    assert "Next page" not in second


def test_rolls_are_found_by_any_detail_and_filtered(office, client):
    report(office, started(0, "100% Wool"), segment(0, 10), ended(10, "100% Wool"), started(10, "1000"))
    client.patch("/api/rolls/2", json={"colourway": "ÉCRU", "order": "PO-7"})
    client.post("/api/rolls/1/sign-off", json={})
    tomorrow = date.today() + timedelta(days=1)
    assert numbers(client, find="0% w") == ["100% Wool"]
    assert numbers(client, find="écru po-7 twill") == ["1000"]
    assert numbers(client, verdict="pass", state="signed", line="Line 1", until=tomorrow) == ["100% Wool"]
    assert numbers(client, state="provisional", since="") == ["1000"]
    assert (
        numbers(client, since=tomorrow) == numbers(client, line="Line 2") == numbers(client, find="\0") == []
    )


def test_the_list_shows_no_grade_that_later_records_may_have_changed(office, client):
    report(office, started(), segment(0, 9.9), segment(9.95, 10), ended(10))
    assert ">Pass<" in client.get("/").text
    store(office, batch(segment(9.9, 9.95, sighting(9.9, length_mm=50, width_mm=900, name="hole"))))
    assert ">Pass<" not in client.get("/").text
    assert client.get("/api/rolls").json()["items"][0]["verdict"] == "incomplete"
    assert "New results have come" in client.get("/rolls/1").text
    assert client.get("/api/rolls/1").json()["grade"]["points"] == 4


def test_every_link_in_the_menus_leads_to_a_page(client):
    links = set(re.findall(r'<a [^>]*href="(/[^"]*)"', client.get("/admin/users").text))
    assert "/settings/webhooks" in links
    assert [link for link in links if client.get(link).status_code != 200] == []


def test_a_running_roll_is_over_the_limit_of_the_profile_that_grades_it(office, client):
    report(office, started(), segment(0, 10, sighting(1)))
    assert "over limit" not in client.get("/").text
    client.post("/api/profiles", json={"name": "Strict", "rules": {"roll_limit_per_100_m2": 1}})
    client.put("/api/rolls/1/profile", json={"profile_id": 1})
    assert "over limit" in client.get("/").text


def test_each_user_reads_metres_or_yards(office, client, client_as):
    report(office, started(), segment(0, 91.44), ended(91.44))
    chosen = client.post("/units", data={"units": "imperial", "then": "/rolls?find=R"})
    assert chosen.headers["Location"] == "/rolls?find=R"
    assert "100.00 yd" in client.get("/rolls/1").text
    assert "91.44 m" in client_as(Role.VIEWER).get("/rolls/1").text
    assert (
        client.post("/units", data={"units": "metric", "then": "//other.example"}).headers["Location"] == "/"
    )


def test_every_page_shows_empty_and_full_and_keeps_text_as_text(office, client):
    def check(*paths):
        for path in paths:
            response = client.get(path)
            assert (path, response.status_code, MARKUP in response.text) == (path, 200, False)

    lists = ["/", "/rolls", "/review", "/shipments", "/settings/profiles", "/settings/codes", "/reference"]
    tabs = [f"/rolls/1{tab}" for tab in ("", "/review", "/points", "/compare", "/audit", "/history")]
    check(*lists, "/settings/profiles/new")
    store(office, batch(started(number=MARKUP, article=MARKUP)))
    check(*lists, *tabs)

    report(office, segment(0, 9, sighting(1, name=MARKUP)), ended(10, MARKUP))
    box = {"along_m": 2, "across_mm": 5, "length_mm": 5, "width_mm": 5}
    for path, body in [
        ("defect-codes", {"name": MARKUP, "code": MARKUP, "key": 5}),
        ("profiles", {"name": MARKUP, "rules": {"ignored_classes": [MARKUP]}}),
        ("rolls/1/flaws", {"flaw_class": MARKUP, "box": box}),
        ("shipments", {"name": MARKUP, "buyer": MARKUP, "profile_id": 1}),
        ("shipments/1/rolls", {"numbers": [MARKUP]}),
        ("rolls/1/sign-off", {"note": MARKUP}),
    ]:
        client.post(f"/api/{path}", json=body).raise_for_status()
    listed = (MARKUP, f"class,along_m,length_mm\n{MARKUP},1,4\n")
    client.post("/api/rolls/1/audits", files={"file": listed}).raise_for_status()
    check(*lists, *tabs, "/shipments/1", "/settings/profiles/1")


def test_the_openapi_document_describes_every_answer(client):
    document = client.get("/api/openapi.json").json()
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    assert all(path.startswith("/api/") for path in document["paths"])
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    assert document["paths"]["/api/rolls/{roll_id}/sign-off"]["post"]["x-least-role"] == "quality-manager"
    named = set(re.findall(r"#/components/schemas/([\w-]+)", str(document)))
    assert named <= set(document["components"]["schemas"])
    assert {"verdict", "provisional"} < set(document["components"]["schemas"]["ListedRoll"]["required"])


def test_addresses_that_lead_nowhere_say_so(client):
    for path in ("/rolls/1", "/photos/none", "/shipments/1", "/api/profiles/1"):
        assert client.get(path).status_code == 404
    of_another_list = "WyJhIiwiYiJd"
    for query in (
        "/one",
        f"/{2**70}",
        "?after=x",
        f"?after={of_another_list}",
        "?since=0001-01-01",
        "?limit=501",
    ):
        assert client.get(f"/api/rolls{query}").status_code == 400
