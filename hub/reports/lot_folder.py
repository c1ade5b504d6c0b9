"""A lot's report as a folder: a page, JSON and CSV, each piece's map, and the cutter's SVG and DXF."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from hub.reports.defect_list import as_csv
from hub.reports.folder import PAGE_NAME, write_files
from hub.reports.lot import LotReport
from hub.reports.templating import make_templates
from protocol.piece.drawing import colour_of, to_dxf, to_svg
from protocol.piece.judgement import Hide
from protocol.records import Piece
from protocol.roll.profile import Profile

_A_PIECES_FILE = re.compile(r"piece-\d{4,}(-map\.jpg|\.svg|\.dxf)")
_OUTLINE_COLOUR = "#ffffff"
# Of the photo's longer side.
_LINE_SHARE = 1 / 400


class LotFolder:
    """Each piece's files are written as it is judged."""

    def __init__(self, folder: Path, profile: Profile) -> None:
        self._folder, self._profile = folder, profile

    def add(self, piece: Piece, photos: Mapping[str, bytes]) -> dict[str, str]:
        """Gives its files' names. An uninspected hide gets no drawing, since that would look sound."""
        if piece.number == 1:
            self._remove_the_last_lot()
        stem, files = f"piece-{piece.number:04}", dict[str, tuple[str, bytes | str]]()
        hide = piece.judgement.hide if piece.verdict != "uninspected" else None
        if photo := photos.get(piece.heat_sha256 or piece.photo_sha256 or ""):
            files["map"] = f"{stem}-map.jpg", _outlined(photo, hide, piece.width_px) if hide else photo
        if hide:
            files["svg"] = f"{stem}.svg", to_svg(hide, self._profile)
            files["dxf"] = f"{stem}.dxf", to_dxf(hide, self._profile)
        write_files(self._folder, dict(files.values()))
        return {kind: name for kind, (name, _) in files.items()}

    def finish(self, report: LotReport, number: str) -> Path:
        """Gives the page's path."""
        page = make_templates().get_template("lot_report.html")
        files = {
            PAGE_NAME: page.render(number=number, report=report, colour_of=colour_of),
            "lot.json": json.dumps(report.as_json(number), indent=2, allow_nan=False) + "\n",
            "pieces.csv": as_csv(report.as_table()),
        }
        write_files(self._folder, files)
        return self._folder / PAGE_NAME

    def _remove_the_last_lot(self) -> None:
        """The cutter must not find an earlier hide's drawing under this one's number."""
        for path in self._folder.iterdir():
            if _A_PIECES_FILE.fullmatch(path.name):
                path.unlink()


def _outlined(jpeg: bytes, hide: Hide, width_px: int) -> bytes:
    photo = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
    thickness_px = max(2, round(max(photo.shape) * _LINE_SHARE))
    rings = [
        (hide.outline, _OUTLINE_COLOUR),
        *((flaw.outline, colour_of(flaw.flaw_class)) for flaw in hide.flaws),
    ]
    for ring, colour in rings:
        corners = np.rint(np.multiply(ring, photo.shape[1] / width_px)).astype(np.int32)
        cv2.polylines(photo, [corners], True, [*bytes.fromhex(colour[1:])][::-1], thickness_px, cv2.LINE_AA)
    return cv2.imencode(".jpg", photo)[1].tobytes()
