"""A real RTSP server on loopback, GStreamer's, and H.264 feeds into it."""

import pickle
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from threading import Lock

import av

from engines.arrays import Image
from node.sources.cameras.settings import Rtsp

SERVER = ("/usr/bin/python3", "-I", Path(__file__).with_name("rtsp_server.py"))
USER = "viewer"


class Feed:
    def __init__(
        self, tell: Callable[..., None], shape: tuple[int, ...], frames_per_s: int, settings: Rtsp
    ) -> None:
        self.settings = settings
        self._tell = tell
        self._period_s = Fraction(1, frames_per_s)
        self._encoder = encoder = av.CodecContext.create("libx264", "w")
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "12", "g": "10"}
        encoder.height, encoder.width, encoder.pix_fmt = shape[0], shape[1], "yuv420p"
        encoder.framerate, encoder.time_base, encoder.thread_count = 1 / self._period_s, self._period_s, 1

    def send(self, image: Image, number: int) -> None:
        """The number sets its time stamp, so send in step with the clock. One left out is a lost frame."""
        picture = av.VideoFrame.from_ndarray(image, format="bgr24" if image.ndim == 3 else "gray")
        picture.pts, picture.time_base = number, self._period_s
        [packet] = self._encoder.encode(picture)
        self._tell("frame", bytes(packet), int(number * self._period_s * 10**9), packet.is_keyframe)


class RtspServer:
    """With a password, reading needs it."""

    def __init__(self, password: str = "") -> None:
        self._password = password
        self._one_at_a_time = Lock()

    def __enter__(self) -> "RtspServer":
        self.process = subprocess.Popen(SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout is not None
        self._tell(*((USER, self._password) if self._password else ()))
        if not (port := self.process.stdout.readline()):
            raise RuntimeError("The RTSP server did not start. Run `make system-packages`.")
        self.port = int(port)
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()

    def settings(self, name: str) -> Rtsp:
        url = f"rtsp://127.0.0.1:{self.port}/{name}"
        return Rtsp(url=url, user=USER if self._password else "", password=self._password)

    @contextmanager
    def publish(self, name: str, shape: tuple[int, ...], frames_per_s: int) -> Iterator[Feed]:
        tell = partial(self._tell, f"/{name}")
        tell("begin")
        try:
            yield Feed(tell, shape, frames_per_s, self.settings(name))
        finally:
            tell("end")

    def _tell(self, *message: object) -> None:
        assert self.process.stdin is not None
        with self._one_at_a_time:
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
