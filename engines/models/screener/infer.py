"""Runs stage 1's graph: in integers where the device is for that and the engine has them, else in floats."""

import time

import numpy as np

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.runtimes.cpu import CPU, CPU_INT8
from engines.vision.light import GOOD_LEVEL

SCREENER_NAME = "screener.onnx"
INT8_SCREENER_NAME = "screener-int8.onnx"


class Screener:
    def __init__(self, engine: Engine) -> None:
        assert engine.manifest.screener is not None
        self._levels_per_grain = np.float32(engine.manifest.screener.look.levels_per_grain)
        self._in_integers = engine.device is CPU_INT8
        self._model = engine.device.load(
            engine.files[INT8_SCREENER_NAME if self._in_integers else SCREENER_NAME]
        )

    def __call__(self, picture: Image) -> Array:
        """(outputs, H/8, W/8) raw scores of an evened (H, W) picture."""
        if self._in_integers:
            return self._model(np.ascontiguousarray(picture))[0][0, ...]
        in_grains = picture.astype(np.float32)
        in_grains -= GOOD_LEVEL
        in_grains /= self._levels_per_grain
        return self._model(in_grains[None, None])[0][0, ...]


def integers_pay(engine: Engine) -> bool:
    """Whether the engine has an integer screener that is the faster here. On older processors it is not."""
    if INT8_SCREENER_NAME not in engine.files:
        return False
    picture = np.full((256, 512), GOOD_LEVEL, np.uint8)

    def seconds(screener: Screener) -> float:
        started_s = time.perf_counter()
        screener(picture)
        return time.perf_counter() - started_s

    screeners = [Screener(engine.on(device)) for device in (CPU_INT8, CPU)]
    integer_s, float_s = np.min([[seconds(screener) for screener in screeners] for _ in range(8)], axis=0)
    return bool(integer_s < float_s)
