from hub.lines import note_statuses
from hub.metrics import MOST_CLASSES, OTHER_CLASSES, hub_readings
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
