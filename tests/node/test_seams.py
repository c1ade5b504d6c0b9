"""Seams, and cloth that is not the article."""

from types import SimpleNamespace

import cv2
import pytest

from benchmarks.rigs.cloth import Spot, spotted
from engines.data.web import GeneratedWeb
from engines.vision.images import read_image
from engines.vision.seams import seam_boxes
from node.continuity import STRANGE_FRAMES, WRONG_ARTICLE
from node.line.seams import SeamCutter, next_number
from node.line.verdict import Verdict
from node.sources.frame import Frame, Roll
from protocol.geometry import PixelBox, WebBox
from protocol.recipe import Recipe
from protocol.records import SEAM, RollStarted, Segment, Sighting
from tests.node.machine import ENCODER, THREE, Machine, cloth, ramp, ride, summary_of

EDGES_PX = (31, 737)


def with_band(web, shade, rows_px, *, stitched_until_px=0, pitch_px=16):
    web = web.copy()
    web[500 : 500 + rows_px, slice(*EDGES_PX)] = web[500 : 500 + rows_px, slice(*EDGES_PX)] * shade
    for left_px in range(EDGES_PX[0], stitched_until_px - 8, pitch_px):
        cv2.line(web, (left_px, 500 + rows_px // 2), (left_px + 7, 500 + rows_px // 2), 25, 3)
    return web


def run(web, engine):
    return Machine(ENCODER, THREE, web).run(ride(ramp(40, 24))).inspected(engine)


def test_a_seam_scores_nothing_and_hides_no_hole_beside_it(quick_engine):
    roll = run(spotted(with_band(cloth(), 0.8, 24, stitched_until_px=737), [Spot(660, 150)]), quick_engine)
    assert [defect.flaw_class == SEAM for defect in roll.defects] == [True, False]
    assert [award.points > 0 for award in roll.grade.awards] == [False, True]


@pytest.mark.parametrize(
    "band",
    [
        pytest.param({"shade": 0.6, "rows_px": 24}, id="a-stop-mark"),
        pytest.param({"shade": 0.8, "rows_px": 24, "stitched_until_px": 400}, id="stitches-half-way"),
        pytest.param(
            {"shade": 0.8, "rows_px": 24, "stitched_until_px": 737, "pitch_px": 12}, id="the-weaves-own-pitch"
        ),
    ],
)
def test_a_full_width_flaw_is_no_seam(quick_engine, band):
    roll = run(with_band(cloth(), **band), quick_engine)
    assert SEAM not in {defect.flaw_class for defect in roll.defects}
    assert roll.grade.points >= 2


def test_no_band_of_real_cloth_has_stitches(real_data):
    for path in [*real_data.glob("mill/*/*.jpg"), *real_data.glob("aitex/*/defective/*.png")]:
        rows_px, width_px = (image := read_image(path)).shape[:2]
        left_px = width_px // 2
        bands = (PixelBox(left_px, top, width_px, top + 96) for top in range(0, rows_px - 96, 80))
        assert not any(seam_boxes(image, [band], left_px, width_px, 0.25) for band in bands), path


def test_a_seam_starts_the_next_roll_once_every_camera_has_seen_it():
    obeyed = []
    conductor = SimpleNamespace(
        running=SimpleNamespace(setup="setup"), obey=lambda *order: obeyed.append(order)
    )
    cutter, roll = SeamCutter(conductor), RollStarted("id", "2027/15", 1, 0, ("a", "b"), Recipe("", 1, ""))
    for camera, along_um in [
        ("a", 9_000),
        ("b", 9_000),
        ("a", 5_000_000),
        ("b", 8_000_000),
        ("a", 8_010_000),
    ]:
        seam = Sighting(SEAM, 9, "", PixelBox(0, 0, 1, 1), WebBox(along_um, 0, 6_000, 500_000))
        cutter(Verdict(Segment(camera, 1, along_um, along_um + 9_000, None, sightings=(seam,)), roll))
    [(command, _, at_um)] = obeyed
    assert (command.ends, command.starts.number, at_um) == ("id", "2027/15 part 2", 8_016_000)
    assert next_number(command.starts.number) == "2027/15 part 3"


@pytest.mark.parametrize(("seed", "kind"), [(3, "plain"), (3, "twill"), (1, "dobby")])
def test_the_wrong_article_is_one_alarm_and_no_flood_of_defects(quick_engine, seed, kind):
    web = GeneratedWeb(seed, kind, 768, 128)
    frames = [Frame(str(index), lambda index=index: web.frame(index)[0]) for index in range(12)]
    source = SimpleNamespace(
        shape=(128, 768), live=False, simulated=True, rolls=lambda _: [Roll("R", iter(frames))]
    )
    roll = summary_of(source, quick_engine)
    last = roll.uninspected[-1]
    assert (last.reason, last.from_um, last.to_um) == (
        WRONG_ARTICLE,
        (STRANGE_FRAMES - 1) * 32_000,
        roll.length_um,
    )
    assert (roll.grade.verdict != "pass", len(roll.defects) < 10) == (True, True)
