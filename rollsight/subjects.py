"""What `rollsight inspect` is pointed at: files, a node's tape or a camera."""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engines.arrays import Image
from node.line.odometer import Odometer
from node.line.position import EndToEnd, OwnMotion, Position, SetSpeed
from node.mount import Mount
from node.sources.cameras.address import camera_at
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import LiveCamera, Watched
from node.sources.files import first_frames, open_files, sample_frames
from node.sources.frame import Roll, Source, Stopping
from node.sources.live import LiveSource
from node.sources.replay import Replay
from protocol.errors import InputError
from protocol.geometry import UM_PER_M
from rollsight.self_taught import SAMPLE_PIXELS
from rollsight.signals import stop_on_signals

# Cloth goes by uninspected while it is learned from, so less is taken than from files.
LIVE_SAMPLE_PIXELS = SAMPLE_PIXELS // 4


class _Files:
    def __init__(self, path: Path, mm_per_px: float | None) -> None:
        self._path = path
        self.source = open_files(path)
        if isinstance(self.source, Replay):
            taped = self.source.head.mounts[0].mm_per_px
            if mm_per_px not in (None, taped):
                raise InputError(f"The tape was made at {taped:g} mm a pixel. Leave out --mm-per-px.")
            mm_per_px = taped
        self.mm_per_px = _given(mm_per_px)

    def sample(self) -> list[tuple[str, Image]]:
        if isinstance(self.source, Replay):
            return first_frames(self.source, SAMPLE_PIXELS)
        return sample_frames([self._path], SAMPLE_PIXELS)

    def check_was_seen(self) -> None:
        """Files that cannot be read are refused when they are opened."""


class _Camera:
    """It is its own source. The roll ends after so many metres or at Ctrl-C, and then has its verdict."""

    live = True
    simulated = False

    def __init__(self, settings: LiveCamera, mount: Mount, position: Position, most_um: float) -> None:
        self._camera, self._mount, self._position, self._most_um = (
            live_camera(settings),
            mount,
            position,
            most_um,
        )
        self._trouble: str | None = None
        self._interrupted = stop_on_signals()
        self.source: Source = self
        self.mm_per_px = mount.mm_per_px
        self.shape: tuple[int, ...] = (0, 0)

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        odometer = Odometer()
        source = LiveSource([self._camera], [self._mount], self._position, odometer)

        def has_ended() -> bool:
            self.shape, self._trouble = self._camera.shape or self.shape, source.trouble
            is_unreachable = self._camera.shape is None and self._trouble is not None
            return self._interrupted.is_set() or is_unreachable or odometer.now_um >= self._most_um

        source.has_ended = has_ended
        print("Watching the camera. Ctrl-C ends the roll.", file=sys.stderr)
        return (replace(roll, number="camera") for roll in source.rolls(stopping))

    def sample(self) -> list[tuple[str, Image]]:
        sample = first_frames(self, LIVE_SAMPLE_PIXELS)
        self.check_was_seen()
        return sample

    def check_was_seen(self) -> None:
        if self._camera.shape is None:
            raise InputError(f"The camera gave no frame{f': {self._trouble}' if self._trouble else ''}.")


Subject = _Files | _Camera


def open_subject(
    text: str, mm_per_px: float | None, m_per_min: float | None, metres: float | None, *, runs_down: bool
) -> Subject:
    if (camera := camera_at(text)) is None:
        if m_per_min or metres or runs_down:
            raise InputError("--m-per-min, --metres and --runs-down are for a live camera.")
        return _Files(Path(text), mm_per_px)
    mount = Mount("camera", _given(mm_per_px), rows_reversed=runs_down)
    return _Camera(camera, mount, position_for(camera, m_per_min), (metres or math.inf) * UM_PER_M)


def position_for(camera: LiveCamera, m_per_min: float | None) -> Position:
    # A watched folder's images lie end to end, as any folder's do.
    unless_set = EndToEnd() if isinstance(camera, Watched) else OwnMotion()
    return SetSpeed(m_per_min=m_per_min) if m_per_min else unless_set


def _given(mm_per_px: float | None) -> float:
    if mm_per_px is None:
        raise InputError("Give --mm-per-px, the size of a pixel on the cloth.")
    return mm_per_px
