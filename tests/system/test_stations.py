"""Stations, a worker and a hub as real processes, against the pieces that were planted."""

import itertools
from contextlib import closing

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from benchmarks.rigs.plc import Plc
from engines.data import leather, zippers
from engines.pieces.starters import leather_engine, zipper_engine
from hub.lines import line_states
from hub.store.tables.pieces import PieceRow
from node.pieces.settings import PieceSettings
from node.pieces.simulated import SimulatedPieces
from node.recipes import last_wanted
from node.settings import CameraSettings
from node.signals import settings as wiring
from node.sources.cameras.settings import Watched
from rollsight.demo.mill import Line, Mill
from tests.system.test_controls import Wired
from tests.waiting import PATIENCE_S, eventually

# So few fit in a node's hands at once: none is shed, however slow the machine.
HIDES = SimulatedPieces(
    "leather", flawed_share=0.7, width_px=800, pieces_per_min=600, pieces_per_lot=3, lots=1
)
ZIPPERS = SimulatedPieces("zipper", flawed_share=0.4, pieces_per_min=600, pieces_per_lot=6, lots=2)
EACH_FRAME = PieceSettings("frame")
LEAST_SHARE_FOUND = 0.8
ACCEPT, NEXT_LOT = 0, 0


def stored(mill, camera):
    with mill.office() as office, office.database.reading() as session:
        rows = session.scalars(select(PieceRow).order_by(PieceRow.roll_id, PieceRow.number))
        return [row.piece for row in rows if row.piece.camera == camera]


def assert_is_as_planted(hide, planted):
    found = np.zeros_like(planted)
    for flaw in hide.flaws:
        assert planted[flaw.box.y0 : flaw.box.y1, flaw.box.x0 : flaw.box.x1].any()
        cv2.fillPoly(found, [np.int32(flaw.outline)], 1)
    assert np.count_nonzero(found & (planted > 0)) >= LEAST_SHARE_FOUND * np.count_nonzero(planted)


def test_the_hub_stores_each_planted_piece_once(tmp_path):
    lines = [
        Line("hides", "Nappa", leather_engine(), CameraSettings(leather.MM_PER_PX, HIDES, "a"), EACH_FRAME),
        Line("zippers", "Brass", zipper_engine(), CameraSettings(0.25, ZIPPERS, "b"), EACH_FRAME),
    ]
    with closing(Mill(tmp_path)) as mill:
        for line in lines:
            mill.enrol(line)
        mill.start_hub()
        mill.start_worker()
        for line in lines:
            mill.start_node(line)
        assert [mill.children[line.name].process.wait(PATIENCE_S) for line in lines] == [0, 0]

    hides, sorted_zippers = stored(mill, "a"), stored(mill, "b")
    assert [each.number for each in hides + sorted_zippers] == [1, 2, 3, *range(1, 7), *range(1, 7)]
    classes = [ZIPPERS.zipper(index)[1] for index in range(12)]
    assert len(set(classes)) > 2
    assert [(each.judgement.label.name, each.verdict) for each in sorted_zippers] == [
        (name, "good" if name == zippers.GOOD else "bad") for name in classes
    ]
    for index, piece in enumerate(hides):
        assert piece.verdict != "uninspected"
        assert_is_as_planted(piece.judgement.hide, HIDES.hide(index)[1])
    flaws = [flaw for piece in hides for flaw in piece.judgement.hide.flaws]
    names = [each.photo_sha256 for each in hides + flaws]
    names += [each.heat_sha256 for each in sorted_zippers if each.verdict == "bad"]
    with mill.office() as office:
        assert flaws
        assert all(office.photos.read(name) for name in names)


@pytest.mark.slow
def test_only_good_pieces_pass_the_gate_through_a_crash_and_a_lost_camera(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    camera = CameraSettings(0.25, Watched(path=folder), "top")
    line, seeds = Line("zippers", "Brass", zipper_engine(), camera, EACH_FRAME), itertools.count()
    with Plc() as plc:
        signals = wiring.SignalSettings(
            plc=wiring.Plc("127.0.0.1", plc.port, timeout_s=5),
            accept=wiring.PieceGate(coil=ACCEPT, after_ms=3_000, pulse_ms=1_000),
            next_roll=wiring.Point(discrete_input=NEXT_LOT),
        )
        with closing(Wired(tmp_path, signals=signals)) as mill:

            def comes(flaw=None):
                """Gives its record, once the gate has done with it."""
                before = len(stored(mill, "top"))
                cv2.imwrite(str(folder / f"{before}.png"), zippers.generated_zipper(next(seeds), flaw))
                [piece] = eventually(lambda: stored(mill, "top")[before:])
                # Twice a second, an idle output is written again.
                writes = plc.writes
                eventually(lambda: plc.writes > writes + 10)
                return piece.verdict, piece.rejected, sum(is_on for _, _, is_on in plc.changes)

            def problems():
                with mill.office() as office, office.database.reading() as session:
                    return " ".join(line_states(session)[0].problems)

            def is_watching():
                writes = plc.writes
                return eventually(lambda: plc.writes > writes + 6 and not problems())

            mill.enrol(line)
            mill.start_hub()
            mill.start_node(line)
            eventually(lambda: last_wanted(tmp_path / "zippers"))
            assert is_watching()
            assert comes() == ("uninspected", True, 0)
            plc.set_input(NEXT_LOT, True)
            assert is_watching()
            assert [comes(), comes("broken teeth")] == [("good", False, 1), ("bad", True, 1)]

            mill.children["zippers"].kill()
            mill.start_node(line)
            eventually(lambda: len(stored(mill, "top")) == 4)
            assert is_watching()
            assert comes() == ("good", False, 2)
            folder.rename(tmp_path / "gone")
            eventually(lambda: len(stored(mill, "top")) == 6 and "camera lost" in problems())

    _, *lot = stored(mill, "top")
    assert [(piece.roll_id, piece.number) for piece in lot] == [(lot[0].roll_id, n) for n in range(1, 6)]
    assert "the node was down" in lot[2].judgement.uninspected_reason
