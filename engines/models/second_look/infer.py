"""How odd a window of cloth looks: how far its oddest patch lies from good ones, the way that flaws do."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.models.second_look.backbone import SIDE_PATCHES, backbone
from engines.runtimes.cpu import CPU_INT8
from engines.runtimes.device import Device
from engines.vision.survey import grey_of
from protocol.geometry import PixelBox

STATISTICS_NAME = "second_look.npz"
_SIDE_PX = SIDE_PATCHES * 14
# The contrast of cloth, brought up to that of the photographs which the network was trained on.
_GAIN = 3.0
_GLINT_PX = 10
_BATCH = 16

Crops = Sequence[tuple[Image, PixelBox]]


def features(weights_sha256: str, device: Device, crops: Crops) -> Floats:
    """(crops, patches, features) of each crop's window."""
    pictures = np.empty((len(crops), 1, _SIDE_PX, _SIDE_PX), np.float32)
    for picture, (crop, focus) in zip(pictures, crops, strict=True):
        grey = grey_of(crop).astype(np.float32)
        window = grey[focus.y0 : focus.y1, focus.x0 : focus.x1] / (grey.mean() + 1) - 1
        # One fibre that catches the light is the oddest thing in most cloth, and is no flaw.
        window = np.minimum(window, np.partition(window.ravel(), -_GLINT_PX)[-_GLINT_PX])
        picture[0] = cv2.resize(window * _GAIN, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_CUBIC)
    # Integers take their scale from the whole batch, and no window's score may depend on another.
    model, size = backbone(weights_sha256, device), 1 if device is CPU_INT8 else _BATCH
    batches = [model(pictures[start : start + size])[0] for start in range(0, len(crops), size)]
    return np.asarray(np.concatenate(batches)[:, 1:], np.float32)


@dataclass(frozen=True)
class Statistics:
    """The mean of good patches, and the directions that flaws push them in, scaled to their spread."""

    mean: Floats
    directions: Floats

    def oddness(self, windows: Floats) -> Floats:
        return np.asarray(np.linalg.norm((windows - self.mean) @ self.directions, axis=2).max(1), np.float32)

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, mean=self.mean, directions=self.directions)
        return content.getvalue()


class SecondLook:
    def __init__(self, engine: Engine) -> None:
        assert engine.manifest.second_look is not None
        self._features = partial(features, engine.manifest.second_look.weights_sha256, engine.device)
        with np.load(io.BytesIO(engine.files[STATISTICS_NAME])) as arrays:
            self._good = Statistics(arrays["mean"], arrays["directions"])

    def oddness(self, crops: Crops) -> list[float]:
        return [float(oddness) for oddness in self._good.oddness(self._features(crops))]
