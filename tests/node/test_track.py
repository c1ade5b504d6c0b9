from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from engines.vision.cascade import Decision, Outcome, Region
from engines.vision.health import UNLIKE
from node.continuity import STRANGE_FRAMES, WRONG_ARTICLE
from node.mount import Mount
from node.screening import BLIND, Flag, Screening
from node.segments import Segmenter
from node.track import Track
from protocol.examining import Examined, Finding
from protocol.geometry import PixelBox


@pytest.mark.parametrize(
    ("gaps_px", "trouble"),
    [
        pytest.param([900, 900, 900], "dropped", id="most-cloth-is-missed"),
        pytest.param([9, 9, 9], None, id="short-gaps"),
        pytest.param([0, 0, 9_000], None, id="one-gap-that-is-over"),
        pytest.param([900, 900, 900, 0, 0, 0], None, id="it-has-recovered"),
    ],
)
def test_good_frames_between_gaps_do_not_hide_them(gaps_px, trouble):
    track = Track(Mount("top", 1.0), Segmenter(lambda *_: None, with_photos=False), 0)
    for gap_px in gaps_px:
        if gap_px:
            track.judge(Screening("", gap_px, "dropped"), BLIND, 0, None)
        track.judge(Screening("good", 100, None), BLIND, 0, None)
    assert track.trouble == trouble


def strange_frame(track, scores):
    """The scores that are kept of a frame whose cloth is unlike the article."""
    stage = SimpleNamespace(decide=lambda region, _: Decision(Outcome.DEFECT, "hole", region.score))
    (answer := Future()).set_result(Examined(0, Finding()))
    box = PixelBox(0, 0, 1, 1)
    flags = (Flag(Region(box, score, None), box, None, box, stage, answer, False) for score in scores)
    stretch, sighted = track.judge(Screening("frame", 100, UNLIKE, flags=tuple(flags)), BLIND, 0, None)
    return stretch.uninspected_reason, [each.sighting.score for each in sighted]


@pytest.fixture
def on_another_article():
    track = Track(Mount("top", 1.0), Segmenter(lambda *_: None, with_photos=False), 0)
    for _ in range(STRANGE_FRAMES):
        strange_frame(track, [])
    return track


@pytest.mark.parametrize(
    ("scores", "kept"),
    [
        pytest.param([10] * 6, [10] * 6, id="a-few-stand-alone"),
        pytest.param([10] * 7, [], id="many-alike-are-the-cloth-itself"),
        pytest.param([10] * 7 + [12.6, 40], [12.6, 40], id="some-stand-out"),
        pytest.param([10] * 7 + [12.5], [], id="just-short-of-standing-out"),
        pytest.param([10] * 20 + [40] * 7, [], id="too-many-to-stand-out"),
    ],
)
def test_on_another_article_only_flaws_that_stand_alone_or_out_are_kept(on_another_article, scores, kept):
    assert strange_frame(on_another_article, scores) == (WRONG_ARTICLE, kept)


def test_a_roll_of_another_article_keeps_only_so_many_flaws(on_another_article):
    kept = [len(strange_frame(on_another_article, [10] * 5)[1]) for _ in range(25)]
    assert kept == [5] * 20 + [0] * 5
