"""Calibrating at the terminal: where the pictures come from, and where the result goes."""

import itertools
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import cv2
from msgspec.structs import replace

from engines.arrays import Image
from engines.optics.sight import advice_on, sight_of
from engines.optics.target import find_target
from engines.vision.images import read_image
from node.calibration.store import load_calibration, save_calibration
from node.settings import CameraSettings, NodeSettings
from node.sources.cameras.address import camera_at
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import LiveCamera, exposure_us_of, is_line_scan
from node.sources.cameras.stills import stills
from node.sources.files import files_of
from protocol.calibration import Calibration, TargetView, blank_unless_for
from protocol.config import load_config
from protocol.errors import InputError

PATIENCE_S = 30.0
LOOK_EVERY_S = 0.3
NOT_FOUND = "The target is not in {}, or is too soft. Its squares should be 40 px wide or more."


class Sitting:
    """One command's work on one camera. With no node's settings, results are only printed."""

    def __init__(self, sources: Sequence[str] | None, config: Path | None, name: str | None) -> None:
        self._node = load_config(config, NodeSettings) if config else None
        self.camera = _chosen(self._node, name) if self._node else None
        own = self.camera.source if self.camera and isinstance(self.camera.source, LiveCamera) else None
        addressed = [camera for camera in map(camera_at, sources or ()) if camera]
        if addressed and (own or len(sources or ()) > 1):
            raise InputError("Give a camera's address alone, with no other source and no --config.")
        if not (sources or own):
            raise InputError("Give image files, a camera's address, or --config with a node's settings.")
        self._live = addressed[0] if addressed else own
        self.files = (
            [] if addressed else [file for source in sources or () for file in files_of(Path(source))]
        )
        self.rows_reversed = self.camera is not None and self.camera.cloth_runs == "down"
        self.line_scan = self._live is not None and is_line_scan(self._live)
        self.exposure_us = exposure_us_of(self._live) if self._live else None

    @property
    def stored(self) -> Calibration | None:
        return load_calibration(self._node.state, self.camera.name) if self._node and self.camera else None

    def calibration_for(self, shape: tuple[int, ...]) -> Calibration:
        if (stored := self.stored) and stored.shape != shape and not stored.is_blank:
            if self.files:
                raise InputError(f"These pictures' shape is {shape}, where the camera's is {stored.shape}.")
            print("The camera's frames have changed size, so all else must be measured again.")
        return blank_unless_for(shape, stored)

    def pictures(self) -> Generator[Image, None, None]:
        if self.files or self._live is None:
            yield from map(read_image, self.files)
        else:
            yield from stills(live_camera(self._live), PATIENCE_S)

    def one_picture(self) -> Image:
        if len(self.files) > 1:
            raise InputError(f"Give one picture, not {len(self.files)}.")
        with closing(self.pictures()) as pictures:
            return next(pictures)

    def keep(self, calibration: Calibration, notes: Sequence[str]) -> None:
        print(*notes, sep="\n")
        if self._node and self.camera:
            save_calibration(self._node.state, self.camera.name, replace(calibration, revision=0))
            print("Saved. The node takes it up when it next starts, and copies it to the hub.")


def _chosen(node: NodeSettings, name: str | None) -> CameraSettings:
    live = [camera for camera in node.cameras if isinstance(camera.source, LiveCamera)]
    if not live:
        raise InputError("This node has no live camera. Files and simulated lines are not calibrated.")
    if len(chosen := [camera for camera in live if name in (None, camera.name)]) != 1:
        raise InputError(f"Choose a camera with --camera: {', '.join(camera.name for camera in live)}.")
    return chosen[0]


def views_of_the_target(sitting: Sitting, count: int) -> tuple[tuple[int, ...], list[TargetView]]:
    """One from each file, or `count` from the camera. Gives the frames' shape too."""
    shapes, views = set(), []
    with closing(sitting.pictures()) as pictures:
        for index in range(len(sitting.files) or count):
            if index and not sitting.files:
                print(f"Move the target for view {index + 1}, and press Enter.", file=sys.stderr)
                if not sys.stdin.readline():
                    raise InputError("Several views need somebody at the keyboard. Give image files instead.")
            # Under a line-scan camera, the target is in some frames only.
            give_up_at_s = time.monotonic() + (0 if sitting.files else PATIENCE_S)
            while (view := find_target(image := next(pictures))) is None:
                if time.monotonic() >= give_up_at_s:
                    raise InputError(
                        NOT_FOUND.format(sitting.files[index] if sitting.files else "the picture")
                    )
            print(f"View {index + 1}: {len(view.seen)} corners.", file=sys.stderr)
            shapes.add(image.shape)
            views.append(view)
    if len(shapes) > 1:
        raise InputError("The pictures are not all of one size.")
    return shapes.pop(), views


def help_to_aim(
    sitting: Sitting, speed_m_per_min: float, mm_per_px: float | None, frames: int | None, save: Path | None
) -> None:
    stored, camera = sitting.stored, sitting.camera
    mm_per_px = mm_per_px or (stored and stored.mm_per_px) or (camera.mm_per_px if camera else None)
    if speed_m_per_min and not mm_per_px:
        raise InputError("Advice on motion blur needs --mm-per-px, or --config.")
    best, said = 1e-9, list[str]()
    with suppress(KeyboardInterrupt), closing(sitting.pictures()) as pictures:
        for image in itertools.islice(pictures, frames):
            sight = sight_of(image)
            best = max(best, sum(sight.focus))
            focus = " ".join(f"{each:5.2f}" for each in sight.focus)
            print(
                f"Focus {focus}, {sum(sight.focus) / best:4.0%} of the best. "
                f"Level {sight.level:3.0f}, clipped {sight.clipped_share:5.1%}. "
                f"Detail along {sight.along_share:.2f} of across.",
                flush=True,
            )
            if said != (said := advice_on(sight, mm_per_px or 0, speed_m_per_min, sitting.exposure_us)):
                print(*said or ["Nothing to change."], sep="\n")
            if save:
                _save(image, save)
            time.sleep(0 if sitting.files else LOOK_EVERY_S)


def _save(image: Image, path: Path) -> None:
    try:
        path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
