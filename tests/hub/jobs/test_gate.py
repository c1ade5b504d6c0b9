import io
from itertools import cycle

import pytest
from msgspec.structs import replace

from engines.gate.compare import compare
from engines.gate.figures import Comparison, Figure
from engines.gate.tally import speed
from engines.learn import Reviewed
from engines.references import with_references
from hub.engine_store import add_engine
from hub.jobs import orders, registry
from hub.store.tables.jobs import JobRow
from protocol.recipe import Sensitivity
from tests.hub.jobs.mill import ARTICLE, web
from tests.waiting import eventually


def shifted(engine, by):
    """An engine whose every score is about that much higher."""
    spec = engine.manifest.screener
    tails = tuple(replace(tail, anchor=tail.anchor - by * tail.scale) for tail in spec.tails)
    return with_references(engine.changed("shifted", {}, screener=replace(spec, tails=tails)))


@pytest.mark.parametrize(
    ("by", "worse"),
    [
        pytest.param(0, set(), id="the-same"),
        pytest.param(-30, {"Confirmed flaws missed", "Painted flaws missed"}, id="half-blind"),
        pytest.param(12, {"Dismissed marks flagged", "Clean frames flagged"}, id="cries-wolf"),
    ],
)
def test_the_gate_refuses_more_misses_and_more_false_alarms(quick_engine, monkeypatch, by, worse):
    monkeypatch.setattr("engines.gate.compare.PAINTED_FLAWS", 20)
    monkeypatch.setattr("engines.gate.tally._TIMED_ROUNDS", 1)
    monkeypatch.setattr("engines.gate.tally.TIMING_NOISE", 1)
    flawed, marked = web(flaws=1), web(marks=2)
    pictures = [Reviewed("", web().frame(index)[0]) for index in range(2)]
    for index in range(4):
        image, flaws = flawed.frame(index)
        pictures.append(Reviewed("", image, tuple(flaw.box for flaw in flaws)))
        pictures.append(Reviewed("", marked.frame(index)[0], harmless=tuple(marked.marks(index))))
    comparison = compare(quick_engine, shifted(quick_engine, by), Sensitivity(), pictures)
    found = {each.name for each in comparison.figures if each.is_worse and each.decides}
    assert found >= worse
    assert bool(found) == bool(worse) == bool(comparison.objection)


def test_the_gate_refuses_when_nothing_could_show_false_alarms(quick_engine, monkeypatch):
    monkeypatch.setattr("engines.gate.tally._TIMED_ROUNDS", 1)
    image, flaws = web(flaws=4).frame(0)
    pictures = [Reviewed("", image, tuple(flaw.box for flaw in flaws))]
    assert "false alarms" in compare(quick_engine, quick_engine, Sensitivity(), pictures).objection


def test_the_gate_refuses_a_slower_candidate(quick_engine, monkeypatch):
    # Read before and after each engine. The candidate goes second, and then first.
    readings_s = cycle([0, 0.01, 0, 0.0105, 0, 0.0105, 0, 0.01])
    monkeypatch.setattr("engines.gate.tally._TIMED_ROUNDS", 1)
    monkeypatch.setattr("engines.gate.compare.PAINTED_FLAWS", 2)
    monkeypatch.setattr("engines.gate.tally.time.process_time", readings_s.__next__)
    comparison = compare(quick_engine, quick_engine, Sensitivity(), [Reviewed("", web().frame(0)[0])])
    assert "megapixels a second 18.7 against 19.7" in comparison.objection


def test_neither_engine_gains_by_being_timed_second(monkeypatch):
    # A picture takes 10 ms, and 9 ms straight afterwards.
    monkeypatch.setattr("engines.gate.tally.time.process_time", cycle([0, 0.01, 0, 0.009]).__next__)
    figure = speed([len, len], [web().frame(0)[0]])
    assert figure.current == figure.candidate


def test_the_gate_times_only_cloth_in_which_there_is_nothing_to_name(quick_engine, monkeypatch):
    timed = []
    monkeypatch.setattr("engines.gate.compare.PAINTED_FLAWS", 2)
    monkeypatch.setattr(
        "engines.gate.compare.speed", lambda _, images: timed.extend(images) or Figure("", 1, 1, None, False)
    )
    flawed, plain = web(flaws=4).frame(0)[0], web().frame(0)[0]
    compare(quick_engine, quick_engine, Sensitivity(), [Reviewed("", flawed), Reviewed("", plain)])
    assert [image is plain for image in timed] == [True]


@pytest.fixture
def judged(redis_server, office, mill, quick_engine):
    """Gives a retraining's roll-out job, once its runners have sent a candidate and this objection."""
    mill.run("R1", 1, 1, 1)
    mill.run("R2", 1, 1, 1)
    shifted(quick_engine, 0).write(file := io.BytesIO())
    engine_id = add_engine(office, "test", io.BytesIO(file.getvalue()), "candidate").engine_id

    def judged(objection=None):
        train, evaluate, roll_out = orders.order_retraining(office, "ada", ARTICLE)
        figure = Figure("Confirmed flaws missed", 0, int(bool(objection)), 9, bool(objection))
        with office.database.writing() as session:
            registry.register(session, session.get_one(JobRow, train.id), engine_id)
            comparison = Comparison(quick_engine.id, (figure,), objection)
            registry.judge(session, session.get_one(JobRow, evaluate.id), comparison)
        return f"/api/jobs/{roll_out.id}"

    return judged


def test_a_candidate_goes_out_only_if_it_passed_and_a_person_or_the_policy_approves(
    judged, client, dispatcher
):
    waiting = judged()
    dispatcher.run_round()
    assert client.get(waiting).json()["awaits_approval"]
    assert client.post(f"{waiting}/cancel").json()["state"] == "cancelled"

    client.put("/api/retraining-policy", json={"article": ARTICLE, "is_automatic": True})
    refused = judged("It is worse.")
    assert client.get(refused).json()["cause"] == "It is worse."
    assert client.post(f"{refused}/approve").status_code == 400
    assert "Refused" in client.get(refused.removeprefix("/api")).text

    passed = judged()
    eventually(
        lambda: dispatcher.run_round() or client.get(passed).json()["state"] not in ("waiting", "running")
    )
    assert "/rollouts/1" in client.get(passed.removeprefix("/api")).text
    # The only node is off, so there is no canary.
    assert client.get(passed).json()["state"] == "failed"
    page = client.get("/retraining/article", params={"name": ARTICLE}).text
    assert "Poplin &lt;40s&gt;" in page
    assert ARTICLE not in page


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_candidate_cannot_replace_an_engine_that_it_was_not_judged_against(judged, office, client):
    waiting = judged()
    office.set_recipe("Line 1", ARTICLE, "f" * 64)
    assert "another engine" in client.post(f"{waiting}/approve").json()["error"]
