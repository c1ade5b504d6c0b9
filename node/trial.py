"""Tries a new engine beside a running node or worker, in a process of its own so that it can harm neither."""

import math
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.pieces import material_of
from engines.pieces.judge import PieceJudge
from engines.references import prove, reference_cloth
from engines.runtimes.device import Device
from engines.vision.cascade import FirstStage, Outcome, SecondStage
from engines.vision.dye import dyed
from node.calibration.store import load_calibration
from node.settings import MachineSettings, NodeSettings
from node.shelf import Shelf
from node.sources.camera import mounted
from node.stored_frames import StoredFrames
from protocol.errors import InputError
from protocol.geometry import PixelBox
from protocol.piece.grading import verdict_of
from protocol.recipe import Dye, Recipe, Sensitivity
from protocol.trials import Order

LONGEST_WAIT_FOR_FRAMES_S = 120.0
# A better engine finds flaws that the old one passed, so some frames may differ.
MOST_WORSE_SHARE = 1 / 8
SPOT_RADIUS_PX = 8
# A piece's shorter side, over the radius of its blot.
BLOT_SHARE = 8


class Verdict(NamedTuple):
    is_inspected: bool
    is_passed: bool
    finds_a_spot: bool


# What each field of a verdict means when it is false.
_FAULTS = ("cannot inspect", "flags flaws in", "misses a plain spot drawn on")
_FAULTLESS = Verdict(True, True, True)


class Judge:
    def __init__(self, engine: Engine, sensitivity: Sensitivity, mm_per_px: float) -> None:
        self._engine, self._sensitivity, self._mm_per_px = engine, sensitivity, mm_per_px
        self._second = SecondStage(engine)
        self._radius_px = _spot_radius_px(sensitivity, mm_per_px)

    def verdict(self, image: Image, dye: Dye | None) -> Verdict:
        stage = FirstStage(dyed(self._engine, dye), self._sensitivity, self._mm_per_px)
        middle_px, defects = self._defects(stage, image)
        if defects is None:
            return Verdict(False, True, True)
        spotted, spot = _spotted(image, middle_px, self._radius_px)
        found = self._defects(stage, spotted)[1] or ()
        return Verdict(True, not defects, any(box.is_near(spot) for box in found))

    def _defects(self, stage: FirstStage, image: Image) -> tuple[int, list[PixelBox] | None]:
        """The cloth's middle column, and its defects. None if the frame is uninspected."""
        screened = stage.screen(image)
        findings = self._second.examine([region.crop for region in screened.regions])
        judged = [
            (each, stage.decide(each, found).outcome)
            for each, found in zip(screened.regions, findings, strict=True)
        ]
        if screened.uninspected_reason or any(outcome is Outcome.UNINSPECTED for _, outcome in judged):
            return 0, None
        defects = [region.box for region, outcome in judged if outcome is Outcome.DEFECT]
        return (screened.left_px + screened.right_px) // 2, defects


class PieceTrial:
    """Like `Judge`, for hides and zippers. A classifier is shown a blot that is large for the piece."""

    def __init__(self, engine: Engine, recipe: Recipe, mm_per_px: float) -> None:
        self._judge, self._profile = PieceJudge(engine, recipe.sensitivity, mm_per_px), recipe.profile
        self._radius_px = _spot_radius_px(recipe.sensitivity, mm_per_px)

    def verdict(self, image: Image, dye: Dye | None) -> Verdict:
        judgement = self._judge.judge(image).judgement
        if (verdict := verdict_of(judgement, self._profile)) == "uninspected":
            return Verdict(False, True, True)
        radius_px = self._radius_px if judgement.hide else min(image.shape[:2]) // BLOT_SHARE
        spotted, spot = _spotted(image, image.shape[1] // 2, radius_px)
        found = self._judge.judge(spotted).judgement
        if found.hide:
            return Verdict(True, verdict == "good", any(flaw.box.is_near(spot) for flaw in found.hide.flaws))
        return Verdict(True, verdict == "good", verdict_of(found, self._profile) != "good")


def _spot_radius_px(sensitivity: Sensitivity, mm_per_px: float) -> int:
    return max(SPOT_RADIUS_PX, math.ceil(sensitivity.smallest_flaw_mm / mm_per_px))


def _spotted(image: Image, x: int, radius_px: int) -> tuple[Image, PixelBox]:
    """With a spot half way down, and the spot's box."""
    y = len(image) // 2
    spotted = cv2.circle(image.copy(), (x, y), radius_px, [0 if image[y, x].mean() > 64 else 255] * 3, -1)
    return np.asarray(spotted, np.uint8), PixelBox(x - radius_px, y - radius_px, x + radius_px, y + radius_px)


def _judge_of(engine: Engine, recipe: Recipe, mm_per_px: float) -> Judge | PieceTrial:
    if recipe.material == "cloth":
        return Judge(engine, recipe.sensitivity, mm_per_px)
    return PieceTrial(engine, recipe, mm_per_px)


def try_engine(settings: MachineSettings, path: Path, order: Order) -> str:
    """Says what was shown. Raises InputError if the engine must not run here."""
    with settings.open_device() as device:
        engine = prove(Engine.load(path).on(device))
        SecondStage(engine).load()
        shown = f"Gives its reference answers on {engine.device.name}."
        if not isinstance(settings, NodeSettings):
            return shown
        frames, mm_per_px = StoredFrames(settings.state), _pixel_size_mm(settings)
        if (recipe := order.recipe) is None:
            # An article that this line does not run need not suit its camera.
            with suppress(InputError):
                _build_plans(engine, mm_per_px, frames.camera_shape())
            return shown
        if (material := material_of(engine.manifest)) != recipe.material:
            raise InputError(f"The engine is for {material}, and {recipe.article} is {recipe.material}.")
        _build_plans(engine, mm_per_px, frames.camera_shape())
        if not order.in_shadow:
            return shown
        is_fresh = order.is_live and frames.refresh(recipe.article, LONGEST_WAIT_FOR_FRAMES_S)
        present = _present_judge(settings, device, recipe)
        new = _judge_of(engine, recipe, mm_per_px)
        return (
            f"{shown} {in_shadow(new, present, frames.of(recipe.article), 'live' if is_fresh else 'stored')}"
        )


def in_shadow(
    new: Judge | PieceTrial,
    present: Judge | PieceTrial | None,
    frames: Iterable[tuple[Image, Dye | None]],
    kind: str,
) -> str:
    """With no present engine to compare with, every frame is taken to be clean cloth."""
    worse, count = Counter[str](), 0
    for image, dye in frames:
        before = present.verdict(image, dye) if present else _FAULTLESS
        if before.is_inspected:
            count += 1
            pairs = zip(_FAULTS, before, new.verdict(image, dye), strict=True)
            worse.update(fault for fault, was_right, is_right in pairs if was_right and not is_right)
    if not count:
        return "It did not run in shadow: the node has no frames of this article."
    for fault, times in worse.most_common(1):
        if times > count * MOST_WORSE_SHARE:
            raise InputError(
                f"In shadow, unlike the present engine, it {fault} {times} of {count} {kind} frames."
            )
    return f"Passed in shadow, on {count} {kind} frames."


def _present_judge(settings: NodeSettings, device: Device, recipe: Recipe) -> Judge | PieceTrial | None:
    for folder in (settings.fetched, settings.engine_folder):
        with suppress(InputError):
            engine = Shelf(folder, device).engine(recipe.engine_id)
            return _judge_of(engine, recipe, _pixel_size_mm(settings))
    return None


def _pixel_size_mm(settings: NodeSettings) -> float:
    """Of the first camera, whose frames are the ones stored."""
    camera = settings.cameras[0]
    return mounted(camera, load_calibration(settings.state, camera.name)).mm_per_px


def _build_plans(engine: Engine, mm_per_px: float, shape: tuple[int, ...] | None) -> None:
    """A GPU needs a plan for the camera's size of picture, besides those for the reference pictures."""
    if material_of(engine.manifest) != "cloth":
        return
    stage, cloth = FirstStage(engine, Sensitivity(), mm_per_px), reference_cloth(engine)
    if shape:
        padding = [(0, max(0, wanted - had)) for wanted, had in zip(shape, cloth.shape, strict=False)]
        stage.screen(np.pad(cloth, padding, "symmetric"))
