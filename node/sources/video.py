"""A video file of moving cloth, as one roll."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, NoReturn, cast

import av
import numpy as np

from engines.arrays import Image
from engines.vision.images import ImageError
from node.sources.frame import Frame, Roll, Stopping
from node.sources.tracking import Tracker

# Sound may outlast the pictures by a little.
LENGTH_TOLERANCE_S = 0.5


class Still(NamedTuple):
    name: str
    image: Image
    # When the next one is due, from the video's start.
    until_s: float


class VideoSource:
    live = False
    simulated = False

    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(pictures_of(self._path)) as pictures:
            self.shape: tuple[int, ...] = next(pictures).image.shape

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        yield Roll(self._path.stem, self.frames(stopping), "motion")

    def frames(self, stopping: Stopping) -> Iterator[Frame]:
        pictures = pictures_of(self._path)
        first = next(pictures)
        tracker = Tracker(first.name, first.image)
        try:
            for name, image, _ in pictures:
                yield from tracker.follow(name, image)
                if stopping.is_set():
                    return
        except ImageError as error:
            yield from tracker.finish()
            yield _unreadable(self._path.name, error)
        else:
            yield from tracker.finish()


def pictures_of(path: Path) -> Generator[Still, None, None]:
    """Yields at least one, or raises."""
    count, reached_s = 0, 0.0
    try:
        with av.open(str(path.absolute())) as container:
            if not container.streams.video:
                raise ImageError(f"{path} holds no video.")
            stream = container.streams.video[0]
            period_s = 1 / float(stream.average_rate or 25)
            stated_s = max(stream.frames * period_s, (container.duration or 0) / av.time_base)
            for count, picture in enumerate(container.decode(stream), 1):
                if picture.is_corrupt:
                    raise ImageError(f"{path} is damaged at frame {count}.")
                reached_s = max(count * period_s, (picture.time or 0) + period_s)
                yield Still(f"{path.name}#{count - 1}", _upright(picture), reached_s)
    except av.FFmpegError as error:
        raise ImageError(f"{path} cannot be read after {count} frames: {error.strerror}.") from error
    if count == 0 or reached_s < stated_s - LENGTH_TOLERANCE_S:
        raise ImageError(f"{path} is cut off after {reached_s:.1f} s of {stated_s:.1f} s.")


def _upright(picture: av.VideoFrame) -> Image:
    pixels = picture.to_ndarray(format="gray" if picture.format.name.startswith("gray") else "bgr24")
    return cast(Image, np.ascontiguousarray(np.rot90(pixels, round(picture.rotation / 90))))


def _unreadable(name: str, error: ImageError) -> Frame:
    def load() -> NoReturn:
        raise error

    return Frame(name, load)
