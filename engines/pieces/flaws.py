"""From masks to the outlines that a record holds, however many and ragged they are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.vision.health import FLAGGED_ALL_OVER, UnfitFrameError
from engines.vision.tiling import within
from protocol.geometry import PixelBox
from protocol.piece.judgement import MOST_CORNERS, MOST_FLAWS, Flaw, Ring
from protocol.records import UNCLASSIFIED

# More marks than this say more about the picture than the leather.
MOST_MARKS = 20 * MOST_FLAWS
_OUTLINE_CORNERS = MOST_CORNERS // 4
_FINEST_PX = 0.75
_NEAREST_GROUP_PX = 32


class Mark(NamedTuple):
    """A flaw, with every corner of its outline."""

    flaw_class: str
    score: float
    area_px: int
    # (corners, 2)
    corners: Array
    # Which pixels of its box it covers. One that stands for several has none.
    pixels: Array | None = None

    @property
    def box(self) -> PixelBox:
        return PixelBox(*self.corners.min(axis=0).tolist(), *self.corners.max(axis=0).tolist())

    def moved_into(self, box: PixelBox) -> "Mark":
        return self._replace(corners=self.corners + np.array(box[:2], np.int32))


def blobs(mask: Array) -> Iterator[tuple[PixelBox, Array]]:
    """Each connected part of a mask: its box, and the pixels of that which it covers or encloses."""
    found, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(found) > MOST_MARKS:
        raise UnfitFrameError(FLAGGED_ALL_OVER)
    for contour in found:
        x, y, width, height = cv2.boundingRect(contour)
        filled = cv2.drawContours(np.zeros((height, width), np.uint8), [contour], 0, [1], -1, offset=(-x, -y))
        yield PixelBox(x, y, x + width, y + height), filled.view(bool)


def corners_of(box: PixelBox, blob: Array) -> Array:
    """Of the line between a blob's pixels and the others. OpenCV's own runs through the pixels' middles."""
    touched = cv2.copyMakeBorder(blob.view(np.uint8), 0, 1, 0, 1, cv2.BORDER_CONSTANT, value=[0])
    cv2.dilate(touched, np.ones((2, 2), np.uint8), touched)
    (contour,), _ = cv2.findContours(touched, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=box[:2])
    return contour[:, 0]


def marks_in(mask: Image, flaw_class: str, sureness: Image | None = None) -> Iterator[Mark]:
    """`sureness` is for each pixel, out of 255."""
    for box, blob in blobs(mask):
        own = blob & (mask[within(box)] > 0)
        score = 1.0 if sureness is None else round(float(sureness[within(box)][own].mean()) / 255, 3)
        yield Mark(flaw_class, score, int(np.count_nonzero(own)), corners_of(box, blob), own)


def pixel_counts(mask: Image, where: Array) -> Array:
    """For each index. NumPy's count would first widen every pixel to 64 bits."""
    return cv2.calcHist([mask], [0], where.view(np.uint8), [256], [0, 256]).ravel()


def marks_by_class(mask: Image, classes: Sequence[str], sureness: Image) -> Iterator[Mark]:
    for box, blob in blobs(mask):
        indexes = mask[within(box)] * blob
        for index in np.flatnonzero(pixel_counts(indexes, blob)[1:]).tolist():
            own = (indexes == index + 1).view(np.uint8)
            for mark in marks_in(own, classes[index], sureness[within(box)]):
                yield mark.moved_into(box)


def mask_of(marks: Sequence[Mark], shape: tuple[int, ...], classes: Sequence[str]) -> Image:
    """0 for sound leather, else 1 + the index in `classes`, where `unclassified` stands for any other."""
    mask = np.zeros(shape[:2], np.uint8)
    for mark in marks:
        assert mark.pixels is not None
        name = mark.flaw_class if mark.flaw_class in classes else UNCLASSIFIED
        mask[within(mark.box)][mark.pixels] = 1 + classes.index(name)
    return mask


def _joined(marks: list[Mark]) -> Mark:
    if len(marks) == 1:
        return marks[0]
    hull = cv2.convexHull(np.concatenate([mark.corners for mark in marks]))[:, 0]
    area_px = sum(mark.area_px for mark in marks)
    return Mark(marks[0].flaw_class, max(mark.score for mark in marks), area_px, hull)


def _few_enough(marks: list[Mark]) -> list[Mark]:
    """Neighbours of one class are joined. That keeps every area, and can only lessen what is cuttable."""
    group_px = _NEAREST_GROUP_PX
    while len(marks) > MOST_FLAWS:
        groups = defaultdict(list)
        for mark in marks:
            groups[mark.flaw_class, tuple(mark.corners[0] // group_px)].append(mark)
        marks, group_px = [_joined(group) for group in groups.values()], group_px * 3 // 2
    return marks


def _simplified(corners: Array, tolerance_px: float) -> Array:
    fewer = cv2.approxPolyDP(corners, tolerance_px, closed=True)[:, 0]
    if len(fewer) >= 4:
        return fewer
    # Too thin to keep a shape at this tolerance.
    hull = cv2.convexHull(corners)[:, 0]
    (x0, y0), (x1, y1) = corners.min(axis=0), corners.max(axis=0)
    return hull if len(hull) * tolerance_px < 64 else np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


def _rings(outlines: Sequence[Array], most_corners: int) -> list[Ring]:
    tolerance_px = _FINEST_PX
    while sum(map(len, rings := [_simplified(corners, tolerance_px) for corners in outlines])) > most_corners:
        tolerance_px *= 1.5
    return [tuple(map(tuple, ring.tolist())) for ring in rings]


def outline_of(mask: Image) -> Ring:
    """Of a mask's largest part."""
    largest = max(blobs(mask), key=lambda part: part[0].width * part[0].height)
    return _rings([corners_of(*largest)], _OUTLINE_CORNERS)[0]


def flaws_of(marks: list[Mark]) -> tuple[Flaw, ...]:
    marks = sorted(_few_enough(marks), key=lambda mark: -mark.area_px)
    rings = _rings([mark.corners for mark in marks], MOST_CORNERS - _OUTLINE_CORNERS)
    return tuple(
        Flaw(mark.flaw_class, mark.score, mark.box, mark.area_px, ring)
        for mark, ring in zip(marks, rings, strict=True)
    )
