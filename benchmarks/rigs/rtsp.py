"""A real RTSP server on loopback, MediaMTX, and H.264 feeds into it."""

import base64
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av

from engines.arrays import Image
from node.sources.cameras.settings import Rtsp

STARTING_S = 30.0
USER = "viewer"


def mediamtx() -> str:
    """`make test` puts it in the virtual environment."""
    places = os.pathsep.join([str(Path(sys.prefix) / "mediamtx" / "bin"), os.environ.get("PATH", "")])
    if (program := shutil.which("mediamtx", path=places)) is None:
        raise FileNotFoundError("There is no mediamtx. Run `make mediamtx`.")
    return program


class Feed:
    def __init__(self, url: str, shape: tuple[int, ...], frames_per_s: int, settings: Rtsp) -> None:
        self.settings = settings
        self._container = av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}, timeout=STARTING_S)
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "12", "g": "10", "threads": "1"}
        self._stream = self._container.add_stream("libx264", frames_per_s, options)
        assert isinstance(self._stream, av.VideoStream)
        encoder = self._stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = shape[0], shape[1], "yuv420p"
        self._period_s = Fraction(1, frames_per_s)
        self._container.start_encoding()

    def send(self, image: Image, number: int) -> None:
        """The number sets its time stamp, so send in step with the clock. One left out is a lost frame."""
        picture = av.VideoFrame.from_ndarray(image, format="bgr24" if image.ndim == 3 else "gray")
        picture.pts, picture.time_base = number, self._period_s
        assert isinstance(self._stream, av.VideoStream)
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with suppress(av.FFmpegError):
            self._container.close()


class RtspServer:
    """With a password, reading needs it. MediaMTX takes none that holds a colon."""

    def __init__(self, password: str = "") -> None:
        self._password = password
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self) -> "RtspServer":
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name) / "mediamtx.yml"
        path.write_text(json.dumps(self._configuration()))
        self.process = subprocess.Popen([mediamtx(), path], cwd=path.parent, stdout=subprocess.DEVNULL)
        give_up_at_s = time.monotonic() + STARTING_S
        while self.process.poll() is None and time.monotonic() < give_up_at_s:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return self
            time.sleep(0.02)
        self.__exit__()
        raise RuntimeError("mediamtx did not start.")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def settings(self, name: str) -> Rtsp:
        return Rtsp(url=self._url(name), user=USER if self._password else "", password=self._password)

    @contextmanager
    def publish(self, name: str, shape: tuple[int, ...], frames_per_s: int) -> Iterator[Feed]:
        feed = Feed(self._url(name), shape, frames_per_s, self.settings(name))
        try:
            yield feed
        finally:
            feed.close()

    def _url(self, name: str) -> str:
        return f"rtsp://127.0.0.1:{self.port}/{name}"

    def _configuration(self) -> dict[str, object]:
        # MediaMTX takes a password with symbols only as its hash.
        digest = base64.b64encode(hashlib.sha256(self._password.encode()).digest()).decode()
        reader = {"user": USER, "pass": f"sha256:{digest}"} if self._password else {"user": "any"}
        return {
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "readTimeout": "60s",
            "writeQueueSize": 8192,
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**reader, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
