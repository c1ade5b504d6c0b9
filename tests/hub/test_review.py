"""Review, sign-off and grading, through the REST API."""

import shutil

import pytest
from sqlalchemy import select, text

from hub.review.view import digest_of
from hub.roles import Role
from hub.store.figures import refresh_stale_figures
from hub.store.finding import find_aside
from hub.store.reviews import labelled_photos
from hub.store.tables.rolls import ClassTotalRow, DefectRow
from protocol.roll.findings import find
from tests.hub.graded_rolls import add_roll
from tests.hub.playing import batch, report, store
from tests.protocol.roll.made import ended, segment, sighting, started

BOX = {"along_m": 7, "across_mm": 100, "length_mm": 100, "width_mm": 5}


class Api:
    """Gives an answer's JSON, and fails on a refusal unless one is expected."""

    def __init__(self, client):
        self.client = client

    def __call__(self, path, body=None, method=None):
        response = self.client.request(
            method or ("GET" if body is None else "POST"), f"/api/{path}", json=body
        )
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, path, body=None, method="POST"):
        response = self.client.request(method, f"/api/{path}", json=body)
        assert response.status_code == 400
        return response.json()["error"]

    def grade(self, roll_id=1):
        grade = self(f"rolls/{roll_id}")["grade"]
        return grade["verdict"], grade["points"]

    def review(self, action, *flaws, **more):
        return self("rolls/1/reviews", {"action": action, "flaws": flaws, **more})


@pytest.fixture
def api(client):
    return Api(client)


@pytest.fixture
def flaws(office, api):
    """The ids on a roll that may have 7 points and has 9: flaws of 1, 4 and 4, and a rejected region."""
    seen = [sighting(1, photo_sha256="a" * 64), sighting(2, length_mm=300), sighting(3, length_mm=300)]
    report(office, started(), segment(0, 10, *seen, sighting(5, counts=False)), ended(10))
    return [flaw["id"] for flaw in api("rolls/1/flaws?everything=true")["items"]]


def test_each_review_changes_the_grade_at_once_and_can_be_undone(office, api, flaws):
    small, long, other, rejected = flaws
    steps = [
        (lambda: api.review("dismiss", long), 5),
        (lambda: api.review("rename", small, flaw_class="ho"), 6),
        (lambda: api.review("confirm", rejected), 7),
        (lambda: api.review("resize", other, box=BOX), 5),
        (lambda: api("rolls/1/flaws", {"flaw_class": "Fly-Yarn", "box": BOX | {"along_m": 8}}), 7),
        (lambda: api.review("mend", small, rejected), 4),
        (lambda: api.review("cut_out", other), 2),
    ]
    for step, points in steps:
        assert step()["grade"]["points"] == api("rolls")["items"][0]["points"] == points
    assert api.grade() == ("pass", 2)
    assert api("rolls/1")["machine_grade"]["points"] == 9
    with office.database.reading() as session:
        assert session.execute(select(DefectRow.flaw_class, DefectRow.points)).all() == [("fly yarn", 2)]
        assert session.execute(select(ClassTotalRow.defects, ClassTotalRow.points)).all() == [(1, 2)]

    assert [api("rolls/1/undo", {})["grade"]["points"] for _ in steps] == [4, 7, 5, 7, 6, 5, 9]
    assert "no review" in api.refusal("rolls/1/undo", {})
    assert len(api("rolls/1/reviews")["items"]) == 2 * len(steps)
    with office.database.reading() as session:
        assert labelled_photos(session, ["a" * 64, "b" * 64]) == {"a" * 64}


def test_a_review_that_makes_no_sense_is_refused_and_changes_nothing(api, flaws):
    one = {"flaws": flaws[:1]}
    for body, cause in [
        ({"action": "dismiss", "flaws": [flaws[1], "x"]}, "no flaw 'x'"),
        ({"action": "rename", "flaw_class": "hoel", **one}, "not one of the mill's defect codes"),
        ({"action": "rename", **one}, "Give a class"),
        ({"action": "resize", "box": BOX, "flaws": flaws}, "resize one flaw"),
        ({"action": "resize", "box": BOX | {"along_m": 10}, **one}, "past the roll's end"),
        ({"action": "resize", "box": BOX | {"across_mm": 1600}, **one}, "off the cloth"),
        ({"action": "resize", "box": BOX | {"width_mm": -1}, **one}, "negative"),
    ]:
        assert cause in api.refusal("rolls/1/reviews", body)
    assert api("rolls/1/reviews")["items"] == []


def test_undo_takes_back_ones_own_review_and_only_a_manager_signs(api, flaws, client_as):
    operator = Api(client_as(Role.OPERATOR))
    operator.review("dismiss", flaws[0])
    api.review("dismiss", flaws[1])
    assert [flaw["id"] for flaw in operator("rolls/1/undo", {})["flaws"]] == flaws[:1]
    assert operator.client.post("/api/rolls/1/sign-off", json={}).status_code == 403


def test_a_signed_grade_outlasts_late_results_and_new_rules_until_it_is_reopened(office, api, flaws):
    api("profiles", {"name": "Buyer", "rules": {"roll_limit_per_100_m2": 70}})
    api("rolls/1/profile", {"profile_id": 1}, "PUT")
    assert api("rolls/1/sign-off", {"version": api("rolls/1")["version"]})["signed_by"] == "ada"
    report(office, started(10, "next"), segment(10, 11))
    assert not api("rolls/1")["overtaken"]

    report(office, segment(0, 10, sighting(8), camera="b"))
    api("profiles/1", {"name": "Buyer", "rules": {"roll_limit_per_100_m2": 10}}, "PUT")
    api("defect-codes", {"name": "oil spot", "code": "OS", "is_hole": True})
    refresh_stale_figures(office.database)
    assert api.grade() == ("pass", 9)
    assert api("rolls/1")["overtaken"]
    assert api("rolls?state=signed")["items"][0]["verdict"] == "pass"
    assert "Reopen it" in api.refusal("rolls/1/reviews", {"action": "dismiss", "flaws": flaws})
    assert "Reopen it" in api.refusal("rolls/1", {"lot": "7"}, "PATCH")

    assert "why" in api.refusal("rolls/1/reopen", {"reason": " "})
    assert api("rolls/1/reopen", {"reason": "A claim"})["provisional"]
    assert api.grade() == ("fail", 12)
    history = [(each["action"], each["verdict"], each["note"]) for each in api("rolls/1/signings")["items"]]
    assert history == [("sign_off", "pass", ""), ("reopen", None, "A claim")]


def test_nobody_signs_a_running_roll_or_one_that_changed_since_they_looked(office, api):
    report(office, started(), segment(0, 5))
    assert "still on the line" in api.refusal("rolls/1/sign-off", {})
    api("rolls/1/flaws", {"flaw_class": "hole", "box": BOX})
    report(office, ended(10))
    seen = api("rolls/1")["version"]
    store(office, batch(segment(5, 10)))
    assert "changed since" in api.refusal("rolls/1/sign-off", {"version": seen})
    assert api("rolls/1/sign-off", {})["grade"]["points"] == 4


def test_the_queue_leads_with_the_rolls_whose_verdict_is_at_stake(office, api, flaws):
    def queue():
        first = api("review-queue?limit=1")
        rest = api(f"review-queue?after={first['next']}")["items"] if first["next"] else []
        return [roll["number"] for roll in first["items"] + rest]

    report(office, started(10, "clean"), segment(10, 20), ended(20, "clean"), started(20, "running"))
    assert queue() == ["R-1", "clean"]
    api.review("confirm", *flaws)
    assert queue() == ["clean", "R-1"]
    api("rolls/2/sign-off", {})
    assert queue() == ["R-1"]


def test_a_shipment_is_graded_by_its_own_rules_from_each_rolls_latest_signed_inspection(office, api, flaws):
    def shipment():
        refresh_stale_figures(office.database)
        whole = api("shipments/1")
        return whole["verdict"], whole["points"], whole["provisional"]

    rules = {"roll_limit_per_100_m2": 70, "shipment_limit_per_100_m2": 20}
    api("profiles", {"name": "Buyer", "rules": rules})
    api("shipments", {"name": "S-1", "profile_id": 1})
    assert "'R-9'" in api.refusal("shipments/1/rolls", {"numbers": ["R-1", "R-9"]})
    api("shipments/1/rolls", {"numbers": ["R-1"]})
    assert api("shipments/1")["verdict"] == "incomplete"
    api("rolls/1/sign-off", {})
    assert shipment() == ("fail", 9, False)
    assert api("shipments/1/rolls")["items"][0]["grade"]["verdict"] == "pass"

    report(office, started(10, "again"), segment(10, 20, sighting(11)), ended(20, "again"))
    assert api("rolls/2", {"number": "R-1", "stage": "after mending"}, "PATCH")["graded_by"] == 1
    assert shipment() == ("fail", 9, False)
    api("rolls/2/sign-off", {})
    assert api("rolls/1")["graded_by"] == 2
    api("profiles/1", {"name": "Buyer", "rules": {"roll_limit_per_100_m2": 1}}, "PUT")
    assert api.client.post("/shipments/1", data={"name": "S-1", "buyer": "B", "profile_id": ""}).is_redirect
    assert shipment() == ("pass", 1, False)
    api("shipments/1", {"name": "S-1", "profile_id": 1}, "PUT")
    assert shipment() == ("fail", 1, False)

    api("shipments", {"name": "S-2"})
    assert "already in the shipment S-1" in api.refusal("shipments/2/rolls", {"numbers": ["R-1"]})
    api("shipments/1", method="DELETE")
    api("shipments/2/rolls", {"numbers": ["R-1"]})


def test_the_json_document_says_when_results_came_after_the_sign_off(office, api):
    report(office, started(), segment(0, 9.9), segment(9.95, 10), ended(10))
    api("rolls/1/sign-off", {})
    assert not api("rolls/1/roll.json")["overtaken"]
    report(office, segment(9.9, 9.95, sighting(9.9)))
    assert api("rolls/1/roll.json")["overtaken"]


def test_a_number_used_again_for_another_article_is_another_roll(office, api, flaws):
    def shipped(shipment_id):
        refresh_stale_figures(office.database)
        rolls = api(f"shipments/{shipment_id}/rolls")["items"]
        return [(roll["article"], roll["grade"]["verdict"], roll["uninspected_m"]) for roll in rolls]

    api("shipments", {"name": "S-1"})
    api("shipments/1/rolls", {"numbers": ["R-1"]})
    other = add_roll(office, number="other", article="Poplin (40s)", dark_m=1)
    api(f"rolls/{other}", {"number": "R-1"}, "PATCH")
    api(f"rolls/{other}/sign-off", {})
    assert [roll["graded_by"] for roll in api("rolls")["items"]] == [other, 1]
    assert not api("rolls/1/roll.json")["superseded"]
    assert shipped(1) == [("Twill", "fail", 0)]

    api("shipments", {"name": "S-2"})
    assert "R-1 (twill) or R-1 (poplin (40s))" in api.refusal("shipments/2/rolls", {"numbers": ["R-1"]})
    api("shipments/2/rolls", {"numbers": ["R-1 (Poplin (40s))"]})
    assert shipped(2) == [("Poplin (40s)", "pass", 1)]
    assert api("shipments/2")["uninspected_m"] == 1
    assert all("m uninspected" in api.client.get(page).text for page in ("/shipments", "/shipments/2"))
    api("shipments/2/rolls?number=R-1", method="DELETE")
    assert (shipped(1), shipped(2)) == ([("Twill", "fail", 0)], [])


def test_new_rules_and_codes_regrade_the_rolls_that_they_touch(office, api, flaws):
    def listed():
        refresh_stale_figures(office.database)
        return api("rolls")["items"][0]["points"]

    assert "roll_limt" in api.refusal("profiles", {"name": "Buyer", "rules": {"roll_limt": 1}})
    api("profiles", {"name": "Buyer", "rules": {"ignored_classes": ["Oil Spot"]}})
    assert (api("rolls/1/grades/1")["points"], listed()) == (0, 9)
    api("rolls/1/profile", {"profile_id": 1}, "PUT")
    assert "stays" in api.refusal("profiles/1", method="DELETE")
    api("profiles/1", {"name": "Buyer", "rules": {}}, "PUT")
    assert listed() == 9
    code = api("defect-codes", {"name": "Oil_Spot", "code": "oil", "is_hole": True, "key": 1})
    assert listed() == 10
    assert "Untick" in api.refusal(f"defect-codes/{code['id']}", method="DELETE")

    for craft in ("weaving", "knitting", "weaving"):
        api(f"defect-codes/starters/{craft}", {})
    codes = {code["name"]: code for code in api("defect-codes")["items"]}
    assert (codes["tear"]["is_hole"], codes["ladder"]["is_hole"], codes["hole"]["key"]) == (True, False, None)
    assert "already that of slub" in api.refusal("defect-codes", {"name": "slack", "code": "sl"})


def test_new_results_wait_neither_for_a_regrading_nor_for_a_roll_that_cannot_be_graded(
    office, api, monkeypatch
):
    for at in (0, 10, 20):
        report(office, started(at, str(at)), segment(at, at + 10, sighting(at + 1)), ended(at + 10, str(at)))
    report(office, started(40, "live"))
    monkeypatch.setattr("hub.store.figures.ROLLS_PER_ROUND", 1)
    api("defect-codes", {"name": "oil spot", "code": "OS", "is_hole": True})
    with office.database.writing() as session:
        session.execute(text("UPDATE findings SET findings = 'damaged' WHERE roll_id < 4"))
    report(office, segment(40, 45))
    assert api("rolls?number=live")["items"][0]["length_m"] == 5
    for _ in range(3):
        refresh_stale_figures(office.database)
    assert [roll["points"] for roll in api("rolls?verdict=pass")["items"]] == [2, 2, 2]


@pytest.mark.parametrize("child_dies", [False, True])
def test_a_long_roll_has_the_same_findings_from_a_child_process(monkeypatch, caplog, child_dies):
    roll = started(), ended(10), [segment(0, 9, sighting(1), sighting(5, counts=False))]
    monkeypatch.setattr("hub.store.finding.LEAST_SEGMENTS_FOR_A_CHILD", 1)
    if child_dies:
        monkeypatch.setattr("sys.executable", shutil.which("false"))
    assert digest_of(find_aside(*roll)) == digest_of(find(*roll))
    assert ("own process" in caplog.text) == child_dies


def test_an_audit_reads_an_inspectors_list_with_the_mills_codes(api, flaws):
    def audit(rows):
        return api.client.post("/api/rolls/1/audits", files={"file": ("list.csv", rows)})

    made = audit("Roll R-1\nClass;Along (m);Length (mm)\nOS;1,2;5\nho;2,1;10\nslub;10,2;5\n").json()
    assert made["outcomes"] == {"agreed": 1, "differs": 1, "only_listed": 1, "only_found": 1}
    assert (made["listed_grade"]["points"], made["found_grade"]["points"]) == (4, 9)
    [pair] = api("audits/1/pairs?outcome=differs")["items"]
    assert (pair["listed"]["flaw_class"], pair["found"]["flaw_id"]) == ("hole", flaws[1])
    assert "list.csv, row 2" in audit("class,along_m,length_mm\nhole,one,5\n").json()["error"]
