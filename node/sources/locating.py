"""What the odometer read when a live camera took a picture, for each way of knowing."""

import time

from node.line.odometer import Odometer
from node.line.position import OwnMotion, Position, SetSpeed, Triggered
from node.sources.cameras.capture import Capture
from node.sources.stillness import StillWatch
from node.sources.tracking import FROZE, UNMEASURED, Fix, Motion
from protocol.geometry import UM_PER_M, UM_PER_MM

UNCOUNTED = "the camera that counts the cloth was lost"

# How long a picture waits for a reading from after it was taken.
READING_WAIT_S = 0.3
# So long without a match, and reckoning is no longer good enough.
LONGEST_RECKONING_S = 1.0


class Locator:
    """For one camera, whose odometer is fed from elsewhere: by an encoder, or by the lead node."""

    # It must hear of every frame, even one whose pixels are no use.
    counts_frames = False

    def __init__(self, odometer: Odometer, um_per_px: float) -> None:
        self._odometer = odometer
        self._um_per_px = um_per_px
        self._watch = StillWatch(odometer, um_per_px)
        # Why the last picture's place is only a guess.
        self.doubt: str | None = None

    def locate(self, capture: Capture) -> float | None:
        at_um = self._read(capture)
        if at_um is not None:
            self._watch.look(capture, at_um)
        return at_um

    def without_frames(self, until_s: float, is_lost: bool) -> float | None:
        """How far the cloth has gone with no picture."""
        return self._odometer.at(until_s)

    def _read(self, capture: Capture) -> float | None:
        is_fed = self._odometer.read_at_s > capture.at_s - READING_WAIT_S
        return self._odometer.at(capture.at_s, READING_WAIT_S if is_fed else 0)


class _BySpeed(Locator):
    def __init__(self, odometer: Odometer, um_per_px: float, m_per_min: float) -> None:
        super().__init__(odometer, um_per_px)
        self._um_per_s = m_per_min * UM_PER_M / 60
        self._has_begun = False

    def locate(self, capture: Capture) -> float | None:
        self._has_begun = True
        self._run_on(capture.at_s)
        return super().locate(capture)

    def without_frames(self, until_s: float, is_lost: bool) -> float | None:
        if self._has_begun or is_lost:
            self._run_on(until_s)
        return super().without_frames(until_s, is_lost)

    def _run_on(self, until_s: float) -> None:
        self._odometer.run_on(until_s, 0 if self._odometer.is_running is False else self._um_per_s)


class _ByPictures(Locator):
    """One camera feeds the odometer. If it stalls, the first to miss a reading takes over."""

    def without_frames(self, until_s: float, is_lost: bool) -> float | None:
        odometer = self._odometer
        # Another camera has had time to take over.
        is_uncounted = is_lost and odometer.feeder in (self, None) and odometer.is_running is not False
        odometer.doubt(self, UNCOUNTED if is_uncounted else None)
        return super().without_frames(until_s, is_lost)


class _ByTrigger(_ByPictures):
    """Each camera counts its own frames, which is exact. The odometer only tells it where to start."""

    counts_frames = True

    def __init__(self, odometer: Odometer, um_per_px: float, mm_per_frame: float | None) -> None:
        super().__init__(odometer, um_per_px)
        self._frame_um = mm_per_frame and mm_per_frame * UM_PER_MM
        self._at_um: float | None = None

    def locate(self, capture: Capture) -> float | None:
        odometer, step_um = self._odometer, self._frame_um or capture.shape[0] * self._um_per_px
        if self._at_um is not None and capture.frames_lost is not None:
            self._at_um += step_um * (capture.frames_lost + 1)
        elif odometer.feeder not in (self, None):
            self._at_um = self._read(capture) or odometer.now_um
        elif self._at_um is None:
            self._at_um = odometer.now_um
        else:
            odometer.lose_count(UNCOUNTED)
            self._at_um += step_um
        if odometer.feeder is None or self._at_um > odometer.now_um:
            odometer.feeder = self
            odometer.note(capture.at_s, self._at_um)
        odometer.doubt(self, None)
        return self._at_um


class _ByMotion(_ByPictures):
    def __init__(self, odometer: Odometer, um_per_px: float, rows_reversed: bool) -> None:
        super().__init__(odometer, um_per_px)
        self._um_per_px_up = -um_per_px if rows_reversed else um_per_px
        self._motion: Motion | None = None
        self._last: tuple[Capture, float] | None = None
        self._measured_at_s = time.monotonic()

    def locate(self, capture: Capture) -> float | None:
        odometer, feeder, self.doubt = self._odometer, self._odometer.feeder, None
        at_um = None if feeder in (self, None) else super().locate(capture)
        if feeder is not self:
            self._motion = None
            odometer.doubt(self, None)
        if at_um is None:
            is_fit = feeder is self or self._is_fit_to_take_over(capture)
            takes_over = is_fit and odometer.hand_over(feeder, self)
            at_um = self._measure(capture) if takes_over else self._read(capture)
        self._last = self._last if at_um is None else (capture, at_um)
        return at_um

    def _is_fit_to_take_over(self, capture: Capture) -> bool:
        """One that has just come back has nothing to measure from, so it lets the others go first."""
        long_ago_s = capture.at_s - LONGEST_RECKONING_S
        return bool(self._last and self._last[0].at_s > long_ago_s) or self._odometer.read_at_s < long_ago_s

    def _measure(self, capture: Capture) -> float:
        odometer, behind_um = self._odometer, 0.0
        if self._motion is None:
            last, last_um = self._last or (capture, odometer.now_um)
            self._motion, behind_um = Motion(last.load()), odometer.now_um - last_um
            self._measured_at_s = capture.at_s
        before_px = self._motion.up_px
        fix = self._motion.follow(capture.load(), 1 + (capture.frames_lost or 0))
        odometer.advance(capture.at_s, (self._motion.up_px - before_px) * self._um_per_px_up - behind_um)
        if fix is Fix.RECKONED:
            self.doubt = UNMEASURED
        else:
            self._measured_at_s = capture.at_s
        if fix is Fix.AFRESH:
            odometer.lose_count(UNMEASURED)
        is_adrift = capture.at_s > self._measured_at_s + LONGEST_RECKONING_S
        trouble = UNMEASURED if is_adrift else FROZE if self._motion.has_stopped_dead else None
        odometer.doubt(self, None if odometer.is_running is False else trouble)
        return odometer.now_um


def locator(position: Position, odometer: Odometer, mm_per_px: float, rows_reversed: bool) -> Locator:
    um_per_px = mm_per_px * UM_PER_MM
    if isinstance(position, OwnMotion):
        return _ByMotion(odometer, um_per_px, rows_reversed)
    if isinstance(position, SetSpeed):
        return _BySpeed(odometer, um_per_px, position.m_per_min)
    if isinstance(position, Triggered):
        return _ByTrigger(odometer, um_per_px, position.mm_per_frame)
    return Locator(odometer, um_per_px)
