import csv
import io
import json
import math
import re
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from hub.backup.restore import restore
from hub.backup.save import back_up
from hub.lines import line_named, note_statuses
from hub.lots import reviewing
from hub.lots.counting import count_stale_lots
from hub.lots.lot import find_lot, newest_lots
from hub.metrics import hub_readings
from hub.office import Office
from hub.reports.lot import LotReport
from hub.retention import DAY_S, Retention
from hub.settings import HubSettings
from hub.store.tables.lines import CommandRow
from hub.store.tables.pieces import PieceRow
from hub.store.tables.records import RecordRow, SetAsideRow
from hub.store.tables.trends import DailyTotalRow
from hub.store.tables.webhooks import DeliveryRow
from hub.webhooks.receivers import add_webhook
from node.marks import Marks, RollOrder
from protocol.messages import Status
from protocol.piece.judgement import Judgement
from protocol.recipe import NO_RECIPE, StopRules
from tests.hub.made_lots import (
    RECIPES,
    flaw,
    hide,
    id_of,
    know_engines,
    lot_ended,
    lot_started,
    piece,
    run_lot,
    zipper,
)
from tests.hub.playing import a_photo, batch, report, store
from tests.protocol.roll.made import ended, segment, started

ON_ONE_DATABASE = pytest.mark.parametrize("backend", ["sqlite"])
DARK = Judgement("dark picture")
# 1.44% of a hide, and so too much.
LARGE_CUT = flaw("cut", side=120)


def counts(office):
    with office.database.reading() as session:
        lot = newest_lots(session)[0]
        return lot.state, lot.tally.good, lot.tally.bad, lot.uninspected


def rows_in(office, table):
    with office.database.reading() as session:
        return session.scalar(select(func.count()).select_from(table))


def review(office, number, action, flaws=(), new_class=None):
    with office.database.writing() as session:
        lot = find_lot(session, id_of(office))
        row = session.get_one(PieceRow, (lot.row.id, number))
        reviewing.review_piece(session, "ada", lot, row, action, flaws, new_class)


def test_each_piece_is_stored_once_whatever_the_order_and_however_often_it_comes(office):
    start = lot_started("zipper")
    records = [lot_ended(start, 3), piece(3, zipper("split")), piece(1, zipper()), piece(2, zipper()), start]
    store(office, batch(*records), batch(*records), batch(*records[1:3], stream="another"))
    assert counts(office) == ("counting", 0, 0, 3)
    count_stale_lots(office.database)
    assert counts(office) == ("complete", 2, 1, 0)
    assert (rows_in(office, PieceRow), rows_in(office, RecordRow)) == (3, 2)


@ON_ONE_DATABASE
@pytest.mark.parametrize(
    "second",
    [
        pytest.param(None, id="never-came"),
        pytest.param(DARK, id="not-judged"),
        pytest.param(replace(piece(2, Judgement(None)), verdict="good"), id="called-good-with-nothing-found"),
        pytest.param(replace(piece(2, hide()), verdict="uninspected"), id="judged-too-late"),
        pytest.param(piece(2, hide(replace(flaw(), score=math.nan))), id="score-not-finite"),
        pytest.param(piece(1 << 40, hide()), id="number-out-of-range"),
    ],
)
def test_a_piece_that_was_not_judged_is_never_good(office, second):
    run_lot(office, "leather", hide(), second, hide())
    assert counts(office) == ("incomplete", 2, 0, 1)


def test_a_lot_is_incomplete_until_its_last_pieces_and_its_end_have_come(office):
    start = lot_started("zipper")
    report(office, start, piece(1, zipper()))
    assert counts(office) == ("running", 1, 0, 0)
    report(office, replace(lot_started("zipper", "L2"), roll_id="next"))
    with office.database.reading() as session:
        assert "end mark" in find_lot(session, id_of(office)).doubts[0]
    report(office, lot_ended(start, 2))
    with office.database.reading() as session:
        assert find_lot(session, id_of(office)).doubts == ["1 piece never reached the hub"]
    report(office, piece(2, zipper()))
    with office.database.reading() as session:
        assert find_lot(session, id_of(office)).state == "complete"


@ON_ONE_DATABASE
def test_a_lot_that_a_restart_cut_short_is_incomplete(office):
    written = []
    before = Marks(lambda *write: written.append(write), lambda: 1, None, "100 files", keeps_count=True)
    before.start_roll(RollOrder("L1", "L1"), ("top",), RECIPES["zipper"], simulated=False)
    before.add_piece(piece(1, zipper()), {})
    after = Marks(lambda *write: written.append(write), lambda: 2, written[-1][2], "101", keeps_count=True)
    after.start_roll(RollOrder("L2", "L2"), ("top",), RECIPES["zipper"], simulated=False)
    report(office, *(record for record, _, _ in written))
    with office.database.reading() as session:
        lot = find_lot(session, id_of(office))
        assert (lot.state, lot.count, "station stopped" in lot.doubts[0]) == ("incomplete", 1, True)


@ON_ONE_DATABASE
def test_the_page_of_an_unjudged_piece_does_not_call_it_good(office, client):
    lot_id = run_lot(office, "zipper", zipper(), replace(zipper(), uninspected_reason="frozen picture"))
    pages = (client.get(f"/lots/{lot_id}/pieces/{number}").text for number in (1, 2))
    assert ["<strong>good</strong>" in page for page in pages] == [True, False]


def test_a_report_with_no_hub_does_not_call_an_unjudged_piece_good():
    without_hub = LotReport(RECIPES["zipper"])
    without_hub.add(piece(1, replace(zipper(), uninspected_reason="too late")), {})
    assert "good" not in [*without_hub.as_table()[1], *without_hub.as_json("L1")["pieces"][0].values()]


def test_two_pieces_with_one_number_are_both_kept_and_neither_is_good(office):
    run_lot(office, "zipper", zipper())
    report(office, piece(1, zipper("split")))
    assert counts(office) == ("incomplete", 0, 0, 1)
    assert (rows_in(office, RecordRow), rows_in(office, SetAsideRow)) == (3, 0)


@ON_ONE_DATABASE
def test_a_backlog_is_graded_in_portions_and_announced_once(office, monkeypatch):
    monkeypatch.setattr("hub.lots.counting.MOST_PIECES_AT_ONCE", 2)
    with office.database.writing() as session:
        add_webhook(session, "ada", "ERP", "http://127.0.0.1:1/unused")
    run_lot(office, "zipper", zipper(), zipper(), zipper("split"))
    with office.database.reading() as session:
        [lot] = newest_lots(session)
        assert (lot.state, lot.doubts) == ("counting", ["1 piece still to be counted, or missing"])
        # By these a canary's engine is judged, which is not to blame for the hub's backlog.
        assert lot.counted == (2, 0)
    count_stale_lots(office.database)
    review(office, 3, "confirm")
    review(office, 3, "dismiss")
    with office.database.reading() as session:
        events = [json.loads(body) for body in session.scalars(select(DeliveryRow.body).order_by("id"))]
    told = [(each["type"], each["sequence"], each["data"]["state"], each["data"]["bad"]) for each in events]
    assert told == [("lot.ended", 1, "complete", 1), ("lot.changed", 2, "complete", 0)]


def test_a_lot_is_never_taken_for_cloth(office, client):
    report(office, started(), segment(0, 10), ended(10))
    totals = rows_in(office, DailyTotalRow)
    roll = client.get("/api/rolls").json()["items"][0]
    same_name = replace(RECIPES["leather"], article=roll["article"])
    lot_id = run_lot(office, "leather", hide(), lot=roll["number"] + "x", recipe=same_name)
    run_lot(office, "zipper", DARK, lot="stray", recipe=NO_RECIPE)

    assert [each["id"] for each in client.get("/api/rolls").json()["items"]] == [roll["id"]]
    assert len(client.get("/api/review-queue").json()["items"]) == 1
    assert [each["material"] for each in client.get("/api/lots").json()["items"]] == [None, "leather"]
    assert rows_in(office, DailyTotalRow) == totals
    for path in ("", "/report.pdf", "/flaws"):
        assert f"/lots/{lot_id}" in client.get(f"/api/rolls/{lot_id}{path}").json()["error"]
    assert client.post(f"/api/rolls/{lot_id}/sign-off", json={}).status_code == 404
    assert client.get(f"/api/lots/{roll['id']}").status_code == 404
    client.post("/api/shipments", json={"name": "S"}).raise_for_status()
    refused = client.post("/api/shipments/1/rolls", json={"numbers": [roll["number"] + "x"]})
    assert "No roll has the number" in refused.json()["error"]
    readings = [(each.name, each.labels.get("verdict"), each.value) for each in hub_readings(office)]
    assert sum(value for name, _, value in readings if name == "recent_rolls") == 1
    pieces = {verdict: value for name, verdict, value in readings if name == "recent_pieces"}
    assert pieces == {"good": 1, "bad": 0, "uninspected": 1}


def test_a_hides_grade_and_its_lot_follow_each_review_and_its_undoing(office, client):
    know_engines(office)
    lot = f"/api/lots/{run_lot(office, 'leather', hide(LARGE_CUT, flaw('Fold', 500)), hide(), DARK)}"

    def decide(number=1, **review):
        return client.post(f"{lot}/pieces/{number}/reviews", json=review).json()

    before = client.get(lot).json()
    assert (before["bad"], before["classes"], before["to_review"]) == (1, {"cut": 1, "fold": 1}, 1)
    renamed = decide(action="rename", flaws=[2], flaw_class="GLUE")["piece"]
    assert (renamed["classes"], renamed["flaws"][1]["machine_class"]) == (["cut", "glue"], "fold")
    dismissed = decide(action="dismiss", flaws=[1])
    assert (dismissed["piece"]["verdict"], dismissed["piece"]["line_verdict"]) == ("good", "bad")
    grade = dismissed["piece"]["grade"]
    assert (grade["letter"], grade["flawed"]["mm2"], grade["flawed"]["percent"]) == ("A", 2500, 0.25)
    # The flaw, a 10 mm strip along each side, and a circle from the four corners.
    assert grade["cuttable_percent"] == pytest.approx(100 - (2500 + 2000 + math.pi * 100) / 1e4, abs=0.01)
    assert (dismissed["lot"]["good"], dismissed["lot"]["to_review"]) == (2, 0)
    layers = ElementTree.fromstring(client.get(f"{lot}/pieces/1/hide.svg").content).findall(".//{*}title")
    assert [each.text for each in layers] == ["outline", "cuttable", "glue"]

    for _ in range(2):
        client.post(f"{lot}/undo", json={}).raise_for_status()
    assert client.get(lot).json() == before
    assert "no review of this lot" in client.post(f"{lot}/undo", json={}).json()["error"]
    assert "no flaw 3" in decide(action="confirm", flaws=[3])["error"]
    assert "which of its flaws" in decide(action="dismiss")["error"]
    assert "defect codes" in decide(action="rename", flaws=[1], flaw_class="gleu")["error"]
    assert "not judged" in decide(3, action="dismiss")["error"]
    assert "not judged" in client.get(f"{lot}/pieces/3/hide.dxf").json()["error"]


@ON_ONE_DATABASE
def test_a_zipper_is_relabelled_either_way(office):
    know_engines(office)
    run_lot(office, "zipper", zipper(), zipper("split_teeth"))
    review(office, 1, "rename", new_class="Broken teeth")
    assert counts(office) == ("complete", 0, 2, 0)
    review(office, 2, "rename", new_class="good")
    review(office, 2, "confirm")
    assert counts(office) == ("complete", 1, 1, 0)
    with office.database.reading() as session:
        assert newest_lots(session)[0].tally.classes == {"broken teeth": 1}


def test_pieces_are_paged_and_filtered_and_the_missing_are_in_every_export(office, client):
    judgements = [zipper(), zipper("=split"), None, None, zipper("100%"), DARK, zipper("=split")]
    lot = f"/lots/{run_lot(office, 'zipper', *judgements, count=10)}"

    def numbers(**query):
        found = client.get(f"/api{lot}/pieces", params=query).json()
        return [each["number"] for each in found["items"]], found["next"]

    first, following = numbers(limit=3)
    assert (first, numbers(after=following)) == ([1, 2, 5], ([6, 7], None))
    assert numbers(verdict="bad", flaw_class="=SPLIT")[0] == [2, 7]
    assert numbers(flaw_class="%")[0] == []
    assert client.get(f"/api{lot}/missing").json()["items"] == [
        {"first": 3, "last": 4},
        {"first": 8, "last": 10},
    ]
    assert "uninspected" in client.get(f"/api{lot}/pieces/3").json()["error"]
    rate = client.get(f"/api{lot}").json()["reject_rate"]
    assert rate == pytest.approx({"value": 0.9, "low": 0.5550, "high": 0.9975}, abs=1e-4)

    *rows, total = csv.DictReader(io.StringIO(client.get(f"{lot}/pieces.csv").content.decode("utf-8-sig")))
    assert [row["piece"] for row in rows] == ["1", "2", "3", "5", "6", "7", "8"]
    assert (sum(int(row["count"]) for row in rows), rows[1]["label"]) == (10, "'=split")
    assert (total["count"], total["verdict"]) == ("10", "incomplete")
    shown = client.get(lot).text
    assert all(each in shown for each in ("Incomplete", "3 to 4, 8 to 10", "5 pieces never reached the hub"))
    assert [
        len(client.get(f"/api/lots?state={each}").json()["items"]) for each in ("complete", "incomplete")
    ] == [0, 1]


def test_reviewed_photos_outlive_retention_and_a_lot_comes_back_from_a_backup(office, tmp_path, monkeypatch):
    (seen, _), (unseen, _) = photos = a_photo(1), a_photo(2)
    for photo in photos:
        office.photos.store(*photo)
    run_lot(office, "leather", hide(flaw(photo=seen), flaw(x=500, photo=unseen)), None)
    review(office, 1, "confirm", [1])
    now_s = [0.0]
    retention = Retention(office, lambda: now_s[0])
    while now_s[0] < 2_000 * DAY_S:
        retention.run_round()
        now_s[0] += 400 * DAY_S
    assert (bool(office.photos.read(seen)), office.photos.read(unseen)) == (True, None)

    monkeypatch.setattr("os.sync", lambda: None)
    restore(elsewhere := HubSettings(tmp_path / "elsewhere"), back_up(office.settings, tmp_path)[0])
    with Office.open(elsewhere) as restored, restored.database.reading() as session:
        assert counts(restored) == ("incomplete", 1, 0, 1)
        flaws = reviewing.reviewed_piece(session, session.scalars(select(PieceRow)).one()).flaws
        assert [each.status for each in flaws] == ["confirmed", "unreviewed"]


@ON_ONE_DATABASE
def test_an_article_takes_only_an_engine_for_its_material_and_rules_for_its_hides(office, client):
    know_engines(office)
    client.post("/api/articles", json={"articles": [{"name": "Nappa", "material": "leather"}]})
    recipes = "/api/articles/1/recipes"
    assert "None yet" in client.get("/articles/1").text
    refused = client.post(recipes, json={"engine_id": RECIPES["zipper"].engine_id})
    assert "inspects zipper, and Nappa is leather" in refused.json()["error"]
    client.post(recipes, json={"engine_id": RECIPES["leather"].engine_id}).raise_for_status()
    rules = {"most_flawed_percent": "0", "flaw_margin": "1 in", "ignored_classes": ["Fold"]}
    assert client.post("/articles/1/hide-rules", data=rules | {"flaw_margin": "wide"}).status_code == 400
    assert client.post("/articles/1/hide-rules", data=rules).status_code == 303
    recipe = client.get(recipes).json()["items"][0]
    assert (recipe["version"], recipe["material"]) == (2, "leather")
    assert [recipe["profile"][name] for name in rules] == [0, "1 in", ["fold"]]
    assert 'value="fold" checked' in client.get("/articles/1").text
    sheet = {"file": ("a.csv", b"article,inspected as,material\nNappa,Cloth,calf\n")}
    assert "has an engine for leather" in client.post("/api/articles/import", files=sheet).json()["error"]
    report(office)
    assert "Upload its engine" in client.post("/api/articles/1/lessons/from-line", json={"line_id": 1}).text
    assert office.set_recipe("Line 1", "Coil", RECIPES["zipper"].engine_id).material == "zipper"


@ON_ONE_DATABASE
def test_a_station_is_given_stop_rules_and_its_operator_is_told_of_a_stop(office, client):
    know_engines(office)
    report(office)
    office.set_recipe("Line 1", "Coil 5", RECIPES["zipper"].engine_id)
    offered = re.findall('name="classes" value="(.*?)"', client.get("/articles/1").text)
    assert offered == ["broken teeth", "split teeth"]
    assert "as pieces" in client.put("/api/articles/1/stops", json={"running_m": 1}).json()["error"]
    assert client.post("/articles/1/stops", data={"classes": offered[0], "repeats": "5"}).status_code == 303
    stopped = Status(False, 0.0, alarms=("stopped the line: 5 bad pieces in a row",), pieces_per_min=0.0)
    with office.database.writing() as session:
        assert line_named(session, "Line 1").wanted.recipe.stops == StopRules(
            False, ("broken teeth",), None, 5
        )
        note_statuses(session, {1: stopped})
    assert "Look at the last pieces, then clear the stop" in client.get("/lines/1").text


@ON_ONE_DATABASE
def test_the_floor_speaks_of_lots_and_pieces(office, client):
    know_engines(office)
    report(office)
    recipe = office.set_recipe("Line 1", "Coil 5", RECIPES["zipper"].engine_id)
    with office.database.writing() as session:
        note_statuses(session, {1: Status(False, 0.0, "something has covered the belt", pieces_per_min=90.0)})
    assert all(each in client.get("/lines/1").text for each in ("No lot is running", "Clear the belt"))
    report(office, lot_started("zipper", recipe=recipe), piece(1, zipper()), piece(3, zipper("split")))
    for path in ("/", "/lines/1"):
        shown = client.get(path).text.partition("<main")[2].partition("</main>")[0]
        assert "66.7%" in shown
        assert not any(words in shown for words in ("Start roll", "Points", "cloth", 'href="/rolls'))
    assert "Tasa de rechazo" in client.get("/lines/1?language=es").text
    line = client.get("/api/lines/1").json()
    assert (line["roll"], line["lot"]["uninspected"], line["pieces_per_min"]) == (None, 1, 90)
    split = {"action": "split", "running": line["lot"]["id"], "number": "L2"}
    client.post("/api/lines/1/commands", json=split).raise_for_status()
    with office.database.reading() as session:
        command = session.scalars(select(CommandRow)).one()
        assert (command.ends, command.starts.recipe.material) == ("L1", "zipper")
