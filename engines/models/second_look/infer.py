"""How odd a window of cloth looks: the distance of its oddest patch from the article's good ones."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.models.second_look.weights import read_weights
from engines.runtimes.onnx_runtime import Session
from engines.vision.survey import grey_of
from protocol.geometry import PixelBox

STATISTICS_NAME = "second_look.npz"
BLOCKS = (4, 6)
SIDE_PATCHES = 5
_SIDE_PX = SIDE_PATCHES * 14
# The contrast of cloth, brought up to that of the photographs which the network was trained on.
_GAIN = 3.0
_BATCH = 16

Crops = Sequence[tuple[Image, PixelBox]]


@cache
def backbone(weights_sha256: str) -> Session:
    """Built once a process, since every engine shares it."""
    from safetensors.numpy import load

    from engines.models.second_look.dino import features_graph

    return Session(features_graph(load(read_weights(weights_sha256)), SIDE_PATCHES, BLOCKS))


def features(session: Session, crops: Crops) -> Floats:
    """(crops, patches, features) of each crop's window."""
    pictures = np.empty((len(crops), 1, _SIDE_PX, _SIDE_PX), np.float32)
    for picture, (crop, focus) in zip(pictures, crops, strict=True):
        grey = grey_of(crop).astype(np.float32)
        window = grey[focus.y0 : focus.y1, focus.x0 : focus.x1] / (grey.mean() + 1) - 1
        picture[0] = cv2.resize(window * _GAIN, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_CUBIC)
    batches = [session(pictures[start : start + _BATCH])[0] for start in range(0, len(crops), _BATCH)]
    return np.asarray(np.concatenate(batches)[:, 1:], np.float32)


@dataclass(frozen=True)
class Gaussian:
    """Good cloth's patches: their mean, and the matrix that gives them unit spread in every direction."""

    mean: Floats
    whitening: Floats

    @classmethod
    def fit(cls, good: Floats) -> "Gaussian":
        patches = good.reshape(-1, good.shape[-1])
        variances, axes = np.linalg.eigh(np.cov(patches.T, dtype=np.float32))
        # The floor keeps directions that a small sample barely shows from swamping the rest.
        return cls(patches.mean(0), (axes / np.sqrt(variances + variances.mean() * 3e-3)).astype(np.float32))

    def oddness(self, windows: Floats) -> Floats:
        whitened = (windows - self.mean).reshape(-1, len(self.mean)) @ self.whitening
        return np.asarray(np.log(np.square(whitened).sum(1).reshape(len(windows), -1).max(1)), np.float32)

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, mean=self.mean, whitening=self.whitening)
        return content.getvalue()


class SecondLook:
    def __init__(self, engine: Engine) -> None:
        assert engine.manifest.second_look is not None
        self._session = backbone(engine.manifest.second_look.weights_sha256)
        with np.load(io.BytesIO(engine.files[STATISTICS_NAME])) as arrays:
            self._good = Gaussian(arrays["mean"], arrays["whitening"])

    def oddness(self, crops: Crops) -> list[float]:
        return [float(oddness) for oddness in self._good.oddness(features(self._session, crops))]
