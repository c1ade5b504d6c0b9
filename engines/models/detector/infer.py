"""Stage 2: find and name the flaws in an image of any size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from itertools import product

import msgspec
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.bundle import Engine
from engines.models.detector.boxes import areas, clipped, from_centres, neighbours_in, overlaps, shared_areas
from engines.models.detector.prepare import levelled, padded, resized
from engines.models.detector.spec import GRAPH_NAME, DetectorSpec
from protocol.errors import InputError
from protocol.geometry import PixelBox

# Bounds the memory of a graph that would take any size.
LARGEST_TILE = (1024, 1024)
TILE_OVERLAP_SHARE = 0.25
# A detector is trained on zoomed pictures, and copes with a scale that is out by this factor.
SCALE_TOLERANCE = 1.6
SMALLEST_IN_OVERVIEW_PX = 32
SAME_FLAW_OVERLAP = 0.45
# Of the boxes under the cut-off, this many a class have a say in where the stronger ones lie.
MOST_WEAK_VOTERS = 600
# A box within a stronger one, or around it, is likely the same flaw, and loses this much of its score.
NESTED_PENALTY = 0.5
# The steps along rows and along columns that give each mirror image.
MIRRORS = ((1, 1), (-1, -1), (1, -1), (-1, 1))


class DetectorError(RuntimeError):
    """The detector gave no usable answer, which is not the same as finding nothing."""


@dataclass(frozen=True)
class Detection:
    flaw_class: str
    score: float
    box: PixelBox


class Detector:
    """An engine's detector. Several threads may use one at once."""

    def __init__(self, engine: Engine) -> None:
        if engine.manifest.detector is None:
            raise InputError("This engine has no detector. Add one with `rollsight train detector --into`.")
        self.spec = engine.manifest.detector
        self._session = engine.device.load(engine.files[GRAPH_NAME])

    def detect(self, image: Image, min_score: float | None = None) -> list[Detection]:
        """The flaws in a grey or BGR image, strongest first, with boxes in its pixels."""
        min_score = self.spec.min_score if min_score is None else min_score
        boxes, scores, mirrors = (np.concatenate(parts) for parts in zip(*self._views(image), strict=True))
        boxes = clipped(boxes, *image.shape[:2])
        detections = []
        for name, class_scores in zip(self.spec.classes, scores.T * (areas(boxes) > 0), strict=True):
            if class_scores.max() < min_score:
                continue
            count = np.count_nonzero(class_scores >= self.spec.min_score) + MOST_WEAK_VOTERS
            voters = np.argsort(-class_scores, kind="stable")[: min(count, np.count_nonzero(class_scores))]
            flaws = _vote(boxes[voters], class_scores[voters], mirrors[voters], self.spec.mirrors, min_score)
            detections += [
                Detection(name, score, _whole_pixels(box))
                for score, box in _with_nested_weakened(flaws)
                if score >= min_score
            ]
        return sorted(detections, key=lambda detection: -detection.score)

    def _views(self, image: Image) -> Iterator[tuple[Array, Array, Array]]:
        """For each run of the graph: boxes (n, 4) in the image, scores (n, classes), its mirror (n,)."""
        tile_rows, tile_columns = self.spec.fixed_shape or LARGEST_TILE
        for scale, smallest_px in _passes(image.shape[0], image.shape[1], self.spec):
            picture = resized(image, scale, self.spec.channels)
            rows, columns = picture.shape[:2]
            to_image = np.tile([image.shape[1] / columns, image.shape[0] / rows], 2)
            for top, left in product(_tile_starts(rows, tile_rows), _tile_starts(columns, tile_columns)):
                tile = levelled(picture[top : top + tile_rows, left : left + tile_columns], self.spec)
                for mirror in range(self.spec.mirrors):
                    boxes, scores = self._run(tile, *MIRRORS[mirror])
                    large_enough = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True) >= smallest_px
                    in_image = (boxes + np.tile([left, top], 2)) * to_image
                    yield in_image, scores * large_enough, np.full(len(boxes), mirror)

    def _run(self, tile: Floats, row_step: int, column_step: int) -> tuple[Array, Array]:
        """Boxes (n, 4) in the tile, and scores (n, classes), from one mirror image of it."""
        output = self._session(padded(tile[::row_step, ::column_step], self.spec))[0][0]
        if not np.isfinite(output).all():
            raise DetectorError("the detector's output is not finite")
        if self.spec.layout == "yolov5":
            table, scores = output, output[:, 5:] * output[:, 4:5]
        else:
            table, scores = output.T, output.T[:, 4:]
        mirrored = [column_step < 0, row_step < 0]
        centres = np.where(mirrored, np.array(tile.shape[1::-1]) - table[:, :2], table[:, :2])
        return from_centres(centres, table[:, 2:4]), scores


def _passes(rows: int, columns: int, spec: DetectorSpec) -> list[tuple[float, int]]:
    """The scales to look at, each with the smallest box that counts there.

    One is the scale of training. A much larger image also gets an overview, which shows large flaws whole.
    """
    if spec.fixed_shape is None:
        whole = spec.side_px / max(rows, columns)
    else:
        whole = min(spec.fixed_shape[0] / rows, spec.fixed_shape[1] / columns)
        if 1 / SCALE_TOLERANCE <= whole / spec.scale <= SCALE_TOLERANCE:
            return [(whole, 0)]
    overview = [(whole, SMALLEST_IN_OVERVIEW_PX)] if whole < spec.scale / SCALE_TOLERANCE else []
    return [(spec.scale, 0), *overview]


def _tile_starts(length_px: int, tile_px: int) -> list[int]:
    spare_px = max(0, length_px - tile_px)
    count = 1 + math.ceil(spare_px / (tile_px * (1 - TILE_OVERLAP_SHARE)))
    return [round(start) for start in np.linspace(0, spare_px, count)]


def _vote(
    boxes: Array, scores: Array, mirrors: Array, mirror_count: int, min_score: float
) -> list[tuple[float, Array]]:
    """For each cluster of boxes, given in falling score: the mean of each mirror's best, and the mean box."""
    flaws = []
    neighbours_of, is_waiting = neighbours_in(boxes), np.ones(len(scores), bool)
    # No cluster scores more than its best box.
    for leader in range(np.count_nonzero(scores >= min_score)):
        if not is_waiting[leader]:
            continue
        near = neighbours_of(leader)
        near = near[is_waiting[near]]
        members = near[(overlaps(boxes[[leader]], boxes[near])[0] >= SAME_FLAW_OVERLAP) | (near == leader)]
        is_waiting[members] = False
        best = np.zeros(mirror_count)
        np.maximum.at(best, mirrors[members], scores[members])
        weights = scores[members].astype(float) ** 2
        flaws.append((float(best.mean()), weights @ boxes[members] / weights.sum()))
    return sorted(flaws, key=lambda flaw: -flaw[0])


def _with_nested_weakened(flaws: list[tuple[float, Array]]) -> Iterator[tuple[float, Array]]:
    boxes = np.array([box for _, box in flaws]).reshape(-1, 4)
    sizes, neighbours_of = areas(boxes), neighbours_in(boxes)
    for rank, (score, box) in enumerate(flaws):
        near = neighbours_of(rank)
        stronger = near[near < rank]
        nesting = shared_areas(box[None], boxes[stronger])[0] / np.minimum(sizes[rank], sizes[stronger])
        yield score * (1 - NESTED_PENALTY * float(nesting.max(initial=0)) ** 2), box


def _whole_pixels(box: Array) -> PixelBox:
    """Rounded, but never empty and never outside the pixels that it touched."""
    x0, y0 = (int(edge) for edge in np.minimum(box[:2].round(), np.ceil(box[2:] - 1e-6) - 1).clip(0))
    x1, y1 = (int(edge) for edge in box[2:].round())
    return PixelBox(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))


def with_detector(engine: Engine, graph: bytes, spec: DetectorSpec, step: str) -> Engine:
    """The engine with this detector in place of any that it had, and without that one's figures."""
    accuracy = {name: value for name, value in engine.manifest.accuracy.items() if "detector" not in name}
    return engine.changed(step, {GRAPH_NAME: graph}, detector=spec, accuracy=accuracy)


def with_starter_detector(engine: Engine) -> Engine:
    """The engine with the detector that ships in the package, which knows only generated cloth."""
    starters = resources.files("engines") / "starters"
    spec = msgspec.json.decode((starters / "detector.json").read_bytes(), type=DetectorSpec)
    return with_detector(engine, (starters / GRAPH_NAME).read_bytes(), spec, "starter detector")
