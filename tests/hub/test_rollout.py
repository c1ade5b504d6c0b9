"""Real ansible-runner on local connections. Nodes' statuses are played; `make test-deploy` has real ones."""

import io
import sys
import time
from dataclasses import replace
from threading import Event, Lock, Thread

import pytest
from sqlalchemy import select, update

from engines.pieces.starters import with_starter_segmenter
from hub.articles.catalogue import article_named
from hub.engine_store import add_engine
from hub.lines import note_statuses
from hub.roles import Role
from hub.rollout import Pace, roll_out, start_rollout, undo_abandoned
from hub.rollout.catching_up import CatchingUp
from hub.rollout.record import switch_lines
from hub.store.tables.lines import LineRow, NodeRow
from hub.store.tables.pieces import Tally
from hub.store.tables.rollouts import ProofRow, RolloutRow, RolloutStepRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Status
from protocol.recipe import Sensitivity
from protocol.records import RollStarted
from protocol.trials import Access
from rollsight.fleet.enrolment import Enrolment, enrol
from tests.deploy.spoiling import unfaithful
from tests.waiting import eventually

ARTICLE = "Twill {{ 240 }}"
QUICK = Pace(lines_per_batch=2, watch_s=0, standing_s=0, refusing_s=0, look_every_s=0.02)
ACCEPTS = ("sh", "-c", "read order; echo Fine.")
REFUSES = ("sh", "-c", "read order; echo rollsight: It overflows here. >&2; exit 2")
one_database = pytest.mark.parametrize("backend", ["sqlite"])


class Fleet:
    def __init__(self, office, folder, engine):
        self.office, self.folder = office, folder
        self.old, self.new = self.keep(engine), self.keep(engine.changed("retrained", {}))
        self.off, self.stuck, self.speed = set(), set(), 0.0
        self._reporting = Lock()

    def keep(self, engine):
        engine.write(content := io.BytesIO())
        content.seek(0)
        return add_engine(self.office, "ada", content, "some.engine").engine_id

    def add(self, name, prepare=None, article=ARTICLE, **recipe):
        """With no `prepare`, it is set up by hand. Its line has its name."""
        key = KeyPair.generate().public
        if prepare:
            (self.folder / name).mkdir()
            access = Access(None, sys.executable, str(self.folder / name), prepare)
            enrol(self.office, Enrolment(name, key, access, name))
        else:
            self.office.enrol(name, name, key)
        self.office.set_recipe(name, article, self.old, **recipe)
        self.report()

    def report(self):
        with self._reporting, self.office.database.writing() as session:
            statuses = {}
            for node in session.scalars(select(NodeRow).where(NodeRow.name.not_in(self.off))):
                if node.name in self.stuck and node.line.wanted.recipe.engine_id != self.old:
                    statuses[node.id] = Status(True, 0, "cannot run it", ready_engine_id=self.old)
                elif node.line.wanted:
                    statuses[node.id] = Status(
                        True, self.speed, ready_engine_id=node.line.wanted.recipe.engine_id
                    )
            note_statuses(session, statuses)

    def switch_off(self, name):
        self.off.add(name)
        with self._reporting, self.office.database.writing() as session:
            session.execute(update(NodeRow).filter_by(name=name).values(heard_at=0))

    def run_a_roll(self, name, missed, **marked):
        """Of 100 micrometres, or of 100 pieces."""
        with self.office.database.writing() as session:
            line = session.scalar(select(LineRow).filter_by(name=name))
            at_um = time.monotonic_ns() // 1000
            mark = RollStarted(str(at_um), "R", 0, at_um, ("top",), line.wanted.recipe, **marked)
            place = {"line": line, "uuid": mark.roll_id, "start_epoch": 0, "start_um": at_um}
            figures = {"length_um": 100, "uninspected_um": missed, "article": ARTICLE}
            if mark.recipe.material != "cloth":
                figures = {
                    "is_lot": True,
                    "tally": Tally(good=100 - missed, last_number=100),
                    "article": ARTICLE,
                }
            session.add(RollRow(started=mark, started_at=time.time(), **place, **figures))

    def roll_out(self, engine_id=None, pace=QUICK, **options):
        return roll_out(self.office, "ada", ARTICLE, engine_id or self.new, pace=pace, **options)

    def rows(self, table):
        with self.office.database.reading() as session:
            return session.scalars(select(table)).all()

    def recipes(self):
        with self.office.database.reading() as session:
            current = article_named(session, ARTICLE).current.recipe
        return {line.name: line.wanted.recipe for line in self.rows(LineRow)} | {"article": current}

    def steps(self):
        return {step.machine: (step.turn, step.state) for step in self.rows(RolloutStepRow)}

    def files(self, name):
        return [path.stem for path in (self.folder / name).iterdir()]


@pytest.fixture
def fleet(office, tmp_path, quick_engine):
    fleet, stop = Fleet(office, tmp_path, quick_engine), Event()

    def report():
        while not stop.wait(0.1):
            fleet.report()

    (reporting := Thread(target=report)).start()
    yield fleet
    stop.set()
    reporting.join()


@one_database
def test_it_reaches_every_line_and_a_node_that_was_off_catches_up(fleet):
    fleet.add("a", ACCEPTS)
    fleet.add("b, {{ x }}", sensitivity=Sensitivity(7))
    fleet.add("c", ACCEPTS)
    fleet.add("d", article="Poplin")
    fleet.switch_off("c")
    shares = []
    assert fleet.roll_out(on_progress=lambda share, _: shares.append(share)).state == "done"
    assert shares == sorted(shares)
    recipes = fleet.recipes()
    assert {name for name in recipes if recipes[name].engine_id != fleet.new} == {"d"}
    assert recipes["b, {{ x }}"].sensitivity == Sensitivity(7)
    assert fleet.steps() == {
        "a": ("canary", "switched"),
        "b, {{ x }}": ("batch 1", "switched"),
        "c": ("batch 1", "off"),
        "d": ("ahead of need", "waiting"),
    }
    assert (fleet.files("a"), fleet.files("c")) == ([fleet.new], [])

    fleet.off.clear()
    fleet.report()
    CatchingUp(fleet.office).run_round()
    eventually(lambda: len(fleet.rows(ProofRow)) == 2)
    assert fleet.files("c") == [fleet.new]


@one_database
def test_a_broken_engine_stops_at_the_canary(fleet, quick_engine, tmp_path):
    (config := tmp_path / "a.toml").write_text(
        f'state = "state"\nengines = "a"\n[hub]\naddress = "tcp://hub:1"\npublic_key = "{"0" * 64}"\n'
        '[camera]\nmm_per_px = 0.25\nsource = {kind = "simulated"}\n'
    )
    code = f"import sys; sys.path[:0] = {sys.path!r}; from rollsight.cli import main; main()"
    fleet.add("a", (sys.executable, "-c", code, "fleet", "prepare", f"--config={config}"))
    fleet.add("b", ACCEPTS)
    before = fleet.recipes()
    rollout = fleet.roll_out(fleet.keep(unfaithful(quick_engine)))
    assert rollout.state == "failed"
    assert rollout.cause.startswith("a: On this device the screener")
    assert fleet.recipes() == before
    assert fleet.files("a") == fleet.files("b") == []


@one_database
def test_a_refusal_in_a_later_batch_takes_every_line_back(fleet):
    for name, prepare in {"a": ACCEPTS, "b": None, "c": None, "d": REFUSES}.items():
        fleet.add(name, prepare)
    before = fleet.recipes()
    rollout = fleet.roll_out()
    assert (rollout.state, rollout.cause) == ("failed", "d: It overflows here.")
    assert fleet.recipes() == before
    assert [state for _, state in fleet.steps().values()] == [*["rolled back"] * 3, "refused"]


def test_a_node_that_cannot_load_it_fails_the_roll_out(fleet):
    fleet.add("a")
    fleet.add("b")
    fleet.stuck.add("b")
    before = fleet.recipes()
    assert fleet.roll_out().cause == "b: cannot run it"
    assert fleet.recipes() == before


@pytest.mark.parametrize(("uninspected_um", "state"), [(22, "done"), (40, "failed")])
def test_the_canary_may_not_leave_more_cloth_uninspected(fleet, uninspected_um, state):
    fleet.add("a")
    fleet.add("b")
    fleet.run_a_roll("b", 20)
    fleet.run_a_roll("b", 100, unnumbered=True)
    fleet.speed = 10
    fleet.report()

    def start_its_next_roll(share, line):
        if "next roll." in line and "canary" in line:
            assert fleet.recipes()["a"].engine_id == fleet.old
            fleet.run_a_roll("b", 100, unnumbered=True)
            fleet.run_a_roll("b", uninspected_um)

    assert fleet.roll_out(on_progress=start_its_next_roll).state == state
    assert {each.engine_id for each in fleet.recipes().values()} == {
        fleet.new if state == "done" else fleet.old
    }


@one_database
@pytest.mark.parametrize(("missed", "state"), [(3, "done"), (30, "failed")])
def test_a_stations_canary_is_judged_by_its_pieces(fleet, quick_engine, missed, state):
    for_cloth, for_leather = fleet.old, with_starter_segmenter(quick_engine)
    fleet.old, fleet.new = fleet.keep(for_leather), fleet.keep(for_leather.changed("retrained", {}))
    fleet.add("a")
    fleet.run_a_roll("a", 0)
    with pytest.raises(InputError, match=r"inspects cloth, and .* is leather"):
        fleet.roll_out(for_cloth)

    def start_its_next_lot(share, line):
        if "next roll." in line and "canary" in line:
            fleet.run_a_roll("a", missed)

    rollout = fleet.roll_out(on_progress=start_its_next_lot)
    assert rollout.state == state
    assert state == "done" or "30% of its pieces uninspected" in rollout.cause


@one_database
def test_with_every_line_off_there_is_no_canary_and_no_change(fleet):
    fleet.add("a")
    fleet.switch_off("a")
    assert "none can be the canary" in fleet.roll_out().cause
    assert fleet.recipes()["a"].engine_id == fleet.old


def test_one_whose_process_died_is_rolled_back(fleet):
    fleet.add("a")
    before = fleet.recipes()
    with fleet.office.database.writing() as session:
        rollout = RolloutRow(article=ARTICLE, engine_id=fleet.new, who="ada", started_at=0, state="running")
        session.add(rollout)
        session.flush()
        switch_lines(session, rollout)
    assert fleet.recipes() != before
    undo_abandoned(fleet.office)
    assert fleet.recipes() == before
    assert [row.state for row in fleet.rows(RolloutRow)] == ["failed"]


@one_database
def test_the_console_shows_one_and_cancels_it(fleet, client, client_as, monkeypatch):
    monkeypatch.setattr("hub.locks.BRIEF_WAIT_S", 0)
    fleet.add("a")
    before = fleet.recipes()
    number = start_rollout(fleet.office, "ada", ARTICLE, fleet.new, replace(QUICK, standing_s=999))
    eventually(lambda: fleet.steps()["a"] == ("canary", "switched"))
    undo_abandoned(fleet.office)
    again = client.post("/api/rollouts", json={"article": ARTICLE, "engine_id": fleet.new})
    assert "already being rolled out" in again.json()["error"]
    assert ARTICLE in client.get("/rollouts").text
    assert "Cancel" in client.get(f"/rollouts/{number}").text
    assert client_as(Role.OPERATOR).post(f"/rollouts/{number}/cancel").status_code == 403
    assert client.post(f"/rollouts/{number}/cancel").status_code == 303
    eventually(lambda: client.get(f"/api/rollouts/{number}").json()["state"] == "cancelled")
    assert "Cancelled by ada." in client.get(f"/rollouts/{number}").text
    assert fleet.recipes() == before


@one_database
def test_an_unknown_engine_is_refused_before_anything_starts(fleet):
    fleet.add("a")
    with pytest.raises(InputError, match="has no engine"):
        fleet.roll_out("f" * 64)
    assert not fleet.rows(RolloutRow)
