from threading import Event

import pytest

from benchmarks.rigs.cloth import Spot, spotted
from engines.vision.cascade import SecondStage
from node.dispatch import Dispatcher
from node.lanes import own_worker
from node.marks import Marks
from node.pipeline import Pipeline
from node.recorder import Recorder
from node.screening import Setup
from node.sources import open_files
from node.tape import Tape
from node.threads import in_background
from node.watches import Watches
from protocol.errors import InputError
from protocol.recipe import Recipe
from protocol.records import Segment
from protocol.roll.summary import summarise, summary_json
from tests.node.machine import ENCODER, MM_PER_PX, THREE, Machine, cloth, ramp, ride, summary_of


def taped(folder, engine, quota_bytes):
    machine = Machine(ENCODER, THREE, spotted(cloth(), [Spot(400, 270)]))
    machine.run(ride(ramp(60, 20)), dropped={8, 9, 10, 11})
    machine.run(range(900, 1200, 15), counted=False).run(range(1200, 1400, 50))
    tape, records, stopping, watches = Tape(folder, quota_bytes, THREE), [], Event(), Watches()

    def store(record, *_):
        records.append(record)
        tape.note(record)

    recorder = Recorder(THREE, Marks(store, iter(range(99)).__next__), with_photos=False)
    recorder.listeners.append(tape.hear)
    setup, dispatcher = Setup.of(Recipe("poplin", 1, engine.id), engine, [MM_PER_PX] * 3), Dispatcher(300)
    with (
        in_background(tape, stopping),
        own_worker(dispatcher, lambda _: SecondStage(engine), print, stopping, watches, 1),
    ):
        Pipeline(
            machine.source(), lambda: setup, dispatcher, recorder, stopping, watches, keeps_frames=True
        ).run()
    [path] = folder.glob("*.tape")
    return summarise(records[0], records[-1], [each for each in records if isinstance(each, Segment)]), path


def test_a_tape_replays_to_the_same_result(tmp_path, quick_engine):
    live, path = taped(tmp_path, quick_engine, 10**9)
    assert (len(live.defects), live.cloth.lost_count) == (1, True)
    with path.open("ab") as file:
        file.write(b'{"type":"stretch","cam')
    assert summary_json(summary_of(open_files(path), quick_engine)) == summary_json(live)


def test_a_tape_keeps_to_its_quota_and_what_went_is_uninspected(tmp_path, quick_engine):
    (tmp_path / "frames").mkdir()
    (theirs := tmp_path / "frames" / "sample.bmp").write_text("not the node's")
    _, path = taped(tmp_path, quick_engine, 500_000)
    assert 400_000 < sum(each.stat().st_size for each in tmp_path.rglob("*.*") if each != theirs) <= 500_000
    assert theirs.exists()
    assert "unreadable frame" in summary_of(open_files(path), quick_engine).uninspected[0].reason


@pytest.mark.parametrize("content", [b"", b"junk\n", b'{"type":"end","at_um":1}\n'])
def test_a_damaged_tape_is_named(tmp_path, content):
    (tmp_path / "a.tape").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.tape"):
        open_files(tmp_path / "a.tape")
