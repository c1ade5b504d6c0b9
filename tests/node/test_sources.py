from threading import Event

import av
import cv2
import numpy as np
import pytest

from benchmarks.motion import error_percent, lengthwise
from engines.data.web import GeneratedWeb
from engines.vision.images import ImageError, list_images
from node.sources import open_files, sample_frames
from node.sources.motion import Texture
from node.sources.tracking import FROZE, PAST_THE_START, UNMEASURED, Tracker
from protocol.errors import InputError

ROWS_PX = 160
BLACK = np.zeros((ROWS_PX, 320), np.uint8)


@pytest.fixture(scope="module")
def cloth():
    return GeneratedWeb(3, "twill", width_px=320, rows_px=1200).frame(0)[0]


def film(cloth, tops_px):
    rng = np.random.default_rng(0)
    views = (cloth[top : top + ROWS_PX] for top in tops_px)
    return [np.clip(view + rng.normal(0, 1.5, view.shape), 0, 255).astype(np.uint8) for view in views]


def track(pictures):
    tracker = Tracker("0", pictures[0])
    frames = [frame for n, picture in enumerate(pictures[1:], 1) for frame in tracker.follow(str(n), picture)]
    return [*frames, *tracker.finish()]


def length_px(frames):
    return sum(ROWS_PX - frame.overlap_px for frame in frames)


def doubts(frames):
    return {frame.doubt for frame in frames} - {None}


def write_video(path, pictures):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=320, height=ROWS_PX, bit_rate=8_000_000)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="gray")))
        container.mux(stream.encode())
    return path


def frames_of(path):
    [roll] = open_files(path).rolls(Event())
    return list(roll.frames)


@pytest.mark.parametrize(
    "tops_px",
    [
        pytest.param(range(0, 600, 13), id="steady"),
        pytest.param([n // 3 for n in range(200)], id="a-third-of-a-pixel"),
        pytest.param(range(0, 900, 75), id="fast"),
        pytest.param(range(600, 0, -17), id="down-the-picture"),
        pytest.param([*range(0, 200, 10), *[200] * 20, *range(200, 400, 10)], id="stops-and-goes-on"),
        pytest.param([*range(0, 300, 10), *range(300, 100, -10), *range(100, 500, 10)], id="backs-up"),
        pytest.param([0] * 10, id="never-moves"),
    ],
)
def test_moving_cloth_is_covered_once(cloth, tops_px):
    frames = track(film(cloth, tops_px))
    assert length_px(frames) == pytest.approx(max(tops_px) - min(tops_px) + ROWS_PX, abs=1)
    assert doubts(frames) == set()
    assert {frame.rows_reversed for frame in frames} == {tops_px[-1] < tops_px[0]}


@pytest.mark.parametrize(
    ("tops_px", "doubt"),
    [
        pytest.param(range(0, 1000, 200), UNMEASURED, id="no-overlap"),
        pytest.param([*range(0, 200, 10), *range(700, 900, 10)], UNMEASURED, id="jump"),
        pytest.param([*range(0, 200, 10), *[200] * 20], FROZE, id="freezes-to-the-end"),
        pytest.param([*range(400, 500, 10), *range(500, 0, -10)], PAST_THE_START, id="runs-back-too-far"),
    ],
)
def test_cloth_that_cannot_be_placed_is_doubted(cloth, tops_px, doubt):
    assert doubts(track(film(cloth, tops_px))) == {doubt}


def test_sideways_motion_is_doubted(cloth):
    pictures = [np.ascontiguousarray(picture.T) for picture in film(cloth[:, 80:240], range(0, 400, 20))]
    assert UNMEASURED in doubts(track(pictures))


@pytest.mark.parametrize("moved_px", [2, 7, 14, 23, 35, 61])
def test_a_perfect_weave_never_gives_a_wrong_shift(moved_px):
    rows, columns = np.mgrid[:400, :320]
    before, after = film(128 + 40 * np.sin(columns * 1.1) * np.sin(rows * 0.9), [0, moved_px])
    assert Texture(after).rows_moved_since(Texture(before)) in (None, pytest.approx(moved_px, abs=0.5))


def test_a_short_blackout_does_not_lose_count(cloth):
    pictures = film(cloth, range(0, 400, 10))
    pictures[20:23] = [BLACK] * 3
    assert length_px(track(pictures)) == 390 + ROWS_PX


def test_a_compressed_video_gives_its_length(cloth, tmp_path):
    frames = frames_of(write_video(tmp_path / "Köper.MP4", film(cloth, range(0, 601, 12))))
    assert (length_px(frames), doubts(frames)) == (pytest.approx(600 + ROWS_PX, abs=1), set())


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_a_cut_off_video_ends_with_an_unreadable_frame(cloth, tmp_path, name):
    path = write_video(tmp_path / name, film(cloth, range(0, 900, 10)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ImageError, match=name):
        frames_of(path)[-1].load()


def write_images(folder, shapes):
    for index, shape in enumerate(shapes):
        cv2.imwrite(str(folder / f"{index}.png"), np.zeros(shape, np.uint8))


def test_the_usual_size_is_not_just_the_first(tmp_path):
    write_images(tmp_path, [(9, 9), (20, 30), (20, 30)])
    assert open_files(tmp_path).shape == (20, 30)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        pytest.param("missing", "no file or folder", id="missing"),
        pytest.param("empty", "holds no", id="empty-folder"),
        pytest.param("notes.txt", "not named like an image", id="text"),
        pytest.param("junk.png", "junk.png is cut off, or is not", id="junk-image"),
        pytest.param("junk.mp4", "junk.mp4 cannot be read", id="junk-video"),
        pytest.param("", "No image can be read", id="folder-of-junk"),
    ],
)
def test_a_useless_source_is_named(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    for junk in ("notes.txt", "junk.png", "junk.jpg", "junk.mp4"):
        (tmp_path / junk).write_text("junk")
    with pytest.raises(InputError, match=cause):
        open_files(tmp_path / name)


def test_a_sample_is_spread_in_order_and_names_what_it_skips(tmp_path, caplog):
    write_images(tmp_path, [(10, 10)] * 16)
    (tmp_path / "8.png").write_text("junk")
    assert [name for name, _ in sample_frames([tmp_path], 300)] == ["0.png", "4.png", "12.png"]
    assert "8.png" in caplog.text


def test_a_video_is_sampled_from_end_to_end(cloth, tmp_path):
    path = write_video(tmp_path / "a.avi", film(cloth, range(0, 1000, 20)))
    indexes = [int(name.partition("#")[2]) for name, _ in sample_frames([path], 6 * BLACK.size)]
    assert 3 <= len(indexes) <= 6
    assert indexes[0] == 0
    assert indexes[-1] > 35


@pytest.mark.parametrize("folder", ["aitex/02/clean", "tilda-stains/c1r3/clean", "mill/clean"])
def test_a_video_panned_across_real_cloth_gives_its_length(real_data, tmp_path, folder):
    error, is_doubted = error_percent(lengthwise(list_images(real_data / folder)[0]), tmp_path)
    assert (abs(error) < 1, is_doubted) == (True, False)
