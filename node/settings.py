"""The settings files of a node and a worker: hardware and addresses. Recipes come from the hub."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from engines.runtimes.choice import DeviceKind, open_device
from engines.runtimes.device import Device
from node.line.position import Counter, Led, OwnMotion, Position
from node.pieces.settings import PieceSettings
from node.pieces.simulated import SimulatedPieces
from node.signals.settings import PageSettings, ScannerSettings, SignalSettings
from node.sources.cameras.settings import LiveCamera
from node.sources.simulated import Simulation
from protocol.config import Settings
from protocol.keys import KeyPair, PublicKey
from protocol.limits import MOST_CAMERAS
from protocol.metrics import Host, Port

KEY_FILE = "secret.key"

CameraName = Annotated[str, Meta(min_length=1, max_length=64)]


class Files(Settings, frozen=True, tag_field="kind", tag="files"):
    # A folder of images, one image or a video.
    path: Path


# Defaults are left out of its source's id, so that a release which adds a setting does not end open rolls.
class CameraSettings(Settings, frozen=True, omit_defaults=True):
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)]
    source: Files | Simulation | SimulatedPieces | LiveCamera
    name: CameraName = "camera"
    # Of its first column, from the machine's datum.
    across_mm: Annotated[float, Meta(ge=-100_000, le=100_000)] = 0.0
    # How far upstream of the datum its picture's downstream edge lies.
    along_mm: Annotated[float, Meta(ge=-100_000, le=100_000)] = 0.0
    # Which way the cloth runs through a live picture.
    cloth_runs: Literal["up", "down"] = "up"


class Peer(Settings, frozen=True):
    address: str
    public_key: PublicKey

    def __post_init__(self) -> None:
        # The address is not quoted, and may hold no password, since it goes into logs.
        if not re.fullmatch(r"tcp://[^\s/@]+:\d{1,5}", self.address):
            raise ValueError("Write the address as tcp://HOST:PORT")


class Follower(Settings, frozen=True):
    public_key: PublicKey
    cameras: Annotated[tuple[CameraName, ...], Meta(min_length=1)]


class Leading(Settings, frozen=True):
    """On the lead node of a line that has several."""

    listen: str
    followers: Annotated[tuple[Follower, ...], Meta(min_length=1)]


class Taping(Settings, frozen=True):
    """Raw frames are kept here, with their positions."""

    path: Path
    quota_mb: Annotated[int, Meta(ge=1)] = 10_000


class MachineSettings(Settings, frozen=True, kw_only=True, omit_defaults=True):
    # The folder for its key and whatever else it writes.
    state: Path
    # A folder of engine files. Those that it lacks are fetched from the hub.
    engines: Path | None = None
    hub: Peer
    device: DeviceKind = "cpu"
    # The Python that has TensorRT, where that is neither JetPack's nor this one.
    tensorrt_python: Path | None = None
    # How long one frame or region may take. The watchdog allows half as long again.
    timeout_s: Annotated[float, Meta(ge=2, le=3_600)] = 20.0
    # With no port, the usual one, or any that is free if another service has that.
    metrics_host: Host = "127.0.0.1"
    metrics_port: Port | None = None

    @property
    def engine_folder(self) -> Path:
        return self.engines or self.state / "engines"

    @property
    def fetched(self) -> Path:
        """The folder of engines that it has fetched from the hub."""
        return self.state / "fetched"

    def keys(self) -> KeyPair:
        return KeyPair.load_or_create(self.state / KEY_FILE)

    def open_device(self) -> AbstractContextManager[Device]:
        return open_device(self.device, self.tensorrt_python, self.state / "plans")


class NodeSettings(MachineSettings, frozen=True, kw_only=True):
    camera: CameraSettings | Annotated[tuple[CameraSettings, ...], Meta(min_length=1)]
    # For live cameras.
    position: Position = OwnMotion()
    # With this it is a station for hides or zippers.
    pieces: PieceSettings | None = None
    lead: Leading | None = None
    tape: Taping | None = None
    seam_starts_roll: bool = False
    signals: SignalSettings = SignalSettings()
    scanner: ScannerSettings | None = None
    page: PageSettings | None = None
    # With none, or none that answers, the node runs stage 2 itself.
    workers: Annotated[tuple[Peer, ...], Meta(max_length=32)] = ()
    outbox_quota_mb: Annotated[int, Meta(ge=1)] = 1_000

    @property
    def cameras(self) -> tuple[CameraSettings, ...]:
        return self.camera if isinstance(self.camera, tuple) else (self.camera,)

    @property
    def other_cameras(self) -> list[str]:
        return [name for follower in (self.lead.followers if self.lead else ()) for name in follower.cameras]

    def __post_init__(self) -> None:
        names = [*(camera.name for camera in self.cameras), *self.other_cameras]
        if len(set(names)) < len(names):
            raise ValueError("Give each of the line's cameras a name of its own")
        if len(names) > MOST_CAMERAS:
            raise ValueError(f"A line has at most {MOST_CAMERAS} cameras")
        is_live = all(isinstance(camera.source, LiveCamera) for camera in self.cameras)
        if not is_live and (len(names) > 1 or self.position != OwnMotion()):
            raise ValueError("Files and simulated lines bring their own positions, and have one camera")
        if isinstance(self.position, Led) and (self.lead or self.seam_starts_roll):
            raise ValueError("A node that follows the lead neither leads nor starts rolls")
        if isinstance(self.position, Led) and (self.scanner or self.page or self.signals != SignalSettings()):
            raise ValueError("Signals, the scanner and the page belong on the line's lead node")
        if self.pieces:
            self._check_station(self.pieces, is_live=is_live)
        elif (
            self.signals.gate
            or self.signals.piece_sensor
            or isinstance(self.cameras[0].source, SimulatedPieces)
        ):
            raise ValueError("accept, reject, piece_sensor and simulated pieces need a [pieces] table")

    def _check_station(self, pieces: PieceSettings, *, is_live: bool) -> None:
        source, signals, gate = self.cameras[0].source, self.signals, self.signals.gate
        if len(self.cameras) > 1 or self.lead or isinstance(self.position, Led):
            raise ValueError("A station for pieces is one node with one camera")
        if self.tape or self.seam_starts_roll or signals.markers or isinstance(source, Simulation):
            raise ValueError("A tape, seams, markers and simulated cloth are for cloth, not for [pieces]")
        if isinstance(source, SimulatedPieces) and pieces.arrive != "frame":
            raise ValueError('Simulated pieces need arrive = "frame"')
        if (pieces.arrive == "sensor") != bool(signals.piece_sensor) or (
            signals.piece_sensor and not is_live
        ):
            raise ValueError('arrive = "sensor", signals.piece_sensor and a live camera go together')
        if gate and gate.downstream_mm and not isinstance(self.position, Counter):
            raise ValueError("A gate's downstream_mm needs an encoder under [position]. Or give after_ms")


class WorkerSettings(MachineSettings, frozen=True, kw_only=True):
    listen: str = "tcp://127.0.0.1:7402"
