"""From a picture to a judged piece: a hide with its outline and flaws, or a zipper with its class."""

from engines.manifest import Manifest
from protocol.recipe import Material


def material_of(manifest: Manifest) -> Material:
    """What an engine inspects. Any piece that is judged whole, by a classifier, counts as a zipper."""
    return "leather" if manifest.segmenter else "zipper" if manifest.classifier else "cloth"


def own_mm_per_px(manifest: Manifest) -> float | None:
    """The pixel size that a picture is taken to have where none is given, if the engine knows one."""
    sizes = (spec.mm_per_px for spec in (manifest.segmenter, manifest.screener) if spec)
    return next(filter(None, sizes), None)
