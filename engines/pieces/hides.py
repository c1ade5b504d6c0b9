"""A whole hide at full resolution: outline it, screen it, and segment what is flagged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.pieces.findings import mask_and_sureness
from engines.pieces.fitness import unfit_reason
from engines.pieces.flaws import Mark, blobs, flaws_of, marks_by_class, marks_in, outline_of, pixel_counts
from engines.pieces.outline import find_leather
from engines.pieces.patches import LEAST_NAMED_SHARE, broad_patches
from engines.pieces.screening import Flagged, HideScreener, cells_of
from engines.pieces.surface import Surface
from engines.vision.health import UnfitFrameError, check_not_blank
from engines.vision.regions import Crop
from engines.vision.survey import grey_of
from engines.vision.tiles import CELL_PX
from engines.vision.tiling import Tile, tiles_of, within
from protocol.errors import InputError
from protocol.examining import Finding
from protocol.geometry import Lens, PixelBox
from protocol.piece.judgement import Hide, Judgement
from protocol.recipe import Sensitivity
from protocol.records import UNCLASSIFIED

HOLE = "hole"
NO_MASK = "no answer from the segmenter"

# In the segmenter's pixels. In three colours a crop fits in `MOST_CROP_BYTES`.
_CROP_PX, _CROP_MARGIN_PX = 576, 64
_MOST_ZOOM = 4
# The screener answers this many cells beyond a flaw.
_HALO_CELLS = 3
# With more of a sure flaw than this left out of the segmenter's mask, the screener's own outline counts too.
_MOST_UNNAMED_SHARE = 0.3
# What the segmenter marks this near a patch is the patch's own edge.
_PATCH_RIM, _PATCH_GAPS = np.ones((33, 33), np.uint8), np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class HideLook:
    """What is known of a hide before the segmenter has answered."""

    surface: Surface
    # The cells of the overview that are in a broad patch.
    patches: Array
    uninspected_reason: str | None
    flagged: Flagged | None = None
    # Each crop is a tile, at the segmenter's pixel size.
    tiles: Sequence[Tile] = ()
    crops: Sequence[Crop] = ()


def _sized(grid: Array, width_px: int, height_px: int, interpolation: int) -> Image:
    return np.asarray(cv2.resize(grid, (width_px, height_px), interpolation=interpolation), np.uint8)


def _with_halo(cells: Array) -> Array:
    return cv2.dilate(cells.view(np.uint8), np.ones((2 * _HALO_CELLS + 1,) * 2, np.uint8)) > 0


def _unnamed(sure: Array, mask: Image) -> Iterator[Mark]:
    """Stage 2 cannot hide what the screener is sure of."""
    for cells, blob in blobs(cv2.dilate(sure.view(np.uint8), np.ones((3, 3), np.uint8))):
        x0, y0 = (max(0, edge - _HALO_CELLS) for edge in cells[:2])
        around = PixelBox(x0, y0, cells.x1 + _HALO_CELLS, cells.y1 + _HALO_CELLS)
        own = np.zeros_like(sure[within(around)])
        own[within(cells.moved(-x0, -y0))] = blob & sure[within(cells)]
        box = PixelBox(*(edge * CELL_PX for edge in around))
        is_named = mask[within(box)] > 0
        starts = (np.arange(0, side_px, CELL_PX) for side_px in is_named.shape)
        named_cells = np.logical_or.reduceat(
            np.logical_or.reduceat(is_named, next(starts), 0), next(starts), 1
        )
        if (own & ~_with_halo(named_cells)).sum() > _MOST_UNNAMED_SHARE * own.sum():
            pixels = own.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[: len(is_named), : is_named.shape[1]]
            for mark in marks_in((pixels & ~is_named).view(np.uint8), UNCLASSIFIED):
                yield mark.moved_into(box)


def _add_patches(patches: Image, mask: Image, sureness: Image, unnamed_index: int) -> None:
    """Each is one flaw: of the class that the segmenter gave enough of it, if there is one."""
    for box, around in blobs(cv2.dilate(patches, _PATCH_RIM)):
        own, indexes = around & (patches[within(box)] > 0), mask[within(box)]
        counts = pixel_counts(indexes, own)
        is_named = counts[1:].max() > LEAST_NAMED_SHARE * counts.sum()
        marked = (own | around & (indexes > 0)).view(np.uint8)
        own = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, _PATCH_GAPS) > 0
        indexes[own] = counts[1:].argmax() + 1 if is_named else unnamed_index
        sureness[within(box)][own] = 255


class HideJudge:
    """Threads may share one."""

    def __init__(self, engine: Engine, sensitivity: Sensitivity, mm_per_px: float, lens: Lens | None) -> None:
        assert engine.manifest.segmenter is not None
        self._spec, self._mm_per_px, self._lens = engine.manifest.segmenter, mm_per_px, lens
        self._smallest_px = sensitivity.smallest_flaw_mm / mm_per_px
        self._screener = HideScreener(engine, sensitivity, mm_per_px) if engine.manifest.screener else None
        self._zoom = self._spec.zoom(mm_per_px)
        if not 1 / _MOST_ZOOM <= self._zoom <= _MOST_ZOOM:
            raise InputError(
                f"The segmenter was trained at {self._spec.mm_per_px:g} mm a pixel, which is too far from "
                f"{mm_per_px:g}. Train it again on this camera's pictures."
            )

    def look(self, image: Image) -> HideLook:
        """Raises UnfitFrameError if the picture shows nothing at all."""
        check_not_blank(grey_of(image))
        leather = find_leather(image)
        surface, patches = Surface(image, leather), broad_patches(leather)
        if reason := unfit_reason(leather, patches, self._spec, self._mm_per_px):
            if leather.fills_picture:
                raise UnfitFrameError(reason)
            return HideLook(surface, patches, reason)
        sides_px = (int(side_px / self._zoom) for side_px in (_CROP_PX, _CROP_MARGIN_PX))
        tiles = [tile for tile in tiles_of(leather.overview.whole, *sides_px) if surface.has_any(tile.own)]
        flagged = None
        if self._screener:
            # A patch is a flaw already, and could make the screener take the picture for a bad one.
            flagged = self._screener.screen(Surface(image, leather, patches) if patches.any() else surface)
            rows, columns = flagged.doubtful.shape
            in_patch = _sized(patches.view(np.uint8), columns, rows, cv2.INTER_NEAREST) > 0
            wanted = _with_halo(flagged.doubtful | in_patch)
            tiles = [tile for tile in tiles if wanted[within(cells_of(tile.own))].any()]
        crops = [self._crop(surface.picture(tile.seen)) for tile in tiles]
        return HideLook(
            surface, patches, flagged.uninspected_reason if flagged else None, flagged, tiles, crops
        )

    def _crop(self, picture: Image) -> Crop:
        height_px, width_px = (round(side_px * self._zoom) for side_px in picture.shape[:2])
        pixels = _sized(picture, width_px, height_px, cv2.INTER_AREA if self._zoom < 1 else cv2.INTER_CUBIC)
        return Crop(pixels, PixelBox(0, 0, width_px, height_px), task="segment")

    def conclude(self, look: HideLook, findings: Sequence[Finding | None]) -> tuple[Judgement, list[Mark]]:
        """Raises UnfitFrameError if it is flagged all over."""
        leather = look.surface.leather
        marks, is_answered = self._segmented(look, findings)
        if leather.holes.any():
            marks += marks_in(leather.pixels_of(leather.holes), HOLE)
        marks = [mark for mark in marks if max(mark.box.width, mark.box.height) >= self._smallest_px]
        inside = leather.mask()
        hide = Hide(
            self._mm_per_px, outline_of(inside), cv2.countNonZero(inside), flaws_of(marks), self._lens
        )
        return Judgement(look.uninspected_reason or (None if is_answered else NO_MASK), hide), marks

    def _segmented(self, look: HideLook, findings: Sequence[Finding | None]) -> tuple[list[Mark], bool]:
        """The flaws that the networks found, and whether every crop was answered."""
        whole, is_answered = look.surface.leather.overview.whole, True
        mask, sureness = (np.zeros((whole.height, whole.width), np.uint8) for _ in range(2))
        for tile, crop, finding in zip(look.tiles, look.crops, findings, strict=True):
            answer = mask_and_sureness(finding, crop.pixels, len(self._spec.classes))
            if answer is None:
                is_answered = False
            elif answer[0].any():
                shown = look.surface.shown(tile.own)
                for joined, part in zip((mask, sureness), answer, strict=True):
                    seen = _sized(part, tile.seen.width, tile.seen.height, cv2.INTER_NEAREST_EXACT)
                    joined[within(tile.own)] = seen[within(tile.own_in_seen)] * shown
        classes = (*self._spec.classes, UNCLASSIFIED)
        if look.patches.any():
            patches = look.surface.leather.pixels_of(look.patches.view(np.uint8))
            _add_patches(patches, mask, sureness, unnamed_index=len(classes))
        marks = list(marks_by_class(mask, classes, sureness))
        return [*marks, *(_unnamed(look.flagged.sure, mask) if look.flagged else ())], is_answered
