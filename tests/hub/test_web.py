import re
import time
from html import unescape

import pytest

from hub.auth import LOGIN_LASTS_S
from hub.web.app import all_routers, routes_of
from hub.web.guard import COOKIE
from protocol.errors import InputError
from tests.hub.playing import PASSWORD, batch, report, store
from tests.protocol.roll.made import ended, segment, sighting, started

ADA = {"name": "ada", "password": PASSWORD}


def test_every_route_but_the_login_page_needs_a_login(office, stranger):
    report(office, started(), segment(0, 1))
    routes = routes_of(all_routers())
    asked = [(method, re.sub(r"{[^}]+}", "1", route.path)) for route in routes for method in route.methods]
    open_paths = {path for method, path in asked if stranger.request(method, path).status_code != 401}
    assert open_paths == {"/login"}
    assert stranger.get("/a-route-of-the-future").status_code == 401


@pytest.mark.parametrize("wrong", [{"name": "admin"}, {"password": "wrong horse"}, {"password": ""}])
def test_a_wrong_login_gets_no_cookie(stranger, wrong):
    response = stranger.post("/login", data=ADA | wrong)
    assert (response.status_code, len(response.cookies)) == (401, 0)


def test_logging_out_kills_the_cookie(client):
    old = {"Cookie": f"{COOKIE}={client.cookies[COOKIE]}"}
    assert client.get("/", headers=old).status_code == 200
    client.post("/logout")
    assert client.get("/", headers=old).status_code == 401


def test_a_login_expires(client, monkeypatch):
    later = time.time() + LOGIN_LASTS_S + 1
    cookie = {"Cookie": f"{COOKIE}={client.cookies[COOKIE]}"}
    monkeypatch.setattr("hub.auth.time.time", lambda: later)
    assert client.get("/", headers=cookie).status_code == 401


def test_a_new_password_must_be_asked_for_and_ends_old_logins(office, client):
    with pytest.raises(InputError, match="already a user"):
        office.add_user("ada", "another horse")
    office.add_user("ada", "another horse", replace=True)
    assert client.get("/").status_code == 401


def test_a_post_from_another_site_is_refused(client):
    for headers in ({"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert client.post("/logout", headers=headers).status_code == 403
        assert client.post("/login", data=ADA, headers=headers).status_code == 403
    assert client.post("/logout", headers={"Origin": str(client.base_url)}).status_code == 303


def test_logging_in_leads_only_to_the_consoles_own_pages(stranger):
    for then, expected in (("/rolls/7", "/rolls/7"), ("//other.example", "/")):
        assert stranger.post("/login", params={"then": then}, data=ADA).headers["Location"] == expected


def test_paging_shows_each_roll_once_while_new_ones_arrive(office, client):
    report(office, *(started(number, f"R-{number}") for number in range(60)))
    first = client.get("/").text
    report(office, started(99, "new"))
    second = client.get(unescape(re.search(r'href="([^"]+)">Older', first)[1])).text
    listed = [
        number for page in (first, second) for number in re.findall(r">R-(\d+)<", page.split("<tbody>")[1])
    ]
    assert listed == [str(number) for number in reversed(range(60))]
    assert "Older" not in second


def test_a_search_takes_its_text_literally(office, client):
    report(office, started(0, "100% Wool"), started(1, "1000"))
    found = client.get("/", params={"find": "0% w"}).text.split("<tbody>")[1]
    assert ("100% Wool" in found, ">1000<" in found) == (True, False)


def test_the_list_shows_no_grade_that_later_records_may_have_changed(office, client):
    report(office, started(), segment(0, 9.9), segment(9.95, 10), ended(10))
    assert ">Pass<" in client.get("/").text
    store(office, batch(segment(9.9, 9.95)))
    assert ">Pass<" not in client.get("/").text


def test_a_roll_downloads_under_its_own_name(office, client):
    report(office, started(number='布 "1"\r\nX: y'), segment(0, 10, sighting(1)), ended(10, '布 "1"\r\nX: y'))
    response = client.get("/rolls/1/roll.json")
    assert response.json()["grade"]["points"] == 1
    assert response.headers["Content-Disposition"].endswith("%E5%B8%83%20%221%22%0D%0AX%3A%20y.json")
    assert "oil_spot,1,4,4,500" in client.get("/rolls/1/defects.csv").text
    assert "Every point" in client.get("/rolls/1/report.html").text


def test_addresses_that_lead_nowhere_say_so(client):
    paths = ["/rolls/1", "/photos/none", "/rolls/one", f"/rolls/{2**70}", "/?before=x"]
    assert [client.get(path).status_code for path in paths] == [404, 404, 400, 400, 400]
