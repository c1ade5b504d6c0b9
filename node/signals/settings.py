"""The `[signals]`, `[scanner]` and `[page]` tables of a node's settings. Each is off until it is written."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from protocol.config import Settings
from protocol.records import Ticket

Address = Annotated[int, Meta(ge=0, le=65_535)]
Cause = Literal["stop", "flaw", "fault"]

SHORTEST_PIN = 6
SCANNED_FIELDS = ("number", "article", *Ticket.__struct_fields__)


class Plc(Settings, frozen=True, omit_defaults=True):
    host: Annotated[str, Meta(pattern=r"^[\w:-]{1,63}(\.[\w:-]{1,63})*\Z")]
    port: Annotated[int, Meta(ge=1, le=65_535)] = 502
    unit: Annotated[int, Meta(ge=0, le=255)] = 1
    timeout_s: Annotated[float, Meta(ge=0.05, le=5)] = 0.5


class Point(Settings, frozen=True, kw_only=True, omit_defaults=True):
    """Where one signal is wired. Modbus addresses count from 0."""

    coil: Address | None = None
    discrete_input: Address | None = None
    register: Address | None = None
    # A line of `chip`.
    gpio: Address | None = None
    chip: Path = Path("/dev/gpiochip0")
    # It is 0, or low, while it is on.
    inverted: bool = False

    def __post_init__(self) -> None:
        if [self.coil, self.discrete_input, self.register, self.gpio].count(None) != 3:
            raise ValueError("Give exactly one of coil, discrete_input, register and gpio")

    @property
    def place(self) -> str:
        if self.gpio is not None:
            return f"line {self.gpio} of {self.chip}"
        tables = {"coil": self.coil, "discrete input": self.discrete_input, "register": self.register}
        return next(f"{table} {address}" for table, address in tables.items() if address is not None)


class Lamp(Point, frozen=True, kw_only=True, omit_defaults=True):
    when: tuple[Cause, ...] = ("stop", "flaw", "fault")
    # How long one flaw keeps it lit.
    flaw_s: Annotated[float, Meta(gt=0, le=600)] = 2.0


class Heartbeat(Point, frozen=True, kw_only=True, omit_defaults=True):
    # It changes this often, since a node that is dead cannot turn a coil off.
    toggle_s: Annotated[float, Meta(ge=0.05, le=60)] = 0.5


class Marker(Point, frozen=True, kw_only=True, omit_defaults=True):
    # From the machine's datum.
    downstream_mm: Annotated[float, Meta(gt=0, le=100_000)]
    pulse_ms: Annotated[float, Meta(ge=10, le=60_000)] = 100.0
    # A gate stays on for as long as the flaw is passing it.
    gate: bool = False
    # Also for cloth that was not inspected. Left out, a gate does and a marker does not.
    uninspected: bool | None = None

    @property
    def takes_uninspected(self) -> bool:
        return self.gate if self.uninspected is None else self.uninspected


class PieceGate(Point, frozen=True, kw_only=True, omit_defaults=True):
    # How far the gate lies from where a piece is seen: in time, or by the encoder.
    after_ms: Annotated[float, Meta(ge=10, le=600_000)] | None = None
    downstream_mm: Annotated[float, Meta(gt=0, le=100_000)] | None = None
    pulse_ms: Annotated[float, Meta(ge=10, le=60_000)] = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.after_ms is None) == (self.downstream_mm is None):
            raise ValueError("Give exactly one of after_ms and downstream_mm")


class SignalSettings(Settings, frozen=True, omit_defaults=True):
    # Decides and logs, and writes nothing to the machine.
    dry_run: bool = False
    plc: Plc | None = None
    # How long inspection may falter before the heartbeat drops and lamps show a fault.
    patience_s: Annotated[float, Meta(ge=0.5, le=600)] = 2.0

    stop: Point | None = None
    heartbeat: Heartbeat | None = None
    lamps: Annotated[tuple[Lamp, ...], Meta(max_length=8)] = ()
    markers: Annotated[tuple[Marker, ...], Meta(max_length=8)] = ()

    # For pieces. The first is on only for a good one, and the second for any other.
    accept: PieceGate | None = None
    reject: PieceGate | None = None

    piece_sensor: Point | None = None
    next_roll: Point | None = None
    clear_stop: Point | None = None
    running: Point | None = None

    @property
    def gate(self) -> PieceGate | None:
        return self.accept or self.reject

    def __post_init__(self) -> None:
        if self.accept and self.reject:
            raise ValueError("Wire the gate as accept or as reject, not as both")
        outputs = [*filter(None, (self.stop, self.heartbeat, self.gate)), *self.lamps, *self.markers]
        points = [*outputs, *filter(None, (self.piece_sensor, self.next_roll, self.clear_stop, self.running))]
        if any(output.discrete_input is not None for output in outputs):
            raise ValueError("A discrete_input cannot be written: give each output a coil, register or gpio")
        for place, count in Counter(point.place for point in points).items():
            if count > 1:
                raise ValueError(f"Two signals are wired to {place}")
        if self.plc is None and any(point.gpio is None for point in points):
            raise ValueError("A Modbus signal needs [signals.plc], with the PLC's host")


class ScannerSettings(Settings, frozen=True, omit_defaults=True):
    serial: Path | None = None
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 9_600
    # An event device, for a scanner that types.
    keyboard: Path | None = None
    # What a roll's barcode looks like. Its named groups fill in the roll.
    pattern: str = "(?P<number>.+)"

    def __post_init__(self) -> None:
        if (self.serial is None) == (self.keyboard is None):
            raise ValueError("Give exactly one of serial and keyboard")
        try:
            groups = set(re.compile(self.pattern).groupindex)
        except re.error as error:
            raise ValueError(f"The pattern is not a regular expression: {error}") from None
        if "number" not in groups or not groups <= set(SCANNED_FIELDS):
            others = ", ".join(SCANNED_FIELDS[1:])
            raise ValueError(f"The pattern needs a group (?P<number>...), and may also name {others}")


class PageSettings(Settings, frozen=True, omit_defaults=True):
    pin: str
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 7403
    # PEM. Without one, a page that is not on loopback makes its own.
    certificate: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(rf"[0-9]{{{SHORTEST_PIN},32}}", self.pin):
            raise ValueError(f"The pin must be {SHORTEST_PIN} to 32 digits")
        if len(set(self.pin)) == 1 or self.pin in "01234567890 9876543210":
            raise ValueError("That pin is too easy to guess")
        if self.key and not self.certificate:
            raise ValueError("key is set, but certificate is not")
