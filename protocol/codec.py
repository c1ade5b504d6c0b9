"""Messages as frames: a msgpack header `[version, message]`, then pixels or a photo, if any, uncopied."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec

# Goes up only when a message changes meaning. Receivers ignore fields that they do not know.
VERSION = 1

Message = TypeVar("Message")
Frame = bytes | memoryview


class BadMessageError(Exception):
    """Frames that are not a message of the expected kind."""


def encode(message: msgspec.Struct, payload: Frame | None = None) -> list[Frame]:
    header = msgspec.msgpack.encode((VERSION, message))
    return [header] if payload is None else [header, payload]


class Decoder(Generic[Message]):
    def __init__(self, expects: Any) -> None:
        """`expects` is a message class, or a union of them."""
        self._envelope = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])
        self._message: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(expects)

    def decode(self, frames: Sequence[Frame]) -> tuple[Message, memoryview]:
        """The message and its payload, which is empty if it has none."""
        if len(frames) not in (1, 2):
            raise BadMessageError(f"a message has 1 or 2 frames, not {len(frames)}")
        try:
            version, body = self._envelope.decode(frames[0])
            if version != VERSION:
                raise BadMessageError(f"protocol version {version}, where this release speaks {VERSION}")
            return self._message.decode(body), memoryview(frames[1] if len(frames) == 2 else b"")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadMessageError(str(error)) from error
