"""The segmenter's and the classifier's answers, as the findings that travel from a worker."""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.models.classifier.infer import Classifier
from engines.models.segmenter.infer import Segmenter
from engines.vision.health import UnfitFrameError
from protocol.examining import Finding

# Sureness travels in steps of this many 255ths, so that it packs small.
_SURENESS_STEP = 17


def _packed(grid: Array) -> bytes:
    return cv2.imencode(".png", grid.astype(np.uint8))[1].tobytes()


def _unpacked(finding: Finding | None) -> Array | None:
    png = finding and finding.map_png
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) if png else None


def segmented(segmenter: Segmenter, pixels: Image) -> Finding:
    """Its map is the mask, and below that how sure each flawed pixel is."""
    found = segmenter.segment(pixels)
    sureness = np.rint(found.flawed * (255 / _SURENESS_STEP)) * _SURENESS_STEP * (found.mask > 0)
    return Finding(map_png=_packed(np.vstack([found.mask, sureness])))


def mask_and_sureness(finding: Finding | None, pixels: Image, class_count: int) -> tuple[Array, Array] | None:
    """None unless it is a whole answer about these pixels."""
    both, (rows, columns) = _unpacked(finding), pixels.shape[:2]
    if both is None or both.shape != (2 * rows, columns) or both[:rows].max() > class_count:
        return None
    return both[:rows], both[rows:]


def classified(classifier: Classifier, pixels: Image) -> Finding:
    try:
        found = classifier.classify(pixels)
    except UnfitFrameError as unfit:
        return Finding(unfit_reason=str(unfit))
    return Finding(
        flaw_class=found.label,
        confidence=found.probabilities[found.label],
        map_png=_packed(np.rint(255 * found.heat)),
        bad_chance=found.score,
    )


def heat_of(finding: Finding) -> Floats | None:
    heat = _unpacked(finding)
    return None if heat is None else heat.astype(np.float32) / np.float32(255)
