"""A calibration in words."""

from protocol.calibration import Calibration

UNMEASURED = "Not measured"


def facts_of(calibration: Calibration | None) -> dict[str, str]:
    facts = dict.fromkeys(["Pixel size", "Lens", "Place", "Flat field", "Colours"], UNMEASURED)
    if calibration is None:
        return facts
    if calibration.mm_per_px:
        rows_px, width_px = calibration.shape[:2]
        facts["Pixel size"] = f"{calibration.mm_per_px:.5f} mm, in frames of {width_px} x {rows_px} px"
    if calibration.lens:
        facts["Lens"] = f"Corrected to {calibration.error_mm or 0:.3f} mm"
    if calibration.across_mm is not None:
        facts["Place"] = f"{calibration.across_mm:.1f} mm across, {calibration.along_mm or 0:.1f} mm upstream"
    if calibration.flat:
        levels = [sum(cell) / 3 for cell in calibration.flat]
        facts["Flat field"] = f"Levels of {min(levels):.0f} to {max(levels):.0f}"
    if calibration.colour:
        facts["Colours"] = f"Fit the chart to {calibration.colour.error:.2f} CIEDE2000"
    return facts
