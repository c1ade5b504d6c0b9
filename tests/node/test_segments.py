import cv2
import numpy as np
import pytest

from node import segments
from node.photos import MOST_SIDE_PX, as_jpeg, cut_photos
from node.segments import Segmenter, Sighted
from protocol.geometry import PixelBox, WebBox
from protocol.records import Segment, Sighting


@pytest.fixture
def written():
    return []


@pytest.fixture
def segmenter(written, monkeypatch):
    monkeypatch.setattr(segments, "LONGEST_OPEN_S", 3600)
    return Segmenter(lambda *entry: written.append(entry), with_photos=True)


def stretch(index, reason=None, right_um=1000):
    return Segment("top", 1, index * 10, index * 10 + 10, reason, 0, right_um, 100.0)


def sighted(score, counts):
    sighting = Sighting("hole", score, "a.png", PixelBox(0, 0, 1, 1), WebBox(0, 0, 1, 1), counts)
    return Sighted(sighting, np.full((8, 8), score * 20, np.uint8))


def test_only_frames_with_the_same_status_merge(segmenter, written):
    for index, reason in enumerate([None, None, "dark", "dark", "glare", None]):
        segmenter.add(stretch(index, reason, right_um=1000 + 100 * index), [])
    segmenter.close()
    assert [(s.from_um, s.to_um, s.uninspected_reason, s.right_um) for s, _ in written] == [
        (0, 20, None, 1050),
        (20, 40, "dark", 1250),
        (40, 50, "glare", 1400),
        (50, 60, None, 1500),
    ]


def test_a_flaw_is_written_at_once_with_its_photo(segmenter, written):
    segmenter.add(stretch(0), [])
    segmenter.add(stretch(1), [sighted(5, counts=True)])
    segment, photos = written[1]
    assert photos[segment.sightings[0].photo_sha256].startswith(b"\xff\xd8")


def test_only_the_strongest_rejected_regions_are_kept(segmenter, written):
    for index, score in enumerate([2, 9, 1, 7, 8, 3]):
        segmenter.add(stretch(index), [sighted(score, counts=False)])
    segmenter.close()
    [(segment, photos)] = written
    assert [sighting.score for sighting in segment.sightings] == [9, 8, 7]
    assert len(photos) == 3


def test_a_segment_closes_when_its_time_is_up(segmenter, written, monkeypatch):
    segmenter.add(stretch(0), [])
    segmenter.close_if_due()
    assert written == []
    monkeypatch.setattr(segments.time, "monotonic", lambda: float("inf"))
    segmenter.close_if_due()
    assert len(written) == 1


@pytest.mark.parametrize(
    ("box", "shape"),
    [
        pytest.param(PixelBox(0, 0, 5, 5), (192, 192), id="corner"),
        pytest.param(PixelBox(0, 100, 4096, 104), (30, MOST_SIDE_PX), id="full-width"),
    ],
)
def test_a_photo_has_context_and_a_bounded_size(box, shape):
    frame = np.zeros((256, 4096), np.uint8)
    [photo], _ = cut_photos(frame, [box])
    assert cv2.imdecode(np.frombuffer(as_jpeg(photo), np.uint8), cv2.IMREAD_UNCHANGED).shape == shape


@pytest.mark.parametrize(
    ("count", "held_bytes"), [(2, 2 * 192 * 192), (600, 256 * 4096)], ids=["few", "many"]
)
def test_waiting_photos_never_outweigh_their_frame(count, held_bytes):
    frame = np.zeros((256, 4096), np.uint8)
    photos, size_bytes = cut_photos(frame, [PixelBox(0, 0, 5, 5)] * count)
    assert size_bytes == held_bytes
    assert np.shares_memory(photos[0], frame) == (held_bytes == frame.nbytes)
