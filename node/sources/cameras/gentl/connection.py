"""The parent's end: captures from the child that reads the camera."""

import io
import sys
import time
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

import node
from node.sources.cameras.camera import GRACE_S, Connection
from node.sources.cameras.capture import CameraError, Capture, Quiet
from node.sources.cameras.child import Child
from node.sources.cameras.gentl.messages import Arrived, Failed, read
from node.sources.cameras.settings import GenICam


def connect(camera: GenICam) -> Connection:
    settings = msgspec.json.encode(camera, enc_hook=lambda path: str(path.absolute())).decode()
    command = [sys.executable, "-m", f"{__package__}.stream", settings]
    with Child(lambda descriptor: [*command, str(descriptor)], Path(node.__file__).parents[1]) as child:
        pipe = io.BufferedReader(child)
        while message := read(pipe):
            if isinstance(message, Failed):
                raise CameraError(message.reason)
            child.patience_s = camera.timeout_s + GRACE_S
            if isinstance(message, Arrived):
                yield _capture(message)
            else:
                yield Quiet(time.monotonic()) if camera.trigger == "off" else None
        raise CameraError(f"its driver {child.cause_of_silence(line=-1)}")


def _capture(frame: Arrived) -> Capture:
    shape = frame.pixel_format.shape(frame.rows_px, frame.width_px)
    if not frame.rows_had:
        return Capture.spoilt(shape, frame.at_s, frame.number)
    raw = np.frombuffer(frame.content, np.uint8)
    load = partial(frame.pixel_format.image, raw, frame.rows_px, frame.width_px)
    return Capture(load, shape, frame.at_s, frame.number, rows_lost=frame.rows_px - frame.rows_had)
