"""Generated cloth with planted flaws, running at a set speed, roll after roll."""

import itertools
import secrets
import time
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import cv2
from msgspec import Meta

from engines.arrays import Image
from engines.data.cloth import KINDS
from engines.data.web import GeneratedWeb
from node.sources.frame import Frame, Missed, Roll, Stopping
from protocol.config import Settings
from protocol.errors import InputError
from protocol.geometry import PixelBox

NODE_DOWN = "the node was down"

# A simulated line is there to be watched, so its flaws are plain in their photos.
FLAW_STRENGTH = 2.5
SPOT_PX = 14


class Simulation(Settings, frozen=True, omit_defaults=True, tag_field="kind", tag="simulated"):
    seed: Annotated[int, Meta(ge=0)] = 0
    weave: str = "plain"
    width_px: Annotated[int, Meta(ge=256, le=16_384)] = 1280
    rows_px: Annotated[int, Meta(ge=128, le=4_096)] = 256
    flaws_per_frame: Annotated[float, Meta(ge=0, le=100)] = 0.05
    # Chalk rings: harmless, but flagged until an engine is retrained on reviews that dismiss them.
    marks_per_frame: Annotated[float, Meta(ge=0, le=100)] = 0.0
    # Every so many frames get a black spot, which no engine misses: for checking all that follows screening.
    spot_every: Annotated[int, Meta(ge=1)] | None = None
    speed_m_per_min: Annotated[float, Meta(gt=0)] = 20.0
    frames_per_roll: Annotated[int, Meta(ge=1)] = 200
    # It runs for ever if this is left out.
    rolls: Annotated[int, Meta(ge=1)] | None = None
    # When the line started, on the machine's monotonic clock. With this it runs on while the node is down,
    # and keeps its count, as an encoder with its own counter does.
    running_since_s: float | None = None

    def spot_in(self, index: int) -> PixelBox | None:
        if self.spot_every is None or index % self.spot_every:
            return None
        x0 = self.width_px // 4 + index * 37 % (self.width_px // 2)
        y0 = self.rows_px // 4 + index * 11 % (self.rows_px // 2 - SPOT_PX)
        return PixelBox(x0, y0, x0 + SPOT_PX, y0 + SPOT_PX)

    def web(self) -> GeneratedWeb:
        if self.weave not in KINDS:
            raise InputError(f"There is no simulated weave {self.weave!r}. Choose from {', '.join(KINDS)}.")
        return GeneratedWeb(
            self.seed,
            self.weave,
            self.width_px,
            self.rows_px,
            self.flaws_per_frame,
            flaw_strength=FLAW_STRENGTH,
            marks_per_frame=self.marks_per_frame,
        )


class SimulatedSource:
    live = True
    simulated = True

    def __init__(self, simulation: Simulation, mm_per_px: float) -> None:
        self._simulation = simulation
        self._web = simulation.web()
        self._period_s = simulation.rows_px * mm_per_px / (simulation.speed_m_per_min * 1000 / 60)
        self.shape: tuple[int, ...] = (simulation.rows_px, simulation.width_px)
        self._first_seen: int | None = None

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        for roll in itertools.islice(itertools.count(), self._simulation.rolls):
            # The hub takes two rolls with one number for the same cloth, inspected twice.
            number = f"{self._simulation.weave.upper()}-{secrets.token_hex(3).upper()}-{roll + 1}"
            yield Roll(number, self._frames(roll * self._simulation.frames_per_roll, stopping), "speed")

    def _frames(self, first: int, stopping: Stopping) -> Iterator[Frame | Missed]:
        end = first + self._simulation.frames_per_roll
        zero_s = self._simulation.running_since_s
        if zero_s is None:
            zero_s = time.monotonic() - first * self._period_s
        else:
            if self._first_seen is None:
                self._first_seen = int((time.monotonic() - zero_s) / self._period_s)
            if (missed := min(self._first_seen, end) - first) > 0:
                yield Missed(missed * self.shape[0], NODE_DOWN, is_old=True)
                first += missed
        for index in range(first, end):
            if stopping.wait(zero_s + (index + 1) * self._period_s - time.monotonic()):
                return
            yield Frame(f"simulated#{index}", partial(self.draw, index))

    def draw(self, index: int) -> Image:
        image = self._web.frame(index)[0]
        if spot := self._simulation.spot_in(index):
            cv2.circle(image, (spot.x0 + SPOT_PX // 2, spot.y0 + SPOT_PX // 2), SPOT_PX // 2, [15], -1)
        return image
