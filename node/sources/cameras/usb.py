"""A USB camera, or any other that Video4Linux knows."""

import os
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from engines.arrays import Image
from node.sources.cameras.camera import Connection
from node.sources.cameras.capture import CameraError, Capture
from node.sources.cameras.settings import Usb
from node.sources.cameras.timing import CameraClock, FrameCounter

GREY_FORMATS = ("GREY", "Y10", "Y12", "Y16")
MANUAL_EXPOSURE = 1
EXPOSURE_STEP_US = 100


def connect(camera: Usb) -> Connection:
    if not Path(camera.device).exists():
        raise CameraError(f"there is no {camera.device}. Is it plugged in?")
    if not os.access(camera.device, os.R_OK | os.W_OK):
        raise CameraError(f"this user may not open {camera.device}. Add it to the group `video`")
    device = cv2.VideoCapture(camera.device, cv2.CAP_V4L2)
    try:
        if not device.isOpened():
            raise CameraError(f"{camera.device} is in use, or is no camera")
        _configure(device, camera)
        is_grey = _format_of(device) in GREY_FORMATS
        clock, counter = CameraClock(), FrameCounter()
        while device.grab():
            stamp_s = device.get(cv2.CAP_PROP_POS_MSEC) / 1000
            at_s, number = clock.taken_at_s(stamp_s), counter.number(stamp_s)
            is_whole, pixels = device.retrieve()
            if is_whole:
                image = cast(Image, np.ascontiguousarray(pixels[:, :, 0] if is_grey else pixels))
                yield Capture(image.view, image.shape, at_s, number)
        raise CameraError(f"{camera.device} gives no frames")
    finally:
        device.release()


def _format_of(device: cv2.VideoCapture) -> str:
    return int(device.get(cv2.CAP_PROP_FOURCC)).to_bytes(4, "little").decode(errors="replace").strip()


def _configure(device: cv2.VideoCapture, camera: Usb) -> None:
    """A driver picks the nearest that it has without a word, so each setting is read back."""
    fourcc = camera.pixel_format and int.from_bytes(camera.pixel_format.upper().ljust(4).encode(), "little")
    steps = camera.exposure_us and max(1, round(camera.exposure_us / EXPOSURE_STEP_US))
    asked = [
        ("pixel_format", cv2.CAP_PROP_FOURCC, fourcc or None),
        ("width_px", cv2.CAP_PROP_FRAME_WIDTH, camera.width_px),
        ("height_px", cv2.CAP_PROP_FRAME_HEIGHT, camera.height_px),
        ("frames_per_s", cv2.CAP_PROP_FPS, camera.frames_per_s),
        ("exposure_us", cv2.CAP_PROP_AUTO_EXPOSURE, steps and MANUAL_EXPOSURE),
        ("exposure_us", cv2.CAP_PROP_EXPOSURE, steps),
        ("gain", cv2.CAP_PROP_GAIN, camera.gain),
    ]
    wanted = [(name, control, value) for name, control, value in asked if value is not None]
    for _, control, value in wanted:
        device.set(control, value)
    for name, control, value in wanted:
        if round(device.get(control)) != round(value):
            width_px, rows_px = device.get(cv2.CAP_PROP_FRAME_WIDTH), device.get(cv2.CAP_PROP_FRAME_HEIGHT)
            raise CameraError(
                f"{camera.device} does not take {name} = {getattr(camera, name)}. It offers "
                f"{_format_of(device)} at {width_px:.0f} x {rows_px:.0f} px "
                f"and {device.get(cv2.CAP_PROP_FPS):g} frames a second"
            )
