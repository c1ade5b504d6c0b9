"""The settings of each kind of camera, as a node's file gives them under `source`."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import unquote

from msgspec import Meta

from protocol.config import Settings

Side = Annotated[int, Meta(ge=16, le=32_768)]
Rate = Annotated[float, Meta(gt=0, le=10_000)]
Exposure = Annotated[float, Meta(gt=0, le=10_000_000)]

_RTSP_URL = re.compile(
    r"(?P<scheme>rtsps?)://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?"
    r"(?P<place>(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:[/?][^@\s]*)?)",
    re.IGNORECASE,
)
_PERCENT_ENCODED = re.compile(r"(?:[^%@/#?]|%[0-9A-Fa-f]{2})*")


class _Live(Settings, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    # A camera that is silent for this long is lost, and is connected afresh.
    timeout_s: Annotated[float, Meta(ge=0.2, le=600)] = 5.0
    # Clockwise, so that the cloth runs up or down the picture.
    turn_deg: Literal[0, 90, 180, 270] = 0
    # From exposure to arrival, which only the installer can measure. It is taken off each time of capture.
    latency_ms: Annotated[float, Meta(ge=0, le=10_000)] = 0.0


class Usb(_Live, frozen=True, tag="usb"):
    device: str = "/dev/video0"
    width_px: Side | None = None
    height_px: Side | None = None
    frames_per_s: Rate | None = None
    # As `v4l2-ctl --list-formats` names it: MJPG, YUYV, GREY, Y16...
    pixel_format: Annotated[str, Meta(min_length=3, max_length=4)] | None = None
    # With none, the camera's own setting stands, which is usually automatic.
    exposure_us: Exposure | None = None
    # In the camera's own steps.
    gain: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None


class Login(NamedTuple):
    scheme: str
    user: str
    password: str
    # Host, port and path.
    place: str


class Rtsp(_Live, frozen=True, tag="rtsp"):
    url: str
    user: str = ""
    password: str = ""

    def __post_init__(self) -> None:
        self.login()

    def __repr__(self) -> str:
        return f"Rtsp({self.host!r})"

    @property
    def host(self) -> str:
        """All of the address that may be shown. Some cameras take their password in the path."""
        return re.split("[/?]", self.login().place)[0]

    def login(self) -> Login:
        """A password in the address may be percent-encoded, or typed just as it is."""
        if not (parts := _RTSP_URL.fullmatch(self.url.strip())):
            raise ValueError("Write the camera's address as rtsp://HOST:PORT/PATH")
        user, password = parts["user"] or "", parts["password"] or ""
        if _PERCENT_ENCODED.fullmatch(user + password):
            user, password = unquote(user), unquote(password)
        return Login(parts["scheme"].lower(), self.user or user, self.password or password, parts["place"])


class Csi(_Live, frozen=True, tag="csi"):
    """A Jetson's camera connector."""

    sensor: Annotated[int, Meta(ge=0, le=15)] = 0
    width_px: Side = 1920
    height_px: Side = 1080
    frames_per_s: Annotated[int, Meta(ge=1, le=1_000)] = 30
    exposure_us: Exposure | None = None
    gain_db: Annotated[float, Meta(ge=0, le=48)] | None = None
    colour: bool = False


class GStreamer(_Live, frozen=True, tag="gstreamer"):
    # As `gst-launch-1.0` takes it, ending in raw video and with no sink.
    pipeline: Annotated[str, Meta(min_length=1)]
    colour: bool = False


class GenICam(_Live, frozen=True, tag="genicam"):
    """GigE Vision or USB3 Vision, area or line-scan."""

    # The maker's GenTL producer, a .cti file. With none, those in GENICAM_GENTL64_PATH.
    producer: Path | None = None
    # Needed where the producers find several cameras.
    serial: str | None = None
    # Mono8 to Mono16, Bayer, RGB8 or BGR8.
    pixel_format: str | None = None
    width_px: Side | None = None
    # For a line-scan camera, how many lines make a frame.
    height_px: Side | None = None
    frames_per_s: Rate | None = None
    lines_per_s: Annotated[float, Meta(gt=0, le=10_000_000)] | None = None
    exposure_us: Exposure | None = None
    gain_db: Annotated[float, Meta(ge=-20, le=100)] | None = None
    # What a pulse starts. With "off" the camera runs free.
    trigger: Literal["off", "frame", "line"] = "off"
    trigger_source: str = "Line1"
    # Any other features, by their GenICam names. They are set last, in this order.
    features: dict[str, bool | int | float | str] = {}  # noqa: RUF012


class Watched(_Live, frozen=True, tag="watched"):
    """A folder into which other software saves images."""

    path: Path
    # Of the samples in 16-bit files. With none, each file is scaled by the least depth that holds it.
    bits: Annotated[int, Meta(ge=8, le=16)] | None = None


LiveCamera = Usb | Rtsp | Csi | GStreamer | GenICam | Watched


def exposure_us_of(camera: LiveCamera) -> float | None:
    return camera.exposure_us if isinstance(camera, Usb | Csi | GenICam) else None


def is_line_scan(camera: LiveCamera) -> bool:
    return isinstance(camera, GenICam) and (camera.trigger == "line" or camera.lines_per_s is not None)
