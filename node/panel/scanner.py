"""A barcode scanner, on a serial port or as a keyboard. Each code starts a roll."""

import fcntl
import logging
import os
import re
import select
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import serial

from node.panel.clerk import Clerk
from node.signals.settings import ScannerSettings

log = logging.getLogger(__name__)

# A pause this long ends a code too, since not every scanner is set to send Enter.
PAUSE_S = 0.3
RETRY_AFTER_S = 1.0
LONGEST_CODE_BYTES = 1_000
# A trigger that is held down reads the same label again and again.
SAME_CODE_AFTER_S = 5.0
# Enter, Tab, and the STX and ETX that some scanners put around a code.
_ENDS = re.compile(rb"[\r\n\t\x02\x03]")

# From <linux/input.h>.
KEY_EVENT = struct.Struct("llHHi")
EV_KEY, EVIOCGRAB = 1, 0x40044590
_SHIFTS = (42, 54)
# A US keyboard, which scanners type on unless told otherwise: each run's first key code, and its keys.
_RUNS = (
    (2, "1234567890-=", "!@#$%^&*()_+"),
    (15, "\tqwertyuiop[]\n", "\tQWERTYUIOP{}\n"),
    (30, "asdfghjkl;'`", 'ASDFGHJKL:"~'),
    (43, "\\zxcvbnm,./", "|ZXCVBNM<>?"),
    (55, "*", "*"),
    (57, " ", " "),
    (71, "789-456+1230.", "789-456+1230."),
    (96, "\n", "\n"),
    (98, "/", "/"),
)
KEYS = {first + at: pair for first, *rows in _RUNS for at, pair in enumerate(zip(*rows, strict=True))}

# Gives what has come, or None after a pause.
Read = Callable[[], bytes | None]


class Scanner:
    """A service."""

    def __init__(self, settings: ScannerSettings, clerk: Clerk) -> None:
        self._settings = settings
        self._clerk = clerk
        self._stopping = Event()
        self._last = ("", 0.0)
        self.is_listening = False
        self.alarm: str | None = None

    def run(self) -> None:
        settings = self._settings
        while not self._stopping.is_set():
            try:
                with _keyboard(settings.keyboard) if settings.keyboard else _port(settings) as read:
                    self.alarm, self.is_listening = None, True
                    self._listen(read)
            except OSError as error:
                if self.alarm is None:
                    log.error("The scanner cannot be read: %s", error)
                self.is_listening = False
                self.alarm = f"the barcode scanner at {settings.keyboard or settings.serial} cannot be read"
                self._stopping.wait(RETRY_AFTER_S)

    def stop(self) -> None:
        self._stopping.set()

    def _listen(self, read: Read) -> None:
        unfinished = b""
        while not self._stopping.is_set():
            more = read()
            *codes, unfinished = _ENDS.split(unfinished + (b"\n" if more is None else more))
            unfinished = unfinished[:LONGEST_CODE_BYTES]
            for code in filter(None, map(bytes.strip, codes)):
                self._scanned(code)

    def _scanned(self, raw: bytes) -> None:
        try:
            code = raw.decode()
        except UnicodeDecodeError:
            self._clerk.refuse("The scanner sent something that is not UTF-8 text. Check its baud rate.")
            return
        (last, last_at_s), self._last = self._last, (code, time.monotonic())
        if code == last and time.monotonic() - last_at_s < SAME_CODE_AFTER_S:
            return
        if match := re.fullmatch(self._settings.pattern, code):
            self._clerk.start(
                self._clerk.roll_id, **{"number": ""} | {k: v for k, v in match.groupdict().items() if v}
            )
        else:
            self._clerk.refuse(f"{code[:100]!r} is not a roll's barcode.")


@contextmanager
def _port(settings: ScannerSettings) -> Iterator[Read]:
    with serial.Serial(str(settings.serial), settings.baud, timeout=PAUSE_S, exclusive=True) as port:
        yield lambda: port.read(port.in_waiting or 1) or None


@contextmanager
def _keyboard(device: Path) -> Iterator[Read]:
    shifts = set[int]()

    def read() -> bytes | None:
        if not select.select([descriptor], [], [], PAUSE_S)[0]:
            return None
        if not (events := os.read(descriptor, 64 * KEY_EVENT.size)):
            raise OSError("it was unplugged")
        typed = ""
        for _, _, kind, key, value in KEY_EVENT.iter_unpack(events):
            if kind == EV_KEY and key in _SHIFTS:
                (shifts.add if value else shifts.discard)(key)
            elif kind == EV_KEY and value == 1 and key in KEYS:
                typed += KEYS[key][bool(shifts)]
        return typed.encode()

    descriptor = os.open(device, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # Or its codes would be typed at the login prompt too.
        fcntl.ioctl(descriptor, EVIOCGRAB, 1)
        yield read
    finally:
        os.close(descriptor)
