"""From verdicts to the machine. The recording thread only hands each one over."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event

from node.signals.buses import open_bus
from node.signals.gate import Gate
from node.signals.latch import Latch
from node.signals.marking import Marking
from node.signals.rules import StopJudge, flaws_in
from node.signals.settings import Heartbeat, Lamp, SignalSettings
from node.signals.wiring import QUICK_TICK_S, TICK_S, Input, Output, Press, Wiring
from node.threads import Service
from protocol.recipe import StopRules
from protocol.records import Piece, RollStarted, Segment

LOOK_EVERY_S = 0.1


@dataclass(frozen=True)
class Line:
    """What the signals need of the rest of the node."""

    odometer_um: Callable[[], int]
    # No camera's latest frame was uninspected.
    is_inspecting: Callable[[], bool]
    # How long the slowest step of inspection has been on one frame.
    held_up_s: Callable[[], float]
    start_next_roll: Callable[[], None]
    note_running: Callable[[bool | None], None]
    # At a station for pieces.
    gate: Gate | None = None
    note_sensor: Callable[[bool | None], None] = lambda _: None


class Signals:
    """A service, which applies the stop rules. Run all of `services`."""

    def __init__(self, settings: SignalSettings, state: Path, line: Line) -> None:
        self._settings = settings
        self._line = line
        self._verdicts = SimpleQueue[tuple[Segment | Piece, RollStarted] | None]()
        self._stopping = Event()
        self._flaw_at_s = self._inspected_at_s = -math.inf
        self.latch = Latch(state, is_real=bool(settings.stop) and not settings.dry_run, changed=self._wake)
        self._markings = {marker: Marking(marker, line.odometer_um) for marker in settings.markers}
        self._wirings = self._wire()
        if settings.stop:
            # The search for repeats would import it later, while a stop waited.
            import_module("scipy.special")

    @property
    def services(self) -> list[Service]:
        # Stopped last to first, so the last verdict still reaches the machine.
        return [*self._wirings, self]

    @property
    def alarms(self) -> list[str]:
        stop = self.latch.held
        alarms = [stop.alarm] if stop else []
        alarms += [alarm for wiring in self._wirings for alarm in wiring.alarms]
        timed = (*self._markings.values(), self._line.gate)
        return alarms + [alarm for each in timed if each and (alarm := each.alarm)]

    @property
    def is_healthy(self) -> bool:
        patience_s = self._settings.patience_s
        return time.monotonic() - self._inspected_at_s < patience_s and self._line.held_up_s() < patience_s

    def note(self, stretch: Segment, roll: RollStarted | None) -> None:
        """Takes one frame's verdict, and never blocks."""
        if flaws := flaws_in(stretch, roll):
            self._flaw_at_s = time.monotonic()
        for marking in self._markings.values():
            marking.note(stretch, flaws, roll.cameras if roll else ())
        if stretch.sightings and roll and roll.recipe.stops != StopRules():
            self._verdicts.put((stretch, roll))

    def note_piece(self, piece: Piece, lot: RollStarted) -> None:
        """Never blocks. The gate has heard of it already."""
        if piece.verdict == "bad":
            self._flaw_at_s = time.monotonic()
        if lot.recipe.stops != StopRules():
            self._verdicts.put((piece, lot))

    def run(self) -> None:
        judge: StopJudge | None = None
        while not (self._stopping.is_set() and self._verdicts.empty()):
            if self._line.is_inspecting():
                self._inspected_at_s = time.monotonic()
            self.latch.save()
            with suppress(Empty):
                if verdict := self._verdicts.get(timeout=LOOK_EVERY_S):
                    seen, roll = verdict
                    if judge is None or judge.roll.roll_id != roll.roll_id:
                        judge = StopJudge(roll)
                    reasons = judge.reasons_for(seen) if isinstance(seen, Piece) else judge.reasons_in(seen)
                    for reason in reasons:
                        self.latch.trip(reason)
            if judge and self._verdicts.empty() and (repeat := judge.repeat()):
                self.latch.trip(repeat)

    def stop(self) -> None:
        self._stopping.set()
        self._verdicts.put(None)

    def _wake(self) -> None:
        for wiring in self._wirings:
            wiring.wake()

    def _is_lit(self, lamp: Lamp) -> bool:
        return (
            ("stop" in lamp.when and self.latch.held is not None)
            or ("flaw" in lamp.when and time.monotonic() - self._flaw_at_s < lamp.flaw_s)
            or ("fault" in lamp.when and not self.is_healthy)
        )

    def _is_beating(self, heartbeat: Heartbeat) -> bool:
        return self.is_healthy and time.monotonic() // heartbeat.toggle_s % 2 == 0

    def _clear_stop(self) -> None:
        if stop := self.latch.held:
            self.latch.clear(stop.id, "the machine's signal")

    def _outputs(self) -> list[Output]:
        stop, heartbeat, outputs = self._settings.stop, self._settings.heartbeat, []
        if stop:
            outputs.append(Output("stop", stop, lambda: self.latch.held is not None, parting=None))
        if gate := self._line.gate:
            outputs.append(Output("gate", gate.point, gate.is_on, parting=not gate.is_for_good))
        for marker, marking in self._markings.items():
            outputs.append(Output("marker", marker, marking.is_on, marker.gate and marker.takes_uninspected))
        for lamp in self._settings.lamps:
            outputs.append(Output("lamp", lamp, partial(self._is_lit, lamp), "fault" in lamp.when))
        if heartbeat:
            outputs.append(Output("heartbeat", heartbeat, partial(self._is_beating, heartbeat)))
        return outputs

    def _inputs(self) -> list[Input]:
        settings, line = self._settings, self._line
        offered = (
            ("next_roll", settings.next_roll, Press(line.start_next_roll)),
            ("clear_stop", settings.clear_stop, Press(self._clear_stop)),
            ("running", settings.running, line.note_running),
        )
        inputs = [Input(name, point, heard) for name, point, heard in offered if point]
        if settings.piece_sensor:
            inputs.append(Input("piece_sensor", settings.piece_sensor, line.note_sensor, QUICK_TICK_S))
        return inputs

    def _wire(self) -> list[Wiring]:
        """The PLC and the GPIO lines get a thread each, so that one which is away cannot delay the other."""
        settings, outputs, inputs, wirings = self._settings, self._outputs(), self._inputs(), []
        for on_gpio in (False, True):
            own_outputs = [each for each in outputs if (each.point.gpio is not None) == on_gpio]
            own_inputs = [each for each in inputs if (each.point.gpio is not None) == on_gpio]
            if own_outputs or own_inputs:
                tick_s = (
                    QUICK_TICK_S if settings.markers or settings.gate or settings.piece_sensor else TICK_S
                )
                wirings.append(Wiring(open_bus(settings, on_gpio), own_outputs, own_inputs, tick_s))
        return wirings
