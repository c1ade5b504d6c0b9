import time
from threading import Event, Thread

import pytest
from msgspec.structs import replace
from sqlalchemy import delete

from hub.grafana.annotations import CATCH_UP_S, annotate_due
from hub.grafana.client import GrafanaError
from hub.grafana.settings import GrafanaSettings
from hub.service import run_hub
from hub.store.tables.annotations import AnnotatedRow
from hub.store.tables.rollouts import RolloutRow
from tests.hub.graded_rolls import add_roll
from tests.hub.grafana.fake_grafana import TOKEN
from tests.waiting import PATIENCE_S, eventually

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture
def annotate(office, grafana, fake):
    def annotate():
        annotate_due(office.database, grafana, Event())
        return [each["text"] for each in fake.annotations]

    return annotate


@pytest.fixture
def stop_hub(settings, fake, office, monkeypatch):
    """Runs a hub that annotates, and gives a way to stop it."""
    monkeypatch.setattr("hub.grafana.annotations.LOOK_EVERY_S", 0.02)
    monkeypatch.setattr("hub.grafana.client.TIMEOUT_S", 10 * PATIENCE_S)
    monkeypatch.setattr("hub.service.collect_garbage_less_often", lambda: None)
    stop, ready = Event(), Event()
    settings = replace(settings, grafana=GrafanaSettings(fake.url, TOKEN))
    hub = Thread(target=run_hub, args=(settings, stop, lambda *_: ready.set()), daemon=True)
    hub.start()
    assert ready.wait(PATIENCE_S)

    def stop_hub():
        stop.set()
        hub.join(PATIENCE_S)
        return not hub.is_alive()

    yield stop_hub
    stop_hub()


def test_rolls_and_ended_roll_outs_are_marked_once_and_as_plain_text(office, fake, annotate):
    now = float(int(time.time()))
    add_roll(office, number="<b>R&1</b>", started_at=now)
    add_roll(office, number="long ago", started_at=now - 2 * CATCH_UP_S)
    common = {"article": "Twill", "engine_id": "e" * 64, "who": "ada", "started_at": now - 60}
    with office.database.writing() as session:
        session.add(RolloutRow(**common, state="failed", ended_at=now, cause="<canary>"))
        session.add(RolloutRow(**common, state="running"))
    texts = [
        "Roll-out of engine eeeeeeeeeeee for Twill: failed. &lt;canary&gt; (roll-out 1)",
        "Roll &lt;b&gt;R&amp;1&lt;/b&gt; started on Line 1: Twill, engine engine (roll 1)",
    ]
    assert annotate() == texts
    assert [(each["time"], each["timeEnd"], each["tags"]) for each in fake.annotations] == [
        ((now - 60) * 1000, now * 1000, ["rollsight", "roll-out"]),
        (now * 1000, now * 1000, ["rollsight", "roll", "line-1"]),
    ]
    fake.interfere = lambda *_: (500, {"message": "there was nothing to ask"})
    assert annotate() == texts


@on_sqlite
def test_neither_a_lost_answer_nor_a_restore_makes_a_second_one(office, fake, annotate):
    now = time.time()
    add_roll(office, started_at=now)
    add_roll(office, number="at the same moment", started_at=now)
    fake.loses_answers = True
    with pytest.raises(GrafanaError):
        annotate()
    fake.loses_answers = False
    assert len(annotate()) == 2
    with office.database.writing() as session:
        session.execute(delete(AnnotatedRow))
    assert len(annotate()) == 2


@on_sqlite
def test_one_that_grafana_refuses_keeps_no_other_back(office, fake, annotate):
    add_roll(office)
    add_roll(office, number="R-2")
    refusals = [(400, {"message": "too long"})]
    fake.interfere = lambda method, _: method == "POST" and refusals and refusals.pop()
    assert len(annotate()) == len(annotate()) == 1


@on_sqlite
def test_a_hub_catches_up_after_an_outage_and_stops_while_grafana_hangs(office, fake, stop_hub, caplog):
    asked = []
    fake.interfere = lambda *_: asked.append(1) or (503, {"message": f"no service for {TOKEN}"})
    add_roll(office)
    eventually(lambda: len(asked) > 2)
    assert (caplog.text.count("Annotations wait"), TOKEN in caplog.text) == (1, False)
    fake.interfere = lambda *_: None
    assert eventually(lambda: len(fake.annotations)) == 1

    fake.interfere = lambda *_: "hang"
    add_roll(office, number="R-2")
    assert fake.hanging.wait(PATIENCE_S)
    add_roll(office, number="the database is not held")
    assert stop_hub()
