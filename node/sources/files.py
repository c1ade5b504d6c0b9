"""From the paths that a user gives to a source, or to a sample of frames."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

from engines.arrays import Image
from engines.vision.images import SUFFIXES, ImageError, is_image_name, list_images, read_image
from node.sources.folder import FolderSource, spread
from node.sources.frame import Frame, Source
from node.sources.replay import SUFFIX as TAPE_SUFFIX
from node.sources.replay import Replay
from protocol.errors import InputError

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv"})


def open_files(path: Path) -> Source:
    """A folder of images, one image, a video or a node's tape."""
    if path.suffix == TAPE_SUFFIX:
        return Replay(path)
    if is_video(path):
        # PyAV takes a while to load, so only those who need it pay.
        from node.sources.video import VideoSource

        return VideoSource(path)
    return FolderSource(path.resolve().name, _image_files(path))


def files_of(path: Path) -> list[Path]:
    """All that `open_files` would read."""
    return [path] if is_video(path) else _image_files(path)


def sample_frames(paths: Sequence[Path], most_pixels: int) -> list[tuple[str, Image]]:
    """An even spread of named frames, in order, up to about `most_pixels`. Unreadable files are logged."""
    videos = [path for path in paths if is_video(path)]
    files = [file for path in paths if path not in videos for file in _image_files(path)]
    share_px = most_pixels // (len(videos) + bool(files))
    errors: list[ImageError] = []
    sample = list(_sample_files(files, share_px, errors))
    for video in videos:
        sample += _sample_video(video, share_px, errors)
    if not sample:
        raise InputError(f"No image can be read. {errors[0]}")
    for error in errors:
        log.warning("Left out of the sample: %s", error)
    return sample


def first_frames(source: Source, most_pixels: int) -> list[tuple[str, Image]]:
    """For a source that cannot be sampled ahead: its first camera's first frames, each of new cloth."""
    sample, new_px = list[tuple[str, Image]](), 0
    for roll in source.rolls(Event()):
        for frame in roll.frames:
            if isinstance(frame, Frame) and frame.shape and not (frame.camera or frame.doubt):
                new_px += frame.shape[0] - frame.overlap_px
                if new_px >= frame.shape[0]:
                    with suppress(ImageError):
                        sample.append((frame.name, frame.load()))
                    new_px = 0
                if len(sample) * frame.shape[0] * frame.shape[1] >= most_pixels:
                    return sample
    return sample


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


def _image_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        if not (files := list_images(path)):
            raise InputError(f"The folder {path} itself holds no PNG, JPEG, TIFF or BMP images.")
        return files
    if not is_image_name(path):
        known = " ".join(sorted(SUFFIXES) + sorted(VIDEO_SUFFIXES))
        raise InputError(f"{path} is not named like an image or a video ({known}).")
    return [path]


def _pixels(image: Image) -> int:
    return int(image.shape[0] * image.shape[1])


def _sample_files(files: list[Path], room_px: int, errors: list[ImageError]) -> Iterator[tuple[str, Image]]:
    images = {}
    for index in spread(len(files)):
        try:
            images[index] = read_image(files[index])
        except ImageError as error:
            errors.append(error)
            continue
        room_px -= _pixels(images[index])
        if room_px < _pixels(images[index]):
            break
    return ((files[index].name, images[index]) for index in sorted(images))


def _sample_video(path: Path, room_px: int, errors: list[ImageError]) -> list[tuple[str, Image]]:
    """Its length is not known ahead, so every other frame is dropped whenever the sample is too large."""
    from node.sources.video import VideoSource

    sample: list[tuple[str, Image]] = []
    every = 1
    try:
        for index, frame in enumerate(VideoSource(path).frames(Event())):
            if index % every == 0:
                sample.append((frame.name, frame.load()))
            if len(sample) > 1 and len(sample) * _pixels(sample[0][1]) > room_px:
                sample, every = sample[::2], every * 2
    except ImageError as error:
        errors.append(error)
    return sample
