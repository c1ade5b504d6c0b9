"""The frames that every contender gets: real or generated cloth, at one size, some of it flawed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.data.flaws import CLASSES, paint, random_flaw
from engines.data.web import GeneratedWeb
from engines.learn import learn
from engines.vision.cloth import find_cloth
from engines.vision.health import UnfitFrameError
from engines.vision.light import grain_of, to_levels
from engines.vision.selvedge import USUAL_SELVEDGE_PX
from engines.vision.survey import grey_of
from protocol.errors import InputError

ONE_FLAWED_IN = 20
MM_PER_PX = 0.2
LEARNED_PIXELS = 12_000_000
# The timed half must not come round again so soon that it is taken for a frozen picture.
FEWEST_IMAGES = 10
_FLAW_DEPTH_GRAINS = 16
_DYE_BGR = np.array([1.05, 0.9, 0.7], np.float32)
_JPEG_QUALITY = 90


class Form(Enum):
    """How frames reach a contender. The value is the files' suffix."""

    MEMORY = "npy"
    JPEG = "jpg"
    PNG = "png"


@dataclass(frozen=True)
class Case:
    width_px: int
    rows_px: int
    colour: bool

    def __str__(self) -> str:
        return f"{self.width_px} x {self.rows_px}, {'colour' if self.colour else 'grey'}"

    @property
    def megapixels(self) -> float:
        return self.width_px * self.rows_px / 1e6


@dataclass(frozen=True)
class Material:
    """A folder that child processes read."""

    folder: Path
    case: Case

    @property
    def engine_path(self) -> Path:
        return self.folder / "default.engine"

    def files(self, form: Form) -> list[Path]:
        """The first shows a flaw."""
        return [self.folder / f"{index}.{form.value}" for index in range(ONE_FLAWED_IN)]


def _fitted(image: Image, case: Case, rng: np.random.Generator) -> Image:
    """One of the right size stays as it is. From any other, plain cloth is cut out, or mirrored to fit."""
    if image.shape[:2] == (case.rows_px, case.width_px):
        return image
    try:
        cloth: Array = image[:, find_cloth(grey_of(image)).body(USUAL_SELVEDGE_PX)]
    except UnfitFrameError as error:
        raise InputError(f"One of the images cannot be used: {error}.") from error
    below, beside = max(0, case.rows_px - cloth.shape[0]), max(0, case.width_px - cloth.shape[1])
    if below or beside:
        # Uneven light, once mirrored, would make bands that no camera does.
        light = cv2.blur(cloth, (129, 129)).astype(np.float32)
        cloth = to_levels(cloth / light * light.mean((0, 1)))
        cloth = cv2.copyMakeBorder(cloth, 0, below, 0, beside, cv2.BORDER_REFLECT_101)
    # From near the middle, where the lens is alike for all.
    spare = np.array([cloth.shape[0] - case.rows_px, cloth.shape[1] - case.width_px])
    top, left = (spare * rng.uniform(1 / 3, 2 / 3, 2)).astype(int)
    return np.ascontiguousarray(cloth[top : top + case.rows_px, left : left + case.width_px])


def _in_colour_or_grey(image: Image, colour: bool) -> Image:
    if not colour:
        return grey_of(image)
    return image if image.ndim == 3 else to_levels(image[..., None] * _DYE_BGR)


def _flawed(image: Image, rng: np.random.Generator) -> Image:
    grey = grey_of(image)
    body = find_cloth(grey).body(USUAL_SELVEDGE_PX)
    before = (grey[:, body] + np.float32(1)) / (grey[:, body].mean(dtype=np.float32) + 1)
    after = before.copy()
    paint(after, random_flaw(rng, CLASSES[0]), _FLAW_DEPTH_GRAINS * grain_of(before), rng)
    flawed, change = image.copy(), after / before
    flawed[:, body] = to_levels(image[:, body] * (change[..., None] if image.ndim == 3 else change))
    return flawed


def prepare(folder: Path, case: Case, images: Sequence[Image]) -> Material:
    """Learns the default engine from half of the images, and makes the timed frames of the other half."""
    rng, material = np.random.default_rng(0), Material(folder, case)
    web = GeneratedWeb(0, "plain", case.width_px, case.rows_px)

    def frame(half: int, index: int) -> Image:
        if not images:
            return _in_colour_or_grey(web.frame(2 * index + half)[0], case.colour)
        own = images[half::2]
        return _in_colour_or_grey(_fitted(own[index % len(own)], case, rng), case.colour)

    learned_count = min(max(2, round(LEARNED_PIXELS / 1e6 / case.megapixels)), ONE_FLAWED_IN)
    good = [(str(index), frame(0, index)) for index in range(learned_count)]
    learn(good, MM_PER_PX).engine.save(material.engine_path)
    for index, (array, jpeg, png) in enumerate(zip(*map(material.files, Form), strict=True)):
        image = frame(1, index) if index else _flawed(frame(1, index), rng)
        np.save(array, image)
        jpeg.write_bytes(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes())
        png.write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return material
