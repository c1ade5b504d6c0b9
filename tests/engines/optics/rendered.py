"""Pictures from cameras with known faults. The lens is OpenCV's own model, not the one that is fitted."""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.optics.target import SQUARE_MM, target_image
from engines.vision.colour import xyz_to_lab

SQUARE_PX = 84
MARGIN_PX = 60


@dataclass(frozen=True)
class Rig:
    """A camera 500 mm above the point (300, 90) of the table, in mm."""

    shape: tuple = (480, 1280)
    mm_per_px: float = 0.3
    k1: float = -0.5
    lean_deg: tuple = (1.5, -2.0)
    line_scan: bool = False
    stretch: float = 0.0

    def on_table_mm(self, x, y):
        rows_px, width_px = self.shape
        focal_px = 500 / self.mm_per_px
        camera = np.array([[focal_px, 0, width_px / 2 + 9], [0, focal_px, rows_px / 2 - 6], [0, 0, 1]])

        def hit(x, y):
            points = np.stack([x, np.full_like(y, camera[1, 2]) if self.line_scan else y], axis=-1)
            flat = cv2.undistortPoints(points.reshape(-1, 1, 2), camera, np.array([self.k1, 0, 0, 0]))
            rays = (
                np.c_[flat.reshape(-1, 2), np.ones(len(flat))]
                @ cv2.Rodrigues(np.radians([*self.lean_deg, 0]))[0]
            )
            return (rays[:, :2] / rays[:, 2:] * 500).reshape(points.shape)

        x, y = np.asarray(x, float), np.asarray(y, float)
        table = hit(x, y) - hit(*camera[:2, 2:])[0] + (300, 90)
        if self.line_scan:
            table[..., 1] = 90 + (y - rows_px / 2) * self.mm_per_px * (1 + self.stretch)
        return table

    def target(self, mark_mm, squares=18, turn_deg=0.0, noise=4.0, seed=0):
        y, x = np.indices(self.shape) + 0.5
        on_sheet = (self.on_table_mm(x, y) - mark_mm) @ [1, 1j] * np.exp(-1j * np.radians(turn_deg))
        at = (on_sheet * SQUARE_PX / SQUARE_MM + (MARGIN_PX - 0.5) * (1 + 1j)).astype(np.complex64)
        sheet = np.pad(target_image(squares, SQUARE_PX), MARGIN_PX, constant_values=255).astype(np.float32)
        image = cv2.remap(
            cv2.blur(sheet, (3, 3)), at.real.copy(), at.imag.copy(), cv2.INTER_LINEAR, borderValue=90
        )
        image = (cv2.GaussianBlur(image, (0, 0), 0.7) * 0.75 + 25) * falloff(self.shape)
        return noisy(image, noise, seed)


def falloff(shape):
    y, x = np.indices(shape[:2]) / shape[1]
    return 1 - 0.9 * ((x - 0.45) ** 2 + (y - shape[0] / shape[1] / 2) ** 2)


def noisy(image, noise, seed=0):
    return (
        (image + np.random.default_rng(seed).normal(0, noise, image.shape))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
# A sensor whose channels overlap, under a warm lamp.
SENSOR = np.array([[0.80, 0.17, 0.03], [0.10, 0.72, 0.08], [0.03, 0.17, 0.55]])
COLOUR_SHAPE = (300, 640, 3)
CHART_CORNERS = "100,60 400,60 400,240 100,240"


def dyes(count, seed):
    """In linear sRGB."""
    return np.random.default_rng(seed).uniform(0.15, 0.9, (count, 3)) ** 2.2


def labs_of(linear):
    return xyz_to_lab(linear @ SRGB_TO_XYZ.T)


def photographed(linear, srgb=True):
    light = (np.broadcast_to(linear, COLOUR_SHAPE) @ SENSOR.T + 0.01) * falloff(COLOUR_SHAPE)[
        ..., None
    ] + 0.008
    return noisy(255 * (1.055 * light ** (1 / 2.4) - 0.055 if srgb else light)[..., ::-1], 2.0)


def chart(patches, srgb=True):
    scene = np.full(COLOUR_SHAPE, 0.02)
    for index, patch in enumerate(patches):
        y, x = 60 + index // 6 * 60, 100 + index % 6 * 60
        scene[y - 25 : y + 25, x - 25 : x + 25] = patch
    return photographed(scene, srgb)


def chart_values(patches):
    """As a European spreadsheet saves them."""
    rows = (f"{n};{lab[0]:.2f};{lab[1]:.2f};{lab[2]:.2f}" for n, lab in enumerate(labs_of(patches), 1))
    return "\r\n".join(["Patch;L*;a*;b*", *rows]).replace(".", ",")
