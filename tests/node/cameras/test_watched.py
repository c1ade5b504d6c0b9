import cv2
import numpy as np
import pytest

from engines.vision.images import ImageError
from node.sources.cameras.capture import Quiet
from node.sources.cameras.settings import Watched
from tests.node.cameras.watching import picture, watching


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


def until_watching(watcher, folder):
    """A folder that appears is the one moment at which a test can tell that the watch has begun."""
    watcher.lost("Cannot read the folder")
    (staged := folder.with_name("staged")).mkdir()
    (staged / "old.png").write_bytes(png(picture(99)))
    staged.rename(folder)
    watcher.next(Quiet)


def test_new_files_come_in_order_once_whole(tmp_path):
    folder, slow = tmp_path / "Köper", png(picture(0))
    with watching(Watched(path=folder, timeout_s=60)) as watcher:
        until_watching(watcher, folder)
        (folder / "布9.PNG").write_bytes(slow[:500])
        (folder / "布10.PNG").write_bytes(png(picture(1)))
        (folder / "notes.txt").write_text("not an image")
        for _ in range(3):
            watcher.next(Quiet)
        (folder / "布9.PNG").write_bytes(slow)
        watcher.have(2)
        (folder / "布9.PNG").write_bytes(png(picture(2)))
        captures = watcher.have(3)
    assert [each.name for each in captures] == ["布9.PNG", "布10.PNG", "布9.PNG"]
    assert all(np.array_equal(each.load(), picture(number)) for number, each in enumerate(captures))


def test_a_cut_off_file_is_named_counted_and_left_as_it_is(tmp_path):
    folder, cut = tmp_path / "in", png(picture(1))[:500]
    with watching(Watched(path=folder, timeout_s=0.5)) as watcher:
        until_watching(watcher, folder)
        for name, content in [("1.png", png(picture(0))), ("2.png", cut), ("3.png", png(picture(2)))]:
            (folder / name).write_bytes(content)
        _, broken, after = watcher.have(3)
    with pytest.raises(ImageError, match=r"2\.png is cut off"):
        broken.load()
    assert (after.name, after.frames_lost, (folder / "2.png").read_bytes()) == ("3.png", 0, cut)


def test_a_dark_file_of_declared_depth_stays_dark_and_can_be_turned(tmp_path):
    folder, dark = tmp_path / "in", picture(0) // 8
    with watching(Watched(path=folder, bits=12, turn_deg=90)) as watcher:
        until_watching(watcher, folder)
        (folder / "1.png").write_bytes(png(dark.astype(np.uint16) << 4))
        [capture] = watcher.have(1)
    assert capture.shape == dark.T.shape
    assert np.array_equal(capture.load(), cv2.rotate(dark, cv2.ROTATE_90_CLOCKWISE))
