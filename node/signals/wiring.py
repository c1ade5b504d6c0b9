"""Keeps one bus's outputs at the levels wanted and reads its inputs, on a thread that nothing waits for."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from threading import Event

from node.signals.buses import Bus
from node.signals.settings import Point

log = logging.getLogger(__name__)

TICK_S = 0.02
# For markers, gates and sensors: 5 mm at 60 m/min.
QUICK_TICK_S = 0.005
READ_EVERY_S = 0.05
# A PLC that restarts forgets its coils.
REWRITE_EVERY_S = 0.5
RETRY_AFTER_S = 0.2


@dataclass
class _Signal:
    name: str
    point: Point
    due_s: float = field(default=-math.inf, init=False)
    fault: str | None = field(default=None, init=False)


@dataclass
class Output(_Signal):
    is_on: Callable[[], bool]
    # What a node that is shut down leaves it at. None leaves it as `is_on` has it.
    parting: bool | None = False
    written: bool | None = field(default=None, init=False)


@dataclass
class Input(_Signal):
    # Told each reading, and None when there is none.
    heard: Callable[[bool | None], None]
    every_s: float = READ_EVERY_S


class Wiring:
    """A service. Outputs come most urgent first, and a change waits for one other request at most."""

    def __init__(self, bus: Bus, outputs: Sequence[Output], inputs: Sequence[Input], tick_s: float) -> None:
        self._bus = bus
        self._outputs = outputs
        self._signals: list[Output | Input] = [*outputs, *inputs]
        self._tick_s = tick_s
        self._woken = Event()
        self._is_stopping = False

    @property
    def alarms(self) -> list[str]:
        """One for each cause, so that a PLC which is away is one alarm."""
        faults = dict.fromkeys(filter(None, (signal.fault for signal in self._signals)))
        return [f"a machine signal is not working: {fault}" for fault in faults]

    def wake(self) -> None:
        self._woken.set()

    def run(self) -> None:
        with closing(self._bus):
            while not self._is_stopping:
                self._woken.clear()
                if not self._step():
                    self._woken.wait(self._tick_s)
            with suppress(OSError):
                for output in self._outputs:
                    self._write(output, output.is_on() if output.parting is None else output.parting)

    def stop(self) -> None:
        self._is_stopping = True
        self.wake()

    def _step(self) -> bool:
        """Makes one request, if any is needed."""
        for output in self._outputs:
            if output.is_on() != output.written and not output.fault:
                self._serve(output)
                return True
        signal = min(self._signals, key=lambda each: each.due_s)
        if signal.due_s > time.monotonic():
            return False
        self._serve(signal)
        return True

    def _serve(self, signal: Output | Input) -> None:
        try:
            if isinstance(signal, Output):
                self._write(signal, signal.is_on())
                again_in_s = REWRITE_EVERY_S
            else:
                signal.heard(self._bus.read(signal.point) != signal.point.inverted)
                again_in_s = signal.every_s
        except OSError as error:
            if signal.fault != str(error):
                log.error("The %s signal is not working: %s", signal.name, error)
            signal.fault, again_in_s = str(error), RETRY_AFTER_S
            if isinstance(signal, Input):
                signal.heard(None)
        else:
            if signal.fault:
                log.info("The %s signal works again", signal.name)
            signal.fault = None
        signal.due_s = time.monotonic() + again_in_s

    def _write(self, output: Output, is_on: bool) -> None:
        self._bus.write(output.point, is_on != output.point.inverted)
        output.written = is_on


class Press:
    """Acts when an input turns on. One that is already on at the start, or bounces, is no new press."""

    SETTLE_S = 1.0

    def __init__(self, act: Callable[[], None]) -> None:
        self._act = act
        self._was_on = True
        self._deaf_until_s = -math.inf

    def __call__(self, is_on: bool | None) -> None:
        if is_on and not self._was_on and time.monotonic() >= self._deaf_until_s:
            self._deaf_until_s = time.monotonic() + self.SETTLE_S
            self._act()
        # A press that began while the input could not be read is of unknown age.
        self._was_on = is_on is not False
