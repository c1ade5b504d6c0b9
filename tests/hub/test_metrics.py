from hub.lines import note_statuses
from hub.metrics import DRIFT_STATES, MOST_CLASSES, OTHER_CLASSES, hub_readings
from hub.store.tables.jobs import RollSignsRow
from hub.store.tables.lines import NodeRow
from protocol.messages import Status
from tests.hub.graded_rolls import add_roll
from tests.protocol.roll.made import sighting


def values(office, name, label="line"):
    return {each.labels[label]: each.value for each in hub_readings(office) if each.name == name}


def test_a_silent_node_has_no_speed_and_a_revoked_one_is_not_missed(office, monkeypatch):
    add_roll(office)
    with office.database.writing() as session:
        note_statuses(session, {1: Status(False, 30.0)})
    monkeypatch.setattr("hub.lines.SILENT_AFTER_S", 1e6)
    assert values(office, "node_silent") == values(office, "node_trouble") == {"Line 1": 0}
    assert values(office, "line_metres_per_minute") == {"Line 1": 30}
    with office.database.writing() as session:
        session.get(NodeRow, 1).heard_at = 1.0
    assert (values(office, "node_silent"), values(office, "line_condition")) == ({"Line 1": 1}, {"Line 1": 0})
    assert values(office, "node_trouble") == values(office, "line_metres_per_minute") == {}
    office.revoke("loom-pc")
    assert values(office, "node_silent") == {}


def test_drift_is_given_beside_what_is_usual_but_not_for_a_silent_line(office, monkeypatch):
    signs = {"line_id": 1, "camera": "a", "engine_id": "e", "revision": 1, "score": -4, "brightness": 99}
    for number, focus in (("R-1", 1.0), ("R-2", 0.7)):
        roll_id = add_roll(office, number=number)
        with office.database.writing() as session:
            session.add(RollSignsRow(roll_id=roll_id, focus=focus, forwarded_percent=0, **signs))
    assert values(office, "drift_state") == {}
    monkeypatch.setattr("hub.lines.silence_of", lambda _: None)
    assert values(office, "drift_state") == {"Line 1": DRIFT_STATES.index("clean the lens")}
    assert values(office, "drift_focus", "when") == {"now": 0.7, "usual": 1.0}


def test_the_last_days_rolls_are_added_up_under_few_labels(office):
    add_roll(office, *(sighting(1 + index, name=f"class {index}") for index in range(MOST_CLASSES + 5)))
    add_roll(office, number="R-2", dark_m=30)
    add_roll(office, sighting(1), number="last year's", started_at=1.0)
    assert values(office, "recent_rolls", "verdict") == {"pass": 1, "fail": 0, "incomplete": 1}
    assert values(office, "recent_metres") == {"Line 1": 200}
    assert values(office, "recent_uninspected_metres") == {"Line 1": 30}
    assert values(office, "recent_square_metres") == {"Line 1": 170 * 1.5}
    classes = values(office, "recent_class_defects", "class")
    assert (len(classes), classes[OTHER_CLASSES]) == (MOST_CLASSES + 1, 5)
    assert values(office, "recent_defects") == {"Line 1": sum(classes.values())}
