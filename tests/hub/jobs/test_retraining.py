"""From reviews to a better engine, through the hub's private Redis and its real runner."""

import pytest

from engines.bundle import Engine
from engines.predict import Predictor
from hub.jobs.orders import order_learning
from hub.review.codes import save_code
from tests.hub.jobs.mill import ARTICLE, clean_frames, web
from tests.waiting import eventually

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


def ended(client, dispatcher, job_id):
    """It waits for as long as any job makes progress."""

    def look():
        dispatcher.run_round()
        return (now := client.get("/api/jobs").json()) != seen and now

    seen = None
    while (job := client.get(f"/api/jobs/{job_id}").json())["state"] in ("waiting", "queued", "running"):
        seen = eventually(look)
    return job


def flagged(engine, web, boxes_of):
    predictor, count = Predictor(engine), 0
    for index in range(1000, 1040):
        found = [defect.box for defect in predictor.predict(web.frame(index)[0]).defects]
        count += sum(any(box.is_near(each, 16) for each in found) for box in boxes_of(index))
    return count


@pytest.mark.slow
def test_retraining_drops_the_dismissed_marks_and_keeps_the_flaws(
    redis_server, office, mill, client, dispatcher, quick_engine
):
    mill.run("R1", marked=12, flawed=8, clean=12)
    mill.run("R2", flawed=8)
    jobs = client.post("/api/retrainings", json={"article": ARTICLE}).json()
    roll_out = f"/api/jobs/{jobs['roll_out']['id']}"
    assert client.post(f"{roll_out}/approve").status_code == 400

    judged = ended(client, dispatcher, jobs["evaluate"]["id"])
    assert judged["state"] == "done", judged["cause"]
    (candidate,) = client.get("/api/registry", params={"article": ARTICLE}).json()["items"]
    assert (candidate["parent_id"], candidate["data_set_version"]) == (quick_engine.id, 1)
    assert candidate["comparison"]["objection"] is None
    assert not candidate["is_current"]
    assert len(client.get(f"/api/jobs/{jobs['train']['id']}").json()["curve"]) == 120
    assert "Approve and roll out" in client.get(f"/jobs/{judged['id']}").text
    assert client.post(f"{roll_out}/approve").status_code == 200

    retrained = Engine.load(office.settings.folder / "engines" / f"{candidate['id']}.engine")
    marked, flawed = web(marks=1), web(flaws=1)
    marks, flaws = (
        [flagged(engine, *kind) for engine in (quick_engine, retrained)]
        for kind in ((marked, marked.marks), (flawed, lambda index: [f.box for f in flawed.frame(index)[1]]))
    )
    assert marks[0] >= 15
    assert flaws[1] >= flaws[0] >= 20
    assert marks[1] == 0


@pytest.mark.slow
def test_a_detector_that_learned_the_mills_name_is_adopted(redis_server, office, mill, client, dispatcher):
    name = "loom fault"
    with office.database.writing() as session:
        save_code(session, "ada", name, "LF", is_hole=False)
    mill.run("R1", marked=0, flawed=60, clean=12, named=name)
    mill.run("R2", marked=0, flawed=10, named=name)
    client.put("/api/retraining-policy", json={"article": ARTICLE, "naming_minutes": 2}).raise_for_status()
    jobs = client.post("/api/retrainings", json={"article": ARTICLE}).json()

    judged = ended(client, dispatcher, jobs["evaluate"]["id"])
    assert judged["state"] == "done", judged["cause"]
    log = client.get(f"/api/jobs/{jobs['train']['id']}/log").text
    assert "The names were retrained" in log
    (candidate,) = client.get("/api/registry", params={"article": ARTICLE}).json()["items"]
    misnamed = next(each for each in candidate["comparison"]["figures"] if "misnamed" in each["name"])
    assert misnamed["candidate"] < misnamed["current"]
    assert client.post(f"/api/jobs/{jobs['roll_out']['id']}/approve").status_code == 200

    predictor = Predictor(Engine.load(office.settings.folder / "engines" / f"{candidate['id']}.engine"))
    frames = (web(flaws=1).frame(index)[0] for index in range(1000, 1030))
    names = [found.flaw_class for frame in frames for found in predictor.predict(frame).defects]
    assert names.count(name) > len(names) / 2


def test_without_redis_an_article_is_learned_and_the_page_says_what_to_install(
    office, mill, client, dispatcher, monkeypatch
):
    monkeypatch.setattr("hub.jobs.redis_link.SERVER", "no-such-server")
    assert "apt install redis-server" in client.get("/retraining").text
    assert "apt install redis-server" in client.post("/api/retrainings", json={"article": ARTICLE}).text

    first, again = (
        order_learning(office, "ada", ARTICLE, clean_frames(0, 6), 0.25, quick=True) for _ in range(2)
    )
    assert first.id == again.id
    job = ended(client, dispatcher, first.id)
    assert job["state"] == "done", job["cause"]
    assert client.get(f"/api/engines/{job['engine_id']}").status_code == 200
    assert "darker than the cloth" in client.get(f"/jobs/{first.id}").text
