import json

import numpy as np
import PIL.Image
import pytest

from engines.data.labelled import Label, read_labelled
from engines.vision.images import read_image
from protocol.errors import InputError

BOX = "1 0.5 0.25 0.5 0.25\n"
OIL = Label("oil spot", (0.25, 0.125, 0.75, 0.375))
NAMES = "names: [hole, oil spot]\n"
GREY = np.full((80, 160), 128, np.uint8)


def coco(file_name="a.png", size=(160, 80), bbox=(40, 10, 80, 20), **changes):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file_name, "width": size[0], "height": size[1]}],
            "categories": [{"id": 0, "name": "project"}, {"id": 3, "name": "oil spot"}],
            "annotations": [{"image_id": 7, "category_id": 3, "bbox": bbox}],
            **changes,
        }
    )


@pytest.fixture
def read(tmp_path):
    def read(files, source="."):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_bytes(content.encode())
            else:
                PIL.Image.fromarray(content).save(path)
        return read_labelled([tmp_path / source])

    return read


ROBOFLOW = {
    "data.yaml": "train: ../train/images\ntest: ../test/images\n" + NAMES,
    "valid/images/a.png": GREY,
    "valid/labels/a.txt": BOX,
}


@pytest.mark.parametrize(
    ("files", "source", "part"),
    [
        pytest.param(ROBOFLOW, ".", "valid", id="roboflow"),
        pytest.param(ROBOFLOW, "data.yaml", "valid", id="its-yaml"),
        pytest.param(ROBOFLOW, "valid", None, id="one-part"),
        pytest.param(ROBOFLOW, "valid/images", None, id="one-part's-images"),
        pytest.param(
            {"DATA.YAML": NAMES, "Valid/Images/A.PNG": GREY, "Valid/Labels/a.TXT": BOX},
            ".",
            "valid",
            id="capitals",
        ),
        pytest.param({"data.yaml": NAMES, "a.png": GREY, "a.txt.txt": BOX}, ".", None, id="hidden-suffix"),
        pytest.param({"data.yaml": NAMES, "a.png": GREY, "a.png.txt": BOX}, ".", None, id="both-suffixes"),
        pytest.param(
            {"data.yaml": NAMES, "Ko\u0308per.png": GREY, "K\u00f6per.txt": BOX}, ".", None, id="from-a-mac"
        ),
        pytest.param(
            {**ROBOFLOW, "valid/labels/a.txt": BOX.replace(".", ",")}, ".", "valid", id="decimal-commas"
        ),
        pytest.param(
            {**ROBOFLOW, "valid/images/@eaDir/a.png/thumb.jpg": GREY}, ".", "valid", id="on-a-share"
        ),
        pytest.param({"SET.JSON": coco(), "A.PNG": GREY}, ".", None, id="coco-in-capitals"),
        pytest.param(
            {
                "data.yaml": "names:\n  0: hole\n  1: oil spot\n",
                "images/Train/a.PNG": GREY,
                "labels/Train/a.txt": BOX,
            },
            ".",
            "train",
            id="cvat-ultralytics",
        ),
        pytest.param(
            {"obj.names": "hole\noil spot\n", "obj_train_data/a.png": GREY, "obj_train_data/a.txt": BOX},
            ".",
            "train",
            id="cvat-darknet",
        ),
        pytest.param(
            {"data.yaml": NAMES, "val.txt": "C:\\set\\a.png\r\n", "a.png": GREY, "a.txt": f"\ufeff{BOX}\r\n"},
            ".",
            "valid",
            id="listed-on-windows",
        ),
        pytest.param(
            {"data.yaml": NAMES, "a.png": GREY, "a.txt": "1 0.25 0.125 0.75 0.2 0.5 0.375"},
            ".",
            None,
            id="outline",
        ),
        pytest.param(
            {"test/_annotations.coco.json": coco(), "test/a.png": GREY}, ".", "test", id="roboflow-coco"
        ),
        pytest.param(
            {"annotations/instances_val.json": coco(), "images/val/a.png": GREY, "images/train/a.png": GREY},
            "annotations/instances_val.json",
            "valid",
            id="cvat-coco",
        ),
    ],
)
def test_every_export_gives_the_same_box(read, files, source, part):
    (image,) = read(files, source).images
    assert (image.labels, image.part) == ((OIL,), part)


def test_a_coco_category_with_no_boxes_is_no_class(read):
    assert read({"boxes.json": coco(), "a.png": GREY}).classes == ("oil spot",)


def test_an_image_with_no_label_file_is_flawless_with_a_warning(read, caplog):
    images = read({**ROBOFLOW, "valid/images/b.png": GREY}).images
    assert [image.labels for image in images] == [(OIL,), ()]
    assert "b.png" in caplog.text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        pytest.param({"a.txt": "2 .5 .5 .1 .1"}, "line 1: class 2 is not among the 2", id="unknown-class"),
        pytest.param({"a.txt": "\n0 80 40 10 10"}, "line 2: positions must be shares", id="pixels"),
        pytest.param({"a.txt": "0,0.5,0.5,0.1,0.1"}, "expected `class x y", id="commas-between"),
        pytest.param({"a.txt": BOX * 60_000}, "over the limit of 1 MB", id="too-large"),
        pytest.param({"a.txt": "0 .5 .5 .1 .1 .9"}, "expected `class x y", id="with-a-score"),
        pytest.param({"a.txt": "0 .5 nan .1 .1"}, "must be shares", id="nan"),
        pytest.param({"a.txt": "0 .5 .5 0 .1"}, "box is empty", id="no-width"),
        pytest.param({}, "no image with a YOLO label file", id="no-labels"),
        pytest.param({"data.yaml": "nc: 2"}, "class names", id="no-names"),
        pytest.param({"data.yaml": "names: {1: hole}"}, "from 0 up", id="counted-from-1"),
        pytest.param({"set.json": coco("b.png")}, "b.png, which is not there", id="coco-lost-image"),
        pytest.param({"set.json": coco(categories=[])}, "does not list both", id="coco-lost-category"),
        pytest.param({"set.json": coco()[:-9]}, "not COCO JSON", id="coco-cut-off"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(read, files, cause):
    with pytest.raises(InputError, match=cause):
        read({"data.yaml": NAMES, "a.png": GREY, **files})


@pytest.mark.parametrize(
    ("orientation", "tool_turns_it"),
    [*((turn, True) for turn in range(1, 9)), *((turn, False) for turn in range(5, 9))],
)
def test_boxes_stay_on_the_flaw_however_the_exif_turns_it(tmp_path, read, orientation, tool_turns_it):
    def spot(pixels):
        rows, columns = np.nonzero(pixels < 64)
        return [int(edge) for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]

    stored, exif = GREY.copy(), PIL.Image.Exif()
    stored[8:24, 16:48], exif[0x0112] = 0, orientation
    PIL.Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif)
    upright = read_image(tmp_path / "a.jpg")
    seen = upright if tool_turns_it else stored
    x0, y0, x1, y1 = spot(seen)
    (image,) = read({"set.json": coco("a.jpg", seen.shape[::-1], (x0, y0, x1 - x0, y1 - y0))}).images
    assert image.located(*upright.shape)[1][0] == pytest.approx(spot(upright))


def test_folders_give_classes_and_masks_give_boxes(read):
    mask = np.zeros_like(GREY)
    mask[10:30, 40:70] = mask[10:30, 80:120] = 255
    files = ["learn/a.png", "good/b.png", "oil spot/c.png", "flawed/d.png"]
    images = read({**dict.fromkeys(files, GREY), "masks/c_mask.png": mask}).images
    assert {image.path.stem: (image.labels, image.part) for image in images} == {
        "a": ((), "train"),
        "b": ((), None),
        "c": ((OIL,), None),
        "d": ((Label("unclassified", None),), None),
    }


def test_loose_images_are_never_taken_as_good(read):
    with pytest.raises(InputError, match="Nothing says whether"):
        read({"a.png": GREY})


def test_a_part_may_be_a_link(read, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "valid").symlink_to(tmp_path / "elsewhere")
    files = {"set/data.yaml": NAMES, "elsewhere/images/a.png": GREY, "elsewhere/labels/a.txt": BOX}
    assert [(image.labels, image.part) for image in read(files, "set").images] == [((OIL,), "valid")]


def test_a_16_bit_mask_of_ones_marks_its_flaw(read):
    mask = np.zeros(GREY.shape, np.uint16)
    mask[10:30, 40:120] = 1
    assert read({"oil spot/a.png": GREY, "masks/A_mask.png": mask}).images[0].labels == (OIL,)
