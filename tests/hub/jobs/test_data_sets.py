import io
import zipfile

import pytest
from msgspec.structs import replace
from sqlalchemy import select

from engines.vision.images import read_image
from hub.articles.catalogue import add_article
from hub.jobs import orders
from hub.jobs.data_sets import gather, version_of
from hub.jobs.pictures import add_clean_frames, picture_path
from hub.review.reviewing import undo
from hub.roles import Role
from hub.store.tables.jobs import DataSetRow, JobRow
from hub.store.tables.rolls import RollRow
from tests.hub.jobs.mill import ARTICLE, clean_frames

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def new_version(office, article=ARTICLE):
    pictures = gather(office, article)
    with office.database.writing() as session:
        row = version_of(session, article, pictures)
        return row.version, row.pictures


def parts(pictures):
    return {(each.roll, each.is_held_out) for each in pictures}


def upload(client, files, article=ARTICLE):
    content = files if isinstance(files, bytes) else zipped(files)
    return client.post(
        "/api/data-sets/import", data={"article": article}, files={"file": ("set.zip", content)}
    )


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, inside in files.items():
            archive.writestr(name, inside)
    return content.getvalue()


def test_reviews_become_versions_in_which_no_roll_changes_sides(office, mill):
    first_roll = mill.run("R1", 2, 2, 1)
    mill.run("R2", 2, 2, 1)
    version, pictures = new_version(office)
    assert (version, parts(pictures)) == (1, {("R1", False), ("R2", True)})
    assert new_version(office)[0] == 1

    marked = next(each for each in pictures if each.harmless)
    photo, box = read_image(picture_path(office, marked.sha256)), marked.harmless[0]
    assert marked.mm_per_px == 0.25
    assert photo[box.y0 : box.y1, box.x0 : box.x1].mean() > photo.mean(), "the box is on the chalk"

    with office.database.writing() as session:
        undo(session, "ada", session.get_one(RollRow, first_roll))
    version, fewer = new_version(office)
    assert version == 2
    assert sum(len(each.flaws) for each in fewer) < sum(len(each.flaws) for each in pictures)

    # R2 is inspected again, and the rest have only clean frames.
    for number in ("R3", "R2", "R4", "R5"):
        mill.run(number, 0, 0, 1)
    assert parts(new_version(office)[1]) == {
        ("R1", False),
        ("R2", True),
        ("R3", False),
        ("R4", False),
        ("R5", True),
    }


@on_sqlite
def test_one_reviewed_roll_is_too_few_and_enough_new_reviews_start_a_retraining(
    redis_server, office, mill, client
):
    def jobs_after_a_look():
        orders.retrain_where_due(office)
        with office.database.reading() as session:
            return [(job.kind, job.who) for job in session.scalars(select(JobRow).order_by(JobRow.id))]

    assert "no clean cloth" in client.post("/api/retrainings", json={"article": ARTICLE}).json()["error"]
    mill.run("R1", 2, 2, 1)
    assert "Review another roll" in client.post("/api/retrainings", json={"article": ARTICLE}).json()["error"]
    mill.run("R2", 2, 2, 1)
    with office.database.reading() as session:
        count = orders.new_reviews(session, ARTICLE)
    for after_reviews in ("", count + 1):
        form = {"article": ARTICLE, "after_reviews": after_reviews, "naming_minutes": "0"}
        assert client.post("/retraining/policy", data=form).status_code == 303
        assert not jobs_after_a_look()
    client.put("/api/retraining-policy", json={"article": ARTICLE, "after_reviews": count})
    expected = [(kind, "(automatic)") for kind in ("train", "evaluate", "roll-out")]
    assert jobs_after_a_look() == jobs_after_a_look() == expected
    with office.database.reading() as session:
        assert orders.new_reviews(session, ARTICLE) == 0


@on_sqlite
def test_a_lines_frames_make_way_for_newer_ones_unless_a_data_set_names_them(office, mill, monkeypatch):
    monkeypatch.setattr("hub.jobs.pictures.MOST_SPARE_MEGAPIXELS", 0.3)
    named = add_clean_frames(office, ARTICLE, "R1", clean_frames(0, 1), 0.25, keep=False)
    new_version(office)
    spare = add_clean_frames(office, ARTICLE, "R2", clean_frames(1, 3), 0.25, keep=False)
    assert [picture_path(office, each.sha256).exists() for each in named + spare] == [True, False, True, True]


@on_sqlite
def test_an_export_of_either_form_comes_back_the_same(office, mill, client, client_as):
    mill.run("R1", 2, 2, 1)
    mill.run("R2", 2, 2, 1)
    made = client.post("/api/data-sets", json={"article": ARTICLE}).json()
    address = f"/api/data-sets/{made['id']}/export"
    assert client_as(Role.OPERATOR).get(address).status_code == 403
    for form in ("yolo", "coco"):
        with office.database.writing() as session:
            add_article(session, form)
        back = upload(client, client.get(address, params={"form": form}).content, form).json()
        with office.database.reading() as session:
            there, here = (
                {replace(picture, name="") for picture in session.get_one(DataSetRow, each["id"]).pictures}
                for each in (made, back)
            )
        assert there == here


@on_sqlite
def test_a_zip_from_a_labelling_tool_is_imported_as_people_make_it(office, mill, client):
    (_, first), (_, second) = clean_frames(0, 2)
    files = {
        "Köper\\data.yaml": "\ufeffnames: [Oil_Spot]\r\n",
        "Köper\\train\\images\\布.PNG": first,
        "Köper\\train\\labels\\布.txt": "0 0.5 0.5 0.25 0.5\r\n",
        "Köper\\valid\\images\\b.png": second,
        "Köper\\valid\\labels\\b.txt": "",
        "__MACOSX/._data.yaml": "x",
    }
    made = upload(client, files).json()
    assert (made["confirmed"], made["clean"]) == (
        {"training": 1, "held_out": 0},
        {"training": 0, "held_out": 1},
    )
    assert [each.flaws for each in new_version(office)[1] if each.flaws] == [
        (("oil spot", (288, 64, 480, 192)),)
    ]


@on_sqlite
def test_a_bad_zip_is_refused_with_its_cause_and_leaves_nothing(office, mill, client, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("hub.jobs.exchange.MOST_FILES", 6)
    good = {"data.yaml": "names: [hole]", "images/a.png": clean_frames(0, 1)[0][1], "labels/a.txt": ""}
    for files, cause in (
        (b"no zip", "set.zip is not a zip"),
        (zipped(good)[:-30], "set.zip is not a zip"),
        (good | {"../outside": "x"}, "leads out"),
        (good | {"a\\..\\..\\outside": "x"}, "leads out"),
        (good | {str(tmp_path / "outside"): "x"}, "leads out"),
        (good | {"large.png": bytes(50_000_001)}, "is over"),
        (good | {f"{number}.txt": "" for number in range(4)}, "over 6 files"),
        (good | {"images/b.png": "cut off"}, "set.zip/images/b.png is cut off"),
        (good | {"labels/a.txt": "0 300 20 40 40"}, "not pixels"),
        (good | {"pictures.jsonl": "{"}, "damaged"),
        ({}, "no images"),
    ):
        answer = upload(client, files)
        assert answer.status_code == 400
        assert cause in answer.json()["error"]
    assert [path.name for path in tmp_path.iterdir()] == ["hub"]
    assert not gather(office, ARTICLE)
