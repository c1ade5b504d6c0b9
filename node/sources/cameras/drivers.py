"""From a camera's settings to the camera. Each driver's library is loaded only by those who use it."""

from functools import partial
from importlib.util import find_spec

from node.sources.cameras.camera import Camera, Connect
from node.sources.cameras.settings import Csi, GenICam, GStreamer, LiveCamera, Rtsp, Usb, Watched
from protocol.errors import InputError


def live_camera(settings: LiveCamera, shape: tuple[int, ...] | None = None) -> Camera:
    """Nothing is opened until its reports are asked for."""
    return Camera(settings, _driver(settings), shape)


def _driver(settings: LiveCamera) -> Connect:
    match settings:
        case Usb():
            from node.sources.cameras import usb

            return partial(usb.connect, settings)
        case Rtsp():
            from node.sources.cameras import rtsp

            return partial(rtsp.connect, settings)
        case Csi() | GStreamer():
            from node.sources.cameras import gstreamer

            return partial(gstreamer.connect, settings)
        case GenICam():
            if find_spec("harvesters") is None:
                raise InputError("GenICam cameras need an extra. In the checkout, run: pip install '.[gige]'")
            from node.sources.cameras.gentl import connection

            return partial(connection.connect, settings)
        case Watched():
            from node.sources.cameras import watched

            return partial(watched.connect, settings)
