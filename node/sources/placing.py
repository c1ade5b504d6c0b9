"""From pictures whose places are known to frames, so that each stretch of cloth is inspected once."""

import math
from collections.abc import Iterator
from dataclasses import replace

from node.sources.frame import LEAST_STEP_PX, Frame, Missed

FRAMES_APART = "a gap between frames: the cloth ran further than one picture shows"

# A picture is passed on once the cloth has moved by this share of it. Those between add nothing.
STRIDE_SHARE = 1 / 4
# Or after this long, so that slow cloth does not put off a stop signal.
LONGEST_HOLD_S = 0.05
# Frames that should abut miss each other by this much, through rounding alone.
ROUNDING_PX = 1


class Placer:
    """One camera's. Places are rows along the odometer, of a picture's downstream edge."""

    def __init__(self, rows_px: int, at_px: int = 0, camera: int = 0) -> None:
        self._rows_px = rows_px
        self._camera = camera
        self._covered_px = at_px
        # The picture that reaches furthest, if it has not been passed on.
        self._held: tuple[Frame, int] | None = None
        self._passed_at_s = -math.inf
        # What to say of a gap before the next picture.
        self.gap_reason = FRAMES_APART

    def place(self, picture: Frame, at_px: int) -> Iterator[Frame | Missed]:
        if self._held and (
            picture.doubt or at_px > self._covered_px or at_px < self._held[1] - LEAST_STEP_PX
        ):
            yield from self.release()
        new_px = at_px + self._rows_px - self._covered_px
        if new_px > 0 and not (self._held and at_px < self._held[1]):
            self._held = picture, at_px
            is_due = picture.at_s is not None and picture.at_s >= self._passed_at_s + LONGEST_HOLD_S
            if picture.doubt or new_px >= (LEAST_STEP_PX if is_due else self._rows_px * STRIDE_SHARE):
                yield from self.release()
        self.gap_reason = FRAMES_APART

    def release(self) -> Iterator[Frame | Missed]:
        if self._held is None:
            return
        (picture, at_px), self._held = self._held, None
        if at_px > self._covered_px + ROUNDING_PX:
            yield from self.miss(at_px)
        overlap_px = max(self._covered_px - at_px, 0)
        self._covered_px += self._rows_px - overlap_px
        self._passed_at_s = picture.at_s or 0.0
        yield replace(picture, overlap_px=overlap_px)

    def miss(self, until_px: int) -> Iterator[Frame | Missed]:
        """No picture will show the cloth before this place."""
        yield from self.release()
        if until_px > self._covered_px:
            yield Missed(until_px - self._covered_px, self.gap_reason, self._camera)
            self._covered_px = until_px
