"""A camera as it is named on the command line."""

import os
import re
from pathlib import Path

from node.sources.cameras.settings import Csi, GenICam, GStreamer, LiveCamera, Rtsp, Usb, Watched
from protocol.errors import InputError

# Other users of a machine can read a command line.
PASSWORD_VARIABLE = "ROLLSIGHT_CAMERA_PASSWORD"


def camera_at(text: str) -> LiveCamera | None:
    """None if it names no camera, and so is a file or a folder."""
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return Usb(device=text)
    kind, colon, rest = text.partition(":")
    match kind.lower() + colon:
        case "rtsp:" | "rtsps:":
            try:
                return Rtsp(url=text, password=os.environ.get(PASSWORD_VARIABLE, ""))
            except ValueError as error:
                raise InputError(f"{error}.") from error
        case "csi:":
            if not re.fullmatch("[0-9]{0,2}", rest):
                raise InputError("Write a CSI camera as csi:0, with its sensor's number.")
            return Csi(sensor=int(rest or 0))
        case "gstreamer:":
            return GStreamer(pipeline=rest)
        case "genicam:":
            return GenICam(serial=rest or None)
        case "watch:":
            return Watched(path=Path(rest).expanduser())
    if re.match(r"\w+://", text):
        # Said here, since whoever finds no such file would quote it, password and all.
        raise InputError(f"A camera's address starts with rtsp:// or rtsps://, not {kind}://.")
    return None
