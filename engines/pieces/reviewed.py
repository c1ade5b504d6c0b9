"""Pictures of pieces that people have judged."""

from dataclasses import dataclass

from engines.arrays import Image
from engines.learn.reviewed import Reviewed


@dataclass(frozen=True, kw_only=True)
class Outlined(Reviewed):
    """Leather, or a whole piece, whose one flaw is its class. Its names are spelt by `class_name`."""

    # Which of `flaws` each pixel is part of, from 1. All 0 for a whole piece.
    flaw_numbers: Image
