"""The frozen network, ready to run. Building it takes a second, so the device keeps the result."""

import logging
import os
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from engines.bundle import sha256
from engines.models.second_look.weights import read_weights, weights_path
from engines.runtimes.cpu import CPU_INT8
from engines.runtimes.device import Device, Model

log = logging.getLogger(__name__)

BLOCKS = (2, 4)
SIDE_PATCHES = 5
_SHA256_DIGITS = 64


def _cache_path(weights_sha256: str, in_integers: bool) -> Path:
    # A release that builds the graph differently must not be handed an older one's.
    recipe = Path(__file__).with_name("dino.py").read_bytes() + repr((BLOCKS, SIDE_PATCHES)).encode()
    key = sha256(recipe + weights_sha256.encode())[:16]
    return platformdirs.user_cache_path("rollsight") / f"dinov2-{key}.{'int8' if in_integers else 'float32'}"


def _cached(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            checksum, graph = file.read(_SHA256_DIGITS), file.read()
    except OSError:
        return None
    return graph if sha256(graph).encode() == checksum else None


def _built(weights_sha256: str, in_integers: bool, path: Path) -> bytes:
    from engines.models.second_look.dino import features_graph

    graph = features_graph(read_weights(weights_sha256, max(BLOCKS)), SIDE_PATCHES, BLOCKS, in_integers)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder) / path.name
            partial.write_bytes(sha256(graph).encode() + graph)
            partial.replace(path)
    except OSError as error:
        log.warning("Cannot write %s: %s. Each start will take a second longer.", path, error.strerror)
    return graph


def check_can_be_had(weights_sha256: str, device: Device) -> None:
    """Raises NoWeightsError now, rather than at the first doubtful region."""
    if not os.access(_cache_path(weights_sha256, device is CPU_INT8), os.R_OK):
        weights_path(weights_sha256)


@cache
def backbone(weights_sha256: str, device: Device) -> Model:
    """Loaded once a process, since every engine shares it."""
    path = _cache_path(weights_sha256, device is CPU_INT8)
    return device.load(_cached(path) or _built(weights_sha256, device is CPU_INT8, path))
