"""All that the lead node does at its machine, put together: signals, the scanner and the page."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from node.conveyor import Conveyor
from node.desk import Desk
from node.line.odometer import Odometer
from node.line.verdict import Verdict
from node.panel.clerk import Clerk
from node.panel.repertoire import Repertoire
from node.pieces.triggers import Sensor
from node.settings import NodeSettings
from node.signals.gate import Gate
from node.signals.signals import Line, Signals
from node.threads import Service
from protocol.commands import Stop
from protocol.messages import Wanted
from protocol.records import Piece, RollStarted

if TYPE_CHECKING:
    from node.panel.scanner import Scanner


class Controls:
    """The scanner and the page are imported only by a node that has them."""

    def __init__(
        self,
        settings: NodeSettings,
        repertoire: Repertoire,
        pipeline: Conveyor,
        desk: Desk,
        odometer: Odometer,
        trouble: Callable[[], str | None],
        gate: Gate | None,
        sensor: Sensor,
    ) -> None:
        """`trouble` says why cloth is not being inspected, if it is not."""
        self._pipeline = pipeline
        self._odometer = odometer
        self._trouble = trouble
        self._clerk = clerk = Clerk(
            desk, pipeline.conductor, repertoire, "lot" if settings.pieces else "roll"
        )
        line = Line(
            odometer_um=lambda: odometer.now_um,
            is_inspecting=self._is_inspecting,
            held_up_s=lambda: pipeline.held_up_s,
            start_next_roll=clerk.start_next,
            note_running=self._note_running,
            gate=gate,
            note_sensor=sensor.hear,
        )
        self._signals = Signals(settings.signals, settings.state, line)
        self.services: list[Service] = [clerk, *self._signals.services]
        self._scanner: Scanner | None = None
        if settings.scanner:
            from node.panel import scanner

            self._scanner = scanner.Scanner(settings.scanner, clerk)
            self.services.append(self._scanner)
        if settings.page:
            from node.panel.page import Page

            self.services.append(
                Page(settings.page, settings.state, clerk, self._signals.latch, self._problems)
            )

    @property
    def stop(self) -> Stop | None:
        return self._signals.latch.held

    @property
    def alarms(self) -> list[str]:
        others = (self._clerk.alarm, self._scanner.alarm if self._scanner else None)
        return [*self._signals.alarms, *filter(None, others)]

    def hear(self, verdict: Verdict) -> None:
        self._signals.note(verdict.stretch, verdict.roll)

    def hear_of_piece(self, piece: Piece, lot: RollStarted) -> None:
        self._signals.note_piece(piece, lot)

    def want(self, wanted: Wanted) -> None:
        if wanted.clears_stop:
            self._signals.latch.clear(*wanted.clears_stop)

    def _is_inspecting(self) -> bool:
        setup = self._pipeline.conductor.running.setup
        return bool(setup and setup.can_inspect) and not (self._trouble() or self._odometer.alarm)

    def _note_running(self, is_running: bool | None) -> None:
        self._odometer.is_running = is_running

    def _problems(self) -> list[str]:
        return [*filter(None, [self._trouble()]), *self.alarms]
