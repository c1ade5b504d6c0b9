from sqlalchemy import select

from hub.floor.samples import folder_of, take_piece, wanted_samples
from hub.jobs.collecting import collect_frames
from hub.jobs.data_sets import gather
from hub.store.tables.articles import SampleRow
from protocol.records import RollEnded, RollStarted, Segment
from protocol.transfers import FramePiece
from tests.hub.jobs.mill import ARTICLE, clean_frames
from tests.hub.playing import report


def test_each_running_roll_gives_frames_once_and_none_that_came_after_its_end(office, mill):
    def start(number, at_um):
        cloth = Segment("top", 0, at_um, at_um + 1_000_000, None, 0, 180_000, 120.0)
        report(office, RollStarted(number, number, 0, at_um, ("top",), mill.recipe), cloth)
        collect_frames(office)
        with office.database.reading() as session:
            (sample,) = wanted_samples(session).values()
        ((_, frame),) = clean_frames(at_um, 1)
        piece = {"frame": 0, "frames": 1, "offset": 0, "size_bytes": len(frame), "content": frame}
        take_piece(office, FramePiece(sample_id=sample.id, mm_per_px=0.25, **piece))

    start("R1", 0)
    collect_frames(office)
    collect_frames(office)
    start("R2", 1_000_000)
    report(office, RollEnded("R2", 0, 2_000_000))
    collect_frames(office)
    assert [(each.roll, each.mm_per_px, each.is_clean) for each in gather(office, ARTICLE)] == [
        ("R1", 0.25, True)
    ]
    with office.database.reading() as session:
        assert [folder_of(office, each).exists() for each in session.scalars(select(SampleRow.id))] == [
            False
        ] * 2
