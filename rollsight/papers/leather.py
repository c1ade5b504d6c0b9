"""The leather paper's protocol: images of 256 px, a split by flaw, and each model in normal and low light."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.data.labelled.records import Part
from engines.data.low_light import in_low_light
from engines.data.masked import MaskedImage, MaskedSet
from engines.evaluate.masks import confusion_of, evaluate_masks, mask_figures
from engines.models.segmenter.architectures import PAPER_SIDE_PX
from engines.models.segmenter.classical import Classical
from engines.models.segmenter.infer import Segmenter
from engines.models.segmenter.train import train_segmenter
from engines.models.segmenter.unet import AttentionUNet
from engines.models.training import Budget
from engines.references import with_references
from protocol.errors import InputError
from rollsight.papers.table import Comparison, Figure

# Of each flaw's images: this share for the test, and as many again that the paper keeps for validation.
TEST_SHARE = 0.15
FRAME_PX = (640, 480)
# The paper's figures. Its areas are what its first U-Net flagged in all flawed images, trained on or not.
PLAIN_U_NET_MEAN_IOU, PARAMETERS, FRAME_S = 0.167, 8e6, 0.4
FLAGGED_SHARE, FLAGGED_SHARE_BY_FLAW = 0.0086, {"fold": 0.026, "color": 0.0025}
NOTES = [
    "The paper gives no IoU for its Attention U-Net or its baseline, only 0.167 for its first, plain U-Net.",
    "It gives neither its split's shares nor its simulator's strength: ours are in docs/segmenter.md.",
    "Low-light copies and pasted flaws are drawn afresh at each step, where the paper keeps three copies.",
    "Training ends by the clock, not by early stopping, so the validation part is unused.",
    "The classical baseline is told each image's flaw, as in the paper.",
]


def compare(masked: MaskedSet, minutes: float, steps: int | None, seed: int) -> Comparison:
    masked = _split(replace(masked, images=tuple(map(_squared, masked.images))), seed)
    tested = masked.of_parts("test")
    engines = {
        name: with_references(train_segmenter(Engine.empty(), masked, Budget(minutes, steps), kind, seed))
        for name, kind in (("Attention U-Net", "attention-unet"), ("rollsight's default", "small"))
    }
    figures = [Figure("Plain U-Net, mean IoU", PLAIN_U_NET_MEAN_IOU, None), *_classical(masked, tested)]
    for name, engine in engines.items():
        report = evaluate_masks(engine, tested)
        figures += [
            Figure(f"{name}, mean IoU", None, report.normal_light.mean_iou),
            Figure("  in low light", None, report.low_light.mean_iou),
            *(Figure(f"  {flaw}", None, each.iou) for flaw, each in report.normal_light.classes.items()),
        ]
    u_net = Segmenter(engines["Attention U-Net"])
    parameters = sum(weights.numel() for weights in AttentionUNet(len(masked.classes)).parameters())
    figures += [
        Figure("Attention U-Net, parameters", PARAMETERS, parameters, ",.0f"),
        Figure("  seconds for 640 x 480, squeezed, on one core", FRAME_S, _frame_s(u_net, tested), ".2f"),
        *_flagged_areas(u_net, masked),
        *_low_light_likeness(tested, seed),
    ]
    title = f"Leather segmentation, tested on {len(tested.images)} of {len(masked.images)} images"
    return Comparison(
        title, figures, [*NOTES, *(engine.manifest.origin[0] + "." for engine in engines.values())]
    )


def _squared(each: MaskedImage) -> MaskedImage:
    size = (PAPER_SIDE_PX,) * 2
    image = cv2.resize(each.image, size, interpolation=cv2.INTER_LANCZOS4)
    mask = cv2.resize(each.mask, size, interpolation=cv2.INTER_NEAREST)
    return MaskedImage(each.name, np.asarray(image, np.uint8), np.asarray(mask, np.uint8))


def _split(masked: MaskedSet, seed: int) -> MaskedSet:
    """Every flaw is in every part. Flawless images are all for training."""
    by_flaw = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(masked.images)):
        by_flaw[int(masked.images[index].mask.max())].append(masked.images[index])
    images = [replace(each, part="train") for each in by_flaw.pop(0, [])]
    for index, alike in by_flaw.items():
        if len(alike) < len(get_args(Part)):
            raise InputError(f"Only {len(alike)} images show {masked.classes[index - 1]}. A split needs 3.")
        count = max(1, round(TEST_SHARE * len(alike)))
        for rank, each in enumerate(alike):
            images.append(
                replace(each, part="test" if rank < count else "valid" if rank < 2 * count else "train")
            )
    return replace(masked, images=tuple(images))


def _classical(masked: MaskedSet, tested: MaskedSet) -> Iterator[Figure]:
    baseline = Classical(masked.for_training())
    confusions = [
        confusion_of(each.mask, baseline.mask(each.image, int(each.mask.max())), len(masked.classes))
        for each in tested.images
    ]
    figures = mask_figures(tested, confusions)
    classes = figures.classes.values()
    yield Figure("Classical baseline, mean IoU", None, figures.mean_iou)
    yield Figure("  mean precision", None, float(np.mean([each.precision or 0 for each in classes])))
    yield Figure("  mean recall", None, float(np.mean([each.recall for each in classes])))


def _frame_s(segmenter: Segmenter, tested: MaskedSet) -> float:
    frame = cv2.resize(tested.images[0].image, FRAME_PX)
    segmenter.segment(tested.images[0].image)
    began_s = time.thread_time()
    segmenter.segment(np.asarray(cv2.resize(frame, (PAPER_SIDE_PX,) * 2), np.uint8))
    return time.thread_time() - began_s


def _flagged_areas(segmenter: Segmenter, masked: MaskedSet) -> Iterator[Figure]:
    flawed = [each for each in masked.images if each.mask.any()]
    shares = np.array([(segmenter.segment(each.image).mask > 0).mean() for each in flawed])
    kinds = np.array([masked.classes[each.mask.max() - 1] for each in flawed])
    yield Figure("  pixels flagged, in all flawed images", FLAGGED_SHARE, float(shares.mean()), ".2%")
    for kind in np.unique(kinds).tolist():
        yield Figure(
            f"    {kind}", FLAGGED_SHARE_BY_FLAW.get(kind), float(shares[kinds == kind].mean()), ".2%"
        )


def _low_light_likeness(tested: MaskedSet, seed: int) -> Iterator[Figure]:
    rng = np.random.default_rng(seed)
    pairs = [(each.image, in_low_light(each.image, rng)) for each in tested.images]
    yield Figure(
        "Low-light copies, PSNR in dB", None, float(np.mean([cv2.PSNR(*pair) for pair in pairs])), ".1f"
    )
    yield Figure("  SSIM", None, float(np.mean([_structural_similarity(*pair) for pair in pairs])))


def _structural_similarity(first: Image, second: Image) -> float:
    """Wang and others, 2004, equation 13."""

    def local(levels: Array) -> Array:
        return cv2.GaussianBlur(levels, (11, 11), 1.5)

    x, y = first / 255, second / 255
    product, squares = local(x) * local(y), local(x) ** 2 + local(y) ** 2
    brightness = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (local(x * y) - product) + 0.03**2) / (local(x * x + y * y) - squares + 0.03**2)
    return float(np.mean(brightness * structure))
