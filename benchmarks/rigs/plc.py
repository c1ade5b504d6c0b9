"""A PLC on loopback: pymodbus's own server, which notes when each coil changes."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from threading import Thread
from typing import Any, TypeVar

from pymodbus.pdu import ModbusPdu
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

UNIT = 1
# Of each table.
ADDRESSES = 32
READ_COILS, READ_DISCRETE_INPUTS, READ_HOLDING, READ_INPUT_REGISTERS, WRITE_COIL = 1, 2, 3, 4, 5

Result = TypeVar("Result")


_Kind = TypeVar("_Kind", bound="Plc")


class Plc:
    """Enter it again, and it is back on the same port with its tables wiped, as after a power cut."""

    def __init__(self) -> None:
        self.port = 0
        # When, by time.monotonic(); which coil; and to what.
        self.changes: list[tuple[float, int, bool]] = []
        self.writes = 0

    def __enter__(self: _Kind) -> _Kind:
        self._coils: dict[int, bool] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="plc", daemon=True)
        self._thread.start()
        self._run(self._serve())
        return self

    def __exit__(self, *_: object) -> None:
        self._run(self._server.shutdown())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def coil(self, address: int) -> bool:
        return bool(self._get(READ_COILS, address))

    def register(self, address: int) -> int:
        return self._get(READ_HOLDING, address)

    def set_input(self, address: int, is_on: bool) -> None:
        self._run(self._server.async_setValues(UNIT, READ_DISCRETE_INPUTS, address, [is_on]))

    def set_registers(self, address: int, values: Sequence[int]) -> None:
        """Both the holding and the input registers."""
        for table in (READ_HOLDING, READ_INPUT_REGISTERS):
            self._run(self._server.async_setValues(UNIT, table, address, list(values)))

    def _get(self, table: int, address: int) -> int:
        values = self._run(self._server.async_getValues(UNIT, table, address, 1))
        assert isinstance(values, list)
        return values[0]

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self) -> None:
        def bits() -> list[SimData]:
            return [SimData(0, values=[False] * ADDRESSES, datatype=DataType.BITS)]

        def registers() -> list[SimData]:
            return [SimData(0, ADDRESSES, 0, DataType.REGISTERS)]

        device = SimDevice(UNIT, (bits(), bits(), registers(), registers()))
        self._server = ModbusTcpServer(device, address=("127.0.0.1", self.port), trace_pdu=self._note)
        await self._server.serve_forever(background=True)
        listener = self._server.transport
        assert isinstance(listener, asyncio.Server)
        self.port = listener.sockets[0].getsockname()[1]

    def _note(self, is_sending: bool, pdu: ModbusPdu) -> ModbusPdu:
        if not is_sending and pdu.function_code >= WRITE_COIL:
            self.writes += 1
            if pdu.function_code == WRITE_COIL and self._coils.get(pdu.address, False) != pdu.bits[0]:
                self._coils[pdu.address] = pdu.bits[0]
                self.changes.append((time.monotonic(), pdu.address, pdu.bits[0]))
        return pdu
