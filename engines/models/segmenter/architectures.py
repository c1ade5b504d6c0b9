"""The segmenters that can be trained: for each, its network, its optimiser and how it sees the images."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engines.data.masked import MaskedSet
from engines.models.detector.layers import convolution
from engines.models.segmenter.network import SmallSegmenter, TinyBackbone
from engines.models.segmenter.spec import SegmenterSpec
from engines.models.segmenter.survey import finest_scale, usual_side_px
from engines.models.segmenter.unet import AttentionUNet
from engines.models.training import adamw, pretrained
from protocol.errors import InputError

PRETRAINED = "mobilenetv4_conv_small.e2400_r224_in1k"
VOTING_PX = 24
PAPER_SIDE_PX = 256

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Design:
    spec: SegmenterSpec
    network: SmallSegmenter | AttentionUNet
    optimiser: torch.optim.Optimizer
    window_px: int = 128
    batch_size: int = 8


class ShortBackbone(nn.Module):
    """A pretrained network's features down to a stride of 16, with two thin layers for its heaviest stage."""

    def __init__(self) -> None:
        super().__init__()
        self.pretrained = pretrained(
            PRETRAINED, features_only=True, out_indices=(1, 2, 3), drop_path_rate=0.1
        )
        self.channels = (*self.pretrained.feature_info.channels(), 96)
        self.deepest = nn.Sequential(convolution(self.channels[-2], 96, stride=2), convolution(96, 96))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        levels = self.pretrained(pictures)
        return [*levels, self.deepest(levels[-1])]


def small(masked: MaskedSet) -> Design:
    try:
        backbone = ShortBackbone()
    except InputError as error:
        log.warning("%s Training `tiny` in its place, which needs none and is a little less accurate.", error)
        return tiny(masked)
    network = SmallSegmenter(backbone, backbone.channels, (16, 32, 64, 96), len(masked.classes))
    optimiser = adamw({backbone.pretrained: 1.5e-3, backbone.deepest: 3e-3, network.decoder: 3e-3})
    return Design(_our_spec(masked, "small"), network, optimiser)


def tiny(masked: MaskedSet) -> Design:
    backbone = TinyBackbone()
    network = SmallSegmenter(backbone, backbone.CHANNELS, (16, 24, 32, 48), len(masked.classes))
    return Design(_our_spec(masked, "tiny"), network, adamw({network: 8e-3}))


def _our_spec(masked: MaskedSet, architecture: str) -> SegmenterSpec:
    scale = finest_scale(masked)
    return SegmenterSpec(
        masked.classes, scale=scale, mirrors=2, voting_px=VOTING_PX, architecture=architecture
    )


def attention_unet(masked: MaskedSet) -> Design:
    """From scratch, on whole pictures of 256 px, as in the paper."""
    scale = min(1, PAPER_SIDE_PX / usual_side_px(masked))
    spec = SegmenterSpec(masked.classes, scale=scale, levels="clahe", architecture="attention-unet")
    network = AttentionUNet(len(masked.classes))
    return Design(spec, network, adamw({network: 1e-3}, weight_decay=1e-4), PAPER_SIDE_PX, batch_size=4)


ARCHITECTURES: dict[str, Callable[[MaskedSet], Design]] = {
    "small": small,
    "tiny": tiny,
    "attention-unet": attention_unet,
}
