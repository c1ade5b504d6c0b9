import pytest

from hub.lines import line_states
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Committed, Hello, Holdings, Photo, Status, Wanted
from protocol.recipe import Sensitivity
from tests.hub.playing import a_photo, batch
from tests.protocol.roll.made import ended, segment, sighting, started, um
from tests.waiting import eventually

RUNNING = Status(simulated=False, speed_m_per_min=30)


def test_what_is_acknowledged_is_stored_once_and_held(office, connect):
    node = connect()
    sent = batch(started(), segment(0, 10, sighting(1)), ended(10))
    assert node.ask(sent) == node.ask(sent) == Committed("s", (0, 1, 2))
    assert len(office.roll_summaries()[0].defects[0].sightings) == 1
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
    [summary] = office.roll_summaries()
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
    assert office.roll_summaries()[0].uninspected_um == um(5)


def test_only_a_photo_that_matches_its_hash_is_stored(office, connect):
    node = connect()
    (sha256, jpeg), (other_sha256, _) = a_photo(), a_photo(grey=9)
    assert node.ask(Photo(other_sha256, "p", 1), jpeg).refusals == {1: "a photo does not match its hash"}
    assert node.ask(Photo(sha256, "p", 2), jpeg) == Committed("p", (2,))
    assert (office.photos.read(sha256), office.photos.read(other_sha256)) == (jpeg, None)


def test_a_status_is_answered_with_the_recipe_of_the_nodes_own_line(office, connect):
    one, two = connect("a", "Line 1"), connect("b", "Line 2")
    assert one.ask(RUNNING) == Wanted(None)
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
