"""A few frames of each article that a node has run, on which a new engine is tried before it judges cloth."""

import hashlib
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

import cv2
import msgspec
import numpy as np

from engines.arrays import Image
from node.tap import FreshCloth, Glimpse, Tap
from protocol.recipe import Dye

log = logging.getLogger(__name__)

FRAMES_PER_ARTICLE = 16
# Seldom, to spare an SD card.
REPLACE_ONE_EVERY_S = 1_800.0
QUOTA_BYTES = 300_000_000
TICK_S = 0.25


class _Stored(msgspec.Struct):
    png: bytes
    dye: Dye | None


class StoredFrames:
    """The node writes them, and a trial in another process reads them."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "frames"
        self._shape = self._folder / "shape.json"

    def of(self, article: str) -> Iterator[tuple[Image, Dye | None]]:
        for path in sorted(self._folder_of(article).glob("*.frame")):
            # A power cut may leave one empty.
            with suppress(msgspec.DecodeError, FileNotFoundError):
                stored = msgspec.msgpack.decode(path.read_bytes(), type=_Stored)
                image = cv2.imdecode(np.frombuffer(stored.png, np.uint8), cv2.IMREAD_UNCHANGED)
                if image is not None:
                    yield np.asarray(image, np.uint8), stored.dye

    def camera_shape(self) -> tuple[int, ...] | None:
        try:
            return msgspec.json.decode(self._shape.read_bytes(), type=tuple[int, ...])
        except (OSError, msgspec.DecodeError):
            return None

    def refresh(self, article: str, longest_wait_s: float) -> bool:
        """Asks the running node to replace them all, and says whether it did."""
        request = self.request_for(article)
        request.parent.mkdir(parents=True, exist_ok=True)
        request.touch()
        give_up_at_s = time.monotonic() + longest_wait_s
        while (is_waiting := request.exists()) and time.monotonic() < give_up_at_s:
            time.sleep(TICK_S)
        request.unlink(missing_ok=True)
        return not is_waiting

    def request_for(self, article: str) -> Path:
        return self._folder_of(article) / "wanted"

    def path_of(self, article: str, slot: int) -> Path:
        return self._folder_of(article) / f"{slot:02}.frame"

    def note_camera(self, shape: tuple[int, ...]) -> None:
        """Frames of another size came from another camera, and go."""
        if self.camera_shape() != shape:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._shape.write_bytes(msgspec.json.encode(shape))

    def store(self, article: str, slot: int, image: Image, dye: Dye | None) -> None:
        path = self.path_of(article, slot)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(msgspec.msgpack.encode(_Stored(cv2.imencode(".png", image)[1].tobytes(), dye)))
        partial.replace(path)
        self._keep_to_quota(path.parent)

    def _keep_to_quota(self, in_use: Path) -> None:
        folders = sorted(filter(Path.is_dir, self._folder.iterdir()), key=lambda each: -each.stat().st_mtime)
        total_bytes = 0
        for folder in folders:
            total_bytes += sum(path.stat().st_size for path in folder.glob("*.frame"))
            if total_bytes > QUOTA_BYTES and folder != in_use:
                shutil.rmtree(folder)

    def _folder_of(self, article: str) -> Path:
        return self._folder / hashlib.sha256(article.encode()).hexdigest()[:16]


class FrameKeeper:
    """A service."""

    def __init__(self, state: Path, tap: Tap, shape: tuple[int, ...] | None) -> None:
        """A live camera's shape is None, until its first frame shows it. Pieces have no one shape: `()`."""
        self._frames = StoredFrames(state)
        self._tap = tap
        self._shape = shape
        self._stopping = Event()
        self._slot = 0
        self._stored_at_s = time.monotonic()
        self._stored_on_request = 0

    def run(self) -> None:
        shape = self._shape
        while shape is None:
            if self._stopping.wait(TICK_S):
                return
            shape = self._tap.latest.image.shape if self._tap.latest else None
        cloth, rest_s = FreshCloth(self._tap), 0.0
        while not self._stopping.wait(rest_s):
            try:
                if rest_s != TICK_S:
                    self._frames.note_camera(shape)
                rest_s = TICK_S
                if self._is_due(self._tap.latest) and (glimpse := cloth.next(TICK_S)):
                    self._store(glimpse)
            except OSError as error:
                log.warning("Cannot store frames for trying new engines: %s", error.strerror)
                rest_s = REPLACE_ONE_EVERY_S

    def stop(self) -> None:
        self._stopping.set()

    def _is_due(self, latest: Glimpse | None) -> bool:
        if latest is None or not latest.setup.can_inspect:
            return False
        article = latest.setup.recipe.article
        return (
            self._frames.request_for(article).exists()
            or not self._frames.path_of(article, self._slot).exists()
            or time.monotonic() - self._stored_at_s > REPLACE_ONE_EVERY_S
        )

    def _store(self, glimpse: Glimpse) -> None:
        article = glimpse.setup.recipe.article
        self._frames.store(article, self._slot, glimpse.image, glimpse.setup.dye)
        # Whole hides would not all fit.
        slots = min(FRAMES_PER_ARTICLE, max(1, QUOTA_BYTES // glimpse.image.nbytes))
        self._slot, self._stored_at_s = (self._slot + 1) % slots, time.monotonic()
        request = self._frames.request_for(article)
        self._stored_on_request = self._stored_on_request + 1 if request.exists() else 0
        if self._stored_on_request >= slots:
            request.unlink(missing_ok=True)
            self._stored_on_request = 0
