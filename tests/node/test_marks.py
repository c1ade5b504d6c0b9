import itertools
from threading import Event
from types import SimpleNamespace

import pytest

from node.marks import Marks, RollOrder
from node.sources.camera import Resumed
from node.sources.frame import Frame, Missed, Roll
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment
from protocol.roll.coverage import COUNT_LOST
from protocol.roll.summary import summarise


class Disk:
    def __init__(self):
        self.records, self.bookmark, self.epochs = [], None, itertools.count(1)

    def store(self, record, _photos, bookmark):
        self.records.append(record)
        self.bookmark = bookmark

    def run(self, source_id="loom", *, keeps_count, ends):
        marks = Marks(self.store, self.epochs.__next__, self.bookmark, source_id, keeps_count=keeps_count)
        marks.begin_source_roll()
        marks.start_roll(
            RollOrder(f"id {len(self.records)}", "R"),
            ("top",),
            Recipe("poplin", 1, "engine"),
            simulated=False,
        )
        marks.add_segment(Segment("top", marks.epoch, marks.now.at_um, marks.now.at_um + 100, None), {})
        if ends:
            marks.end_source_roll()
        return marks

    def rolls(self):
        ends = {each.roll_id: each for each in self.records if isinstance(each, RollEnded)}
        segments = [each for each in self.records if isinstance(each, Segment)]
        starts = [each for each in self.records if isinstance(each, RollStarted)]
        rolls = [summarise(started, ends[started.roll_id], segments) for started in starts]
        return [(roll.length_um, [(s.from_um, s.reason) for s in roll.uninspected]) for roll in rolls]


@pytest.mark.parametrize(
    ("keeps_count", "next_source", "rolls"),
    [
        pytest.param(True, "loom", [(200, [])], id="count-kept"),
        pytest.param(False, "loom", [(200, [(100, COUNT_LOST)])], id="count-lost"),
        pytest.param(True, "other files", [(100, [(100, COUNT_LOST)]), (100, [])], id="source-changed"),
    ],
)
def test_a_roll_that_the_last_run_left_open(keeps_count, next_source, rolls):
    disk = Disk()
    disk.run(keeps_count=keeps_count, ends=False)
    disk.run(next_source, keeps_count=keeps_count, ends=True)
    assert disk.rolls() == rolls


@pytest.mark.parametrize("keeps_count", [True, False])
def test_a_restart_between_rolls_spoils_neither(keeps_count):
    disk = Disk()
    disk.run(keeps_count=keeps_count, ends=True)
    assert disk.run(keeps_count=keeps_count, ends=True).now.rolls_ended == 2
    assert disk.rolls() == [(100, [])] * 2


@pytest.mark.parametrize(
    ("rolls_ended", "recorded_px", "left"),
    [
        pytest.param(0, 0, [[30, "a", "b"], ["c"]], id="from-the-start"),
        pytest.param(0, 10, [[20, "a", "b"], ["c"]], id="within-a-gap"),
        pytest.param(0, 34, [["b"], ["c"]], id="after-an-overlapping-frame"),
        pytest.param(0, 44, [[], ["c"]], id="all-but-the-end-mark"),
        pytest.param(1, 0, [["c"]], id="between-rolls"),
        pytest.param(2, 0, [], id="finished"),
    ],
)
def test_a_source_resumes_after_what_is_recorded(rolls_ended, recorded_px, left):
    made = [[Missed(30, "down"), Frame("a", None, overlap_px=6), Frame("b", None)], [Frame("c", None)]]
    source = SimpleNamespace(
        shape=(10, 50), live=False, simulated=False, rolls=lambda _: (Roll("R", iter(each)) for each in made)
    )
    rolls = Resumed(source, rolls_ended, recorded_px).rolls(Event())
    assert [[getattr(each, "name", None) or each.rows_px for each in roll.frames] for roll in rolls] == left
