"""Wires `rollsight inspect` for hides and zippers: files or a camera in, and a lot's result out."""

import itertools
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from engines.bundle import Engine
from engines.pieces import material_of, own_mm_per_px
from engines.references import prove
from engines.vision.cascade import USUAL_MM_PER_PX
from hub.reports.lot import LotReport
from hub.reports.lot_folder import LotFolder
from node.line.odometer import Odometer
from node.mount import Mount
from node.pieces.settings import Arrive
from node.pieces.sources import PieceCamera, Transformed, open_piece_files
from node.pieces.triggers import Sensor
from node.sources.cameras.address import camera_at
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import Watched
from node.sources.files import is_video
from node.sources.frame import Source
from node.sources.live import LiveSource
from node.standalone import inspect_lot
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity
from protocol.records import Piece
from protocol.roll.profile import Profile
from rollsight.inspection import check_can_write, show_progress
from rollsight.signals import stop_on_signals
from rollsight.subjects import position_for


def pixel_size_mm(engine: Engine, given: float | None) -> float:
    """A classifier has no use for it."""
    if engine.manifest.segmenter is None:
        return given or USUAL_MM_PER_PX
    if mm_per_px := given or own_mm_per_px(engine.manifest):
        return mm_per_px
    raise InputError("Give --mm-per-px, the size of a pixel on the leather.")


def open_lot(
    text: str, arrive: Arrive | None, mount: Mount, m_per_min: float | None, most: int | None
) -> Source:
    """It ends after `most` pieces. A camera's also ends at Ctrl-C."""
    source: Source
    if (settings := camera_at(text)) is None:
        if m_per_min or mount.rows_reversed:
            raise InputError("--m-per-min and --runs-down are for a live camera.")
        source = open_piece_files(Path(text), arrive or ("view" if is_video(Path(text)) else "frame"))
    else:
        camera, interrupted = live_camera(settings), stop_on_signals()
        placed = LiveSource([camera], [mount], position_for(settings, m_per_min), Odometer(), "camera")
        arrive = arrive or ("frame" if isinstance(settings, Watched) else "view")
        source = watched = PieceCamera(placed, mount.name, arrive, Sensor(0))

        def has_ended() -> bool:
            if camera.shape is None and watched.loss:
                raise InputError(f"The camera gave no frame: {watched.loss}.")
            return interrupted.is_set()

        placed.has_ended = has_ended
        print("Watching the camera. Ctrl-C ends the lot.", file=sys.stderr)
    return Transformed(source, lambda pieces, _: itertools.islice(pieces, most))


def run_lot_inspection(
    source: Source,
    engine: Engine,
    article: str,
    mm_per_px: float,
    sensitivity: Sensitivity,
    profile: Profile,
    out: Path | None,
    *,
    as_json: bool,
) -> None:
    if out is not None:
        check_can_write(out)
    engine = prove(engine)
    recipe = Recipe(article, 1, engine.id, sensitivity, profile, material=material_of(engine.manifest))
    report, folder = LotReport(recipe), LotFolder(out, profile) if out else None

    def take(piece: Piece, photos: Mapping[str, bytes]) -> None:
        report.add(piece, folder.add(piece, photos) if folder else {})
        show_progress(f"{piece.number} pieces")

    started, seconds = inspect_lot(source, engine, recipe, mm_per_px, take, with_photos=bool(out))
    show_progress("")
    if not report.pieces:
        raise InputError(
            "No piece was seen to arrive. The pictures must begin with bare belt along their border; "
            "if each is one piece, give --arrive frame."
        )
    if folder:
        print(f"The lot's report is in {folder.finish(report, started.number)}", file=sys.stderr)
    if as_json:
        effort = {"seconds": round(seconds, 4), "device": engine.device.name}
        print(json.dumps(report.as_json(started.number) | effort))
    else:
        heading, *lines = report.in_words(started.number)
        print(heading, f"Time: {seconds:.1f} s", f"Device: {engine.device.name}", *lines, sep="\n")
