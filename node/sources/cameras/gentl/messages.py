"""What the child tells its parent."""

from typing import BinaryIO

from msgspec import Struct, msgpack

from node.sources.cameras.gentl.pixels import PixelFormat

LENGTH_BYTES = 4


class Arrived(Struct, frozen=True, tag=True):
    pixel_format: PixelFormat
    rows_px: int
    width_px: int
    at_s: float
    number: int
    rows_had: int = 0
    content: memoryview = memoryview(b"")


class Idle(Struct, frozen=True, tag=True):
    """The camera answers, but has sent no frame."""


class Failed(Struct, frozen=True, tag=True):
    reason: str


Message = Arrived | Idle | Failed

_decoder = msgpack.Decoder(Message)


def write(pipe: BinaryIO, message: Message) -> None:
    packed = msgpack.encode(message)
    pipe.writelines([len(packed).to_bytes(LENGTH_BYTES, "little"), packed])
    pipe.flush()


def read(pipe: BinaryIO) -> Message | None:
    """None once the pipe has ended."""
    size_bytes = int.from_bytes(pipe.read(LENGTH_BYTES), "little")
    packed = pipe.read(size_bytes)
    return _decoder.decode(packed) if packed and len(packed) == size_bytes else None
