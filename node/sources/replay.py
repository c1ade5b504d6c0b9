"""A roll that a node kept as a tape: lines of JSON that place its frames."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from engines.vision.images import read_image
from node.mount import Mount
from node.sources.frame import CountLost, Frame, Jump, Missed, Passing, Roll, Stopping
from protocol.errors import InputError
from protocol.records import LengthFrom

SUFFIX = ".tape"
PICTURES = "frames"


class Head(Struct, frozen=True, tag="head"):
    number: str
    length_from: LengthFrom
    from_um: int
    mounts: Annotated[list[Mount], Meta(min_length=1)]


class Entry(Struct, frozen=True, tag="stretch", omit_defaults=True):
    """The cloth that a picture was the first to show, or that none showed. With no length, a lost count."""

    camera: Annotated[int, Meta(ge=0)]
    from_um: int
    to_um: int
    # Why it cannot count as inspected, whatever an engine makes of it.
    reason: str | None
    picture: Annotated[str, Meta(pattern=r"^[0-9]+\.bmp\Z")] | None = None
    name: str = ""
    shape: tuple[int, ...] = ()
    rows_reversed: bool = False


class End(Struct, frozen=True, tag="end"):
    at_um: int


class Replay:
    live = False
    simulated = False

    def __init__(self, path: Path) -> None:
        self._pictures = path.parent / PICTURES
        try:
            # A power cut may leave half a line at the end.
            whole_lines = path.read_bytes().rpartition(b"\n")[0]
            lines = msgspec.json.Decoder[Head | Entry | End](Head | Entry | End).decode_lines(whole_lines)
        except OSError as error:
            raise InputError(f"Cannot read the tape {path}: {error.strerror}.") from error
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is not a node's tape: {error}.") from error
        self._entries = [line for line in lines if isinstance(line, Entry)]
        if not (self._entries and isinstance(lines[0], Head)) or max(
            each.camera for each in self._entries
        ) >= len(lines[0].mounts):
            raise InputError(f"The tape {path} is damaged, or holds no cloth.")
        self.head = lines[0]
        # None if the node had not ended the roll.
        self.to_um = next((line.at_um for line in lines if isinstance(line, End)), None)
        self.shape = next((each.shape for each in self._entries if each.shape and not each.camera), (0, 0))

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        yield Roll(self.head.number, self._passing(), self.head.length_from)

    def _passing(self) -> Iterator[Passing]:
        reached_px: dict[int, int] = {}
        for entry in self._entries:
            camera, mount = entry.camera, self.head.mounts[entry.camera]
            from_px, to_px = mount.rows_px(entry.from_um), mount.rows_px(entry.to_um)
            if entry.from_um == entry.to_um:
                yield CountLost(entry.reason or "")
                continue
            if reached_px.get(camera) != from_px:
                yield Jump(from_px, camera)
            reached_px[camera] = to_px
            if entry.picture and entry.shape:
                load, overlap_px = (
                    partial(read_image, self._pictures / entry.picture),
                    entry.shape[0] - (to_px - from_px),
                )
                yield Frame(
                    entry.name, load, overlap_px, entry.rows_reversed, entry.reason, camera, entry.shape
                )
            else:
                yield Missed(to_px - from_px, entry.reason or "no frame was kept", camera)
