"""Training batches: windows on labelled pictures, mirrored, zoomed and turned."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data.noise import Rng
from engines.models.detector.boxes import areas, clipped, from_centres
from engines.models.detector.prepare import PADDING, levelled
from engines.models.detector.spec import DetectorSpec

# A flaw with less of its box in the window than this is not expected to be found.
LEAST_VISIBLE_SHARE = 0.2
LARGEST_ZOOM = 1.35
LARGEST_STRETCH = 1.2
# More would loosen the boxes too much.
LARGEST_TURN_DEGREES = 12
ON_A_FLAW_SHARE = 0.85
OVERLAID_SHARE = 0.4


class Example(NamedTuple):
    # (rows, columns, channels), at the graph's scale: uint8, or levelled.
    picture: Array
    # (n, 4) in the picture's pixels, and (n,) class indexes.
    boxes: Array
    classes: Array


def flaw_window(examples: Sequence[Example], side_px: int, spec: DetectorSpec, rng: Rng) -> Example:
    """A levelled square, most often with a flaw in it, and at times with a second one laid over it."""
    count = 2 if rng.random() < OVERLAID_SHARE else 1
    layers = [
        _warped(examples[index], side_px, spec, rng) for index in rng.integers(len(examples), size=count)
    ]
    # Levelled cloth is zero on average, so adding two keeps both flaws; this keeps the texture near its own.
    gain = _factor(1.35, rng) / count**0.3
    return Example(
        gain * np.sum([layer.picture for layer in layers], axis=0),
        np.concatenate([layer.boxes for layer in layers]),
        np.concatenate([layer.classes for layer in layers]),
    )


def _warped(example: Example, side_px: int, spec: DetectorSpec, rng: Rng) -> Example:
    size = np.array(example.picture.shape[1::-1])
    stretch = _factor(LARGEST_STRETCH, rng)
    zoom = _factor(LARGEST_ZOOM, rng) * np.array([stretch, 1 / stretch])
    focus = rng.uniform(0, size)
    if len(example.boxes) and rng.random() < ON_A_FLAW_SHARE:
        flaw = example.boxes[rng.integers(len(example.boxes))]
        focus = (flaw[:2] + flaw[2:]) / 2 + rng.uniform(-0.4, 0.4, 2) * side_px / zoom
    # Keep the window on the picture, or else the picture in the window.
    half = side_px / zoom / 2
    focus = focus.clip(np.minimum(half, size - half), np.maximum(half, size - half))

    turn = math.radians(rng.uniform(-1, 1) * LARGEST_TURN_DEGREES) * rng.integers(2)
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    symmetry = rng.permutation(np.diag(rng.choice([-1, 1], 2)))
    linear = symmetry @ rotation * zoom
    # Only what the window can reach is levelled, or a large picture would cost more than the network does.
    corner = (focus - 1.5 * half).clip(0).astype(int)
    (left, top), (right, bottom) = corner, (focus + 1.5 * half).astype(int) + 1
    near = levelled(example.picture[top:bottom, left:right], spec)
    boxes = example.boxes - np.tile(corner, 2)
    return _moved(Example(near, boxes, example.classes), linear, focus - corner, side_px, spec)


def _moved(example: Example, linear: Array, focus: Array, side_px: int, spec: DetectorSpec) -> Example:
    """Through the 2 x 2 map `linear`, with `focus` landing in the middle of the window."""
    shift = side_px / 2 - linear @ focus
    # OpenCV puts a pixel's centre, not its corner, at whole numbers.
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    picture = cv2.warpAffine(
        example.picture, matrix, (side_px, side_px), borderValue=[PADDING[spec.levels]] * 3
    )
    centres = (example.boxes[:, :2] + example.boxes[:, 2:]) / 2 @ linear.T + shift
    # A flaw seldom fills its box's corners, so turn the ellipse inside it.
    sizes = np.sqrt((example.boxes[:, 2:] - example.boxes[:, :2]) ** 2 @ linear.T**2)
    whole = from_centres(centres, sizes)
    boxes = clipped(whole, side_px, side_px)
    # A flaw far longer than the window still counts where it crosses it.
    expected = np.minimum(sizes, side_px).prod(axis=1)
    visible = areas(boxes) > LEAST_VISIBLE_SHARE * expected
    return Example(np.atleast_3d(picture), boxes[visible], example.classes[visible])


def mosaic(examples: Sequence[Example], side_px: int, spec: DetectorSpec, rng: Rng) -> Example:
    """YOLOv5's recipe: four pictures that meet at a point, zoomed, mirrored, and jittered in HSV."""
    canvas = np.full((2 * side_px, 2 * side_px, 3), round(255 * PADDING["plain"]), np.uint8)
    tiles = [examples[index] for index in rng.integers(len(examples), size=4)]
    boxes = []
    for tile, corner in zip(tiles, ((0, 0), (0, 1), (1, 0), (1, 1)), strict=True):
        picture = tile.picture[:side_px, :side_px]
        rows, columns = picture.shape[:2]
        left, top = np.where(corner, side_px, [side_px - columns, side_px - rows])
        canvas[top : top + rows, left : left + columns] = picture
        boxes.append(clipped(tile.boxes, rows, columns) + np.tile([left, top], 2))
    whole = Example(
        levelled(_hsv_jittered(canvas, rng), spec),
        np.concatenate(boxes),
        np.concatenate([tile.classes for tile in tiles]),
    )
    linear = np.diag([rng.choice([-1, 1]), 1]) * rng.uniform(0.5, 1.5)
    return _moved(whole, linear, rng.uniform(0.5, 1.5, 2) * side_px, side_px, spec)


def _hsv_jittered(picture: Image, rng: Rng) -> Array:
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV) * (1 + rng.uniform(-1, 1, 3) * [0.015, 0.7, 0.4])
    hsv[..., 0] %= 180
    return cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB)


def _factor(largest: float, rng: Rng) -> float:
    return float(largest ** rng.uniform(-1, 1))


def stacked(windows: Sequence[Example]) -> tuple[Floats, Floats]:
    """Pictures (batch, channels, rows, columns), and flaws (n, 6): picture, class, centre and size."""
    flaws = [
        (index, flaw_class, (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0)
        for index, window in enumerate(windows)
        for flaw_class, (x0, y0, x1, y1) in zip(window.classes, window.boxes, strict=True)
    ]
    pictures = np.stack([window.picture for window in windows], dtype=np.float32)
    return pictures.transpose(0, 3, 1, 2), np.array(flaws, np.float32).reshape(-1, 6)
