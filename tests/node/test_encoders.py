import os
import tty
from threading import Event

import pytest

from benchmarks.rigs.plc import Plc
from node.line.encoders import WAS_RESET, WRAPPED, Encoder
from node.line.odometer import Odometer
from node.line.position import ModbusCounter, SerialCounter
from node.threads import in_background
from tests.waiting import eventually


@pytest.mark.parametrize(
    ("counter", "counts", "moved_um", "loss"),
    [
        pytest.param({"bits": 16}, [65_530, 4], 1_000, None, id="wraps-forwards"),
        pytest.param({"bits": 16}, [4, 65_530], -1_000, None, id="wraps-backwards"),
        pytest.param({"bits": 16}, [32_767, -32_759], 1_000, None, id="signed"),
        pytest.param({"mm_per_count": -0.1}, [50, 40], 1_000, None, id="counts-down"),
        pytest.param({}, [9_000_000, 0, 10], 1_000, WAS_RESET, id="reset"),
        pytest.param({"bits": 12, "mm_per_count": 0.001}, [0, 10], 0, WRAPPED, id="too-few-bits"),
    ],
)
def test_counts_become_length(counter, counts, moved_um, loss):
    odometer = Odometer()
    encoder = Encoder(SerialCounter(**{"port": "", "mm_per_count": 0.1} | counter), odometer)
    for index, count in enumerate(counts):
        encoder.note(index / 100, count)
    assert (odometer.now_um, odometer.take_loss(0)) == (moved_um, loss)


@pytest.mark.parametrize("low_word_first", [False, True])
def test_a_modbus_counter_is_followed_until_it_is_lost(low_word_first):
    odometer, plc, order = Odometer(), Plc(), -1 if low_word_first else 1
    with plc:
        plc.set_registers(4, [0xFFFF, 0xFFF0][::order])
        counter = ModbusCounter(
            host="127.0.0.1", port=plc.port, register=4, mm_per_count=0.5, low_word_first=low_word_first
        )
        with in_background(Encoder(counter, odometer), Event()):
            eventually(lambda: odometer.readings_after(0))
            plc.set_registers(4, [0, 0x10][::order])
            eventually(lambda: odometer.now_um == 16_000)
    with in_background(Encoder(counter, odometer), Event()):
        assert "does not answer" in eventually(lambda: odometer.alarm)


def test_a_serial_counter_is_followed_and_its_garbage_is_named():
    odometer, (box, port) = Odometer(), os.openpty()
    tty.setraw(port)

    def sends(line, until):
        eventually(lambda: os.write(box, line) and until())

    with in_background(Encoder(SerialCounter(port=os.ttyname(port), mm_per_count=0.5), odometer), Event()):
        sends(b"-10\r\n", lambda: odometer.readings_after(0))
        sends(b"+30\r\n", lambda: odometer.now_um == 20_000)
        sends(b"POS=?\r\n", lambda: "not a count" in (odometer.alarm or ""))
        sends(b"0\n", lambda: odometer.alarm is None)
    assert odometer.now_um == 20_000
    os.close(box)
    os.close(port)
