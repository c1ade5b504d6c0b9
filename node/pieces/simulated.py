"""Generated hides or zippers with planted flaws, one after another, lot after lot."""

import itertools
import secrets
import time
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from engines.arrays import Image
from node.sources.frame import Frame, Roll, Stopping
from protocol.config import Settings

MOST_FLAWS_IN_A_HIDE = 8


class SimulatedPieces(Settings, frozen=True, omit_defaults=True, tag_field="kind", tag="simulated-pieces"):
    material: Literal["leather", "zipper"]
    seed: Annotated[int, Meta(ge=0)] = 0
    flawed_share: Annotated[float, Meta(ge=0, le=1)] = 0.2
    # Of a hide's picture.
    width_px: Annotated[int, Meta(ge=320, le=8_192)] = 1280
    pieces_per_min: Annotated[float, Meta(gt=0, le=6_000)] = 10.0
    pieces_per_lot: Annotated[int, Meta(ge=1)] = 50
    # It runs for ever if this is left out.
    lots: Annotated[int, Meta(ge=1)] | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        from engines.data.zippers import LENGTH_PX, WIDTH_PX

        is_hide = self.material == "leather"
        return (self.width_px * 3 // 4, self.width_px, 3) if is_hide else (LENGTH_PX, WIDTH_PX, 3)

    def hide(self, index: int) -> tuple[Image, Image]:
        """Its picture, and the mask of what was planted in it."""
        from engines.data.leather import generated_hide

        seed, flaws = self._drawn(index, MOST_FLAWS_IN_A_HIDE)
        return generated_hide(seed, self.width_px, self.shape[0], flaws)

    def zipper(self, index: int) -> tuple[Image, str]:
        """Its picture, and its class."""
        from engines.data.zippers import FLAWS, GOOD, generated_zipper

        seed, flaw = self._drawn(index, len(FLAWS))
        return generated_zipper(seed, FLAWS[flaw - 1] if flaw else None), (GOOD, *FLAWS)[flaw]

    def draw(self, index: int) -> Image:
        return (self.hide if self.material == "leather" else self.zipper)(index)[0]

    def _drawn(self, index: int, most: int) -> tuple[int, int]:
        """A seed that no starter engine was trained on, and 0 for a flawless piece or else up to `most`."""
        rng = np.random.default_rng([self.seed, index])
        is_flawed = rng.random() < self.flawed_share
        return int(rng.integers(1 << 40, 1 << 41)), int(rng.integers(1, most + 1)) if is_flawed else 0


class SimulatedBelt:
    live = True
    simulated = True

    def __init__(self, simulation: SimulatedPieces) -> None:
        self._simulation = simulation
        self.shape: tuple[int, ...] = simulation.shape

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        for lot in itertools.islice(itertools.count(), self._simulation.lots):
            number = f"{self._simulation.material.upper()}-{secrets.token_hex(3).upper()}-{lot + 1}"
            yield Roll(number, self._pieces(lot * self._simulation.pieces_per_lot, stopping))

    def _pieces(self, first: int, stopping: Stopping) -> Iterator[Frame]:
        simulation, began_s = self._simulation, time.monotonic()
        for index in range(first, first + simulation.pieces_per_lot):
            yield Frame(f"simulated#{index}", partial(simulation.draw, index), at_s=time.monotonic())
            if stopping.wait(
                began_s + (index + 1 - first) * 60 / simulation.pieces_per_min - time.monotonic()
            ):
                return
