"""Captures from a stream that FFmpeg can decode."""

from collections.abc import Iterator
from functools import partial

import av
import numpy as np
from av.container import InputContainer

from engines.arrays import Image
from node.sources.cameras.capture import CameraError, Capture
from node.sources.cameras.timing import CameraClock, FrameCounter


def decoded(container: InputContainer, frames_late: int = 0) -> Iterator[Capture]:
    if not container.streams.video:
        raise CameraError("its stream holds no video")
    clock, counter = CameraClock(), FrameCounter()
    # Until a key frame, the decoder paints what it lacks with grey or with older cloth.
    has_begun = is_damaged = False
    for packet in container.demux(container.streams.video[0]):
        try:
            pictures = packet.decode()
        except av.InvalidDataError:
            is_damaged = True
            continue
        for picture in pictures:
            has_begun |= picture.key_frame
            is_damaged = picture.is_corrupt or packet.is_corrupt or (is_damaged and not picture.key_frame)
            if not has_begun:
                continue
            is_grey = picture.format.name.startswith("gray")
            shape = (picture.height, picture.width) if is_grey else (picture.height, picture.width, 3)
            at_s, number = clock.taken_at_s(picture.time), counter.number(picture.time)
            at_s -= frames_late * counter.period_s
            if is_damaged:
                yield Capture.spoilt(shape, at_s, number)
            else:
                yield Capture(partial(_pixels, picture, "gray" if is_grey else "bgr24"), shape, at_s, number)


def _pixels(picture: av.VideoFrame, layout: str) -> Image:
    # A converter of its own, since several threads may load one capture.
    converted = av.video.reformatter.VideoReformatter().reformat(picture, format=layout)
    return np.ascontiguousarray(converted.to_ndarray(), np.uint8)
