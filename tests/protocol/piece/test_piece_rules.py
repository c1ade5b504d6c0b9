import io
import math
from xml.etree import ElementTree

import ezdxf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.geometry import Lens, PixelBox
from protocol.piece.areas import measure
from protocol.piece.drawing import to_dxf, to_svg
from protocol.piece.grading import grade_hide, letter_for, verdict_of
from protocol.piece.judgement import Flaw, Hide, Judgement, Label
from protocol.piece.lot import summarise_lot
from protocol.roll.profile import Profile

SVG = "{http://www.w3.org/2000/svg}"


def ring(x0, y0, x1, y1):
    return ((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def flaw(name, *edges):
    box = PixelBox(*edges)
    return Flaw(name, 1.0, box, box.width * box.height, ring(*edges))


def hide(*flaws, lens=None):
    """1000 x 500 mm, with its corner at pixel (100, 100)."""
    return Hide(0.5, ring(100, 100, 2100, 1100), 2_000_000, flaws, lens)


def test_areas_are_of_the_leather_in_pixels_percent_and_mm2():
    flaws = (
        flaw("cut", 200, 200, 300, 210),
        flaw("cut", 900, 200, 1000, 210),
        flaw("glue", 500, 500, 600, 600),
    )
    grade = grade_hide(hide(*flaws), Profile())
    assert {name: (area.px, area.percent, area.mm2) for name, area in grade.by_class.items()} == {
        "glue": (10_000, 0.5, 2_500),
        "cut": (2_000, 0.1, 500),
    }
    assert (grade.flawed.percent, grade.leather.mm2, grade.passed) == (0.6, 500_000, True)


@pytest.mark.parametrize(
    ("flawed_px", "leather_px", "passed"),
    [
        pytest.param(7, 1000, True, id="on-the-limit"),
        pytest.param(8, 1000, False, id="over-it"),
        pytest.param(0, 0, False, id="no-leather"),
    ],
)
def test_leather_fails_only_over_the_limit(flawed_px, leather_px, passed):
    assert measure({"cut": flawed_px}, leather_px, None, Profile(most_flawed_percent=0.7)).passed is passed


@pytest.mark.parametrize(
    ("percent", "letter"),
    [(100, "A"), (95, "A"), (94.99, "B"), (85, "C"), (80, "D"), (75, "E"), (70, "F"), (69.99, "reject")],
)
def test_grades_go_in_bands_of_five_percent(percent, letter):
    assert letter_for(percent) == letter


@pytest.mark.parametrize(
    ("flaws", "lost_mm2"),
    [
        pytest.param([(500, 500, 700, 700)], 100**2 + 4 * 100 * 50 + math.pi * 50**2, id="all-round"),
        pytest.param([(500, 500, 600, 700), (600, 500, 700, 700)], 30_000 + math.pi * 50**2, id="shared"),
        pytest.param([(100, 100, 300, 300)], 100**2 + 2 * 100 * 50 + math.pi * 50**2 / 4, id="in-a-corner"),
    ],
)
def test_the_margin_around_flaws_is_not_cuttable(flaws, lost_mm2):
    grade = grade_hide(hide(*(flaw("cut", *edges) for edges in flaws)), Profile(flaw_margin="5cm"))
    assert grade.cuttable_percent == pytest.approx(100 - lost_mm2 / 5_000, abs=0.01)


def test_an_ignored_class_is_measured_but_neither_counts_nor_is_drawn():
    marked, profile = (
        hide(flaw("Growth_Mark", 200, 200, 1200, 1000)),
        Profile(ignored_classes=("growth mark",)),
    )
    grade = grade_hide(marked, profile)
    assert (grade.by_class["Growth_Mark"].percent, grade.flawed.px, grade.letter) == (40, 0, "A")
    assert "Growth" not in to_svg(marked, profile)


PEPPERED = [flaw("poke", x, y, x + 2, y + 2) for x in range(130, 2100, 70) for y in range(130, 1100, 70)]


@pytest.mark.parametrize(
    ("judgement", "verdict"),
    [
        pytest.param(Judgement(None, hide()), "good", id="clean-hide"),
        pytest.param(Judgement(None, hide(flaw("glue", 200, 200, 400, 400))), "bad", id="over-the-area"),
        pytest.param(Judgement(None, hide(*PEPPERED)), "good", id="grade-F"),
        pytest.param(Judgement("cut off", hide()), "uninspected", id="clean-as-far-as-seen"),
        pytest.param(Judgement("", hide()), "uninspected", id="empty-reason"),
        pytest.param(Judgement(None), "uninspected", id="nothing-found-out"),
        pytest.param(Judgement(None, label=Label("good", True, 0.1)), "good", id="good-zipper"),
        pytest.param(Judgement(None, label=Label("split", False, 0.9)), "bad", id="bad-zipper"),
    ],
)
def test_only_a_judged_piece_within_the_rules_is_good(judgement, verdict):
    assert verdict_of(judgement, Profile()) == verdict


def test_a_hide_with_little_flawed_area_is_bad_if_too_little_can_be_cut():
    profile = Profile(flaw_margin="12mm")
    assert grade_hide(hide(*PEPPERED), profile).passed
    assert verdict_of(Judgement(None, hide(*PEPPERED)), profile) == "bad"


rings = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=3, max_size=8).map(tuple)


@given(rings, st.lists(rings, max_size=3), st.sampled_from(["0mm", "1mm"]))
def test_outlines_that_cross_themselves_or_enclose_nothing_are_still_graded(outline, flaws, margin):
    odd = Hide(1.0, outline, 100, tuple(Flaw("cut", 1.0, PixelBox(0, 0, 1, 1), 1, each) for each in flaws))
    assert 0 <= grade_hide(odd, Profile(flaw_margin=margin)).cuttable_percent <= 100
    assert to_svg(odd, Profile(flaw_margin=margin)).startswith("<svg")


def test_a_lot_rejects_its_uninspected_pieces_too():
    lot = summarise_lot(good=95, bad=3, uninspected=2)
    rate = lot.reject_rate
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.05, 0.01643, 0.11283), abs=1e-5)
    assert (lot.bad_rate.count, lot.bad_rate.total, lot.pieces) == (3, 98, 100)
    assert summarise_lot(0, 0, 0).reject_rate.value is None


def polylines(dxf):
    document = ezdxf.read(io.StringIO(dxf.decode()))
    assert document.units == ezdxf.units.MM
    assert not document.audit().has_errors
    assert all(line.closed and line.dxf.layer in document.layers for line in document.modelspace())
    return [(line.dxf.layer, set(line.get_points("xy"))) for line in document.modelspace()]


def test_both_drawings_are_in_millimetres_and_the_right_way_up():
    near_top_left = hide(flaw("cut", 200, 200, 300, 220))
    drawn = dict(polylines(to_dxf(near_top_left, Profile())))
    assert drawn["outline"] == set(ring(0, 0, 1000, 500))
    assert drawn["cut"] == set(ring(50, 440, 100, 450))
    assert (50, 460) in drawn["cuttable"]

    svg = ElementTree.fromstring(to_svg(near_top_left, Profile()))
    assert (svg.get("width"), svg.get("viewBox")) == ("1000.00mm", "0 0 1000.00 500.00")
    paths = {group.findtext(f"{SVG}title"): group.find(f"{SVG}path").get("d") for group in svg}
    assert paths["cut"] == "M50.00,50.00 100.00,50.00 100.00,60.00 50.00,60.00Z"


def test_a_drawing_is_corrected_for_the_lens():
    lens = Lens(1100, 600, radius_px=1000, k2=0.1)
    outline = dict(polylines(to_dxf(hide(lens=lens), Profile())))["outline"]
    assert max(x for x, _ in outline) == pytest.approx(1000 * (1 + 0.1 * 1.25))


def test_any_class_gets_a_layer_of_its_own_and_stays_text():
    names = ["<script>&", "Cut", "cut", "outline", "0", "a\n  0\nEOF", "Narbe/ü 疤", "\\U+0041", " "]
    odd = hide(*(flaw(name, 200 + 90 * n, 200, 210 + 90 * n, 210) for n, name in enumerate(names)))
    layers = {layer for layer, _ in polylines(to_dxf(odd, Profile()))}
    assert len({layer.lower() for layer in layers}) == len(names) + 2
    assert "Narbe_ü 疤" in layers
    svg = ElementTree.fromstring(to_svg(odd, Profile()))
    assert {group.findtext(f"{SVG}title") for group in svg} == layers
    assert {element.tag.removeprefix(SVG) for element in svg.iter()} == {"svg", "g", "title", "path"}
