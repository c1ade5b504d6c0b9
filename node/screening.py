"""The pool's job: one frame, from its file or camera to stage 1's result. Frames do not meet here."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

from engines.arrays import Image
from engines.bundle import Engine
from engines.pieces.judge import PieceJudge
from engines.vision.camera_pattern import PATTERN_NAME
from engines.vision.cascade import FirstStage, Region
from engines.vision.images import ImageError
from engines.vision.seams import seam_boxes
from node.continuity import Cloth, fingerprint
from node.dispatch import Dispatcher
from node.photos import cut_photos, photo_box
from node.sources.frame import Frame, unreadable
from protocol.examining import Examined
from protocol.geometry import PixelBox
from protocol.recipe import NO_RECIPE, Dye, Recipe
from protocol.records import Gauging, Signs

log = logging.getLogger(__name__)

# A flaw this near the last frame's end may have been cut short there, so it is sighted again.
REVISITED_ROWS_PX = 32
# Roughly what Python's own objects take, for a frame and for each flag.
BOOKKEEPING_BYTES = 2048


@dataclass(frozen=True)
class Setup:
    """A recipe, ready to run."""

    recipe: Recipe
    stage: FirstStage | None
    # The colourway that the stage is fitted to.
    dye: Dye | None = None
    # One for each camera after the first.
    other_stages: tuple[FirstStage, ...] = ()
    # Its colourway is still to calibrate, so no colour is wrong.
    any_colour: bool = False
    # In place of the stages, for hides or zippers.
    judge: PieceJudge | None = None

    @property
    def can_inspect(self) -> bool:
        return bool(self.stage or self.judge)

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        engine: Engine,
        mm_per_px: Sequence[float],
        dye: Dye | None = None,
        *,
        leads: bool = True,
    ) -> "Setup":
        """With a pixel size for each camera. An engine's fixed pattern is that of the lead's first alone."""
        if recipe.material != "cloth":
            return cls(recipe, None, judge=PieceJudge(engine, recipe.sensitivity, mm_per_px[0]))
        files = {name: content for name, content in engine.files.items() if name != PATTERN_NAME}
        first, *others = (
            FirstStage(
                engine if leads and not index else replace(engine, files=files), recipe.sensitivity, size
            )
            for index, size in enumerate(mm_per_px)
        )
        return cls(recipe, first, dye, tuple(others))


# Live cloth does not wait for a recipe. It is measured and can be learned from, but is not inspected.
BLIND = Setup(NO_RECIPE, None)
NO_ENGINE = "the line has no recipe that it can run"


@dataclass(frozen=True)
class Flag:
    region: Region
    # The region's box with rows counted along the roll, from the first row that no earlier frame showed.
    box_on_stretch: PixelBox
    photo: Image
    photo_box: PixelBox
    # What flagged it, and decides once the answer is in.
    stage: FirstStage
    answer: Future[Examined]
    is_seam: bool


@dataclass(frozen=True)
class Screening:
    """All that is kept of a frame once its pixels are freed."""

    frame_name: str
    new_rows_px: int
    uninspected_reason: str | None
    camera: int = 0
    taken_at_s: float | None = None
    cloth: Cloth | None = None
    flags: tuple[Flag, ...] = ()
    size_bytes: int = BOOKKEEPING_BYTES
    signs: Signs | None = None
    # Only on a node that keeps its frames.
    frame: Frame | None = None
    gauging: Gauging | None = None


def screen(
    frame: Frame,
    usual_shape: tuple[int, ...],
    mm_per_px: float,
    setup: Setup,
    dispatcher: Dispatcher,
    show: Callable[[Image, Screening], None],
    gauge: Callable[[Image, int, int], Gauging | None] | None = None,
) -> Screening:
    """Never raises: a frame that cannot be screened, for whatever cause, is uninspected.

    `gauge` is given the picture and the cloth's two edges.
    """
    rows_px, width_px = usual_shape[:2]
    try:
        image = frame.load()
        if image.shape[:2] == (rows_px, width_px):
            show(image, screening := _screened(frame, image, mm_per_px, setup, dispatcher))
            if gauge and (cloth := screening.cloth):
                return replace(screening, gauging=gauge(image, cloth.left_px, cloth.right_px))
            return screening
        reason = (
            f"wrong-sized frame: {frame.name} is {image.shape[1]} x {image.shape[0]} px, "
            f"where the roll's frames are {width_px} x {rows_px} px"
        )
    except ImageError as error:
        reason = unreadable(error)
    except Exception as error:
        reason = f"screening failed: {error!r}"
        log.error("%s: %s", frame.name, reason)
    return Screening(frame.name, rows_px - frame.overlap_px, reason, frame.camera, frame.at_s)


def _screened(
    frame: Frame, image: Image, mm_per_px: float, setup: Setup, dispatcher: Dispatcher
) -> Screening:
    rows_px = image.shape[0]
    if setup.stage is None:
        return Screening(frame.name, rows_px - frame.overlap_px, NO_ENGINE, frame.camera, frame.at_s)
    stage = setup.other_stages[frame.camera - 1] if frame.camera else setup.stage
    screened = stage.screen(image)
    boxes = [each.box for each in screened.regions]
    seams = seam_boxes(image, boxes, screened.left_px, screened.right_px, mm_per_px)
    regions = [
        each for each in screened.regions if _on_stretch(each.box, frame, rows_px).y1 > -REVISITED_ROWS_PX
    ]
    photos, size_bytes = cut_photos(image, [region.box for region in regions])
    flags = []
    for region, photo in zip(regions, photos, strict=True):
        answer = dispatcher.ask(setup.recipe.engine_id, region.crop)
        on_stretch, shown = _on_stretch(region.box, frame, rows_px), photo_box(image.shape, region.box)
        flags.append(Flag(region, on_stretch, photo, shown, stage, answer, region.box in seams))
        size_bytes += region.crop.pixels.nbytes + BOOKKEEPING_BYTES
    cloth = None
    if screened.uninspected_reason is None:
        cloth = Cloth(
            screened.left_px, screened.right_px, screened.shade, fingerprint(image), screened.is_other_weave
        )
        size_bytes += cloth.fingerprint.nbytes
    reason = screened.uninspected_reason or frame.doubt
    new_rows_px = rows_px - frame.overlap_px
    size_bytes += BOOKKEEPING_BYTES
    return Screening(
        frame.name,
        new_rows_px,
        reason,
        frame.camera,
        frame.at_s,
        cloth,
        tuple(flags),
        size_bytes,
        screened.signs,
    )


def _on_stretch(box: PixelBox, frame: Frame, rows_px: int) -> PixelBox:
    along = PixelBox(box.x0, rows_px - box.y1, box.x1, rows_px - box.y0) if frame.rows_reversed else box
    return along.moved(0, -frame.overlap_px)
