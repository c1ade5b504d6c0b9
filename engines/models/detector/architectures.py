"""The detectors that can be trained: for each, its network, its optimiser and how it sees the images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engines.data.noise import Rng
from engines.models.detector.augment import Example, flaw_window, mosaic
from engines.models.detector.layers import convolution
from engines.models.detector.network import DenseDetector
from engines.models.detector.spec import DetectorSpec
from engines.models.detector.yolov5 import YoloV5n
from engines.models.training import adamw, pretrained

PRETRAINED = "resnet18.a1_in1k"
WINDOW_PX = 192
# Images are shrunk until a small flaw is this size, since every pixel costs time.
SMALL_FLAW_PX = 12
LETTERBOX_PX = 320
YOLO_BATCH_SIZE = 16


@dataclass(frozen=True)
class Survey:
    """What the training images are like."""

    # The longer side of a typical one.
    image_px: float
    # The side of a square that only a tenth of the boxes are smaller than.
    small_flaw_px: float
    colour: bool


@dataclass(frozen=True)
class Design:
    spec: DetectorSpec
    network: DenseDetector | YoloV5n
    optimiser: torch.optim.Optimizer
    window: Callable[[Sequence[Example], Rng], Example]
    batch_size: int


class ShortResNet(nn.Module):
    """A pretrained ResNet-18 with two thin layers in place of its last and heaviest stage."""

    CHANNELS = (128, 256, 128)

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.pretrained = pretrained(
            PRETRAINED, features_only=True, out_indices=(2, 3), in_chans=channels, drop_path_rate=0.1
        )
        # The first layers see only edges and grain, and cost the most to train.
        for name in ("conv1", "bn1", "layer1"):
            self.pretrained.get_submodule(name).requires_grad_(False)
        self.deepest = nn.Sequential(convolution(256, 128, stride=2), convolution(128, 128))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        at_8, at_16 = self.pretrained(pictures)
        return [at_8, at_16, self.deepest(at_16)]


def resnet18(classes: tuple[str, ...], survey: Survey) -> Design:
    scale = min(1.0, max(SMALL_FLAW_PX / survey.small_flaw_px, WINDOW_PX / survey.image_px))
    spec = DetectorSpec(
        classes,
        scale=scale,
        side_px=round(survey.image_px * scale),
        channels=3 if survey.colour else 1,
        levels="contrast",
        mirrors=4,
    )
    backbone = ShortResNet(spec.channels)
    network = DenseDetector(backbone, backbone.CHANNELS, len(classes), width=64)
    optimiser = adamw({backbone.pretrained: 1.5e-3, backbone.deepest: 2e-3, network.head: 2e-3})
    return Design(
        spec, network, optimiser, lambda examples, rng: flaw_window(examples, WINDOW_PX, spec, rng), 8
    )


def yolov5n(classes: tuple[str, ...], survey: Survey) -> Design:
    """From scratch, with the paper's optimiser and batch size."""
    spec = DetectorSpec(
        classes,
        scale=LETTERBOX_PX / survey.image_px,
        side_px=LETTERBOX_PX,
        fixed_shape=(LETTERBOX_PX, LETTERBOX_PX),
        layout="yolov5",
    )
    network = YoloV5n(len(classes))
    optimiser = torch.optim.SGD(network.parameters(), 0.01, momentum=0.937, weight_decay=5e-4, nesterov=True)
    return Design(
        spec,
        network,
        optimiser,
        lambda examples, rng: mosaic(examples, LETTERBOX_PX, spec, rng),
        YOLO_BATCH_SIZE,
    )


ARCHITECTURES = {"resnet18": resnet18, "yolov5n": yolov5n}
