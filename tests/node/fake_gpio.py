"""The kernel's side of /dev/gpiochipN (version 2 of <linux/gpio.h>). The library above it is the real one."""

import errno
import fcntl
import os
import struct
from pathlib import Path

from periphery.gpio_cdev2 import Cdev2GPIO

LINES = 32
GET_LINE, GET_VALUES, SET_VALUES = 0xC250B407, 0xC010B40E, 0xC010B40F
INPUT, OUTPUT, OUTPUT_VALUES = 0x4, 0x8, 2
# struct gpio_v2_line_request, with one line and one attribute read out.
REQUEST = struct.Struct("I252x32sQI20xI4xQQ216xII20xi")


class FakeChip:
    def __init__(self, folder, monkeypatch):
        (folder / "gpiochip").touch()
        self.path = str(folder / "gpiochip")
        self.levels, self.driven = {}, []
        # A pipe stands for each request. By its inode: the line, the flags, and the pipe's other end.
        self._requests = {}
        monkeypatch.setattr("periphery.gpio.CdevGPIO", Cdev2GPIO)
        monkeypatch.setattr(fcntl, "ioctl", self._ioctl)

    def _ioctl(self, descriptor, request, argument):
        memory = memoryview(argument).cast("B")
        assert len(memory) == request >> 16 & 0x3FFF
        if request == GET_LINE:
            assert os.path.samestat(os.fstat(descriptor), Path(self.path).stat())
            return self._claim(memory)
        line, flags, _ = self._requests[os.fstat(descriptor).st_ino]
        bits, mask = struct.unpack("QQ", memory)
        assert mask == 1
        if request == GET_VALUES:
            struct.pack_into("Q", memory, 0, self.levels.get(line, False))
        elif request == SET_VALUES and flags == OUTPUT:
            self._drive(line, bits)
        else:
            raise _refusal(errno.EPERM)
        return 0

    def _claim(self, memory):
        line, _, flags, attributes, attribute, values, _, lines, _, _ = REQUEST.unpack(memory)
        if line >= LINES or lines != 1 or flags not in (INPUT, OUTPUT):
            raise _refusal(errno.EINVAL)
        if any(held == line and _is_open(end) for held, _, end in self._requests.values()):
            raise _refusal(errno.EBUSY)
        given, kept = os.pipe()
        self._requests[os.fstat(given).st_ino] = line, flags, kept
        if flags == OUTPUT:
            self._drive(line, values if attributes and attribute == OUTPUT_VALUES else 0)
        struct.pack_into("i", memory, REQUEST.size - 4, given)
        return 0

    def _drive(self, line, bits):
        self.levels[line] = bool(bits & 1)
        self.driven.append((line, bool(bits & 1)))


def _is_open(pipe):
    try:
        return bool(os.write(pipe, b"?"))
    except BrokenPipeError:
        return False


def _refusal(number):
    return OSError(number, os.strerror(number))
