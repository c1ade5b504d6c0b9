"""From a camera's settings to its source, taken up where the last run left it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from engines.bundle import sha256
from node.line.odometer import Odometer
from node.line.position import OwnMotion, Position
from node.mount import Mount
from node.pieces.settings import PieceSettings
from node.pieces.simulated import SimulatedBelt, SimulatedPieces
from node.settings import CameraSettings, Files
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import LiveCamera
from node.sources.files import files_of, open_files
from node.sources.frame import Frame, Missed, Passing, Roll, Source, Stopping
from node.sources.live import LiveSource
from node.sources.replay import SUFFIX as TAPE_SUFFIX
from node.sources.simulated import SimulatedSource, Simulation
from protocol.calibration import Calibration
from protocol.errors import InputError
from protocol.geometry import UM_PER_MM


def calibrated(camera: CameraSettings, calibration: Calibration | None) -> CameraSettings:
    """What was measured stands in for what was typed."""
    measured = {name: getattr(calibration, name, None) for name in ("mm_per_px", "across_mm", "along_mm")}
    return msgspec.structs.replace(camera, **{name: mm for name, mm in measured.items() if mm is not None})


def mounted(camera: CameraSettings, calibration: Calibration | None = None) -> Mount:
    camera = calibrated(camera, calibration)
    across_um, along_um = (round(mm * UM_PER_MM) for mm in (camera.across_mm, camera.along_mm))
    return Mount(camera.name, camera.mm_per_px, across_um, along_um, camera.cloth_runs == "down", calibration)


def odometer_for(mounts: Sequence[Mount]) -> Odometer:
    """It starts where the first picture of the camera that is furthest upstream does."""
    return Odometer(-max(mount.along_um for mount in mounts))


def open_camera(camera: CameraSettings) -> Source:
    """On its own, as if nothing else knew where the cloth is."""
    return open_cameras([camera], OwnMotion(), odometer_for([mounted(camera)]))


def open_cameras(
    cameras: Sequence[CameraSettings],
    position: Position,
    odometer: Odometer,
    number: str = "",
    mounts: Sequence[Mount] = (),
) -> Source:
    """Only live cameras come several at a time, use the odometer, or take their roll's number from here."""
    first = cameras[0]
    if isinstance(first.source, Files):
        if first.source.path.suffix == TAPE_SUFFIX:
            raise InputError(f"{first.source.path} is a tape, which `rollsight inspect` replays.")
        return open_files(first.source.path)
    if isinstance(first.source, Simulation):
        return SimulatedSource(first.source, first.mm_per_px)
    if isinstance(first.source, SimulatedPieces):
        return SimulatedBelt(first.source)
    mounts = mounts or [mounted(camera) for camera in cameras]
    live = [
        live_camera(camera.source, mount.calibration.shape if mount.calibration else None)
        for camera, mount in zip(cameras, mounts, strict=True)
        if isinstance(camera.source, LiveCamera)
    ]
    return LiveSource(live, mounts, position, odometer, number)


def keeps_count(camera: CameraSettings) -> bool:
    source = camera.source
    return isinstance(source, Files) or (
        isinstance(source, Simulation) and source.running_since_s is not None
    )


def source_id(camera: CameraSettings, pieces: PieceSettings | None = None) -> str:
    """The same for as long as a position means the same cloth."""
    if isinstance(camera.source, LiveCamera):
        # It keeps no count, and a new exposure or password is no reason to end a roll.
        return "live pieces" if pieces else "live"
    files = files_of(camera.source.path) if isinstance(camera.source, Files) else []
    listing = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    return sha256(repr((msgspec.to_builtins((camera, pieces), enc_hook=str), listing)).encode())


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

    def _unrecorded(self, frames: Iterator[Passing]) -> Iterator[Passing]:
        skip_px = self._recorded_px
        while skip_px > 0 and (each := next(frames, None)) is not None:
            if isinstance(each, Frame):
                skip_px -= self.shape[0] - each.overlap_px
            elif isinstance(each, Missed) and (skip_px := skip_px - each.rows_px) < 0:
                yield replace(each, rows_px=-skip_px)
        yield from frames
