"""The threads, the order and the backlog, with a stage 1 that flags whatever is white."""

import math
from concurrent.futures import Future
from functools import partial
from threading import Event, Thread
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from engines.cores import usable_cores
from engines.vision.cascade import Crop, Outcome, Region
from node.conductor import OVERLOADED, Conductor
from node.conveyor import SCREENING_HUNG
from node.marks import Marks
from node.mount import Mount
from node.pipeline import Pipeline
from node.recorder import BETWEEN_ROLLS, Recorder
from node.screening import Screening, Setup
from node.sources.frame import Frame, Missed, Roll
from node.watches import Watches
from protocol.commands import Command
from protocol.examining import Examined, Finding
from protocol.geometry import PixelBox
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment
from tests.waiting import eventually

SHAPE = (100, 300)
FRAME_UM = 100_000
FOUND = Examined(0, Finding())


class WhiteSpots:
    def screen(self, image):
        rows, columns = np.nonzero(image == 255)
        boxes = [PixelBox(x, y, x + 1, y + 1) for y, x in zip(rows.tolist(), columns.tolist(), strict=True)]
        regions = [Region(box, 1.0, Crop(image[:4], box)) for box in boxes]
        return SimpleNamespace(
            uninspected_reason=None,
            left_px=0,
            right_px=300,
            shade=99.0,
            is_other_weave=False,
            regions=regions,
            signs=None,
        )

    def decide(self, region, finding):
        outcome = Outcome.DEFECT if finding else Outcome.UNINSPECTED
        return SimpleNamespace(outcome=outcome, flaw_class="hole", score=region.score)


def picture(index, spot_row=None):
    image = np.random.default_rng(index).integers(0, 200, SHAPE, np.uint8)
    if spot_row is not None:
        image[spot_row, 50] = 255
    return image


def frame(index, spot_row=None, **how_it_follows):
    return Frame(str(index), partial(picture, index, spot_row), **how_it_follows)


def setup(version=1):
    return Setup(Recipe("article", version, "engine"), WhiteSpots())


def run(*rolls, live=False, next_setup=setup, answer=FOUND, stopping=None, timeout_s=math.inf, records=None):
    records, answered = [] if records is None else records, Future()
    if answer:
        answered.set_result(answer)
    source = SimpleNamespace(
        shape=SHAPE, live=live, simulated=False, rolls=lambda _: (Roll("R", iter(frames)) for frames in rolls)
    )
    marks = Marks(lambda record, *_: records.append(record), lambda: 1)
    recorder = Recorder([Mount("top", 1.0)], marks)
    dispatcher = SimpleNamespace(ask=lambda *_: answered)
    watches = Watches(timeout_s=timeout_s)
    Pipeline(source, next_setup, dispatcher, recorder, stopping or Event(), watches, backlog_bytes=0).run()
    return records


def segments(records):
    return [record for record in records if isinstance(record, Segment)]


def places_um(records):
    return [sighting.place.along_um for segment in segments(records) for sighting in segment.sightings]


def uninspected(records):
    return [(s.from_um, s.to_um, s.uninspected_reason) for s in segments(records) if s.uninspected_reason]


def test_results_are_recorded_in_order_and_cover_the_roll_once():
    records = run([frame(index, spot_row=7 if index % 10 == 0 else None) for index in range(200)])
    assert places_um(records) == [index * FRAME_UM + 7000 for index in range(0, 200, 10)]
    ends_um = [segment.to_um for segment in segments(records)]
    assert [segment.from_um for segment in segments(records)] == [0, *ends_um[:-1]]
    assert ends_um[-1] == records[-1].at_um == 200 * FRAME_UM


@pytest.mark.parametrize("reverse", [False, True], ids=["cloth-moves-up", "cloth-moves-down"])
def test_a_flaw_in_the_overlap_counts_once(reverse):
    def view(index, spot_row, overlap_px):
        row = 99 - spot_row if reverse else spot_row
        return frame(index, row, overlap_px=overlap_px, rows_reversed=reverse)

    records = run([view(0, 60, 0), view(1, 20, 60), view(2, 90, 60)])
    assert places_um(records) == [60_000, 170_000]
    assert records[-1].at_um == 180_000


def test_any_exception_costs_one_frame():
    records = run([frame(0), Frame("bad", lambda: 1 / 0), frame(2, spot_row=0)])
    [(from_um, to_um, reason)] = uninspected(records)
    assert (from_um, to_um, places_um(records)) == (FRAME_UM, 2 * FRAME_UM, [2 * FRAME_UM])
    assert "ZeroDivisionError" in reason


def test_a_file_name_that_is_not_text_can_still_be_sent():
    name = b"K\xf6per.png".decode(errors="surrogateescape")
    records = run([Frame(name, partial(picture, 0, spot_row=5)), Frame(name, lambda: picture(1)[:50])])
    assert msgspec.msgpack.encode(records).count(b"K?per.png") == 2


def test_a_region_with_no_answer_makes_its_frame_uninspected():
    records = run([frame(0), frame(1, spot_row=5), frame(2)], answer=Examined(0, None, "worker gone"))
    assert uninspected(records) == [(FRAME_UM, 2 * FRAME_UM, "no answer from stage 2: worker gone")]


def stalled_frames(count, released, taken):
    def load(index):
        released.wait()
        return picture(index)

    for index in range(count):
        taken.append(index)
        yield Frame(str(index), partial(load, index))
    released.set()


def test_a_live_source_sheds_what_has_no_room():
    records = run(stalled_frames(500, Event(), []), live=True)
    assert uninspected(records) == [((usable_cores() + 1) * FRAME_UM, 500 * FRAME_UM, OVERLOADED)]


def test_files_wait_for_room():
    released, taken, records = Event(), [], []
    thread = Thread(target=lambda: records.extend(run(stalled_frames(500, released, taken))))
    thread.start()
    eventually(lambda: len(taken) > usable_cores() + 1)
    thread.join(0.3)
    taken_while_stalled = len(taken)
    released.set()
    thread.join()
    assert taken_while_stalled == usable_cores() + 2
    assert (uninspected(records), records[-1].at_um) == ([], 500 * FRAME_UM)


def test_a_recipe_is_awaited_and_changes_only_between_rolls():
    setups = iter([None, setup(1), setup(2)])
    records = run([frame(0), frame(1)], [frame(2)], next_setup=lambda: next(setups))
    starts = [(record.at_um, record.recipe.version) for record in records if isinstance(record, RollStarted)]
    assert starts == [(0, 1), (2 * FRAME_UM, 2)]


def test_a_stop_does_not_end_the_roll_as_if_it_were_whole():
    stopping = Event()

    def frames():
        yield frame(0)
        stopping.set()
        yield frame(1)

    records = run(frames(), stopping=stopping)
    assert segments(records)[-1].to_um == FRAME_UM
    assert not any(isinstance(record, RollEnded) for record in records)


def test_a_stop_does_not_wait_for_answers_that_never_come(monkeypatch):
    monkeypatch.setattr("node.conveyor.DRAIN_S", 0.2)
    stopping = Event()

    def frames():
        yield frame(0, spot_row=5)
        stopping.set()

    assert segments(run(frames(), answer=None, stopping=stopping)) == []


def test_a_frame_whose_screening_hangs_is_uninspected():
    released, records = Event(), []
    thread = Thread(target=lambda: run([Frame("hangs", released.wait)], timeout_s=0.1, records=records))
    thread.start()
    eventually(lambda: uninspected(records))
    released.set()
    thread.join()
    assert uninspected(records) == [(0, FRAME_UM, SCREENING_HUNG)]


def test_a_long_gap_is_cut_into_segments_that_the_hub_takes():
    records = run([Missed(2_500_000, "down"), frame(0, spot_row=0)], live=True)
    assert {to_um - from_um for from_um, to_um, _ in uninspected(records)} == {100_000_000}
    assert places_um(records) == [2_500_000_000]


def test_a_source_that_fails_is_not_taken_for_one_that_ended():
    with pytest.raises(ZeroDivisionError):
        run(frame(index // index) for index in (1, 0))


def test_cloth_that_was_shed_is_saved_by_the_next_picture_that_shows_it():
    conductor, given = Conductor(Recorder([Mount("top", 1.0)], Marks(print, lambda: 1))), []
    conductor.begin_source_roll("R", setup())
    conductor.shed(0, 30)
    conductor.add_frame(frame(0, overlap_px=70), 100, lambda frame, _: given.append(frame.overlap_px))
    assert (given, conductor.steps.qsize()) == ([40], 2)


def test_a_camera_downstream_finishes_the_last_roll_with_its_own_recipe():
    records, mounts, versions = [], [Mount("first", 1.0), Mount("second", 1.0)], []
    recorder = Recorder(mounts, Marks(lambda record, *_: records.append(record), lambda: 1))
    conductor = Conductor(recorder)

    def step_for(frame, setup):
        versions.append(setup.recipe.version)
        return partial(recorder.add, Screening("", 100, None, frame.camera), setup)

    conductor.begin_source_roll("R", setup(1))
    conductor.add_frame(frame(0), 100, step_for)
    conductor.obey(Command("end", math.inf, conductor.running.roll.roll_id), setup(2))
    for index in (1, 2):
        conductor.add_frame(frame(index, camera=1), 100, step_for)
    while not conductor.steps.empty():
        conductor.steps.get()()
    recorder.flush()
    assert (versions, uninspected(records)) == ([1, 1, 2], [(FRAME_UM, 2 * FRAME_UM, BETWEEN_ROLLS)])
