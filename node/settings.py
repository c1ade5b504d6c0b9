"""The settings files of a node and a worker: hardware and addresses. Recipes come from the hub."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from node.sources.simulated import Simulation
from protocol.config import Settings
from protocol.keys import KeyPair, PublicKey

KEY_FILE = "secret.key"


class Files(Settings, frozen=True, tag_field="kind", tag="files"):
    # A folder of images, one image or a video.
    path: Path


class CameraSettings(Settings, frozen=True):
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)]
    source: Files | Simulation
    name: Annotated[str, Meta(min_length=1, max_length=64)] = "camera"
    # Of its first column, from the machine's datum.
    across_mm: Annotated[float, Meta(ge=-100_000, le=100_000)] = 0.0


class Peer(Settings, frozen=True):
    address: str
    public_key: PublicKey


class _Device(Settings, frozen=True):
    # The folder for its key and whatever else it writes.
    state: Path
    # The folder of engine files.
    engines: Path

    def keys(self) -> KeyPair:
        return KeyPair.load_or_create(self.state / KEY_FILE)


class NodeSettings(_Device, frozen=True):
    hub: Peer
    worker: Peer
    camera: CameraSettings
    # Long enough for a worker to restart and load its engine.
    worker_timeout_s: Annotated[float, Meta(gt=0, le=3_600)] = 30.0
    outbox_quota_mb: Annotated[int, Meta(ge=1)] = 1_000


class WorkerSettings(_Device, frozen=True):
    listen: str = "tcp://127.0.0.1:7402"
    # The nodes that it serves: their public keys, by name.
    nodes: dict[str, PublicKey] = field(default_factory=dict)
