"""The printed target: a ChArUco board, whose every corner is numbered, so any part of it will do."""

import io
from typing import cast

import cv2
import numpy as np

from engines.arrays import Image
from engines.vision.survey import grey_of
from protocol.calibration import TargetView
from protocol.errors import InputError

SQUARES_DOWN = 12
# As many as there are markers for. Every sheet shows the start of this one board.
MOST_SQUARES_ACROSS = 166
SQUARE_MM = 15.0
A4_WIDTH_MM = 297.0
MARGIN_MM = 12.0
MARKER_SHARE = 2 / 3
LEAST_CORNERS = 12

_MM_PER_INCH = 25.4
_PRINTED_SQUARE_PX = 90


def _board(squares_across: int) -> cv2.aruco.CharucoBoard:
    """It stands on end, since markers are numbered row by row."""
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_1000)
    return cv2.aruco.CharucoBoard((SQUARES_DOWN, squares_across), 1.0, MARKER_SHARE, markers)


def target_image(squares_across: int, square_px: int) -> Image:
    size = SQUARES_DOWN * square_px, squares_across * square_px
    return cast(Image, np.ascontiguousarray(np.rot90(_board(squares_across).generateImage(size))))


def target_pdf(width_mm: float, square_mm: float) -> bytes:
    """With the defaults it fits A4."""
    from matplotlib.figure import Figure

    squares = int((width_mm - 2 * MARGIN_MM) / square_mm)
    if not 6 <= squares <= MOST_SQUARES_ACROSS:
        raise InputError(
            f"A sheet {width_mm:g} mm wide holds {max(squares, 0)} squares of {square_mm:g} mm, "
            f"where 6 to {MOST_SQUARES_ACROSS} are needed."
        )
    across_mm, down_mm = squares * square_mm, SQUARES_DOWN * square_mm
    top_mm = MARGIN_MM + 3
    sheet = Figure(figsize=(width_mm / _MM_PER_INCH, (down_mm + 2 * top_mm) / _MM_PER_INCH))
    axes = sheet.add_axes((0, 0, 1, 1))
    pattern = target_image(squares, _PRINTED_SQUARE_PX)
    axes.imshow(pattern, "gray", extent=(0, across_mm, down_mm, 0), interpolation="none", aspect="auto")
    axes.plot([0, 0, np.nan, -2, -6], [-2, -6, np.nan, 0, 0], color="black", linewidth=0.7)
    axes.text(2, -3, "The mark: the pattern's top left corner", size=8)
    advice = f"Print at actual size: its {squares} squares must measure {across_mm:g} mm across."
    axes.text(0, down_mm + 6, f"rollsight target, squares of {square_mm:g} mm. {advice}", size=8)
    axes.set(xlim=(-MARGIN_MM, width_mm - MARGIN_MM), ylim=(down_mm + top_mm, -top_mm))
    axes.set_axis_off()
    sheet.savefig(pdf := io.BytesIO(), format="pdf")
    return pdf.getvalue()


def find_target(image: Image) -> TargetView | None:
    markers = cv2.aruco.DetectorParameters()
    # By default it is a share of the frame's longer side, which a wide frame makes too large.
    markers.minMarkerPerimeterRate = 40 / max(image.shape)
    board = _board(MOST_SQUARES_ACROSS)
    corners, numbers, _, _ = cv2.aruco.CharucoDetector(board, detectorParams=markers).detectBoard(
        grey_of(image)
    )
    if numbers is None or len(numbers) < LEAST_CORNERS:
        return None
    on_board = np.reshape(board.getChessboardCorners(), (-1, 3))[np.ravel(numbers)]
    return TargetView(
        # OpenCV counts from the middle of the first pixel, and we from its corner.
        seen=tuple((x + 0.5, y + 0.5) for x, y in np.reshape(corners, (-1, 2)).tolist()),
        printed=tuple((round(y), SQUARES_DOWN - round(x)) for x, y, _ in on_board.tolist()),
    )
