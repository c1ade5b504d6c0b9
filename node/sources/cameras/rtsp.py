"""A network camera's RTSP stream."""

from urllib.parse import quote

import av

from node.sources.cameras.camera import CONNECTING_S, Connection
from node.sources.cameras.capture import CameraError
from node.sources.cameras.decoding import decoded
from node.sources.cameras.settings import Rtsp

# Over UDP, packets are lost without a word. Probing would only hold the first frames back.
OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "1",
    "probesize": "32",
    "fpsprobesize": "0",
    "max_delay": "0",
}


def connect(camera: Rtsp) -> Connection:
    scheme, user, password, place = camera.login()
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
    timeouts_s = (CONNECTING_S, camera.timeout_s)
    try:
        with av.open(f"{scheme}://{login}{place}", options=OPTIONS, timeout=timeouts_s) as container:
            # FFmpeg knows that a frame is whole only once the next begins.
            yield from decoded(container, frames_late=1)
        return
    except av.ExitError:
        cause = f"sent nothing for {camera.timeout_s:g} s"
    except av.HTTPUnauthorizedError:
        cause = "refuses the user or the password"
    except av.HTTPNotFoundError:
        cause = "has no stream at that path"
    except av.FFmpegError as error:
        cause = f"cannot be read: {error.strerror}"
    # Raised out here, since FFmpeg's error holds the whole address.
    raise CameraError(f"{camera.host} {cause}")
