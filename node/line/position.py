"""The settings of each way to tell where the cloth is, as a node's file gives them under `position`."""

from typing import Annotated, ClassVar

from msgspec import Meta

from protocol.config import Settings
from protocol.keys import PublicKey
from protocol.records import LengthFrom


class _Position(Settings, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    length_from: ClassVar[LengthFrom] = "encoder"


class OwnMotion(_Position, frozen=True, tag="motion"):
    """Measured in overlapping frames."""

    length_from: ClassVar[LengthFrom] = "motion"


class SetSpeed(_Position, frozen=True, tag="speed"):
    length_from: ClassVar[LengthFrom] = "speed"
    m_per_min: Annotated[float, Meta(gt=0, le=1_000)]


class Triggered(_Position, frozen=True, tag="triggered"):
    """An encoder triggers each line, or each frame."""

    # With none, frames lie end to end.
    mm_per_frame: Annotated[float, Meta(gt=0, le=100_000)] | None = None


class EndToEnd(Triggered, frozen=True, tag="frames"):
    """Whatever takes the pictures is trusted to take them at even steps."""

    length_from: ClassVar[LengthFrom] = "frames"


class Counter(_Position, frozen=True, kw_only=True):
    # Negative if the count falls as the cloth runs on.
    mm_per_count: Annotated[float, Meta(ge=-1_000, le=1_000)]
    # It wraps around at two to this power.
    bits: Annotated[int, Meta(ge=12, le=64)] = 32
    # A count that changes faster than this was reset.
    most_m_per_min: Annotated[float, Meta(gt=0, le=10_000)] = 300.0

    def __post_init__(self) -> None:
        if not self.mm_per_count:
            raise ValueError("mm_per_count cannot be 0")


class SerialCounter(Counter, frozen=True, kw_only=True, tag="serial"):
    """It sends its count as a line of text, again and again."""

    port: str
    baud: Annotated[int, Meta(ge=300, le=12_000_000)] = 115_200


class ModbusCounter(Counter, frozen=True, kw_only=True, tag="modbus"):
    host: str
    port: Annotated[int, Meta(ge=1, le=65_535)] = 502
    unit: Annotated[int, Meta(ge=0, le=255)] = 1
    # The first of as many as `bits` need, counted from 0.
    register: Annotated[int, Meta(ge=0, le=65_535)] = 0
    input_register: bool = False
    low_word_first: bool = False


class Led(_Position, frozen=True, kw_only=True, tag="lead"):
    """The line's lead node knows."""

    address: str
    public_key: PublicKey


Position = OwnMotion | SetSpeed | Triggered | EndToEnd | SerialCounter | ModbusCounter | Led
