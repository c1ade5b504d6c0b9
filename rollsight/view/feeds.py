"""Where the view's pictures come from. A feed keeps only its newest, so a slow judge never falls behind."""

import math
import time
import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from engines.arrays import Image
from engines.vision.images import ImageError, read_image
from node.sources.cameras.address import camera_at
from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import Capture, Lost
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import Watched
from node.sources.files import files_of, is_video
from node.sources.frame import printable

# A verdict on a moving picture is withdrawn once its frame is this old, or once no new one has come for this.
MOST_AGE_S, MOST_SILENCE_S = 10.0, 2.0
# A stalled driver may go round its few buffers, rather than repeat the last.
REMEMBERED_FRAMES = 8
FROZEN = "frozen picture: the camera repeats its frames"


@dataclass(frozen=True, eq=False)
class Shot:
    name: str
    image: Image
    # On `time.monotonic()`.
    at_s: float


class Feed(ABC):
    """`run` fills it from one thread, and any other may read it."""

    most_age_s = MOST_AGE_S
    can_step = False

    def __init__(self) -> None:
        # The newest picture, or why there is none.
        self.newest: Shot | str = "waiting for the first picture"
        self._broken_at_s = -math.inf

    @abstractmethod
    def run(self, stopping: Event) -> None: ...

    def step(self, by: int) -> None:  # noqa: B027
        """To another picture, where the user chooses among them."""

    def objection_to(self, shot: Shot) -> str | None:
        """Why a verdict on this picture no longer says anything of what is there now."""
        if isinstance(newest := self.newest, str):
            return newest
        if shot.at_s <= self._broken_at_s:
            return "judging the new picture"
        if time.monotonic() - shot.at_s > self.most_age_s:
            return f"no picture {'has come' if shot is newest else 'was judged'} in {self.most_age_s:g} s"
        return None

    def _show(self, name: str, image: Image) -> None:
        self.newest = Shot(printable(name), image, time.monotonic())

    def _break(self, reason: str) -> None:
        self._broken_at_s, self.newest = time.monotonic(), printable(reason)


class Stills(Feed):
    """One image, or a folder's, each for as long as the user likes."""

    most_age_s = math.inf

    def __init__(self, files: Sequence[Path]) -> None:
        super().__init__()
        self._files, self._wanted = files, 0
        self.can_step = len(files) > 1
        if not self.can_step:
            self._show(files[0].name, read_image(files[0]))

    def step(self, by: int) -> None:
        self._wanted = (self._wanted + by) % len(self._files)

    def run(self, stopping: Event) -> None:
        shown = None
        while self.can_step and not stopping.wait(0.05):
            if shown != (shown := self._wanted):
                file = self._files[shown]
                self._break(f"reading {file.name}")
                try:
                    self._show(f"{file.name}, {shown + 1} of {len(self._files)}", read_image(file))
                except ImageError as error:
                    self._break(str(error))


class Film(Feed):
    """A video at its own pace, again and again."""

    def __init__(self, path: Path) -> None:
        # PyAV takes a while to load.
        from node.sources.video import pictures_of

        super().__init__()
        self._pictures = partial(pictures_of, path)
        with closing(self._pictures()) as pictures:
            next(pictures)

    def run(self, stopping: Event) -> None:
        while not stopping.is_set():
            began_s = time.monotonic()
            try:
                with closing(self._pictures()) as pictures:
                    for name, image, until_s in pictures:
                        self._show(name, image)
                        if stopping.wait(began_s + until_s - time.monotonic()):
                            return
            except ImageError as error:
                self._break(str(error))
                stopping.wait(MOST_SILENCE_S)


class LiveFeed(Feed):
    def __init__(self, camera: Camera) -> None:
        super().__init__()
        self._camera = camera
        # Other software saves a picture only when it has one, and may save the same one again.
        is_folder = isinstance(camera.settings, Watched)
        self._most_silence_s = math.inf if is_folder else MOST_SILENCE_S
        self._checksums = deque[int](maxlen=0 if is_folder else REMEMBERED_FRAMES)
        self._last_capture_s = -math.inf

    def run(self, stopping: Event) -> None:
        with closing(self._camera.reports(stopping)) as reports:
            for report in reports:
                if isinstance(report, Lost):
                    self._break(report.reason)
                elif isinstance(report, Capture):
                    self._take(report)
                self._check_silence()

    def _take(self, capture: Capture) -> None:
        self._last_capture_s = time.monotonic()
        # No position depends on it here, so the next frame may be of any size.
        self._camera.shape = None
        if capture.rows_lost:
            self._break("the camera's frame arrived incomplete")
            return
        try:
            image = capture.load()
        except ImageError as error:
            self._break(str(error))
            return
        # No real sensor gives the same pixels twice, however still the leather lies.
        if (checksum := zlib.crc32(np.ascontiguousarray(image).data)) not in self._checksums:
            self._checksums.append(checksum)
            self._show(capture.name or f"frame {capture.number}", image)

    def _check_silence(self) -> None:
        now_s, newest = time.monotonic(), self.newest
        if isinstance(newest, Shot) and now_s - newest.at_s > self._most_silence_s:
            is_frozen = now_s - self._last_capture_s < self._most_silence_s / 2
            self._break(
                FROZEN if is_frozen else f"the camera has sent nothing for {self._most_silence_s:g} s"
            )


def open_feed(source: str) -> Feed:
    path = Path(source)
    is_webcam = source.isdecimal() and not path.exists()
    if camera := camera_at(f"/dev/video{source}" if is_webcam else source):
        return LiveFeed(live_camera(camera))
    return Film(path) if is_video(path) else Stills(files_of(path))
