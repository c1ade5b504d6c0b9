import cv2
import numpy as np
import pytest

from engines.data.classed import read_classed
from protocol.errors import InputError


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(cv2.imencode(".png", np.zeros((40, 40), np.uint8))[1].tobytes())
    return root


@pytest.mark.parametrize("name", ["good", "OK", "Non-Defective", "non defective", "0_good", "defect_free"])
def test_the_good_class_is_known_by_its_name(tmp_path, name):
    examples = read_classed([folder_of(tmp_path, f"{name}/a.png", "not good/a.png", "defective/a.png")])
    assert examples.good_class == name
    assert len(examples.classes) == 3


def test_any_class_can_be_named_the_good_one(tmp_path):
    folder_of(tmp_path, "Sağlam/a.png", "ok/a.png")
    assert read_classed([tmp_path], good="sağlam").good_class == "Sağlam"
    with pytest.raises(InputError, match=r"No folder is named 'fine'\. The classes are Sağlam, ok"):
        read_classed([tmp_path], good="fine")


def test_folders_that_mean_the_same_are_one_class(tmp_path):
    folder_of(tmp_path, "may/good/a.png", "may/Torn/a.png", "june/OK/a.png", "june/torn/a.png")
    examples = read_classed([tmp_path / "may", tmp_path / "june", tmp_path / "may" / "good"])
    assert [image.label for image in examples.images] == ["Torn", "OK", "OK", "Torn"]


def test_mvtec_is_trained_on_whole_and_without_its_masks(tmp_path):
    folder_of(
        tmp_path, "train/good/0.png", "test/good/0.png", "test/rough/0.png", "ground_truth/rough/0_mask.png"
    )
    training = read_classed([tmp_path]).for_training().for_training()
    assert sorted(image.label for image in training.images) == ["good", "good", "rough"]


def test_any_other_test_part_is_not_trained_on(tmp_path):
    folder_of(tmp_path, "train/good/0.png", "train/rough/0.png", "test/rough/0.png", "val/good/0.png")
    assert [image.part for image in read_classed([tmp_path]).for_training().images] == ["train"] * 2


def test_groups_reach_across_classes(tmp_path):
    folder_of(tmp_path, "bad/x--1.png", "bad/y.png", "good/x--2.png", "good/y.png")
    assert read_classed([tmp_path], group_before="--").group_numbers() == [0, 1, 0, 2]
    with pytest.raises(InputError, match="No file's name holds '__'"):
        read_classed([tmp_path], group_before="__")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        pytest.param(["good/a.png", "b.png"], r"what class .*b\.png", id="beside-the-classes"),
        pytest.param(["train/images/a.png"], "what class", id="a-detector's-set"),
        pytest.param(["good/notes.txt"], "no images", id="empty"),
    ],
)
def test_a_picture_of_no_class_is_refused(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        read_classed([folder_of(tmp_path, *names)])
