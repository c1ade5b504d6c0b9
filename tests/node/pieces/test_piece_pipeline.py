"""A piece that was not judged is recorded as that, and does not pass the gate."""

import math
from concurrent.futures import Future
from functools import partial
from threading import Event
from types import SimpleNamespace

import msgspec
import pytest

from engines.data.zippers import generated_zipper
from engines.pieces.starters import zipper_engine
from engines.vision.cascade import SecondStage
from node.continuity import FROZEN
from node.line.odometer import Odometer
from node.marks import Marks
from node.metrics import NodeMetrics
from node.mount import Mount
from node.outbox import unsynced
from node.pieces.pipeline import LATE, MOST_IN_HAND, NO_LOT, OVERLOADED, PiecePipeline
from node.pieces.sources import ResumedLots
from node.pieces.triggers import unseen
from node.recorder import Recorder
from node.screening import BLIND, NO_ENGINE, Setup
from node.signals.gate import Gate
from node.signals.rules import StopJudge
from node.signals.settings import PieceGate
from node.sources.frame import CountLost, Frame, Roll
from node.tap import FreshCloth, Glimpse, Tap
from node.watches import Watches
from protocol.examining import Examined
from protocol.recipe import Recipe, StopRules
from protocol.records import Piece, Record, RollEnded, RollStarted


@pytest.fixture(scope="module")
def zipper():
    engine = zipper_engine()
    second_stage = SecondStage(engine)
    return SimpleNamespace(
        setup=Setup.of(Recipe("zipper", 1, engine.id, material="zipper"), engine, [0.25]),
        answer=lambda crop: Examined(0, second_stage.examine([crop])[0]),
    )


def piece(seed, flaw=None, at_s=0.0):
    return Frame(str(seed), partial(generated_zipper, seed, flaw), at_s=at_s)


def run(zipper, frames, *, number="L", live=True, setup=None, answer=None, bookmark=None):
    """The gate's clock stands at 0, and it lies a second from the camera."""

    def ask(_, crop):
        (answered := Future()).set_result((answer or zipper.answer)(crop))
        return answered

    written = []
    lots = [Roll(number, iter(frames))]
    source = SimpleNamespace(shape=(320, 160, 3), live=live, simulated=False, rolls=lambda _: lots)
    marks = Marks(lambda *write: written.append(write), lambda: 1, bookmark, keeps_count=not live)
    gate = Gate(
        PieceGate(coil=0, after_ms=1_000), Odometer(), lambda: False, is_for_good=True, now_s=lambda: 0
    )
    PiecePipeline(
        ResumedLots(source, marks),
        lambda: setup or zipper.setup,
        SimpleNamespace(ask=ask),
        Recorder([Mount("top", 0.25)], marks),
        Event(),
        Watches(),
        gate=gate,
    ).run()
    records, photos, bookmarks = zip(*written, strict=True)
    pieces = [each for each in records if isinstance(each, Piece)]
    return SimpleNamespace(records=records, photos=photos, bookmarks=bookmarks, pieces=pieces)


def outcomes(lot):
    return [(each.judgement.uninspected_reason or each.verdict, each.rejected) for each in lot.pieces]


def test_a_lot_is_two_marks_around_its_numbered_pieces(zipper):
    lot = run(zipper, [piece(1), piece(2, "split teeth"), piece(3)])
    started, *_, ended = lot.records
    assert outcomes(lot) == [("good", False), ("bad", True), ("good", False)]
    assert [(each.roll_id, each.number) for each in lot.pieces] == [(started.roll_id, n) for n in (1, 2, 3)]
    assert (ended.pieces, ended.at_um > started.at_um) == (3, True)
    bad = lot.pieces[1]
    assert (bad.judgement.label.name, {*lot.photos[2]}) == (
        "split teeth",
        {bad.photo_sha256, bad.heat_sha256},
    )


def fails():
    raise MemoryError


@pytest.mark.parametrize(
    ("frame", "how", "reason"),
    [
        pytest.param(
            piece(1), {"answer": lambda _: Examined(0, None, "none came")}, "none came", id="no-worker"
        ),
        pytest.param(piece(1, at_s=-1.5), {}, LATE, id="late-answer"),
        pytest.param(piece(1), {"number": ""}, NO_LOT, id="no-lot"),
        pytest.param(piece(1), {"setup": BLIND}, NO_ENGINE, id="no-recipe"),
        pytest.param(unseen("dropped", 0.0), {}, "dropped", id="no-frame"),
        pytest.param(CountLost("camera lost"), {}, "camera lost", id="camera-lost"),
        pytest.param(Frame("", fails, at_s=0.0), {}, "MemoryError", id="any-error"),
        pytest.param(Frame("", lambda: generated_zipper(1) // 60, at_s=0.0), {}, "dark", id="dark"),
    ],
)
def test_a_good_piece_that_was_not_judged_is_rejected(zipper, frame, how, reason):
    [only] = run(zipper, [frame], **how).pieces
    assert (only.verdict, only.rejected) == ("uninspected", True)
    assert reason in only.judgement.uninspected_reason


def test_a_score_that_is_not_finite_is_not_good(zipper):
    def answer(crop):
        return Examined(0, msgspec.structs.replace(zipper.answer(crop).finding, bad_chance=math.nan))

    assert run(zipper, [piece(1)], answer=answer).pieces[0].verdict == "uninspected"


def test_a_frozen_camera_does_not_pass_piece_after_piece(zipper):
    assert outcomes(run(zipper, [piece(1)] * 3)) == [("good", False), (FROZEN, True), (FROZEN, True)]


def test_a_lost_camera_is_noted_once_until_it_is_back(zipper):
    lost = [CountLost("camera lost")] * 50
    verdicts = [each.verdict for each in run(zipper, [*lost, piece(1), *lost]).pieces]
    assert verdicts == ["uninspected", "good", "uninspected"]


def test_pieces_that_there_is_no_room_for_are_counted_and_rejected(zipper):
    all_came = Event()

    def frames():
        yield from map(piece, range(MOST_IN_HAND + 3))
        all_came.set()

    lot = run(zipper, frames(), answer=lambda crop: all_came.wait() and zipper.answer(crop))
    assert outcomes(lot)[MOST_IN_HAND - 1 :] == [("good", False), *[(OVERLOADED, True)] * 3]


def test_after_a_crash_files_go_on_where_the_record_ends(zipper):
    frames = [piece(seed) for seed in range(4)]
    before = run(zipper, frames, live=False)
    after = run(zipper, frames, live=False, bookmark=before.bookmarks[2])
    assert [*after.records] == [*before.records[3:]]


def test_after_a_crash_a_live_lot_says_that_pieces_passed_unseen(zipper):
    before = run(zipper, [piece(1), piece(2)])
    gap, following, ended = run(zipper, [piece(3)], bookmark=before.bookmarks[2]).records
    assert (gap.number, gap.verdict, following.number, ended.pieces) == (3, "uninspected", 4, 4)
    assert {gap.roll_id, ended.roll_id} == {before.records[0].roll_id}


def test_with_no_room_to_keep_them_pieces_are_missing_from_a_lot_that_knows_its_size(zipper, monkeypatch):
    monkeypatch.setattr(unsynced, "MOST_WAITING_BYTES", 0)
    lot, waiting = run(zipper, map(piece, range(3))), unsynced.Unsynced()
    for record, bookmark in zip(lot.records, lot.bookmarks, strict=True):
        waiting.add(record, [], bookmark, 0)
    portion = waiting.take()
    started, ended = (msgspec.msgpack.decode(row.content, type=Record) for row in portion.records)
    assert (type(started), type(ended), ended.pieces, len(portion.writes)) == (RollStarted, RollEnded, 3, 3)


@pytest.mark.parametrize(
    ("rules", "stopped_at"),
    [
        pytest.param(StopRules(any_flaw=True), [1, 3, 4, 6, 7, 8], id="any-bad-piece"),
        pytest.param(StopRules(classes=("Stain",)), [1], id="a-class"),
        pytest.param(StopRules(repeats=5), [8], id="bad-pieces-in-a-row"),
    ],
)
def test_stop_rules_apply_to_pieces(zipper, rules, stopped_at):
    split = [piece(seed, "split teeth") for seed in range(5)]
    lot = run(zipper, [piece(8, "stain"), piece(9), *split[:2], unseen("dropped", 0.0), *split[2:]])
    started = lot.records[0]
    judge = StopJudge(msgspec.structs.replace(started, recipe=Recipe("zipper", 1, "", stops=rules)))
    assert [each.number for each in lot.pieces if [*judge.reasons_for(each)]] == stopped_at


def test_pieces_are_counted_for_prometheus(zipper, tmp_path):
    metrics = NodeMetrics(tmp_path, ["top"], for_pieces=True)
    for record in run(zipper, [piece(1), piece(2), piece(3, "split teeth")]).records:
        metrics.count(record)
    idle = SimpleNamespace(backlog_share=0, asked=0, unanswered=0, undelivered=0, alarm=None)
    readings = [each for each in metrics.readings(idle, idle, idle, idle) if each.name == "pieces_total"]
    assert {each.labels["verdict"]: each.value for each in readings} == {
        "good": 2,
        "bad": 1,
        "uninspected": 0,
    }


def test_alike_pieces_of_any_size_are_all_offered_for_samples(zipper):
    fresh = FreshCloth(tap := Tap())
    for rows_px in (320, 320, 40):
        tap.show(Glimpse(generated_zipper(1)[:rows_px], zipper.setup, True, is_piece=True))
        assert len(fresh.next(0).image) == rows_px
