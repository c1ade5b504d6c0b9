"""From a camera's settings to the camera. Each driver's library is loaded only by those who use it."""

from node.sources.cameras.camera import Camera, Connect
from node.sources.cameras.settings import LiveCamera
from protocol.errors import InputError


def live_camera(settings: LiveCamera, shape: tuple[int, ...] | None = None) -> Camera:
    """Nothing is opened until its reports are asked for."""
    return Camera(settings, _driver(settings), shape)


def _driver(settings: LiveCamera) -> Connect:
    raise InputError(f"There is no driver for {type(settings).__name__} cameras.")
