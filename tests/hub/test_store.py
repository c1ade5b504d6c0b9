import math
import random

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select, text

from hub.store.figures import refresh_stale_figures
from hub.store.records import store_batch
from hub.store.rolls import newest_rolls
from hub.store.runs import holdings
from hub.store.tables.lines import NodeRow
from hub.store.tables.records import RecordRow
from protocol.roll.summary import summarise
from tests.hub.playing import batch, report, roll_summaries, store
from tests.protocol.roll.made import ended, segment, sighting, started, um


def figures(office):
    with office.database.reading() as session:
        return {roll.number: (roll.length_um, roll.points, roll.verdict) for roll in newest_rolls(session)}


@pytest.mark.parametrize("seed", range(6))
def test_any_order_and_any_repeats_give_the_same_rolls(office, seed):
    segments = [segment(at, at + 3, sighting(at + 1)) for at in range(0, 30, 3)]
    marks = [(started(0, "A"), ended(10, "A")), (started(10, "B"), None), (started(21, "C"), ended(30, "C"))]
    records = [*segments, *(mark for pair in marks for mark in pair if mark)]
    sendings = [batch(record, first=sequence) for sequence, record in enumerate(records)] * 2
    random.Random(seed).shuffle(sendings)
    for sending in sendings:
        store(office, sending)
        refresh_stale_figures(office.database)

    expected = [
        summarise(*marks[0], segments),
        summarise(*marks[1], segments[:7]),
        summarise(*marks[2], segments),
    ]
    assert sorted(roll_summaries(office), key=lambda summary: summary.started.number) == expected
    assert figures(office) == {
        s.started.number: (s.length_um, s.grade.points, s.grade.verdict) for s in expected
    }
    with office.database.reading() as session:
        assert session.scalar(select(func.count(RecordRow.id))) == len(records)
        assert holdings(session, session.scalar(select(NodeRow)), ["s"]) == {"s": [(0, len(records) - 1)]}


def test_a_late_segment_changes_the_grade_of_a_roll_that_has_ended(office):
    report(office, started(), segment(0, 4), segment(6, 10), ended(10))
    assert figures(office) == {"R-1": (um(10), 0, "incomplete")}
    report(office, segment(4, 6, sighting(5)))
    assert figures(office) == {"R-1": (um(10), 1, "pass")}


def test_a_damaged_record_costs_its_own_roll_its_grade_and_no_other(office):
    report(office, started(0, "A"), segment(0, 5), ended(5, "A"))
    with office.database.writing() as session:
        session.connection().execute(text("UPDATE records SET record = :r WHERE from_um = 0"), {"r": b"\xc1"})
    report(office, segment(1, 2), started(9, "B"), segment(9, 12), ended(12, "B"))
    assert figures(office) == {"A": (um(5), 0, "incomplete"), "B": (um(3), 0, "pass")}


def test_a_mark_never_moves(office):
    report(office, started(0), ended(10), started(3), ended(5), segment(0, 10))
    assert figures(office) == {"R-1": (um(10), 0, "pass")}


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param(segment(5, 10, sighting(6, score=math.nan)), id="nan-score"),
        pytest.param(segment(5, 10, sighting(6, width_mm=1e12)), id="wider-than-any-web"),
        pytest.param(segment(10, 5), id="backwards"),
        pytest.param(replace(segment(5, 10), to_um=2**64 - 1), id="endless"),
    ],
)
def test_an_impossible_segment_leaves_its_cloth_uninspected(office, bad):
    report(office, started(), segment(0, 5), bad, ended(10))
    assert roll_summaries(office)[0].uninspected_um == um(5)


def test_a_record_is_dated_by_its_age_and_not_by_its_arrival(office):
    late = batch(started(0, "two hours ago"), stream="old", sent_s=7200.0)
    store(office, batch(started(9, "now")), late)
    assert list(figures(office)) == ["now", "two hours ago"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_storing_a_segment_costs_the_same_however_much_came_before(office):
    def database_steps(sequence):
        steps = []
        with office.database.writing() as session:
            node = session.scalar(select(NodeRow))
            connection = session.connection().connection.driver_connection
            connection.set_progress_handler(lambda: steps.append(1), 1)
            store_batch(session, node, batch(segment(sequence, sequence + 1), first=sequence))
            session.flush()
            connection.set_progress_handler(None, 1)
        return len(steps)

    store(office, batch(started()))
    early = database_steps(1)
    past_rolls = [mark for at in range(-60, 0) for mark in (started(at, str(at)), ended(at + 1, str(at)))]
    store(
        office,
        batch(*past_rolls, stream="past"),
        batch(*(segment(n, n + 1) for n in range(2, 3000)), first=2),
    )
    assert database_steps(3000) < 1.2 * early
