"""An encoder's counter, read over and over into the odometer."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from threading import Event

from node.line.odometer import Odometer
from node.line.position import Counter, ModbusCounter, SerialCounter
from protocol.errors import InputError
from protocol.geometry import UM_PER_M, UM_PER_MM

WAS_RESET = "the encoder's count jumped, as if it had been reset"
WRAPPED = "the encoder's counter may have gone round unseen"

POLL_EVERY_S = 0.01
# A slower answer cannot be dated well, so it is used only after so long without a quick one.
SLOW_ANSWER_S = 0.008
LONGEST_CHOOSING_S = 0.06
RETRY_AFTER_S = 0.1
# After this silence nobody can say what the counter did.
LONGEST_SILENCE_S = 1.0
# A reading may be stamped this much too late.
_JITTER_S = 0.25
_LONGEST_LINE = 64

# When, on `time.monotonic()`, and the count. It raises OSError or InputError once the counter is lost.
Counts = Generator[tuple[float, int], None, None]


class Encoder:
    """A service."""

    def __init__(self, counter: SerialCounter | ModbusCounter, odometer: Odometer) -> None:
        self._counter = counter
        self._odometer = odometer
        self._stopping = Event()
        self._last: tuple[float, int] | None = None

    def run(self) -> None:
        counter, heard_at_s = self._counter, time.monotonic()
        while not self._stopping.is_set():
            counts = (
                _serial_counts(counter) if isinstance(counter, SerialCounter) else _modbus_counts(counter)
            )
            try:
                with closing(counts):
                    for heard_at_s, count in counts:
                        self.note(heard_at_s, count)
                        if self._stopping.is_set():
                            return
            except (OSError, InputError) as error:
                if time.monotonic() - heard_at_s > LONGEST_SILENCE_S and self._odometer.alarm is None:
                    self._odometer.doubt(self, f"encoder lost: {str(error).rstrip('.')}")
                    self._last = None
            self._stopping.wait(RETRY_AFTER_S)

    def stop(self) -> None:
        self._stopping.set()

    def note(self, at_s: float, count: int) -> None:
        (last_s, last_count), self._last = self._last or (at_s, count), (at_s, count)
        moved_um = moved_between(last_count, count, self._counter)
        most_um_per_s = self._counter.most_m_per_min * UM_PER_M / 60
        half_turn_um = 2 ** (self._counter.bits - 1) * abs(self._counter.mm_per_count) * UM_PER_MM
        if abs(moved_um) > most_um_per_s * (at_s - last_s + _JITTER_S):
            self._odometer.lose_count(WAS_RESET)
            moved_um = 0
        elif most_um_per_s * (at_s - last_s) > half_turn_um:
            self._odometer.lose_count(WRAPPED)
            moved_um = 0
        self._odometer.advance(at_s, moved_um)
        self._odometer.doubt(self, None)


def moved_between(before: int, after: int, counter: Counter) -> float:
    """In micrometres, the shorter way round. Signed and unsigned counters give the same."""
    half = 1 << counter.bits - 1
    return ((after - before + half) % (2 * half) - half) * counter.mm_per_count * UM_PER_MM


def _serial_counts(counter: SerialCounter) -> Counts:
    import serial

    with serial.Serial(counter.port, counter.baud, timeout=LONGEST_SILENCE_S, exclusive=True) as port:
        # The first line may have lost its start.
        port.read_until(size=_LONGEST_LINE)
        line = b""
        # All that waits is read at once. Byte by byte, a busy node would never catch up with a quick counter.
        while len(line) < _LONGEST_LINE and (more := port.read(port.in_waiting or 1)):
            *whole, line = (line + more).split(b"\n")
            if whole:
                try:
                    # Lines that have queued up are of unknown age, so only the newest counts.
                    count = int(whole[-1])
                except ValueError:
                    line = whole[-1] + b"\n"
                    break
                yield time.monotonic(), count
        line = line[:_LONGEST_LINE]
        raise InputError(
            f"{counter.port} sends {line!r}, not a count" if line else f"{counter.port} is silent"
        )


def _modbus_counts(counter: ModbusCounter) -> Counts:
    from node.line.modbus import Modbus

    with closing(Modbus(counter.host, counter.port, counter.unit, LONGEST_SILENCE_S)) as device:
        given_s = -math.inf
        while True:
            asked_s = time.monotonic()
            words = device.read_registers(
                counter.register, -(-counter.bits // 16), "input" if counter.input_register else "holding"
            )
            lowest_first = words if counter.low_word_first else words[::-1]
            count = sum(word << 16 * place for place, word in enumerate(lowest_first))
            answered_s = time.monotonic()
            if answered_s - asked_s <= SLOW_ANSWER_S or answered_s - given_s > LONGEST_CHOOSING_S:
                yield (given_s := (asked_s + answered_s) / 2), count
            time.sleep(POLL_EVERY_S)
