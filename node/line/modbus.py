"""One Modbus TCP connection, for the encoder and for signals."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

# It would log every failed try. Callers raise one alarm instead.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class ModbusError(OSError):
    """Its text suits an alarm."""


class Modbus:
    """Belongs to one thread. It connects when first used, and after any failure. Addresses start at 0."""

    def __init__(self, host: str, port: int, unit: int, timeout_s: float) -> None:
        self._client = ModbusTcpClient(host, port=port, timeout=timeout_s, retries=0)
        self._unit = unit
        self._name = f"the Modbus device at {host}:{port}"

    def read_registers(
        self, address: int, count: int, table: Literal["holding", "input"] = "holding"
    ) -> list[int]:
        client = self._client
        read = client.read_holding_registers if table == "holding" else client.read_input_registers
        return self._enough(self._ask(partial(read, count=count), address).registers, count)

    def read_bit(self, address: int, table: Literal["coil", "discrete"]) -> bool:
        read = self._client.read_coils if table == "coil" else self._client.read_discrete_inputs
        return bool(self._enough(self._ask(read, address).bits, 1)[0])

    def write_coil(self, address: int, is_on: bool) -> None:
        self._ask(partial(self._client.write_coil, value=is_on), address)

    def write_register(self, address: int, value: int) -> None:
        self._ask(partial(self._client.write_register, value=value), address)

    def close(self) -> None:
        self._client.close()

    def _ask(self, request: Callable[..., Any], address: int) -> Any:
        """The answer's class has another name in the releases of pymodbus that run on Python 3.10."""
        try:
            answer = request(address, device_id=self._unit)
        except (ModbusException, OSError) as error:
            self.close()
            raise ModbusError(f"{self._name} does not answer") from error
        if answer.isError():
            raise ModbusError(f"{self._name} refuses address {address} (exception {answer.exception_code})")
        return answer

    def _enough(self, values: Sequence[Any], count: int) -> list[Any]:
        if len(values) < count:
            raise ModbusError(f"{self._name} gave {len(values)} values of {count}")
        return list(values[:count])
