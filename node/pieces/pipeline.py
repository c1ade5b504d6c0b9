"""Pieces from their source to the gate and the record, in the order in which they came."""

import math
import time
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Event
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from engines.pieces.judge import Judged
from node.conductor import Step
from node.continuity import FROZEN, REMEMBERED_FRAMES
from node.conveyor import BACKLOG_BYTES, SCREENING_HUNG, Conveyor
from node.dispatch import Dispatcher
from node.marks import RollOrder
from node.pieces.looking import Seen, against, conclude, look
from node.pieces.photos import photographed
from node.recorder import Recorder
from node.screening import Setup
from node.signals.gate import Gate, Passage
from node.sources.frame import CountLost, Frame, Passing, Source, printable
from node.tap import Glimpse
from node.watches import Watches
from protocol.geometry import Lens
from protocol.piece.grading import verdict_of
from protocol.records import Piece, RollStarted

NO_LOT = "no lot was started, so its article is not known"
OVERLOADED = "node overloaded: the piece was not looked at"
LATE = "its verdict came after it had reached the gate"
UNSEEN = "any pieces that passed meanwhile were not seen"

# However small they are. A longer queue would only make each verdict late.
MOST_IN_HAND = 16
# So many uninspected pieces in a row are the station's trouble.
TROUBLED_AFTER = 3
# Of a live line's good pieces that were judged whole. A photo of each would wear out the node's card.
GOOD_PHOTO_EVERY_S = 1.0


class _Arrival(NamedTuple):
    name: str = ""
    passage: Passage | None = None
    lens: Lens | None = None


class PiecePipeline(Conveyor):
    def __init__(
        self,
        source: Source,
        next_setup: Callable[[], Setup | None],
        dispatcher: Dispatcher,
        recorder: Recorder,
        stopping: Event,
        watches: Watches,
        *,
        gate: Gate | None = None,
        with_photos: bool = True,
    ) -> None:
        super().__init__(source, next_setup, recorder, stopping, watches, BACKLOG_BYTES)
        self._dispatcher = dispatcher
        self._gate = gate
        self._with_photos = with_photos
        self._mount = recorder.tracks[0].mount
        # The lot whose last record says that pieces passed unseen.
        self._blind_in: RollOrder | None = None
        self._checksums = deque[int](maxlen=REMEMBERED_FRAMES)
        self._latest = deque[Piece](maxlen=TROUBLED_AFTER)
        self._good_photo_due_s = -math.inf
        # Each is called on the thread that records, so it must never wait.
        self.listeners: list[Callable[[Piece, RollStarted], None]] = []
        self.counted = 0

    @property
    def trouble(self) -> str | None:
        lot, latest = self._recorder.marks.now.roll, [*self._latest.copy()]
        unjudged = [each for each in latest if each.verdict == "uninspected"]
        is_troubled = lot and len(unjudged) == TROUBLED_AFTER and latest[0].roll_id == lot.roll_id
        return latest[-1].judgement.uninspected_reason if is_troubled else None

    def _take(self, passing: Passing) -> None:
        if isinstance(passing, CountLost):
            self._take_gap(passing.reason)
        elif isinstance(passing, Frame):
            self._blind_in, arrival = None, self._arrival_of(passing)
            size_bytes = max(math.prod(passing.shape or self._source.shape), BACKLOG_BYTES // MOST_IN_HAND)
            if self._make_room(size_bytes):
                self.conductor.add(partial(self._step_for, passing, arrival, size_bytes))
            elif self._source.live:
                self._add_unjudged(arrival, passing.doubt or OVERLOADED)

    def _take_gap(self, reason: str) -> None:
        """A lost camera says so again and again, and each lot notes it once."""
        if self._gate:
            self._gate.expect_unseen()
        lot = self.conductor.running.roll
        if not self._source.live or lot not in (None, self._blind_in):
            self._blind_in = lot
            self._add_unjudged(_Arrival(), f"{reason}: {UNSEEN}")

    def _add_unjudged(self, arrival: _Arrival, reason: str) -> None:
        self.conductor.add(lambda setup: partial(self._record, arrival, Seen(reason), setup))

    def _arrival_of(self, frame: Frame) -> _Arrival:
        gate, passage = self._gate, None
        if gate and frame.at_s is not None:
            passage = gate.expect(frame.at_s if self._source.live else time.monotonic())
        elif gate:
            gate.expect_unseen()
        if lens := self._mount.placement(0).lens:
            left_px, top_px = frame.corner_px
            lens = replace(lens, centre_x=lens.centre_x - left_px, centre_y=lens.centre_y - (top_px or 0))
            # Rows that were put together from several frames have no one centre.
            lens = replace(lens, line_scan=lens.line_scan or top_px is None)
        return _Arrival(printable(frame.name), passage, lens)

    def _step_for(self, frame: Frame, arrival: _Arrival, size_bytes: int, setup: Setup) -> Step:
        return partial(self._settle, arrival, self._pool.submit(self._look, frame, setup), size_bytes, setup)

    def _look(self, frame: Frame, setup: Setup) -> Seen:
        with self._watches.screening:
            return look(frame, setup, self._dispatcher)

    def _settle(self, arrival: _Arrival, pending: Future[Seen], size_bytes: int, setup: Setup) -> None:
        seen = pending.result() if self._await(pending, self._watches.timeout_s) else Seen(SCREENING_HUNG)
        for answer in seen.answers:
            self._await(answer)
        self._record(arrival, seen, setup)
        self._backlog.give_back(size_bytes)

    def _record(self, arrival: _Arrival, seen: Seen, setup: Setup) -> None:
        lot, image = self._recorder.open_lot(setup), seen.image
        judged = conclude(seen, arrival.lens)
        piece = self._sorted(arrival, judged, lot, self._doubt_of(seen, lot))
        piece, photos = replace(piece, engine_id=setup.recipe.engine_id or None), dict[str, bytes]()
        for listener in self.listeners:
            listener(piece, lot)
        if image is not None:
            piece = replace(piece, width_px=image.shape[1], height_px=len(image))
            hide = piece.judgement.hide
            is_clean = piece.verdict == "good" and not (hide and hide.flaws)
            self.tap.show(Glimpse(image, setup, is_clean, is_piece=True))
            if self._is_worth_photos(piece):
                piece, photos = photographed(piece, image, None if piece.verdict == "good" else judged.heat)
        self._recorder.marks.add_piece(piece, photos)
        self._latest.append(piece)
        self.counted += 1

    def _doubt_of(self, seen: Seen, lot: RollStarted) -> str | None:
        """Pieces can be very alike, but no sensor gives the very same picture twice."""
        if seen.image is not None and self._source.live:
            is_repeat = (checksum := zlib.crc32(np.ascontiguousarray(seen.image).data)) in self._checksums
            self._checksums.append(checksum)
            if is_repeat:
                return FROZEN
        return NO_LOT if lot.unnumbered and seen.looked else None

    def _sorted(self, arrival: _Arrival, judged: Judged, lot: RollStarted, doubt: str | None) -> Piece:
        """Gives it its verdict, and tells the gate before anything slower is done."""
        judgement, gate, passage = against(judged.judgement, doubt), self._gate, arrival.passage
        verdict, is_passed = verdict_of(judgement, lot.recipe.profile), False
        if gate and passage and verdict == "good":
            is_passed = gate.let_pass(passage)
            if not is_passed and gate.is_too_late(passage):
                verdict, judgement = "uninspected", against(judgement, LATE)
        return Piece(
            lot.roll_id,
            self._recorder.marks.now.pieces + 1,
            verdict,
            judgement,
            self._mount.name,
            arrival.name,
            rejected=not is_passed if gate and gate.is_real else None,
            mm_per_px=self._mount.mm_per_px,
        )

    def _is_worth_photos(self, piece: Piece) -> bool:
        if self._source.live and piece.verdict == "good" and not piece.judgement.hide:
            if time.monotonic() < self._good_photo_due_s:
                return False
            self._good_photo_due_s = time.monotonic() + GOOD_PHOTO_EVERY_S
        return self._with_photos
