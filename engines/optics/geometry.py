"""A camera's scale, lens and place, from views of the target lying flat where the cloth runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares

from engines.arrays import Array
from protocol.calibration import MOST_VIEWS, Calibration, TargetView
from protocol.errors import InputError
from protocol.geometry import Lens

# Beyond the corners that were seen, a lens's terms run wild.
LEAST_COVER = 0.75
MOST_ERROR_PX = 1.0
# Rows and columns share one scale everywhere else.
MOST_STRETCH = 0.005
# The offsets take the sheet to lie square to the machine.
MOST_TURN_DEG = 3.0
NOTED_TURN_DEG = 0.3


class Mark(NamedTuple):
    """Where the target's mark lay in the first view: across from the datum, and upstream of it."""

    across_mm: float
    along_mm: float
    rows_reversed: bool


def mark_at(across_mm: float | None, along_mm: float | None, rows_reversed: bool) -> Mark | None:
    if across_mm is None and along_mm is None:
        return None
    if across_mm is None or along_mm is None:
        raise InputError("Give the mark's place both across and along, or neither.")
    return Mark(across_mm, along_mm, rows_reversed)


@dataclass(frozen=True)
class _Fit:
    """Points are complex numbers, so that a sheet's scale and turn are one factor."""

    lens: Lens
    mm_per_px: float
    # How much longer a pixel is along the roll than across it.
    stretch: float
    # For each view: its turn, and the frame's middle on the sheet.
    turns: Array
    middles_mm: Array
    middle_px: complex

    def on_sheet_mm(self, view: int, seen: Array) -> Array:
        x, y = self.lens.corrected(seen.real, seen.imag)
        from_middle = x - self.middle_px.real + 1j * (y - self.middle_px.imag) * (1 + self.stretch)
        return np.asarray(
            self.middles_mm[view] + from_middle * self.mm_per_px * np.exp(1j * self.turns[view])
        )


def with_geometry(
    calibration: Calibration,
    views: Sequence[TargetView],
    square_mm: float,
    mark: Mark | None,
    line_scan: bool,
) -> tuple[Calibration, list[str]]:
    """Gives what to tell the user, too."""
    if not 1 <= len(views) <= MOST_VIEWS:
        raise InputError(f"Give 1 to {MOST_VIEWS} views of the target, not {len(views)}.")
    seen = [_points(view.seen) for view in views]
    printed = [_points(view.printed) * square_mm for view in views]
    rows_px, width_px = calibration.shape[:2]
    cover = np.ptp(np.concatenate(seen).real) / width_px
    fit, error_mm = _fitted(seen, printed, rows_px, width_px, line_scan, with_lens=cover >= LEAST_COVER)
    _check(fit, error_mm, cover)
    notes = [f"A pixel is {fit.mm_per_px:.5f} mm, and the corners fit to {error_mm:.3f} mm."]
    if cover >= LEAST_COVER:
        corners = np.array([0, width_px] * 2), np.repeat([0, rows_px], 2)
        moved_mm = np.hypot(*np.subtract(fit.lens.corrected(*corners), corners)).max() * fit.mm_per_px
        notes.append(f"Correcting the lens moves the picture's corners by up to {moved_mm:.1f} mm.")
    else:
        notes.append(f"The lens was not measured: the target spans only {cover:.0%} of the width. Add views.")
    calibration = replace(
        calibration,
        mm_per_px=fit.mm_per_px,
        lens=fit.lens if cover >= LEAST_COVER else None,
        error_mm=error_mm,
    )
    return _placed(calibration, fit, mark, notes) if mark else calibration, notes


def _points(pairs: Sequence[tuple[float, float]]) -> Array:
    return np.asarray(np.array(pairs, float) @ [1, 1j])


def _fitted(
    seen: list[Array], printed: list[Array], rows_px: int, width_px: int, line_scan: bool, *, with_lens: bool
) -> tuple[_Fit, float]:
    middle = complex(width_px, rows_px) / 2
    radius_px = middle.real if line_scan else abs(middle)
    factors, middles = np.transpose(
        [np.polyfit(s - middle, p, 1) for s, p in zip(seen, printed, strict=True)]
    )
    rough_mm = float(np.abs(factors).mean())

    def fit_of(terms: Array) -> _Fit:
        right, down, k2, k4, k6, lean_x, lean_y = (terms[:7] * with_lens).tolist()
        centre = middle + complex(right, down) * radius_px
        lens = Lens(centre.real, centre.imag, radius_px, k2, k4, k6, lean_x, lean_y, line_scan)
        turns, across_mm, down_mm = terms[9:].reshape(3, -1)
        return _Fit(lens, float(terms[7]), float(terms[8]), turns, across_mm + 1j * down_mm, middle)

    def misses_px(terms: Array) -> Array:
        fit = fit_of(terms)
        misses = [fit.on_sheet_mm(view, seen[view]) - printed[view] for view in range(len(seen))]
        return np.asarray(np.concatenate(misses) / rough_mm)

    def residuals(terms: Array) -> Array:
        # A slight pull to zero settles the terms that the views leave open, as a good lens does its centre.
        misses = misses_px(terms)
        return np.concatenate([misses.real, misses.imag, terms[:7] * [10, 10, 1, 3, 10, 1, 1]])

    start = np.concatenate([np.zeros(7), [rough_mm, 0], np.angle(factors), middles.real, middles.imag])
    terms = least_squares(residuals, start, loss="soft_l1", x_scale="jac", max_nfev=100).x
    return fit_of(terms), float(np.sqrt(np.mean(np.abs(misses_px(terms)) ** 2)) * rough_mm)


def _check(fit: _Fit, error_mm: float, cover: float) -> None:
    if not 0.001 <= fit.mm_per_px <= 100:
        raise InputError(f"A pixel would be {fit.mm_per_px:g} mm. Check the size of the squares.")
    if error_mm > MOST_ERROR_PX * fit.mm_per_px:
        more = "" if cover >= LEAST_COVER else " Add views to its left and right, to measure the lens."
        raise InputError(
            f"The target's corners miss by {error_mm / fit.mm_per_px:.1f} px, where {MOST_ERROR_PX:g} is the "
            f"most. It must lie flat, and at the same height in every view.{more}"
        )
    # With no lens terms, a lens's bulge passes for stretch.
    if abs(fit.stretch) > MOST_STRETCH and (fit.lens.line_scan or cover >= LEAST_COVER):
        cure = "Check that the printer kept the squares square"
        if fit.lens.line_scan:
            cure = f"Take {1 + fit.stretch:.4f} times as many lines to the metre"
        along_mm = fit.mm_per_px * (1 + fit.stretch)
        raise InputError(f"A pixel is {fit.mm_per_px:.4f} mm across but {along_mm:.4f} mm along. {cure}.")


def _placed(calibration: Calibration, fit: _Fit, mark: Mark, notes: list[str]) -> Calibration:
    turn_deg = abs(float(np.angle(np.exp(1j * fit.turns[0]), deg=True)))
    if turn_deg > MOST_TURN_DEG:
        raise InputError(
            f"The target is turned by {turn_deg:.0f}° in the first view. For the offsets it must lie square, "
            "with its mark at the top left. If it does, turn the camera, or set its turn_deg."
        )
    middle_mm, half_mm = fit.middles_mm[0], fit.middle_px * fit.mm_per_px
    across_mm = mark.across_mm + middle_mm.real - half_mm.real
    along_mm = mark.along_mm + (-middle_mm.imag if mark.rows_reversed else middle_mm.imag) - half_mm.imag
    notes.append(f"The camera is {across_mm:.1f} mm across from the datum, and {along_mm:.1f} mm upstream.")
    if turn_deg > NOTED_TURN_DEG:
        notes.append(
            f"The camera is {turn_deg:.1f}° off square to the target. That is not corrected: turn it."
        )
    return replace(calibration, across_mm=float(across_mm), along_mm=float(along_mm))
