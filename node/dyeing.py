"""Calibrates a new colourway on the first frames of its roll, which are inspected meanwhile as they are."""

import logging
import statistics
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from engines.runtimes.device import DeviceError
from engines.vision.dye import DyeMeter
from engines.vision.health import UnfitFrameError
from engines.vision.hue import median_hue
from node.conductor import Conductor, Running
from node.recipes import Recipes
from node.tap import FreshCloth, Tap
from protocol.calibration import Calibration
from protocol.colour import median_colour
from protocol.errors import InputError
from protocol.messages import Calibrated
from protocol.recipe import Dye

log = logging.getLogger(__name__)

# Their median is taken, so a leader or a seam in a few of them does no harm.
FRAMES = 15
# Measuring costs as much as screening, so it leaves most frames out.
REST_S = 0.2


class Dyeing:
    """A service."""

    def __init__(
        self, conductor: Conductor, tap: Tap, recipes: Recipes, calibration: Callable[[], Calibration | None]
    ) -> None:
        self._calibration = calibration
        self._conductor = conductor
        self._tap = tap
        self._recipes = recipes
        self._stopping = Event()
        self.latest: Calibrated | None = None

    def run(self) -> None:
        while not self._stopping.wait(REST_S):
            roll, setup = running = self._conductor.running
            if roll and roll.ticket.colourway and setup and setup.stage and setup.dye is None:
                try:
                    if dye := self._measure(running, self._recipes.meter_for(setup.recipe)):
                        self._conductor.retune(running, self._recipes.set_up(setup.recipe, dye))
                        self.latest = Calibrated(roll.roll_id, dye)
                        log.info("Calibrated the colourway %s", roll.ticket.colourway)
                except InputError as error:
                    log.error("Cannot calibrate the colourway %s: %s", roll.ticket.colourway, error)

    def stop(self) -> None:
        self._stopping.set()

    def _measure(self, running: Running, meter: DyeMeter) -> Dye | None:
        """None if the roll ends first."""
        cloth, dyes = FreshCloth(self._tap), list[Dye]()
        while len(dyes) < FRAMES:
            if self._stopping.wait(REST_S) or self._conductor.running is not running:
                return None
            if (glimpse := cloth.next(0)) and glimpse.setup is running.setup:
                with suppress(UnfitFrameError, DeviceError):
                    dyes.append(meter.measure(glimpse.image, self._calibration()))
        colours = [dye.colour for dye in dyes if dye.colour]
        return Dye(
            statistics.median(dye.level for dye in dyes),
            statistics.median(dye.grain for dye in dyes),
            median_hue(dye.hue for dye in dyes),
            median_colour(colours) if colours else None,
        )
