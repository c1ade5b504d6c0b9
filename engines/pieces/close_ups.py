"""A screener learns from pictures that are all material, so those of whole hides are cut into such."""

from collections.abc import Iterator, Sequence

import numpy as np

from engines.arrays import Image
from engines.pieces.outline import find_leather
from engines.pieces.patches import broad_patches
from engines.pieces.surface import Surface
from engines.vision.health import SMALLEST_SIDE_PX
from engines.vision.tiling import tiles_of

_SIDES_PX = (128, 768)
_PICTURES_TRIED = 5


def _is_whole_piece(image: Image) -> bool:
    if min(image.shape[:2]) < SMALLEST_SIDE_PX:
        return False
    leather = find_leather(image)
    return not (leather.fills_picture or leather.is_cut_off)


def _cut_up(name: str, image: Image) -> Iterator[tuple[str, Image]]:
    leather = find_leather(image)
    surface = Surface(image, leather, broad_patches(leather))
    # Squares of this side leave out little of a hide's ragged rim.
    side_px = int(np.clip(leather.overview.depth_px(surface.sound_cells).max() * 0.6, *_SIDES_PX))
    for tile in tiles_of(leather.overview.whole, side_px, 0):
        if surface.has_only(tile.own):
            yield f"{name} from ({tile.own.x0}, {tile.own.y0})", surface.picture(tile.own)


def close_ups(frames: Sequence[tuple[str, Image]]) -> Sequence[tuple[str, Image]]:
    """Named frames, as they are unless most of them show a piece with belt all around it."""
    tried = frames[:: -(-len(frames) // _PICTURES_TRIED) or 1]
    if 2 * sum(_is_whole_piece(image) for _, image in tried) <= len(tried):
        return frames
    return [part for name, image in frames if _is_whole_piece(image) for part in _cut_up(name, image)]
