import cv2
import numpy as np
import PIL.Image
import pytest

from engines.data import masked
from engines.data.leather import leather_swatch
from engines.data.low_light import in_low_light
from engines.data.masked import read_masked
from engines.data.pasting import pasted
from protocol.errors import InputError

IMAGE = np.full((40, 60, 3), 90, np.uint8)


def marked(index, shape=(40, 60)):
    mask = np.zeros(shape, np.uint8)
    mask[: shape[0] // 2, : shape[1] // 2] = index
    return mask


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else cv2.imencode(".png", content)[1].tobytes()
        )
    return folder


def one_cut(folder, **changes):
    files = {"classes.txt": b"background\nfold\ncut\n", "images/a.png": IMAGE, "masks/a.png": marked(2)}
    return write(
        folder, {name: content for name, content in (files | changes).items() if content is not None}
    )


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({}, id="plain"),
        pytest.param({"classes.txt": b"\xef\xbb\xbf_Background_ \r\nfold\r\ncut\r\n\r\n"}, id="windows"),
        pytest.param({"classes.txt": b"fold\ncut"}, id="only-flaws-are-named"),
        pytest.param({"masks/a.png": None, "masks/A_mask.PNG": marked(2)}, id="mask-suffix"),
        pytest.param({"masks/a.png": marked(2, (80, 120))}, id="mask-drawn-larger"),
        pytest.param({"masks/a.png": marked(2).astype(np.uint16)}, id="16-bit-mask"),
        pytest.param({"images/Thumbs.db": b"x", "masks/._a.png": b"x"}, id="stray-files"),
    ],
)
def test_sets_as_people_save_them_read_alike(tmp_path, changes):
    read = read_masked([one_cut(tmp_path, **changes)])
    assert read.classes == ("fold", "cut")
    assert [each.mask.tolist() for each in read.images] == [marked(2).tolist()]


def test_a_palette_mask_keeps_its_indexes(tmp_path):
    mask = PIL.Image.fromarray(marked(2))
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    mask.save(one_cut(tmp_path) / "masks/a.png")
    assert read_masked([tmp_path]).images[0].mask.max() == 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        pytest.param({"masks/a.png": None}, "has no mask", id="missing-mask"),
        pytest.param({"classes.txt": None}, "classes.txt", id="no-names"),
        pytest.param({"classes.txt": b"background\n"}, "no flaw", id="no-flaw-named"),
        pytest.param({"masks/a.png": marked(255)}, "holds 255", id="white-mask-for-two-classes"),
        pytest.param({"masks/a.png": marked(2, (60, 40))}, "40 x 60", id="turned-mask"),
        pytest.param({"images/a.jpg": IMAGE}, "More than one", id="namesakes"),
        pytest.param({"classes.txt": b"hide\nfold\ncut"}, "index 0 or 1", id="unclear-first-line"),
    ],
)
def test_a_faulty_set_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_masked([one_cut(tmp_path, **changes)])


def test_a_set_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(masked, "MOST_PIXELS", 40 * 60 - 1)
    with pytest.raises(InputError, match="limit"):
        read_masked([one_cut(tmp_path)])


def test_parts_are_kept_apart(tmp_path):
    test_part = {"test/images/a.png": IMAGE, "test/masks/a.png": marked(1)}
    read = read_masked([one_cut(tmp_path, **test_part)])
    assert [each.mask.max() for each in read.for_training().images] == [2]
    assert [each.mask.max() for each in read.of_parts("test").images] == [1]


def test_folders_by_flaw_join_another_set_by_class_name(tmp_path):
    files = {"train/good/000.png": IMAGE}
    for flaw in ("cut", "glue"):
        files |= {f"test/{flaw}/000.png": IMAGE, f"ground_truth/{flaw}/000_mask.png": marked(255)}
    read = read_masked([one_cut(tmp_path / "a"), write(tmp_path / "b", files)])
    assert read.classes == ("fold", "cut", "glue")
    assert [each.mask.max() for each in read.for_training().images] == [2, 2, 3, 0]
    (tmp_path / "b/ground_truth/cut/000_mask.png").unlink()
    with pytest.raises(InputError, match="has no mask"):
        read_masked([tmp_path / "b"])


def test_low_light_is_darker_noisy_and_darkest_in_the_corners():
    dim = np.stack(
        [in_low_light(np.full((64, 64), 160, np.uint8), np.random.default_rng(n)) for n in range(20)]
    )
    assert 20 < dim[:, :4, :4].mean() < 0.9 * dim[:, 30:34, 30:34].mean() < 120
    assert np.diff(dim.astype(int)).std() > 2


def test_a_pasted_flaw_takes_the_hosts_light_and_spares_the_hosts_own_flaws():
    host, host_mask = leather_swatch(1, 128)
    donor, donor_mask = (np.full_like(host, 200), np.zeros_like(host_mask))
    for place in (np.s_[20:30, 20:30], np.s_[90:100, 90:100]):
        donor[place], donor_mask[place] = 100, 2
    host_mask[95:105, 95:105] = 1
    image, mask = pasted(host, host_mask, donor, donor_mask, np.random.default_rng(0))
    assert image[20:30, 20:30].mean() == pytest.approx(host.mean() / 2, rel=0.15)
    assert np.count_nonzero(mask == 2) == 100
    assert np.array_equal(image[64:], host[64:])
    assert np.array_equal(mask[64:], host_mask[64:])


def test_a_thumbnail_among_the_images_is_named(tmp_path):
    folder = one_cut(tmp_path, **{"images/b.png": IMAGE[:2, :3], "masks/b.png": marked(1, (2, 3))})
    with pytest.raises(InputError, match=r"b\.png is 3 x 2 px"):
        read_masked([folder])
