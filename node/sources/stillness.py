"""Notices a picture that moves while the odometer stands, as when an encoder's wheel lifts off."""

import math

from node.line.odometer import Odometer
from node.sources.cameras.capture import Capture
from node.sources.frame import LEAST_STEP_PX
from node.sources.motion import Texture

MOVES_UNCOUNTED = "the picture moves while the odometer stands still"

LOOK_EVERY_S = 0.1
# Cloth sags and creeps when a machine stops.
MOST_CREEP_UM = 20_000
# A hand may hide the cloth for fewer looks than this.
MOST_STRANGE_LOOKS = 10
# If the odometer moves on after this many, what it counts from is not what it stopped at.
LEAST_STRANGE_LOOKS = 3
CALM_LOOKS = 10
# With less detail than this, in grey levels, a picture is dark or empty and tells nothing.
LEAST_STRENGTH = 0.35


class StillWatch:
    """One camera's. It costs nothing while the odometer moves, and little is screened while it does not."""

    def __init__(self, odometer: Odometer, um_per_px: float) -> None:
        self._odometer = odometer
        self._um_per_px = um_per_px
        self._stood_at_um = math.inf
        self._look_at_s = 0.0
        self._at_rest: Texture | None = None
        self._strange_looks = self._calm_looks = 0

    def look(self, capture: Capture, at_um: float) -> None:
        if abs(at_um - self._stood_at_um) > LEAST_STEP_PX * self._um_per_px:
            if self._strange_looks >= LEAST_STRANGE_LOOKS:
                self._odometer.lose_count(MOVES_UNCOUNTED)
            self._odometer.doubt(self, None)
            self._stood_at_um, self._at_rest, self._strange_looks = at_um, None, 0
            self._look_at_s = capture.at_s + LOOK_EVERY_S
        elif capture.at_s >= self._look_at_s:
            self._look_at_s = capture.at_s + LOOK_EVERY_S
            if (texture := Texture(capture.load())).strength >= LEAST_STRENGTH:
                self._compare(texture)

    def _compare(self, texture: Texture) -> None:
        self._at_rest = self._at_rest or texture
        moved_px = texture.rows_moved_since(self._at_rest)
        self._strange_looks = self._strange_looks + 1 if moved_px is None else 0
        self._calm_looks = self._calm_looks + 1 if abs(moved_px or 0) < 1 and moved_px is not None else 0
        if self._strange_looks >= MOST_STRANGE_LOOKS or abs(moved_px or 0) * self._um_per_px > MOST_CREEP_UM:
            self._odometer.doubt(self, MOVES_UNCOUNTED)
            self._at_rest, self._strange_looks = texture, 0
        elif self._calm_looks >= CALM_LOOKS:
            self._odometer.doubt(self, None)
