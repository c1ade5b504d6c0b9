"""Where a camera sits over the web."""

from dataclasses import dataclass

from protocol.calibration import Calibration
from protocol.geometry import UM_PER_MM, Placement


@dataclass(frozen=True)
class Mount:
    name: str
    mm_per_px: float
    # Of its first column, from the machine's datum.
    across_um: int = 0
    # How far upstream of the datum its picture's downstream edge lies.
    along_um: int = 0
    # True if new cloth enters at the top.
    rows_reversed: bool = False
    calibration: Calibration | None = None

    def rows_px(self, length_um: float) -> int:
        return round(length_um / (self.mm_per_px * UM_PER_MM))

    def um(self, rows_px: int) -> int:
        return round(rows_px * self.mm_per_px * UM_PER_MM)

    def placement(self, top_px: int) -> Placement:
        """Of a frame whose downstream edge lies at this row of the odometer."""
        lens = self.calibration.lens if self.calibration else None
        return Placement(self.um(top_px), self.across_um, self.mm_per_px, lens, self.rows_reversed)
