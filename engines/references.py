"""An engine carries a few pictures and its answers on them. A device must give the same to use it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.models.classifier.infer import Classifier
from engines.models.detector.infer import Detector, DetectorError
from engines.models.screener.infer import Screener, integers_pay
from engines.models.second_look.backbone import check_can_be_had
from engines.models.second_look.infer import SecondLook
from engines.models.segmenter.infer import Segmenter
from engines.runtimes.cpu import CPU, CPU_INT8
from engines.runtimes.device import Device, DeviceError
from engines.vision.light import GOOD_LEVEL, to_levels
from engines.vision.scorer import on_common_scale
from protocol.errors import InputError
from protocol.geometry import PixelBox

log = logging.getLogger(__name__)

SIDE_PX = 128
# Above the threshold at any sensitivity in use, so no verdict turns on a difference beyond it.
SURE_SCORE = 16.0
# Each picture's spot: its radius in pixels, and its share of the cloth's brightness.
_SPOTS = {"references/good.png": (0, 1), "references/faint.png": (3, 0.7), "references/flawed.png": (6, 0.3)}
_WINDOW = PixelBox(32, 32, 96, 96)
# Of the answer's size, or of 1 if that is more. Half precision stays within it.
_TOLERANCE = 0.03
# Integers add noise of about a third of this to a score.
_INT8_TOLERANCE = 1.25

_Stage = TypeVar("_Stage")


def _pictures(engine: Engine) -> list[Image]:
    return [
        np.asarray(cv2.imdecode(np.frombuffer(engine.files[name], np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        for name in _SPOTS
    ]


def reference_cloth(engine: Engine) -> Image:
    """A flawless patch of its article."""
    return _pictures(engine)[0]


def peak_scores(engine: Engine, evened: Iterable[Image]) -> list[float]:
    """The screener's highest score on each evened picture, on the engine's device."""
    screener, spec = Screener(engine), engine.manifest.screener
    assert spec is not None
    return [float(on_common_scale(raw, spec.tails[: len(raw)]).max()) for raw in map(screener, evened)]


def _screener_answers(engine: Engine) -> list[float]:
    assert engine.manifest.screener is not None
    look = engine.manifest.screener.look
    contrast = look.levels_per_grain / look.grain
    evened = ((picture / picture.mean() - 1) * contrast + GOOD_LEVEL for picture in _pictures(engine))
    return peak_scores(engine, map(to_levels, evened))


def _second_look_answers(engine: Engine, second_look: SecondLook) -> list[float]:
    """What each picture's oddness adds to a score."""
    spec = engine.manifest.second_look
    assert spec is not None
    oddnesses = second_look.oddness([(picture, _WINDOW) for picture in _pictures(engine)])
    return [oddness * spec.oddness_weight / spec.tail.scale for oddness in oddnesses]


def _detector_answers(engine: Engine, detector: Detector) -> list[float]:
    return [
        max((found.score for found in detector.detect(picture, 0.01)), default=0)
        for picture in _pictures(engine)
    ]


def _segmenter_answers(engine: Engine, segmenter: Segmenter) -> list[float]:
    """The mean and the highest chance of a flaw, together."""
    chances = (segmenter.segment(picture).flawed for picture in _pictures(engine))
    return [float(flawed.mean() + flawed.max()) for flawed in chances]


def _classifier_answers(engine: Engine, classifier: Classifier) -> list[float]:
    """The mean index of the class, which moves if any class's chance does."""
    chances = map(classifier.probabilities, _pictures(engine))
    return [float(np.dot(each, np.arange(len(each))) / (len(each) - 1)) for each in chances]


def with_references(engine: Engine, good: Image | None = None) -> Engine:
    """The engine with every stage's answers noted. Call it last, after any change of a stage.

    `good` is 128 x 128 grey pixels of the article. Without it, the engine keeps those that it has.
    """
    if good is not None or not _SPOTS.keys() <= engine.files.keys():
        engine = engine.changed("reference pictures", _spotted(good))
    answers = {}
    if engine.manifest.screener:
        answers["screener"] = tuple(_screener_answers(engine))
    if engine.manifest.second_look:
        answers["second look"] = tuple(_second_look_answers(engine, SecondLook(engine)))
    if engine.manifest.detector:
        answers["detector"] = tuple(_detector_answers(engine, Detector(engine)))
    if engine.manifest.segmenter:
        answers["segmenter"] = tuple(_segmenter_answers(engine, Segmenter(engine)))
    if engine.manifest.classifier:
        answers["classifier"] = tuple(_classifier_answers(engine, Classifier(engine)))
    return engine.changed("reference answers", {}, references=answers)


def _spotted(good: Image | None) -> dict[str, bytes]:
    from engines.data.web import GeneratedWeb

    if good is None:
        good = GeneratedWeb(0, width_px=2 * SIDE_PX, rows_px=SIDE_PX).frame(0)[0][:, 64 : 64 + SIDE_PX]
    files = {}
    for name, (radius_px, share) in _SPOTS.items():
        picture = good.copy()
        if radius_px:
            cv2.circle(picture, (SIDE_PX // 2,) * 2, radius_px, [float(good.mean()) * share], -1, cv2.LINE_AA)
        files[name] = cv2.imencode(".png", picture)[1].tobytes()
    return files


def _agree(got: float, want: float, device: Device) -> bool:
    if device is CPU_INT8:
        return abs(min(got, SURE_SCORE) - min(want, SURE_SCORE)) <= _INT8_TOLERANCE
    return abs(got - want) <= _TOLERANCE * max(1, abs(want))


def _fastest_proven(
    engine: Engine,
    stage: str,
    load: Callable[[Engine], _Stage],
    answers: Callable[[Engine, _Stage], Sequence[float]],
    *,
    try_integers: bool,
) -> _Stage:
    """The stage, loaded in the device's fastest precision that gives its reference answers."""
    expected = engine.manifest.references.get(stage)
    if expected is None or len(expected) != len(_SPOTS) or not _SPOTS.keys() <= engine.files.keys():
        raise InputError(
            f"The engine {engine.id[:12]} has no reference answers for its {stage}. Make it again."
        )

    def proven_on(device: Device) -> _Stage:
        try:
            loaded = load(engine.on(device))
            given = answers(engine, loaded)
        except (DeviceError, DetectorError) as error:
            raise InputError(
                f"The {stage} of engine {engine.id[:12]} does not run with {device.name}: {error}."
            ) from error
        if not all(_agree(got, want, device) for got, want in zip(given, expected, strict=True)):
            raise InputError(
                f"On this device the {stage} of engine {engine.id[:12]} cannot be trusted: on its reference "
                f"pictures it answers {np.round(given, 3).tolist()}, not {np.round(expected, 3).tolist()}."
            )
        return loaded

    *reduced, exact = (each for each in engine.device.precisions() if try_integers or each is not CPU_INT8)
    for device in reduced:
        try:
            return proven_on(device)
        except InputError as error:
            log.warning("%s is not used. %s", device.name, error)
    return proven_on(exact)


def prove(engine: Engine) -> Engine:
    """The engine as stage 1 is to run it. Stage 2's models prove themselves as they load."""
    if engine.manifest.second_look:
        check_can_be_had(engine.manifest.second_look.weights_sha256, engine.device.precisions()[0])
    if engine.manifest.screener is None:
        return engine
    fastest = partial(
        _fastest_proven,
        engine,
        "screener",
        lambda placed: placed,
        lambda _, placed: _screener_answers(placed),
    )
    # Floats are held to the closer tolerance, so they come first even where integers will do the work.
    proven = fastest(try_integers=False)
    return fastest(try_integers=True) if proven.device is CPU and integers_pay(engine) else proven


def prove_second_look(engine: Engine) -> SecondLook:
    return _fastest_proven(engine, "second look", SecondLook, _second_look_answers, try_integers=True)


def prove_detector(engine: Engine) -> Detector:
    return _fastest_proven(engine, "detector", Detector, _detector_answers, try_integers=False)


def prove_segmenter(engine: Engine) -> Segmenter:
    return _fastest_proven(engine, "segmenter", Segmenter, _segmenter_answers, try_integers=False)


def prove_classifier(engine: Engine) -> Classifier:
    return _fastest_proven(engine, "classifier", Classifier, _classifier_answers, try_integers=False)
