import re
from html import unescape

from tests.hub.playing import batch, report, store
from tests.protocol.roll.made import ended, segment, sighting, started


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
