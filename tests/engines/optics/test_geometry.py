import subprocess

import cv2
import numpy as np
import pytest

from engines.optics.geometry import Mark, with_geometry
from engines.optics.target import A4_WIDTH_MM, SQUARE_MM, find_target, target_pdf
from protocol.calibration import Calibration
from protocol.errors import InputError
from protocol.geometry import PixelBox, Placement
from tests.engines.optics.rendered import Rig, noisy


def calibrated(rig, images, mark=None):
    views = [find_target(image) for image in images]
    return with_geometry(Calibration(rig.shape), views, SQUARE_MM, mark, rig.line_scan)


def worst_miss_mm(rig, calibration, rows_reversed=False):
    """Of small flaws all over the frame. Upstream is down the table, or up it if the rows are reversed."""
    along_um, across_um = round(calibration.along_mm * 1000), round(calibration.across_mm * 1000)
    placement = Placement(along_um, across_um, calibration.mm_per_px, calibration.lens, rows_reversed)
    misses, rows_px = [], rig.shape[0]
    for x in range(0, rig.shape[1], 71):
        for y in range(0, rows_px, 53):
            box = PixelBox(x, y, x + 2, y + 2)
            on_roll = PixelBox(x, rows_px - y - 2, x + 2, rows_px - y) if rows_reversed else box
            place = placement.on_web(on_roll, box)
            found = (
                np.array([place.across_um + place.width_um / 2, place.along_um + place.length_um / 2]) / 1000
            )
            misses.append(
                np.hypot(*found - rig.on_table_mm([x + 1], [y + 1])[0] * (1, -1 if rows_reversed else 1))
            )
    return max(misses)


@pytest.mark.parametrize(
    ("rig", "rows_reversed"),
    [
        pytest.param(Rig(), False, id="barrel-and-leaning"),
        pytest.param(Rig(k1=0.3), True, id="pincushion-running-down"),
        pytest.param(Rig(k1=0, lean_deg=(0, 0)), False, id="perfect"),
        pytest.param(Rig(line_scan=True, lean_deg=(0, 2)), False, id="line-scan"),
    ],
)
def test_two_views_of_a_sheet_place_flaws_within_a_pixel_or_so(rig, rows_reversed):
    images = [rig.target((70, 5)), rig.target((260, -20), turn_deg=7, seed=1)]
    calibration, notes = calibrated(rig, images, Mark(70, -5 if rows_reversed else 5, rows_reversed))
    miss_mm = worst_miss_mm(rig, calibration, rows_reversed)
    print(f"{calibration.mm_per_px:.5f} mm a pixel, {miss_mm:.2f} mm at worst. {notes[1]}")
    assert calibration.mm_per_px == pytest.approx(rig.mm_per_px, rel=0.002)
    assert miss_mm < 0.5


def test_a_sheet_that_covers_little_gives_the_scale_and_says_that_it_gives_no_lens():
    rig = Rig(k1=-0.05, lean_deg=(0, 0))
    calibration, notes = calibrated(rig, [rig.target((230, 0), squares=9)])
    assert calibration.mm_per_px == pytest.approx(0.3, rel=0.002)
    assert (calibration.lens, calibration.across_mm) == (None, None)
    assert "lens was not measured" in notes[1]


def test_what_would_misplace_flaws_is_refused():
    rig, stretched = Rig(), Rig(line_scan=True, lean_deg=(0, 0), stretch=0.03)
    with pytest.raises(InputError, match="lie flat, and at the same height"):
        calibrated(rig, [rig.target((70, 5)), Rig(mm_per_px=0.27).target((70, 5), squares=30)])
    with pytest.raises(InputError, match="turned by 180°"):
        calibrated(rig, [rig.target((520, 180), squares=30, turn_deg=180)], Mark(0, 0, False))
    with pytest.raises(InputError, match=r"Take 1\.0(29|30)\d times as many lines"):
        calibrated(stretched, [stretched.target((70, 5), squares=30)])
    assert find_target(noisy(np.full((200, 300), 128), 10)) is None


def test_the_printed_sheet_is_a4_and_true_to_size(tmp_path):
    (tmp_path / "target.pdf").write_bytes(target_pdf(A4_WIDTH_MM, SQUARE_MM))
    subprocess.run(
        ["pdftoppm", "-r", "127", "-gray", "-singlefile", "target.pdf", "page"], cwd=tmp_path, check=True
    )
    page = cv2.imread(str(tmp_path / "page.pgm"), cv2.IMREAD_GRAYSCALE)
    calibration, _ = calibrated(Rig(page.shape), [page], Mark(12, 15, False))
    assert page.shape == pytest.approx((1050, 1485), abs=1)
    assert calibration.mm_per_px == pytest.approx(0.2, rel=0.002)
    assert (calibration.across_mm, calibration.along_mm) == pytest.approx((0, 0), abs=0.3)
