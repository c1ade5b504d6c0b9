"""The line passes a flaw that its classifier never saw. Reviews teach a new one, and the line gets it."""

from functools import partial

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from engines.bundle import Engine
from engines.data.classed import Example, Examples
from engines.data.zippers import GOOD, MM_PER_PX, generated_zipper
from engines.references import with_references
from hub.lines import note_statuses
from hub.review.codes import add_starter_codes
from hub.rollout import Pace, start_rollout
from hub.store.tables.lines import NodeRow
from node.trial import PieceTrial, in_shadow
from protocol.messages import Status
from tests.hub.jobs.mill import png
from tests.hub.jobs.test_pieces import ARTICLE, Station, zipped
from tests.hub.jobs.test_retraining import ended
from tests.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["sqlite"])]

SPLIT = "split teeth"
# Of each of a lot's three kinds: good, stained and split.
EACH = 20


def stained(seed):
    """With red paint on its tape."""
    x, y = np.random.default_rng(seed).integers((38, 50), (50, 260)).tolist()
    return cv2.circle(generated_zipper(seed), (x, y), 11, (40, 40, 220), -1)


def lot_of(first_seed, each=EACH):
    kinds = (generated_zipper, stained, partial(generated_zipper, flaw=SPLIT))
    return [kinds[at // each](first_seed + at) for at in range(3 * each)]


def first_set():
    """Cut closer than the station's pictures are, which must not make the candidate larger and so slower."""
    flaws = (None, SPLIT) * EACH
    return [Example(generated_zipper(seed, flaw)[:, 10:-10], flaw or GOOD) for seed, flaw in enumerate(flaws)]


def first_engine():
    pytest.importorskip("torch")
    from engines.models.classifier.architectures import Settings
    from engines.models.classifier.train import train_classifier
    from engines.models.training import Budget

    examples, budget = Examples(first_set(), GOOD), Budget(steps=400)
    return with_references(train_classifier(Engine.empty(), examples, budget, "tiny", 0, Settings(96)))


def rejects(client, lot, each=EACH):
    """How many of each kind."""
    pieces = client.get(f"{lot}/pieces", params={"limit": 3 * each}).json()["items"]
    return np.reshape([piece["line_verdict"] != "good" for piece in pieces], (3, each)).sum(1).tolist()


def review(client, lot):
    decisions = [{"action": "rename", "flaw_class": "stain"}] * EACH + [{"action": "confirm"}] * EACH
    for number, decision in enumerate(decisions, EACH + 1):
        client.post(f"{lot}/pieces/{number}/reviews", json=decision).raise_for_status()


def wanted_recipe(office):
    """Plays the station's status: pieces are passing, and it has loaded what it was asked to."""
    with office.database.writing() as session:
        node = session.scalars(select(NodeRow)).one()
        recipe = node.line.wanted.recipe
        note_statuses(
            session, {node.id: Status(True, 0, ready_engine_id=recipe.engine_id, pieces_per_min=40)}
        )
        return recipe


def test_a_retrained_classifier_passes_the_gate_and_reaches_the_line(
    redis_server, office, client, dispatcher, monkeypatch
):
    quickly = partial(start_rollout, pace=Pace(watch_s=0, silent_s=600, look_every_s=0.02))
    monkeypatch.setattr("hub.jobs.rolling_out.start_rollout", quickly)
    station = Station(office, client, "zipper", parent := first_engine())
    files = {f"{each.label}/{at}.png": png(each.read()) for at, each in enumerate(first_set())}
    station.upload(zipped(files)).raise_for_status()
    with office.database.writing() as session:
        add_starter_codes(session, "ada", "weaving")
    for number in (1, 2):
        review(client, station.inspect(f"L{number}", lot_of(1_000 * number)))
    unseen = lot_of(3_000, 50)
    before = rejects(client, station.inspect("L3", unseen), 50)

    client.put("/api/retraining-policy", json={"article": ARTICLE, "naming_minutes": 0.75})
    jobs = station.retrain()
    judged = ended(client, dispatcher, jobs["evaluate"]["id"])
    assert judged["state"] == "done", judged["cause"]
    (candidate,) = client.get("/api/registry", params={"article": ARTICLE}).json()["items"]
    child = Engine.load(office.settings.folder / "engines" / f"{candidate['id']}.engine")
    assert candidate["comparison"]["objection"] is None
    assert child.manifest.classifier.shape == parent.manifest.classifier.shape
    trials = (PieceTrial(each, station.recipe, MM_PER_PX) for each in (child, parent))
    passed_lately = [(image, None) for image in (stained(4_000), *map(generated_zipper, range(4_001, 4_016)))]
    assert "Passed" in in_shadow(*trials, passed_lately, "stored")

    wanted_recipe(office)
    client.post(f"/api/jobs/{jobs['roll_out']['id']}/approve").raise_for_status()
    dispatcher.run_round()
    eventually(lambda: wanted_recipe(office).engine_id == child.id)
    station.engine, station.recipe = child, wanted_recipe(office)
    after = rejects(client, station.inspect("L4", unseen), 50)
    print(f"Rejected, of 50 good, 50 stained and 50 split: {before} before, {after} after")
    eventually(lambda: wanted_recipe(office) and client.get("/api/rollouts/1").json()["state"] != "running")
    assert ended(client, dispatcher, jobs["roll_out"]["id"])["state"] == "done"
    assert "0% of its pieces uninspected" in client.get("/rollouts/1").text
    assert client.get("/api/registry", params={"article": ARTICLE}).json()["items"][0]["is_current"]
    assert (before[1] <= 5, after[1] >= 45) == (True, True)
    assert after[0] <= 2
    assert after[2] >= 45
