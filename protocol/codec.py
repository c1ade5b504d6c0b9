"""Messages as frames: a msgpack header `[version, message]`, then pixels or a photo, if any, uncopied."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

# Goes up only when a message changes meaning, and by one in a release at most. A listener also answers the
# version before its own, so hubs and workers are upgraded first.
VERSION = 1
MOST_FRAMES = 2
LONGEST_CAUSE = 200

Message = TypeVar("Message")
Frame = bytes | memoryview

_envelopes = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])


class BadMessageError(Exception):
    """Bytes that are not a message, or a record, of the expected kind."""


class VersionError(BadMessageError):
    """The peer's release is too far from this one."""


class Decoded(NamedTuple):
    message: Any
    # Empty if it has none.
    payload: memoryview
    version: int


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_plain_number)


def _plain_number(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"a message cannot hold a {type(value).__name__}")


def encode(
    message: msgspec.Struct | None, payload: Frame | None = None, version: int | None = None
) -> list[Frame]:
    """With no message, it tells the peer only which version is spoken here."""
    header = pack((VERSION if version is None else version, message))
    return [header] if payload is None else [header, payload]


def unpack(decoder: "msgspec.msgpack.Decoder[Message]", packed: Frame | msgspec.Raw) -> Message:
    """Raises nothing but `BadMessageError`, whose text is short and printable whatever the bytes were."""
    try:
        return decoder.decode(packed)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadMessageError(str(error)[:LONGEST_CAUSE].encode("unicode_escape").decode()) from error


class Decoder(Generic[Message]):
    def __init__(self, expects: Any, *, versions_behind: int = 0) -> None:
        """`expects` is a message class, or a union of them."""
        self._messages: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(expects)
        self.version = VERSION
        self._oldest_version = max(1, VERSION - versions_behind)

    def decode(self, frames: Sequence[Frame]) -> Decoded:
        if not 1 <= len(frames) <= MOST_FRAMES:
            raise BadMessageError(f"a message has 1 or 2 frames, not {len(frames)}")
        version, body = unpack(_envelopes, frames[0])
        if not self._oldest_version <= version <= self.version:
            behind = "this end" if version > self.version else "the peer"
            raise VersionError(
                f"the peer speaks protocol version {version}, and this end {self.version}: upgrade {behind}"
            )
        payload = memoryview(frames[1] if len(frames) == MOST_FRAMES else b"")
        return Decoded(unpack(self._messages, body), payload, version)
