"""A folder into which other software saves images. It is polled, since a network share tells of no change."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from engines.vision.images import ImageError, list_images, read_image
from node.sources.cameras.camera import Connection
from node.sources.cameras.capture import Capture
from node.sources.cameras.settings import Watched

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.05
# However many files the folder holds, listing them takes no more than this share of the time.
LISTING_SHARE = 0.2

# A file's size and time, which change when a name is used again.
_Version = tuple[int, int]


@dataclass(frozen=True)
class _Arrival:
    version: _Version
    first_seen_s: float
    changed_s: float


def connect(camera: Watched) -> Connection:
    """What the folder already holds is older cloth, and is left alone. No file is ever changed."""
    done = _versions(camera.path)
    arriving: dict[Path, _Arrival] = {}
    number, shape = 0, None
    while True:
        yield None
        started_s = time.monotonic()
        present = _versions(camera.path)
        now_s = time.monotonic()
        done = {path: version for path, version in done.items() if present.get(path) == version}
        arriving = {
            path: _noted(arriving.get(path), version, now_s)
            for path, version in present.items()
            if path not in done
        }
        # In the order of arrival, and of their names where they came together.
        for path, arrival in sorted(arriving.items(), key=lambda each: each[1].first_seen_s):
            if arrival.changed_s == now_s:
                break
            try:
                image = read_image(path, camera.bits)
                load, shape = image.view, image.shape
                yield Capture(load, shape, arrival.first_seen_s, number, name=path.name)
            except ImageError as error:
                if now_s - arrival.changed_s < camera.timeout_s:
                    break  # It may still be being written, and later files wait their turn.
                log.warning("%s", error)
                if shape:
                    yield Capture(partial(_fail, error), shape, arrival.first_seen_s, number, name=path.name)
            done[path], number = arrival.version, number + 1
        time.sleep(max(LOOK_EVERY_S, (now_s - started_s) / LISTING_SHARE))


def _versions(folder: Path) -> dict[Path, _Version]:
    versions = {}
    for path in list_images(folder):
        with suppress(FileNotFoundError):
            versions[path] = ((status := path.stat()).st_size, status.st_mtime_ns)
    return versions


def _noted(earlier: _Arrival | None, version: _Version, now_s: float) -> _Arrival:
    if earlier and earlier.version == version:
        return earlier
    return _Arrival(version, earlier.first_seen_s if earlier else now_s, now_s)


def _fail(error: ImageError) -> NoReturn:
    raise error
