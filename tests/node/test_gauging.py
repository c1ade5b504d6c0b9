"""Bow, skew and shade, from pixels to a roll's grade."""

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.measures import FRAME_UM, bent, drawn, measured, misses, real_cloth, segments_of
from engines.learn import learn
from engines.vision.cascade import FirstStage
from engines.vision.dye import DyeMeter, dyed
from engines.vision.hue import WRONG_COLOUR
from node.gauging import Rota, gauge
from node.mount import Mount
from protocol.colour import ciede2000
from protocol.recipe import Dye, Recipe, Sensitivity
from protocol.records import RollEnded, RollStarted
from protocol.roll.profile import Profile
from protocol.roll.summary import summarise
from tests.engines.optics.rendered import COLOUR_SHAPE, labs_of, photographed
from tests.engines.optics.test_light import coloured

NAVY, PALER = np.array([0.05, 0.08, 0.25]), np.array([0.065, 0.1, 0.25])


@pytest.fixture(scope="module")
def cloth():
    return drawn("checks", 0)


def grade_of(segments, **rules):
    cameras = tuple({segment.camera for segment in segments})
    started = RollStarted("id", "R", 0, 0, cameras, Recipe("a", 1, "e", profile=Profile(**rules)))
    return summarise(started, RollEnded("id", 0, segments[-1].to_um), segments).grade


@pytest.mark.parametrize(("skew", "bow"), [(0, 0), (4, 0), (-2, 2.5), (1, -1.5)])
@pytest.mark.parametrize("seen_by", ["one camera", "an upturned camera", "three cameras"])
def test_bow_and_skew_are_those_that_were_drawn(cloth, skew, bow, seen_by):
    frames = [bent(frame, skew, bow) for frame in cloth]
    if seen_by == "three cameras":
        views = {Mount(str(x), 0.25, 250 * x): np.s_[:, x : x + 576] for x in (0, 480, 960)}
    else:
        is_upturned = "upturned" in seen_by
        views = {Mount("a", 0.25, rows_reversed=is_upturned): np.s_[:: -1 if is_upturned else 1]}
    found = measured(
        [each for mount, view in views.items() for each in segments_of((f[view] for f in frames), mount)]
    )
    assert [value for _, value in found.skew_percent] == pytest.approx([skew] * 3, abs=0.5)
    assert [value for _, value in found.bow_percent] == pytest.approx([bow] * 3, abs=0.4)


def test_real_cloth_that_is_bent_measures_so_much_more(real_data):
    found = misses(next(iter(real_cloth(real_data / "aitex/04/clean"))), is_straight=False)
    assert len(found) == 3
    assert np.max(found) < 0.5


def test_a_stretch_out_of_tolerance_fails_the_roll_but_one_frame_does_not(cloth):
    skewed = [bent(frame, 4, 0) for frame in cloth]
    assert grade_of(segments_of([*cloth, skewed[0], *cloth]), most_skew_percent=2).verdict == "pass"
    segments = segments_of([*cloth, *skewed[:2], *cloth])
    assert grade_of(segments, most_bow_percent=2).verdict == "pass"
    [reason] = (grade := grade_of(segments, most_skew_percent=2)).reasons
    assert grade.verdict == "fail"
    assert reason.endswith("at 0.30 m, and must be at most 2.0%")


def test_a_narrow_stretch_fails_the_roll(cloth):
    segments = segments_of([*cloth, *(frame[:, :1_400] for frame in cloth[:2]), *cloth])
    assert grade_of(segments, least_usable_width="330mm", selvedge_margin="10mm").verdict == "pass"
    assert grade_of(segments, least_usable_width="331mm", selvedge_margin="10mm").reasons == (
        "its usable width is 330 mm at 0.30 m, and must be at least 331 mm",
    )


@pytest.mark.parametrize("kind", ["felt", "leather"])
def test_what_cannot_be_measured_never_passes_a_tolerance(kind):
    segments = segments_of(drawn(kind, 0))
    assert grade_of(segments).verdict == "pass"
    grade = grade_of(segments, most_bow_percent=2, most_shade_end_to_end=1)
    assert grade.verdict == "incomplete"
    assert grade.reasons == ("its bow was not measured", "its shade end to end was not measured")


def test_shade_is_the_difference_between_the_dyes():
    mount, difference = Mount("a", 1, calibration=coloured()), float(ciede2000(labs_of(NAVY), labs_of(PALER)))
    standard = Dye(100, 0.1, colour=tuple(labs_of(NAVY)))

    def roll_of(*scenes):
        frames = [photographed(scene) for scene in scenes]
        gaugings = (gauge(frame, 0, frame.shape[1], mount, standard) for frame in frames)
        return [
            replace(each, gauging=gauging)
            for each, gauging in zip(segments_of(frames, mount), gaugings, strict=True)
        ]

    def worst(segments):
        found = measured(segments)
        return [
            max(row[1] for row in series)
            for series in (found.from_standard, found.side_to_centre, found.from_start)
        ]

    listed = np.where(np.arange(COLOUR_SHAPE[1])[:, None] < 170, PALER, NAVY)
    assert difference > 2
    assert worst(roll_of(*[PALER] * 3)) == pytest.approx([difference, 0, 0], abs=0.4)
    assert worst(roll_of(*[listed] * 3)) == pytest.approx([0, difference, 0], abs=0.4)
    tailing = roll_of(*[NAVY] * 3, *[PALER] * 2)
    assert worst(tailing) == pytest.approx([difference, 0, difference], abs=0.4)
    assert grade_of(tailing, most_shade_end_to_end=1).verdict == "fail"
    assert grade_of(tailing, most_shade_side_to_centre=1).verdict == "pass"
    assert measured(tailing).from_start[-1][0] == 4 * FRAME_UM


def test_a_whole_frame_of_the_wrong_colour_is_not_clean(quick_web):
    def frame(index, tint):
        grey = cv2.cvtColor(quick_web().frame(index)[0], cv2.COLOR_GRAY2BGR)
        return (grey * np.array(tint)).astype(np.uint8)

    blue, green = (1, 0.8, 0.6), (0.6, 0.9, 0.6)
    frames = [(str(index), frame(index, blue)) for index in range(10_000, 10_400, 50)]
    engine = learn(frames, 0.25, second_look=False, quick=True, progress=lambda _: None).engine

    def reasons(engine):
        stage = FirstStage(engine, Sensitivity(), 0.25)
        tints = (blue, 0.6 * np.array(blue), green)
        return [stage.screen(frame(3, tint)).uninspected_reason for tint in tints]

    assert reasons(engine) == [None, None, WRONG_COLOUR]
    assert reasons(dyed(engine, None, any_colour=True)) == [None] * 3
    dye = DyeMeter(engine, 0.25).measure(frame(1, green))
    assert reasons(dyed(engine, dye)) == [WRONG_COLOUR, WRONG_COLOUR, None]


def test_files_are_gauged_closely_at_first_and_then_sparingly():
    rota = Rota(live=False)
    gauged = [index for index in range(10_000) if rota.is_due(1_000_000)]
    assert gauged[:3] == [0, 1, 2]
    assert set(np.diff(gauged[20:])) == {64}
