"""The classifiers that can be trained, by name. The command line reads this, so it imports no torch."""

from dataclasses import dataclass
from enum import Enum

PAPER_TRANSFORMER = "swinv2_large_window12_192.ms_in22k"


class Architecture(str, Enum):
    SMALL = "small"
    TINY = "tiny"
    DUALFUSIONNET = "dualfusionnet"
    FUSION_ECA = "fusion-eca"
    FUSION_COORDINATE = "fusion-coordinate"
    FUSION_PLAIN = "fusion-plain"
    NO_FUSION = "no-fusion"
    RESNET50 = "resnet50"
    TRANSFORMER = "transformer"


@dataclass(frozen=True)
class Variant:
    """Which parts of DualFusionNet are there."""

    has_resnet: bool = True
    has_transformer: bool = True
    # What ends each fusion. None if the branches meet only at the head.
    attention: str | None = None


VARIANTS = {
    Architecture.DUALFUSIONNET: Variant(attention="se"),
    Architecture.FUSION_ECA: Variant(attention="eca"),
    Architecture.FUSION_COORDINATE: Variant(attention="coordinate"),
    Architecture.FUSION_PLAIN: Variant(attention="none"),
    Architecture.NO_FUSION: Variant(),
    Architecture.RESNET50: Variant(has_transformer=False),
    Architecture.TRANSFORMER: Variant(has_resnet=False),
}


@dataclass(frozen=True)
class Settings:
    # The longer side that pictures are brought to. None leaves it to the architecture.
    side_px: int | None = None
    # The rest are for DualFusionNet and its ablations. This is the name in timm of any Swin.
    transformer: str = PAPER_TRANSFORMER
    # Optuna's trials in each of the two phases. With none, the middle of each range is used.
    trials: int = 0
    # The most in any one run.
    epochs: int = 100
    # Without ImageNet's weights a network learns little, but shows its size and its speed.
    is_pretrained: bool = True
    # False where only its answers are wanted, so that no time is kept for making an engine.
    is_packed: bool = True
    # Rows and columns, for any architecture, whatever `side_px` and the pictures would give.
    shape: tuple[int, int] | None = None
