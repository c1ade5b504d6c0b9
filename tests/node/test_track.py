import pytest

from node.mount import Mount
from node.screening import BLIND, Screening
from node.segments import Segmenter
from node.track import Track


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
