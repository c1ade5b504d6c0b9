"""The settings files of a node and a worker: hardware and addresses. Recipes come from the hub."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from engines.runtimes.choice import DeviceKind, open_device
from engines.runtimes.device import Device
from node.sources.simulated import Simulation
from protocol.config import Settings
from protocol.keys import KeyPair, PublicKey
from protocol.metrics import Host, Port

KEY_FILE = "secret.key"


class Files(Settings, frozen=True, tag_field="kind", tag="files"):
    # A folder of images, one image or a video.
    path: Path


# Defaults are left out of its source's id, so that a release which adds a setting does not end open rolls.
class CameraSettings(Settings, frozen=True, omit_defaults=True):
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)]
    source: Files | Simulation
    name: Annotated[str, Meta(min_length=1, max_length=64)] = "camera"
    # Of its first column, from the machine's datum.
    across_mm: Annotated[float, Meta(ge=-100_000, le=100_000)] = 0.0


class Peer(Settings, frozen=True):
    address: str
    public_key: PublicKey

    def __post_init__(self) -> None:
        # The address is not quoted, and may hold no password, since it goes into logs.
        if not re.fullmatch(r"tcp://[^\s/@]+:\d{1,5}", self.address):
            raise ValueError("Write the address as tcp://HOST:PORT")


class MachineSettings(Settings, frozen=True, kw_only=True, omit_defaults=True):
    # The folder for its key and whatever else it writes.
    state: Path
    # The folder of engine files.
    engines: Path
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
    def fetched(self) -> Path:
        """The folder of engines that it has fetched from the hub."""
        return self.state / "fetched"

    def keys(self) -> KeyPair:
        return KeyPair.load_or_create(self.state / KEY_FILE)

    def open_device(self) -> AbstractContextManager[Device]:
        return open_device(self.device, self.tensorrt_python, self.state / "plans")


class NodeSettings(MachineSettings, frozen=True, kw_only=True):
    camera: CameraSettings
    # With none, or none that answers, the node runs stage 2 itself.
    workers: Annotated[tuple[Peer, ...], Meta(max_length=32)] = ()
    outbox_quota_mb: Annotated[int, Meta(ge=1)] = 1_000


class WorkerSettings(MachineSettings, frozen=True, kw_only=True):
    listen: str = "tcp://127.0.0.1:7402"
