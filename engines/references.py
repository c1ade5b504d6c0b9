"""An engine carries two pictures and its answers on them. A device must give the same to use it."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.models.detector.infer import Detector, DetectorError
from engines.models.second_look.infer import SecondLook
from engines.models.second_look.weights import read_weights
from engines.runtimes.device import Device, DeviceError
from engines.vision.light import grain_of
from engines.vision.scorer import SCREENER_NAME
from engines.vision.tiles import score_in_tiles
from protocol.errors import InputError
from protocol.geometry import PixelBox

log = logging.getLogger(__name__)

SIDE_PX = 128
_NAMES = ("references/good.png", "references/flawed.png")
_WINDOW = PixelBox(32, 32, 96, 96)
# Of the answer's size, or of 1 if that is more. Half precision stays within it.
_TOLERANCE = 0.03

_Stage = TypeVar("_Stage")


def _pictures(engine: Engine) -> list[Image]:
    return [
        np.asarray(cv2.imdecode(np.frombuffer(engine.files[name], np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        for name in _NAMES
    ]


def _screener_answers(engine: Engine) -> list[float]:
    session = engine.device.load(engine.files[SCREENER_NAME])
    cloths = [(picture / picture.mean()).astype(np.float32) for picture in _pictures(engine)]
    return [
        float(score_in_tiles(session, (cloth - 1) / np.float32(grain_of(cloth)), 0).max()) for cloth in cloths
    ]


def _second_look_answers(engine: Engine, second_look: SecondLook) -> list[float]:
    return second_look.oddness([(picture, _WINDOW) for picture in _pictures(engine)])


def _detector_answers(engine: Engine, detector: Detector) -> list[float]:
    return [
        max((found.score for found in detector.detect(picture, 0.01)), default=0)
        for picture in _pictures(engine)
    ]


def with_references(engine: Engine, good: Image | None = None) -> Engine:
    """The engine with every stage's answers noted. Call it last, after any change of a stage.

    `good` is 128 x 128 grey pixels of the article. Without it, the engine keeps those that it has.
    """
    if good is not None or _NAMES[0] not in engine.files:
        pictures = _with_and_without_flaw(good)
        files = {
            name: cv2.imencode(".png", picture)[1].tobytes()
            for name, picture in zip(_NAMES, pictures, strict=True)
        }
        engine = engine.changed("reference pictures", files)
    answers = {}
    if engine.manifest.screener:
        answers["screener"] = tuple(_screener_answers(engine))
    if engine.manifest.second_look:
        answers["second look"] = tuple(_second_look_answers(engine, SecondLook(engine)))
    if engine.manifest.detector:
        answers["detector"] = tuple(_detector_answers(engine, Detector(engine)))
    return engine.changed("reference answers", {}, references=answers)


def _with_and_without_flaw(good: Image | None) -> list[Image]:
    from engines.data.web import GeneratedWeb

    if good is None:
        good = GeneratedWeb(0, width_px=2 * SIDE_PX, rows_px=SIDE_PX).frame(0)[0][:, 64 : 64 + SIDE_PX]
    flawed = good.copy()
    cv2.circle(flawed, (SIDE_PX // 2, SIDE_PX // 2), 6, [float(good.mean()) * 0.3], -1, cv2.LINE_AA)
    return [good, flawed]


def _compare(engine: Engine, stage: str, answers: Sequence[float]) -> None:
    expected = engine.manifest.references.get(stage)
    if expected is None:
        raise InputError(
            f"The engine {engine.id[:12]} has no reference answers for its {stage}. Make it again."
        )
    if not all(
        abs(got - want) <= _TOLERANCE * max(1, abs(want)) for got, want in zip(answers, expected, strict=True)
    ):
        raise InputError(
            f"On this device the {stage} of engine {engine.id[:12]} cannot be trusted: on its reference "
            f"pictures it answers {np.round(answers, 3).tolist()}, not {np.round(expected, 3).tolist()}."
        )


def _fastest_proven(
    engine: Engine,
    stage: str,
    load: Callable[[Engine], _Stage],
    answers: Callable[[Engine, _Stage], list[float]],
) -> _Stage:
    """The stage, loaded in the device's fastest precision that gives its reference answers."""

    def proven_on(device: Device) -> _Stage:
        try:
            loaded = load(engine.on(device))
            _compare(engine, stage, answers(engine, loaded))
        except (DeviceError, DetectorError) as error:
            raise InputError(
                f"The {stage} of engine {engine.id[:12]} does not run with {device.name}: {error}."
            ) from error
        return loaded

    *reduced, exact = engine.device.precisions()
    for device in reduced:
        try:
            return proven_on(device)
        except InputError as error:
            log.warning("%s is not used. %s", device.name, error)
    return proven_on(exact)


def prove(engine: Engine) -> Engine:
    """The engine as stage 1 is to run it. Stage 2's models prove themselves as they load."""
    if engine.manifest.second_look:
        read_weights(engine.manifest.second_look.weights_sha256)
    if engine.manifest.screener is None:
        return engine
    return _fastest_proven(engine, "screener", lambda placed: placed, lambda _, on: _screener_answers(on))


def prove_second_look(engine: Engine) -> SecondLook:
    return _fastest_proven(engine, "second look", SecondLook, _second_look_answers)


def prove_detector(engine: Engine) -> Detector:
    return _fastest_proven(engine, "detector", Detector, _detector_answers)
