"""Keeps a node's calibrations in step with the hub's, and shows the hub a camera that is being calibrated."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Timer

from msgspec.structs import replace

from engines.optics.sight import advice_on, sight_of
from engines.optics.target import find_target
from engines.vision.images import ImageError
from node.calibration.store import load_calibration, save_calibration
from node.errand import errand_to
from node.mount import Mount
from node.photos import as_jpeg
from node.settings import NodeSettings
from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import Capture
from node.sources.cameras.settings import LiveCamera, exposure_us_of, is_line_scan
from protocol.calibration import Calibration, Calibrations, Look
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Wanted
from protocol.transfers import PieceTaken

log = logging.getLogger(__name__)

TICK_S = 0.25
REST_AFTER_A_FAILURE_S = 5.0
# How long a starting node waits for the hub's copy of a calibration that it lacks.
FIRST_ASKING_S = 3.0
LOOK_SIDE_PX = 1_280
STALE_AFTER_S = 5.0
# Inspection goes on meanwhile, so looking takes no more than this share of a core.
LOOKING_SHARE = 1 / 3

Stored = dict[str, Calibration | None]


class Calibrator:
    """A service. A new calibration waits for the next start, lest it move the odometer under a roll."""

    def __init__(self, settings: NodeSettings, keys: KeyPair) -> None:
        self._settings, self._keys = settings, keys
        self._names = [camera.name for camera in settings.cameras if isinstance(camera.source, LiveCamera)]
        self._stopping = Event()
        self._cameras: dict[str, tuple[Camera, Mount]] = {}
        self.speed_m_per_min = 0.0
        self._shown: dict[str, Capture] = {}
        self._failure: str | None = None
        self.wanted: Wanted | None = None
        self.alarm: str | None = None
        if None in self._stored().values():
            timer = Timer(FIRST_ASKING_S, (out_of_time := Event()).set)
            timer.start()
            with suppress(InputError):
                self._exchange(self._stored(), out_of_time)
            timer.cancel()
        self._at_start = self._stored()
        self.in_use = {name: each for name, each in self._at_start.items() if each and not each.is_blank}

    def watch(self, cameras: Sequence[Camera], mounts: Sequence[Mount]) -> None:
        self._cameras = {mount.name: (camera, mount) for camera, mount in zip(cameras, mounts, strict=True)}

    def run(self) -> None:
        agreed = None
        while self._names and not self._stopping.wait(TICK_S):
            try:
                stored, wanted = self._stored(), self.wanted
                new = [name for name in stored if _measured(stored[name]) != _measured(self._at_start[name])]
                self.alarm = (
                    f"restart the node to use the new calibration of {', '.join(new)}" if new else None
                )
                if wanted and agreed != (stored, wanted.calibration_revision):
                    self._exchange(stored, self._stopping)
                    agreed = stored, wanted.calibration_revision
                if wanted and wanted.aimed_cameras:
                    self._show(wanted)
                self._failure = None
            except InputError as error:
                if self._failure != str(error) and not self._stopping.is_set():
                    log.warning("Cannot keep calibrations in step with the hub: %s", error)
                self._failure = str(error)
                self._stopping.wait(REST_AFTER_A_FAILURE_S)

    def stop(self) -> None:
        self._stopping.set()

    def _stored(self) -> Stored:
        return {name: load_calibration(self._settings.state, name) for name in self._names}

    def _exchange(self, stored: Stored, stopping: Event) -> None:
        with errand_to(self._settings.hub, self._keys, Calibrations, stopping) as hub:
            answer = hub.ask(Calibrations(stored))
        if answer.refusal:
            raise InputError(answer.refusal)
        for name, now in self._stored().items():
            # One that was made here meanwhile is newer than the answer.
            if (newer := answer.cameras.get(name)) and newer != now == stored[name]:
                save_calibration(self._settings.state, name, newer)

    def _show(self, wanted: Wanted) -> None:
        with errand_to(self._settings.hub, self._keys, PieceTaken, self._stopping) as hub:
            for name in wanted.aimed_cameras.keys() & self._cameras.keys():
                started_s = time.thread_time()
                if look := self._look_through(*self._cameras[name]):
                    hub.ask(look)
                self._stopping.wait((time.thread_time() - started_s) * (1 / LOOKING_SHARE - 1))

    def _look_through(self, camera: Camera, mount: Mount) -> Look | None:
        capture = camera.latest
        if capture is None or capture.rows_lost or capture is self._shown.get(mount.name):
            return None
        self._shown[mount.name] = capture
        if time.monotonic() - capture.at_s > STALE_AFTER_S:
            return None
        try:
            image = capture.load()
        except ImageError:
            return None
        sight = sight_of(image)
        advice = advice_on(sight, mount.mm_per_px, self.speed_m_per_min, exposure_us_of(camera.settings))
        return Look(
            mount.name,
            image.shape,
            as_jpeg(image, LOOK_SIDE_PX),
            sight,
            tuple(advice),
            find_target(image),
            mount.rows_reversed,
            is_line_scan(camera.settings),
        )


def _measured(calibration: Calibration | None) -> Calibration | None:
    return None if calibration is None or calibration.is_blank else replace(calibration, revision=0)
