"""Gives a whole picture one class, and shows where in it the evidence lies."""

import math
from dataclasses import dataclass

import numpy as np

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.models.classifier.prepare import Window, as_input, exposure, fitted, lies_crosswise, windows
from engines.models.classifier.spec import GRAPH_NAME, ClassifierSpec
from engines.runtimes.device import DeviceError, Model
from engines.vision.health import UnfitFrameError, check_not_blank
from engines.vision.survey import grey_of
from protocol.errors import InputError


@dataclass(frozen=True)
class Classified:
    label: str
    # By class, in the spec's order.
    probabilities: dict[str, float]
    # The chance that it is not good.
    score: float
    # Grad-CAM of the likeliest flaw: a coarse grid to be stretched over the image, with its peak at 1.
    heat: Floats


class Classifier:
    """An engine's classifier. Several threads may use one at once."""

    def __init__(self, engine: Engine) -> None:
        if engine.manifest.classifier is None:
            raise InputError("This engine has no classifier. Add one: `rollsight train classifier --into`.")
        self.spec = engine.manifest.classifier
        self._model = engine.device.load(engine.files[GRAPH_NAME])

    def classify(self, image: Image) -> Classified:
        """A grey or BGR image of any size. Raises UnfitFrameError or DeviceError if it cannot be judged."""
        return classify(self._model, self.spec, image)

    def probabilities(self, image: Image) -> list[float]:
        """The graph's bare answer, even on a picture that is unfit to judge: for the reference answers."""
        return list(_answer(self._model, self.spec, fitted(image, self.spec.shape)).probabilities.values())


def with_classifier(engine: Engine, graph: bytes, spec: ClassifierSpec, step: str) -> Engine:
    return engine.changed(step, {GRAPH_NAME: graph}, classifier=spec)


def classify(model: Model, spec: ClassifierSpec, image: Image) -> Classified:
    """An image that is cut into windows gets the answer of the worst of them."""
    check_not_blank(grey_of(image))
    turned = lies_crosswise(image, math.sqrt(math.prod(spec.aspects)))
    image = np.rot90(image) if turned else image
    places = windows(image.shape[0], image.shape[1], spec)
    pictures = [fitted(image[place], spec.shape) for place in places]
    answers = [_answer(model, spec, picture) for picture in pictures]
    worst = max(answers, key=lambda answer: (answer.score, answer.probabilities[answer.label]))
    if worst.label == spec.good_class:
        for picture in pictures:
            _check_exposure(picture, spec)
    heat = _joined_heat(answers, places)
    heat = np.ascontiguousarray(np.rot90(heat, -1)) if turned else heat
    return Classified(worst.label, worst.probabilities, worst.score, heat)


def _answer(model: Model, spec: ClassifierSpec, picture: Image) -> Classified:
    logits, maps = (output[0] for output in model(as_input(picture[None])))
    if logits.shape != (len(spec.classes),) or not (np.isfinite(logits).all() and np.isfinite(maps).all()):
        raise DeviceError("the classifier's answer is not a finite number for each class")
    odds = np.exp(logits.astype(float) - logits.max())
    probabilities = dict(zip(spec.classes, (odds / odds.sum()).tolist(), strict=True))
    flaws = {name: chance for name, chance in probabilities.items() if name != spec.good_class}
    flaw, score = max(flaws, key=flaws.__getitem__), min(1.0, sum(flaws.values()))
    label = spec.good_class if spec.good_class is not None and score < spec.cut_off else flaw
    return Classified(label, probabilities, score, _peak_at_1(maps[spec.classes.index(flaw)].clip(0)))


def _check_exposure(picture: Image, spec: ClassifierSpec) -> None:
    brightness, contrast, roughness, clipped = exposure(picture)
    if brightness < spec.brightness[0]:
        raise UnfitFrameError("dark: far darker than any picture that the classifier was trained on")
    if brightness > spec.brightness[1]:
        raise UnfitFrameError("glare: far brighter than any picture that the classifier was trained on")
    if contrast < spec.least_contrast:
        raise UnfitFrameError("blank or blurred: far less detail than the classifier was trained on")
    if roughness > spec.most_roughness:
        raise UnfitFrameError("noise: far rougher than any picture that the classifier was trained on")
    if clipped > spec.most_clipped:
        raise UnfitFrameError("dark or glaring in part: more so than any picture that it was trained on")


def _joined_heat(answers: list[Classified], places: list[Window]) -> Floats:
    """Each window's heat in its place, as strong as its score."""
    if len(answers) == 1:
        return answers[0].heat
    cells_per_px = np.divide(answers[0].heat.shape, [span.stop for span in places[0]])
    heat = np.zeros(np.ceil(cells_per_px * [span.stop for span in places[-1]]).astype(int), np.float32)
    for answer, place in zip(answers, places, strict=True):
        top, left = (cells_per_px * [span.start for span in place]).astype(int)
        part = heat[top : top + answer.heat.shape[0], left : left + answer.heat.shape[1]]
        np.maximum(part, answer.score * answer.heat, out=part)
    return _peak_at_1(heat)


def _peak_at_1(heat: Floats) -> Floats:
    return np.asarray(heat / (heat.max() or 1), np.float32)
