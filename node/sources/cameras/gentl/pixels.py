"""From a GenICam pixel format to 8-bit grey or BGR. Depth is as the format declares it, never guessed."""

import re
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from harvesters.util.pfnc import Dictionary, dict_by_ints

from engines.arrays import Array, Image
from engines.vision.images import eight_bit
from node.sources.cameras.capture import CameraError

_NAME = re.compile(r"(?P<layout>Mono|Bayer(?:RG|GR|GB|BG)|RGB|BGR)(?P<bits>8|10|12|14|16)(?:p|Packed)?")
_TO_BGR = {
    "BayerRG": cv2.COLOR_BayerRGGB2BGR,
    "BayerGR": cv2.COLOR_BayerGRBG2BGR,
    "BayerGB": cv2.COLOR_BayerGBRG2BGR,
    "BayerBG": cv2.COLOR_BayerBGGR2BGR,
    "RGB": cv2.COLOR_RGB2BGR,
}


@dataclass(frozen=True)
class PixelFormat:
    name: str
    layout: str
    bits: int
    # With any padding or packing.
    bits_per_pixel: int

    @classmethod
    def of(cls, code: int) -> "PixelFormat":
        name = dict_by_ints.get(code, hex(code))
        if not (parts := _NAME.fullmatch(name)) or Dictionary.get_proxy(name) is None:
            raise CameraError(f"it sends {name}. Set `pixel_format` to a Mono, Bayer, RGB or BGR format")
        return cls(name, parts["layout"], int(parts["bits"]), code >> 16 & 0xFF)

    def shape(self, rows_px: int, width_px: int) -> tuple[int, ...]:
        return (rows_px, width_px) if self.layout == "Mono" else (rows_px, width_px, 3)

    def size_bytes(self, pixels: int) -> int:
        return -(-pixels * self.bits_per_pixel // 8)

    def image(self, raw: Array, rows_px: int, width_px: int) -> Image:
        """`raw` is bytes. Rows that it does not reach are black."""
        samples = Dictionary.get_proxy(self.name).expand(raw)
        pixels = samples.reshape((-1, width_px, 3) if self.layout in ("RGB", "BGR") else (-1, width_px))
        if self.bits > 8:
            pixels = eight_bit(pixels, self.bits)
        if self.layout in _TO_BGR:
            pixels = cv2.cvtColor(pixels, _TO_BGR[self.layout])
        if len(pixels) < rows_px:
            pixels = cv2.copyMakeBorder(pixels, 0, rows_px - len(pixels), 0, 0, cv2.BORDER_CONSTANT)
        return cast(Image, np.ascontiguousarray(pixels))
