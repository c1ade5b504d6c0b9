"""Raw frames and their positions, kept within a quota: a `.tape` file a roll, and a folder of pictures."""

import math
import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

import cv2
import msgspec

from engines.vision.images import ImageError
from node.backlog import Backlog
from node.line.verdict import Verdict
from node.mount import Mount
from node.sources.replay import PICTURES, SUFFIX, End, Entry, Head
from protocol.records import Record, RollEnded, RollStarted

NOT_KEPT = "its frame was not kept: the disk was full or too slow"

MOST_WAITING_BYTES = 128 << 20
# A mark may be placed behind so many frames, as at a seam.
REMEMBERED_ENTRIES = 1_000
# Only files that are named as these are ever removed.
_OWN_NAME = re.compile(rf"[0-9]{{19}}(\.bmp|-.*\{SUFFIX})")


@dataclass
class _Roll:
    roll_id: str
    path: Path
    epoch: int
    from_um: int
    to_um: float = math.inf


class Tape:
    """A service. What it cannot keep up with is left out of the tape, and inspected all the same."""

    def __init__(self, folder: Path, quota_bytes: int, mounts: list[Mount]) -> None:
        self._folder, self._quota_bytes, self._mounts = folder, quota_bytes, mounts
        self._cameras = {mount.name: index for index, mount in enumerate(mounts)}
        self._waiting = SimpleQueue[Verdict | RollStarted | RollEnded | None]()
        self._backlog = Backlog(MOST_WAITING_BYTES)
        # A camera downstream is still on the roll before.
        self._rolls = deque[_Roll](maxlen=2)
        self._recent = deque[tuple[int, Entry]](maxlen=REMEMBERED_ENTRIES)
        self._sizes: dict[Path, int] = {}
        self._held_bytes = self._last_name = 0
        self.alarm: str | None = None

    def hear(self, verdict: Verdict) -> None:
        if verdict.stretch.camera in self._cameras:
            if verdict.frame and not self._backlog.take(_size_of(verdict), wait_s=0):
                self.alarm = "the disk is too slow to keep every frame"
                verdict = Verdict(verdict.stretch.stand_in(NOT_KEPT), verdict.roll)
            self._waiting.put(verdict)

    def note(self, record: Record) -> None:
        if isinstance(record, RollStarted | RollEnded):
            self._waiting.put(record)

    def run(self) -> None:
        earlier = [*self._folder.glob("*"), *self._folder.glob(f"{PICTURES}/*")]
        for path in sorted(
            (each for each in earlier if _OWN_NAME.fullmatch(each.name)),
            key=lambda each: each.stat().st_mtime,
        ):
            self._count(path, path.stat().st_size)
        while (news := self._waiting.get()) is not None:
            try:
                if isinstance(news, Verdict):
                    self._keep(news)
                elif isinstance(news, RollStarted):
                    self._begin(news, news.epoch, news.at_um)
                elif self._rolls and self._rolls[-1].roll_id == news.roll_id:
                    self._rolls[-1].to_um = news.at_um
                    self._append(self._rolls[-1], End(news.at_um))
            except OSError as error:
                self.alarm = f"cannot keep frames in {self._folder}: {error.strerror}"
            finally:
                self._backlog.give_back(_size_of(news) if isinstance(news, Verdict) else 0)

    def stop(self) -> None:
        self._waiting.put(None)

    def _begin(self, started: RollStarted, epoch: int, from_um: int) -> None:
        (self._folder / PICTURES).mkdir(parents=True, exist_ok=True)
        name = re.sub(r"[^\w.-]+", "_", started.number)[:40]
        roll = _Roll(started.roll_id, self._folder / f"{self._new_name()}-{name}{SUFFIX}", epoch, from_um)
        self._append(roll, Head(started.number, started.length_from, from_um, self._mounts))
        self._rolls.append(roll)
        self.alarm = None
        for of_epoch, entry in self._recent:
            if of_epoch == epoch and entry.to_um > from_um:
                self._append(roll, entry)

    def _keep(self, verdict: Verdict) -> None:
        stretch, frame, started = verdict.stretch, verdict.frame, verdict.roll
        if started and all(roll.roll_id != started.roll_id for roll in self._rolls):
            # It was resumed, or the disk was full when it started.
            self._begin(started, stretch.epoch, stretch.from_um)
        entry = Entry(
            self._cameras[stretch.camera], stretch.from_um, stretch.to_um, stretch.uninspected_reason
        )
        # One that cannot be read was uninspected for that, which the entry already says.
        with suppress(ImageError):
            if frame and frame.shape and (image := frame.load()).shape[:2] == frame.shape[:2]:
                path = self._folder / PICTURES / f"{self._new_name()}.bmp"
                content = cv2.imencode(".bmp", image)[1].tobytes()
                self._count(path, len(content))
                path.write_bytes(content)
                entry = msgspec.structs.replace(
                    entry,
                    reason=frame.doubt,
                    picture=path.name,
                    name=frame.name,
                    shape=frame.shape,
                    rows_reversed=frame.rows_reversed,
                )
        self._recent.append((stretch.epoch, entry))
        for roll in self._rolls:
            if entry.from_um < roll.to_um and (entry.to_um > roll.from_um or entry.from_um == entry.to_um):
                self._append(roll, entry)

    def _append(self, roll: _Roll, line: Head | Entry | End) -> None:
        content = msgspec.json.encode(line) + b"\n"
        self._count(roll.path, len(content))
        with roll.path.open("ab") as file:
            file.write(content)

    def _count(self, path: Path, more_bytes: int) -> None:
        """Makes room first. What was written to longest ago goes, so a tape outlasts its pictures."""
        self._sizes[path] = self._sizes.pop(path, 0) + more_bytes
        self._held_bytes += more_bytes
        while self._held_bytes > self._quota_bytes:
            in_use = {path, *(roll.path for roll in self._rolls)}
            if (oldest := next((each for each in self._sizes if each not in in_use), None)) is None:
                return
            oldest.unlink(missing_ok=True)
            self._held_bytes -= self._sizes.pop(oldest)

    def _new_name(self) -> str:
        self._last_name = max(self._last_name + 1, time.time_ns())
        return f"{self._last_name:019}"


def _size_of(verdict: Verdict) -> int:
    return math.prod(verdict.frame.shape) if verdict.frame and verdict.frame.shape else 0
