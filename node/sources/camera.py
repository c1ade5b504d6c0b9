"""From a camera's settings to its source, taken up where the last run left it."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from engines.bundle import sha256
from node.settings import CameraSettings, Files
from node.sources.files import files_of, open_files
from node.sources.frame import Frame, Missed, Roll, Source, Stopping
from node.sources.simulated import SimulatedSource


def open_camera(camera: CameraSettings) -> Source:
    if isinstance(camera.source, Files):
        return open_files(camera.source.path)
    return SimulatedSource(camera.source, camera.mm_per_px)


def keeps_count(camera: CameraSettings) -> bool:
    return isinstance(camera.source, Files) or camera.source.running_since_s is not None


def source_id(camera: CameraSettings) -> str:
    """The same for as long as a position means the same cloth."""
    files = files_of(camera.source.path) if isinstance(camera.source, Files) else []
    listing = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    return sha256(repr((msgspec.to_builtins(camera, enc_hook=str), listing)).encode())


class Resumed:
    """A source without the rolls that have ended, and without the recorded rows of the next."""

    def __init__(self, source: Source, rolls_ended: int, recorded_px: int) -> None:
        self._source = source
        self._rolls_ended = rolls_ended
        self._recorded_px = recorded_px
        self.shape, self.live, self.simulated = source.shape, source.live, source.simulated

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        rolls = itertools.islice(self._source.rolls(stopping), self._rolls_ended, None)
        for first in itertools.islice(rolls, 1):
            yield replace(first, frames=self._unrecorded(first.frames))
        yield from rolls

    def _unrecorded(self, frames: Iterator[Frame | Missed]) -> Iterator[Frame | Missed]:
        skip_px = self._recorded_px
        while skip_px > 0 and (each := next(frames, None)) is not None:
            skip_px -= each.rows_px if isinstance(each, Missed) else self.shape[0] - each.overlap_px
            if isinstance(each, Missed) and skip_px < 0:
                yield replace(each, rows_px=-skip_px)
        yield from frames
