"""Sets a candidate segmenter or classifier beside the current one, on lots that neither learned from."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.gate.figures import Comparison, Figure
from engines.gate.tally import Errors, speed, why_worse
from engines.models.classifier.infer import Classifier
from engines.models.segmenter.infer import Segmenter
from engines.pieces.reviewed import Outlined
from engines.runtimes.device import DeviceError
from engines.vision.health import UnfitFrameError
from engines.vision.tiling import within
from protocol.roll.points import class_name

# Hides are graded by area, so a flaw of which less than this is marked counts as missed.
LEAST_FOUND_SHARE = 1 / 3
# Two segmenters never agree on a flaw's rim, so leather this near one is not held to be sound.
RIM_PX = 16
MOST_SOUND_FLAGGED_SHARE = 0.001


class _Mistakes(NamedTuple):
    """Of one engine on one picture: for each case of a kind, whether it got that wrong."""

    missed: list[bool]
    misnamed: list[bool]
    flagged: list[bool]
    sound_flagged: list[bool]


def compare_on_pieces(
    current: Engine,
    candidate: Engine,
    pictures: Sequence[Outlined],
    progress: Callable[[float], None] = lambda _: None,
) -> Comparison:
    """A picture that an engine cannot judge counts against it, whatever the picture shows."""
    is_leather = current.manifest.segmenter is not None
    judges = [_Segmenting(each) if is_leather else _Classifying(each) for each in (current, candidate)]
    missed, misnamed = Errors("Confirmed flaws missed", []), Errors("Confirmed flaws misnamed", [])
    flagged = Errors("Dismissed marks flagged", [])
    sound = Errors("Photos with sound leather flagged" if is_leather else "Good pieces rejected", [])
    for done, picture in enumerate(pictures):
        progress(done / len(pictures))
        both = (judge.mistakes(picture) for judge in judges)
        for errors, *cases in zip((missed, misnamed, flagged, sound), *both, strict=True):
            errors.cases.extend(zip(*cases, strict=True))
    figures = (
        missed.figure(),
        flagged.figure(),
        sound.figure(),
        speed([judge.answer for judge in judges], [each.image for each in pictures]),
        misnamed.figure(decides=False),
    )
    return Comparison(current.id, figures, next(_objections(figures, missed, sound), None))


def _objections(figures: Sequence[Figure], missed: Errors, sound: Errors) -> Iterator[str]:
    if not missed.cases:
        yield "The held-out lots have no confirmed flaw that could show misses."
    if not sound.cases:
        yield "The held-out lots have no good piece that could show false alarms."
    if worse := why_worse(figures):
        yield worse


def _all_wrong(picture: Outlined, *, shows_sound: bool) -> _Mistakes:
    flaws = [True] * len(picture.flaws)
    return _Mistakes(flaws, flaws, [True] * len(picture.harmless), [True] * shows_sound)


class _Classifying:
    def __init__(self, engine: Engine) -> None:
        self._classifier = Classifier(engine)

    def answer(self, image: Image) -> str | None:
        try:
            return self._classifier.classify(image).label
        except (UnfitFrameError, DeviceError):
            return None

    def mistakes(self, picture: Outlined) -> _Mistakes:
        if (label := self.answer(picture.image)) is None:
            return _all_wrong(picture, shows_sound=picture.is_clean)
        is_good = label == self._classifier.spec.good_class
        return _Mistakes(
            [is_good for _ in picture.names],
            [class_name(label) != name for name in picture.names],
            [not is_good for _ in picture.harmless],
            [not is_good] * picture.is_clean,
        )


class _Segmenting:
    def __init__(self, engine: Engine) -> None:
        self._segmenter = Segmenter(engine)
        self._names = ["", *map(class_name, self._segmenter.spec.classes)]

    def answer(self, image: Image) -> Image | None:
        try:
            return self._segmenter.segment(image).mask
        except DeviceError:
            return None

    def mistakes(self, picture: Outlined) -> _Mistakes:
        if (mask := self.answer(picture.image)) is None:
            return _all_wrong(picture, shows_sound=True)
        numbers = picture.flaw_numbers
        on_flaws = [mask[numbers == number] for number in range(1, len(picture.flaws) + 1)]
        named = [self._names[int(np.bincount(each[each > 0], minlength=1).argmax())] for each in on_flaws]
        rim = np.ones((2 * RIM_PX + 1,) * 2, np.uint8)
        elsewhere = (mask > 0) & (cv2.dilate(numbers, rim) == 0)
        flagged = [bool(elsewhere[within(box)].any()) for box in picture.harmless]
        for box in picture.harmless:
            elsewhere[within(box)] = False
        return _Mistakes(
            [np.count_nonzero(each) < LEAST_FOUND_SHARE * each.size for each in on_flaws],
            [given != name for given, name in zip(named, picture.names, strict=True)],
            flagged,
            [bool(elsewhere.mean() > MOST_SOUND_FLAGGED_SHARE)],
        )
