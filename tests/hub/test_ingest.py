import hashlib
import math
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace
from sqlalchemy import select

from hub.ingest import Ingest
from hub.ingest.turns import MOST_COST_PER_S, Turns
from hub.lines import line_states
from hub.store.photos import BadPhotoError, Photos
from hub.store.tables.records import SetAsideRow
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Committed, Deferred, Enquiry, Enrolled, Hello, Holdings, Photo, Status, Wanted
from protocol.recipe import Sensitivity
from protocol.sockets import Received
from tests.hub.playing import a_photo, batch, roll_summaries
from tests.protocol.roll.made import ended, segment, sighting, started, um
from tests.waiting import eventually

RUNNING = Status(simulated=False, speed_m_per_min=30)


def test_what_is_acknowledged_is_stored_once_and_held(office, connect):
    node = connect()
    sent = batch(started(), segment(0, 10, sighting(1)), ended(10))
    assert node.ask(sent) == node.ask(sent) == Committed("s", (0, 1, 2))
    assert len(roll_summaries(office)[0].defects[0].sightings) == 1
    node.ask(batch(segment(20, 21), first=7))
    assert node.ask(Hello(("s", "new"))) == Holdings({"s": [(0, 2), (7, 7)], "new": []})


def test_nothing_is_acknowledged_until_it_is_committed(office, connect):
    node = connect()
    node.ask(RUNNING)
    with office.database.writing() as blocker:
        blocker.connection()
        node.send(batch(started()))
        assert node.link.receive(0.3) is None
    assert node.answer() == Committed("s", (0,))


def test_a_node_cannot_write_to_another_line_even_with_its_ids(office, connect):
    owner, other = connect("a", "Line 1"), connect("b", "Line 2")
    owner.ask(batch(started(), segment(0, 5)))
    assert other.ask(Hello(("s",))) == Holdings({"s": []})
    other.ask(batch(segment(5, 10), ended(10)))
    [summary] = roll_summaries(office)
    assert (summary.length_um, summary.has_ended) == (um(5), False)


def test_a_key_that_is_not_enrolled_is_refused(connect):
    link = connect(line=None).link
    eventually(lambda: link.receive(0.05) or "does not know this key" in link.trouble)
    assert not link.send(batch(started()))


def test_a_bad_message_harms_none_around_it(office, connect):
    node = connect()
    node.send(batch(started()))
    node.send(batch(segment(0, 5), first=2**63 + 5))
    node.send(Wanted(None))
    node.send(batch(segment(5, 9), first=1))
    assert [node.answer(), node.answer()] == [Committed("s", (0,)), Committed("s", (1,))]
    assert roll_summaries(office)[0].uninspected_um == um(5)


def test_only_a_photo_that_matches_its_hash_is_stored(office, connect):
    node = connect()
    (sha256, jpeg), (other_sha256, _) = a_photo(), a_photo(grey=9)
    assert node.ask(Photo(other_sha256, "p", 1), jpeg).refusals == {1: "a photo does not match its hash"}
    assert node.ask(Photo(sha256, "p", 2), jpeg) == Committed("p", (2,))
    assert (office.photos.read(sha256), office.photos.read(other_sha256)) == (jpeg, None)


def test_a_status_is_answered_with_the_recipe_of_the_nodes_own_line(office, connect):
    one, two = connect("a", "Line 1"), connect("b", "Line 2")
    assert one.ask(RUNNING).recipe is None
    first = office.set_recipe("Line 1", "Twill", "engine")
    assert office.set_recipe("Line 2", "Twill", "engine") == first
    second = office.set_recipe("Line 2", "Twill", "engine", Sensitivity(false_alarms_per_100_m2=5))
    assert (first.version, second.version) == (1, 2)
    assert [one.ask(RUNNING).recipe, two.ask(RUNNING).recipe] == [first, second]


def test_a_lines_state_follows_its_node(office, connect, monkeypatch):
    def state():
        with office.database.reading() as session:
            [only] = line_states(session)
            return only.condition, *only.problems

    node = connect()
    assert state() == ("silent", "loom-pc has never been heard from.", "No recipe is set for this line.")
    office.set_recipe("Line 1", "Twill", "engine")
    node.ask(RUNNING)
    eventually(lambda: state() == ("running",))
    node.ask(Status(False, 0))
    eventually(lambda: state() == ("standing",))
    node.ask(Status(False, 30, "camera lost", alarms=("too hot",)))
    eventually(lambda: state() == ("trouble", "loom-pc: camera lost", "loom-pc: too hot"))
    monkeypatch.setattr("hub.lines.time.time", lambda: 0.0)
    assert state()[0] == "silent"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda office, key: office.enrol("b", "Line 1", "abc"), "64 hexadecimal digits"),
        (lambda office, key: office.enrol("b", "Line 1", key), "already enrolled as the node 'a'"),
        (lambda office, key: office.enrol("a", " ", key), "cannot name a line"),
        (lambda office, key: office.set_recipe("Line 9", "Twill", "e"), "The lines are 'Line 1'"),
        (lambda office, key: office.set_recipe("Line 1", "Twill", "e", Sensitivity(-1)), "false_alarms"),
        (lambda office, key: office.add_user("ada", "short"), "at least 8"),
    ],
)
def test_mistakes_in_setting_up_are_named(office, mistake, cause):
    key = KeyPair.generate().public
    office.enrol("a", "Line 1", key)
    with pytest.raises(InputError, match=cause):
        mistake(office, key)


def as_sent(record, **changes):
    return msgspec.to_builtins(record) | changes


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        pytest.param(segment(5, 9, sighting(6, score=math.nan)), "score is not finite", id="impossible"),
        pytest.param(as_sent(segment(5, 9), sightings=7), "cannot be read", id="wrong-field"),
        pytest.param(as_sent(segment(5, 9), type="hologram"), "hologram", id="unknown-type"),
        pytest.param(as_sent(segment(5, 9), padding=bytes(300_000)), "over 256 KiB", id="too-large"),
    ],
)
@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_record_that_cannot_be_used_is_kept_aside_and_its_cloth_says_why(office, connect, bad, cause):
    node = connect()
    sent = batch(started(), as_sent(segment(0, 5), from_next_year=1), bad, ended(9), {"type": "weather"})
    answer = node.ask(sent)
    assert (answer.sequences, list(answer.refusals)) == ((0, 1, 2, 3, 4), [2, 4])
    [stretch] = roll_summaries(office)[0].uninspected
    assert (stretch.from_um, stretch.to_um, cause in stretch.reason) == (um(5), um(9), True)
    assert node.ask(Hello(("s",))) == Holdings({"s": [(0, 4)]})
    with office.database.reading() as session:
        assert session.scalar(select(SetAsideRow.content).filter_by(sequence=2)) == bytes(
            sent.entries[2].record
        )


def test_what_was_set_aside_is_read_again_by_a_hub_that_can(office, connect, monkeypatch):
    with monkeypatch.context() as older_hub:
        older_hub.setattr("hub.store.checks.LONGEST_SEGMENT_UM", um(4))
        sent = batch(started(), segment(0, 5), segment(5, 10, sighting(7)), {"type": "weather"}, ended(10))
        assert list(connect().ask(sent).refusals) == [1, 2, 3]
    office.enrol("loom-pc", "Line 2", KeyPair.generate().public)
    monkeypatch.setattr("hub.store.set_aside.RECORDS_AT_ONCE", 1)
    with closing(Ingest(office, "tcp://127.0.0.1:*")) as upgraded:
        for _ in range(4):
            upgraded.step(0)
    [roll] = roll_summaries(office)
    assert (roll.uninspected_um, len(roll.defects)) == (0, 1)
    with office.database.reading() as session:
        assert session.scalars(select(SetAsideRow.sequence)).all() == [3]


def test_a_copy_of_a_node_neither_repeats_its_rolls_nor_hides_flaws_under_them(office, connect):
    connect().ask(batch(started(), segment(0, 9), ended(9)))
    office.revoke("loom-pc")
    copy = connect("spare")
    assert copy.ask(Hello(("s",))) == Holdings({"s": [(0, 2)]})
    again = batch(started(0, "next"), segment(0, 9, sighting(4)), ended(9, "next"))
    copy.ask(replace(again, stream="t"))
    assert [len(roll.defects) for roll in roll_summaries(office)] == [1, 0]


def test_a_record_that_only_the_database_refuses_is_set_aside_too(office, connect, monkeypatch):
    monkeypatch.setattr("hub.store.checks._fault_in", lambda record: None)
    answer = connect().ask(batch(started(), segment(0, 5), replace(segment(5, 9), to_um=2**64 - 1), ended(9)))
    assert list(answer.refusals) == [2]
    assert roll_summaries(office)[0].uninspected_um == um(4)


def test_a_database_locked_for_too_long_puts_a_batch_off_and_loses_nothing(impatient, office, connect):
    node = connect()
    node.ask(Hello(()))
    with office.database.writing() as blocker:
        blocker.connection()
        assert isinstance(node.ask(batch(started())), Deferred)
        assert node.ask(Hello(("s",))) == Holdings({"s": []})
    assert node.ask(batch(started())) == Committed("s", (0,))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("hub.store.database.LONGEST_LOCK_WAIT_S", 1)


def test_revoking_a_node_ends_its_connection(office, connect):
    node = connect()
    node.ask(RUNNING)
    office.revoke("loom-pc")
    eventually(lambda: node.link.receive(0.05) or "does not know this key" in (node.link.trouble or ""))
    assert not node.link.send(batch(started()))


def test_a_worker_learns_the_nodes_and_can_write_nothing(office, connect):
    node, worker = connect(), connect(line=None)
    office.enrol_worker("gpu-box", worker.keys.public)
    for message in (batch(started()), RUNNING, Hello(("s",))):
        worker.send(message)
    assert worker.ask(Enquiry()) == Enrolled({node.keys.public: "loom-pc"})
    assert node.ask(RUNNING).worker_keys == (worker.keys.public,)
    node.ask(batch(segment(0, 1)))
    assert roll_summaries(office) == []


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_node_over_its_rate_waits_and_others_do_not(connect, monkeypatch):
    monkeypatch.setattr("hub.ingest.turns.MOST_COST_PER_S", 0.001)
    eager, other = connect("a", "Line 1"), connect("b", "Line 2")
    for at in range(20):
        eager.send(batch(segment(at, at + 1), first=at))
    assert eager.answer().sequences == other.ask(batch(started())).sequences == (0,)
    assert eager.link.receive(0.2) is None


def test_turns_delay_a_sender_over_its_rate_and_discard_nothing():
    turns = Turns()
    sent = [Received("eager", batch(*[started()] * 180, first=at), b"", b"", 1, None, 0) for at in range(100)]
    late = Received("other", RUNNING, b"", b"", 1, None, 0)
    assert all(map(turns.add, [*sent, late]))
    by_second = [turns.take(math.inf, now_s) for now_s in range(5)]
    assert by_second[0].pop(1) is late
    assert [each for taken in by_second for each in taken] == sent
    assert max(map(len, by_second)) <= 1 + MOST_COST_PER_S / 200


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_node_that_never_waits_for_answers_is_hung_up_on(connect, monkeypatch):
    monkeypatch.setattr("hub.ingest.turns.MOST_COST_PER_S", 0.001)
    node = connect()
    eventually(
        lambda: (
            [node.send(RUNNING) for _ in range(50)] and not node.link.receive(0) and node.link.connections > 1
        )
    )


@pytest.mark.parametrize(
    ("jpeg", "cause"),
    [
        (b"", "not a JPEG"),
        (b"<svg/>", "not a JPEG"),
        (bytes(1_100_000), "over 1 MiB"),
        (a_photo(side=3000)[1], "2048 px"),
    ],
    ids=["empty", "other-format", "heavy", "large"],
)
def test_a_photo_past_a_limit_is_refused(tmp_path, jpeg, cause):
    with pytest.raises(BadPhotoError, match=cause):
        Photos(tmp_path).store(hashlib.sha256(jpeg).hexdigest(), jpeg)
