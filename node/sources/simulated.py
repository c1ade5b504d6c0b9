"""Generated cloth with planted flaws, running at a set speed, roll after roll."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from threading import Event
from typing import Annotated

from msgspec import Meta

from engines.arrays import Image
from engines.data.cloth import KINDS
from engines.data.web import GeneratedWeb
from node.sources.frame import Frame, Roll
from protocol.config import Settings
from protocol.errors import InputError

# A simulated line is there to be watched, so its flaws are plain in their photos.
FLAW_STRENGTH = 2.5


class Simulation(Settings, frozen=True, omit_defaults=True, tag_field="kind", tag="simulated"):
    seed: Annotated[int, Meta(ge=0)] = 0
    weave: str = "plain"
    width_px: Annotated[int, Meta(ge=256, le=16_384)] = 1280
    rows_px: Annotated[int, Meta(ge=128, le=4_096)] = 256
    flaws_per_frame: Annotated[float, Meta(ge=0, le=100)] = 0.05
    speed_m_per_min: Annotated[float, Meta(gt=0)] = 20.0
    frames_per_roll: Annotated[int, Meta(ge=1)] = 200
    # It runs for ever if this is left out.
    rolls: Annotated[int, Meta(ge=1)] | None = None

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
        )


class SimulatedSource:
    live = True
    simulated = True

    def __init__(self, simulation: Simulation, mm_per_px: float) -> None:
        self._simulation = simulation
        self._web = simulation.web()
        self._period_s = simulation.rows_px * mm_per_px / (simulation.speed_m_per_min * 1000 / 60)
        self.shape: tuple[int, ...] = (simulation.rows_px, simulation.width_px)

    def rolls(self, stopping: Event) -> Iterator[Roll]:
        for roll in itertools.islice(itertools.count(), self._simulation.rolls):
            number = f"{self._simulation.weave.upper()}-{time.strftime('%H%M')}-{roll + 1}"
            yield Roll(number, self._frames(roll * self._simulation.frames_per_roll, stopping))

    def _frames(self, first_index: int, stopping: Event) -> Iterator[Frame]:
        started_s = time.monotonic()
        for count in range(self._simulation.frames_per_roll):
            if stopping.wait(started_s + (count + 1) * self._period_s - time.monotonic()):
                return
            yield Frame(f"simulated#{first_index + count}", partial(self._draw, first_index + count))

    def _draw(self, index: int) -> Image:
        return self._web.frame(index)[0]
