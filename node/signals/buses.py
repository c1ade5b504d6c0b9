"""The ways to a signal: a PLC's Modbus tables, GPIO lines, and a dry run's nowhere. Each raises OSError."""

import logging
from typing import Protocol

from periphery import GPIO

from node.signals.settings import Heartbeat, Plc, Point, SignalSettings

log = logging.getLogger(__name__)


class Bus(Protocol):
    def write(self, point: Point, is_high: bool) -> None: ...

    def read(self, point: Point) -> bool: ...

    def close(self) -> None: ...


def open_bus(settings: SignalSettings, on_gpio: bool) -> Bus:
    bus: Bus = GpioBus() if on_gpio or settings.plc is None else PlcBus(settings.plc)
    return DryRun(bus) if settings.dry_run else bus


class PlcBus:
    def __init__(self, plc: Plc) -> None:
        # Only a node that has a PLC pays for the import.
        from node.line.modbus import Modbus

        self._modbus = Modbus(plc.host, plc.port, plc.unit, plc.timeout_s)

    def write(self, point: Point, is_high: bool) -> None:
        if point.coil is not None:
            self._modbus.write_coil(point.coil, is_high)
        else:
            assert point.register is not None
            self._modbus.write_register(point.register, int(is_high))

    def read(self, point: Point) -> bool:
        if point.coil is not None:
            return self._modbus.read_bit(point.coil, "coil")
        if point.discrete_input is not None:
            return self._modbus.read_bit(point.discrete_input, "discrete")
        assert point.register is not None
        return self._modbus.read_registers(point.register, 1) != [0]

    def close(self) -> None:
        self._modbus.close()


class GpioBus:
    """An output is claimed at its first level, so that a latched stop never blinks off."""

    def __init__(self) -> None:
        self._claimed: dict[Point, GPIO] = {}

    def write(self, point: Point, is_high: bool) -> None:
        try:
            self._line(point, "high" if is_high else "low").write(is_high)
        except OSError as error:
            raise self._lost(point, error) from error

    def read(self, point: Point) -> bool:
        try:
            return self._line(point, "in").read()
        except OSError as error:
            raise self._lost(point, error) from error

    def close(self) -> None:
        while self._claimed:
            self._claimed.popitem()[1].close()

    def _line(self, point: Point, direction: str) -> GPIO:
        if point not in self._claimed:
            assert point.gpio is not None
            self._claimed[point] = GPIO(str(point.chip), point.gpio, direction, label="rollsight")
        return self._claimed[point]

    def _lost(self, point: Point, error: OSError) -> OSError:
        if line := self._claimed.pop(point, None):
            line.close()
        return OSError(f"{point.place} cannot be used ({error.strerror})")


class DryRun:
    """Reads the real bus, and never writes to it."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._levels: dict[Point, bool] = {}

    def write(self, point: Point, is_high: bool) -> None:
        if self._levels.get(point) != is_high and not isinstance(point, Heartbeat):
            self._levels[point] = is_high
            log.info("Dry run: %s would be %d", point.place, is_high)

    def read(self, point: Point) -> bool:
        return self._bus.read(point)

    def close(self) -> None:
        self._bus.close()
