"""The zipper paper's DualFusionNet: a ResNet-50 that trades features with a Swin after each of its stages."""

import warnings
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.classifier.architectures import Settings, Variant
from engines.models.classifier.attention import ATTENTIONS
from engines.models.classifier.networks import grad_cam, normalised
from engines.models.training import pretrained
from protocol.errors import InputError

SIDE_PX = 192
RESNET = "resnet50.a1_in1k"
RESNET_CHANNELS = (256, 512, 1024, 2048)
# The space that both branches are projected into. The paper does not say how wide it is.
FUSED_CHANNELS = 256
KERNELS = (1, 3, 5)
HIDDEN_UNITS = 1024


class Fusion(nn.Module):
    """The paper's AFPN, equations 1 to 9. It starts by changing nothing, so the pretrained stages work."""

    def __init__(self, local_channels: int, global_channels: int, attention: str) -> None:
        super().__init__()
        self.from_local = nn.Conv2d(local_channels, FUSED_CHANNELS, 1)
        self.from_global = nn.Conv2d(global_channels, FUSED_CHANNELS, 1)
        self.scales = nn.ModuleList(
            nn.Conv2d(FUSED_CHANNELS, FUSED_CHANNELS, side, padding=side // 2) for side in KERNELS
        )
        self.scores = nn.Conv2d(len(KERNELS) * FUSED_CHANNELS, len(KERNELS), 1)
        self.attention = ATTENTIONS[attention](FUSED_CHANNELS)
        self.to_local = nn.Conv2d(FUSED_CHANNELS, local_channels, 1)
        self.to_global = nn.Conv2d(FUSED_CHANNELS, global_channels, 1)
        for weights in (*self.to_local.parameters(), *self.to_global.parameters()):
            nn.init.zeros_(weights)

    def forward(self, local_maps: Tensor, global_maps: Tensor) -> tuple[Tensor, Tensor]:
        # Resizing and a 1 x 1 convolution commute, so each convolution runs on the smaller map.
        joint = self.from_local(local_maps) + _resized(self.from_global(global_maps), local_maps)
        scales = [convolution(joint) for convolution in self.scales]
        shares = self.scores(torch.cat(scales, 1)).softmax(1).split(1, 1)
        fused = self.attention(sum(share * scale for share, scale in zip(shares, scales, strict=True)))
        return local_maps + self.to_local(fused), global_maps + self.to_global(_resized(fused, global_maps))


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    resized: Tensor = functional.interpolate(maps, like.shape[2:], mode="bilinear")
    return resized


class Head(nn.Module):
    """Two layers on pooled features. Two classes share one output unit, as in the paper."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.hidden, self.dropout = nn.Linear(features, HIDDEN_UNITS), nn.Dropout()
        self.output = nn.Linear(HIDDEN_UNITS, 1 if classes == 2 else classes)

    def forward(self, features: Tensor) -> Tensor:
        return self._by_class(self.output(self.dropout(self.hidden(features).relu())))

    def gradients(self, features: Tensor) -> Tensor:
        """(n, classes, features): of each logit, by each feature."""
        is_active = self.hidden(features) > 0
        return self._by_class((self.output.weight * is_active[:, None]) @ self.hidden.weight)

    def _by_class(self, outputs: Tensor) -> Tensor:
        # The softmax of these two is the sigmoid of the one.
        return torch.cat([-outputs, outputs], 1) / 2 if self.output.out_features == 1 else outputs


class DualFusionNet(nn.Module):
    # Each is None in the ablation that lacks it.
    resnet: Any
    transformer: Any

    def __init__(self, classes: int, variant: Variant, settings: Settings) -> None:
        super().__init__()
        self.resnet = _branch(RESNET, settings) if variant.has_resnet else None
        self.transformer = _swin(settings) if variant.has_transformer else None
        self.fusions = nn.ModuleList(
            Fusion(channels, self.transformer.num_features, variant.attention)
            for channels in RESNET_CHANNELS
            if variant.attention and self.transformer
        )
        features = sum(branch.num_features for branch in (self.resnet, self.transformer) if branch)
        self.head = Head(features, classes)

    def last_maps(self, pictures: Tensor, is_fused: bool = True) -> Tensor:
        """(n, features, 6, 6): the ResNet's channels, then the transformer's."""
        pictures = normalised(pictures)
        if self.transformer is None:
            local_maps: Tensor = self.resnet.forward_features(pictures)
            return local_maps
        global_maps: Tensor = self.transformer.forward_features(pictures).permute(0, 3, 1, 2)
        if (resnet := self.resnet) is None:
            return global_maps
        local_maps = resnet.maxpool(resnet.act1(resnet.bn1(resnet.conv1(pictures))))
        for index, stage in enumerate((resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4)):
            local_maps = stage(local_maps)
            if is_fused and self.fusions:
                local_maps, global_maps = self.fusions[index](local_maps, global_maps)
        return torch.cat([local_maps, global_maps], 1)

    def logits(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.head(self.last_maps(pictures).mean((2, 3)))
        return logits

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and each class's Grad-CAM on the last maps of both branches."""
        maps = self.last_maps(pictures)
        features = maps.mean((2, 3))
        return self.head(features), grad_cam(self.head.gradients(features), maps)

    def fine_tuned_parts(self) -> nn.ModuleList:
        """The head, the fusions and each branch's last stage."""
        parts = nn.ModuleList([self.head, self.fusions])
        if self.resnet:
            parts.append(self.resnet.layer4)
        if self.transformer:
            parts.extend([self.transformer.layers[-1], self.transformer.norm])
        return parts


def _branch(name: str, settings: Settings, **options: int) -> Any:
    create: Any = pretrained if settings.is_pretrained else timm.create_model
    return create(name, num_classes=0, **options)


def _swin(settings: Settings) -> Any:
    name = settings.transformer
    if name.partition(".")[0] not in timm.list_models(module=["swin_transformer", "swin_transformer_v2"]):
        raise InputError(
            f"{name!r} is not one of timm's Swin transformers, such as swin_tiny_patch4_window7_224."
        )
    try:
        with warnings.catch_warnings():
            # Fitting the weights to our picture's size, timm warns of its own code.
            warnings.simplefilter("ignore", UserWarning)
            return _branch(name, settings, img_size=settings.side_px or SIDE_PX)
    except InputError as error:
        raise InputError(f"{error} Or name another Swin with --transformer.") from error
