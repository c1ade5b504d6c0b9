"""Importing articles, their recipes, and trying a sensitivity on the last roll."""

import io
import math

import pytest
from openpyxl import Workbook
from sqlalchemy import update

from engines.vision.cascade import FirstStage
from hub.articles.importing import parse_articles
from hub.articles.lessons import advance_lessons
from hub.engine_store import add_engine
from hub.store.tables.jobs import JobRow
from protocol.errors import InputError
from protocol.geometry import PixelBox, WebBox
from protocol.keys import KeyPair
from protocol.messages import Status
from protocol.recipe import Sensitivity
from protocol.records import RollEnded, RollStarted, Segment, Sighting
from tests.hub.playing import a_photo, report

CLEAN = "article,colourway,description,false_alarms_per_100_m2\n007,Navy,Köper,0.5\n007,Sky,,\nDrill,,,\n"


def as_workbook():
    workbook, file = Workbook(), io.BytesIO()
    for row in (
        ["Article", "Colour", "Description", "False alarms"],
        ["007", "Navy", "Köper", 0.5],
        ["007", "Sky"],
        ["Drill"],
    ):
        workbook.active.append(row)
    workbook.save(file)
    return file.getvalue()


def read(content):
    return [vars(each) | {"place": ""} for each in parse_articles(content, "a.csv")]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN.replace(",", ";").replace("0.5", "0,5").encode("utf-8-sig"), id="semicolons"),
        pytest.param(("Our articles\r\n\r\n" + CLEAN.replace("colourway", "COLORWAY")).encode(), id="title"),
        pytest.param(as_workbook(), id="xlsx"),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(content):
    assert read(content) == read(CLEAN.encode())
    assert (read(content)[0]["colourways"], read(content)[0]["false_alarms_per_100_m2"]) == (
        ["Navy", "Sky"],
        0.5,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name\nPoplin", "no column headed `article`"),
        ("article\nA\nTotal", "row 3: 'Total' does not look like an article"),
        ("article,colour,color\nA,b,c", "two columns"),
        ("article,colourway\nA,Navy\n,Sky", "row 3: it names no article"),
        ("article,smallest flaw mm\nA,2\na,3", "row 3: a has another smallest_flaw_mm"),
        ("article,smallest flaw mm\nA,big", "row 2: smallest_flaw_mm 'big' is not a number"),
    ],
)
def test_a_bad_list_names_its_row_and_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_articles(text.encode(), "a.csv")


def test_an_import_is_whole_or_nothing_and_can_be_repeated(client):
    def upload(text):
        return client.post("/api/articles/import", files={"file": ("a.csv", text)}).json()

    assert "No articles yet" in client.get("/articles").text
    assert "row 5" in upload(CLEAN + "Satin,,,-1\n")["error"]
    assert client.get("/api/articles").json()["items"] == []
    assert upload(CLEAN) == {"articles": 2, "new_articles": 2, "new_colourways": 2}
    assert upload(CLEAN.replace("Navy", "NAVY").replace("Drill", "drill"))["new_colourways"] == 0
    [found] = client.get("/api/articles", params={"q": "KÖPER"}).json()["items"]
    assert (found["name"], found["colourways"], found["recipe"]["version"]) == ("007", 2, 1)
    first = client.get("/api/articles?limit=1").json()
    assert client.get("/api/articles", params={"after": first["next"]}).json()["items"][0]["name"] == "Drill"
    assert "cannot be inspected yet" in client.get(f"/articles/{found['id']}").text


def test_a_change_of_recipe_reaches_the_lines_that_run_the_article(office, client, connect):
    running, other = connect("a", "Line 1"), connect("b", "Line 2")
    office.set_recipe("Line 1", "Poplin", "e" * 64)
    office.set_recipe("Line 2", "Drill", "e" * 64)
    assert "no engine" in client.post("/api/articles/1/recipes", json={"engine_id": "f" * 64}).text
    assert client.post("/articles/1/recipe", data={"smallest_flaw_mm": "3"}).status_code == 303
    recipes = [node.ask(Status(False, 0)).recipe for node in (running, other)]
    assert [(each.version, each.sensitivity.smallest_flaw_mm) for each in recipes] == [(2, 3), (1, 0)]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_sensitivity_is_tried_on_the_last_roll(office, client, quick_engine):
    quick_engine.write(file := io.BytesIO())
    add_engine(office, "ada", io.BytesIO(file.getvalue()), "poplin")
    office.enrol("loom-pc", "Line 1", KeyPair(b"k" * 32).public)
    recipe = office.set_recipe("Line 1", "Poplin", quick_engine.id)
    threshold = FirstStage(quick_engine, Sensitivity(), 0.25).upper_threshold

    def sighting(metre, margin, side_px):
        place = WebBox(metre * 10**6, 10**5, side_px * 250, side_px * 250)
        return Sighting(
            "knot", threshold + margin, str(metre), PixelBox(0, 0, side_px, side_px), place, margin > 0
        )

    def tried(false_alarms, smallest_mm=0):
        query = {"false_alarms_per_100_m2": false_alarms, "smallest_flaw_mm": smallest_mm}
        assert client.get("/articles/1/rehearsal", params=query).status_code == 200
        done = client.get("/api/articles/1/rehearsal", params=query).json()
        return done["defects"], len(done["gained"]), done["lost_though_confirmed"], done["is_lower_bound"]

    assert client.get("/api/articles/1/rehearsal?false_alarms_per_100_m2=1").status_code == 404
    sightings = (sighting(1, 1, 40), sighting(2, 5, 8), sighting(3, -1, 40), sighting(4, -3, 40))
    cloth = Segment("top", 1, 0, 10**7, None, 0, 10**6, 120.0, recipe.engine_id, sightings)
    report(office, RollStarted("id", "R-1", 1, 0, ("top",), recipe), cloth, RollEnded("id", 1, 10**7))
    weak = client.get("/api/rolls/1/flaws").json()["items"][0]["id"]
    assert client.post("/api/rolls/1/reviews", json={"action": "confirm", "flaws": [weak]}).is_success
    assert tried(1) == (2, 0, 0, False)
    assert tried(math.exp(-0.9)) == (2, 0, 0, False)
    assert tried(math.exp(-1.1)) == (1, 0, 1, False)
    assert tried(math.exp(2)) == (3, 1, 0, True)
    assert tried(math.exp(4)) == (4, 2, 0, True)
    assert tried(1, smallest_mm=5) == (1, 0, 0, False)


def test_a_lesson_from_images_changes_the_recipe_only_if_its_job_is_done(office, client):
    def learn(content):
        files = [("files", ("good cloth.jpg", content))]
        return client.post("/api/articles/1/lessons/from-images", files=files, data={"mm_per_px": 0.5}).json()

    def end_job(job_id, **outcome):
        with office.database.writing() as session:
            session.execute(update(JobRow).filter_by(id=job_id).values(outcome))
        advance_lessons(office)
        return client.get("/api/articles/1").json()["recipe"]["engine_id"]

    photo = a_photo(side=256)[1]
    client.post("/articles", data={"name": "Poplin"})
    assert "good cloth.jpg" in learn(b"junk")["error"]
    assert learn(photo)["state"] == "learning"
    assert "being learned already" in learn(photo)["error"]
    assert client.post("/api/lessons/1/cancel").status_code == 204
    learn(photo)
    assert end_job(2, state="failed", cause="It is a print.") is None
    assert "It is a print." in client.get("/articles/1").text
    learn(photo)
    assert end_job(3, state="done", engine_id="e" * 64) == "e" * 64
