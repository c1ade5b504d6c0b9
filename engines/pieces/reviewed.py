"""Pictures of pieces that people have judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engines.arrays import Image
from engines.learn.reviewed import Reviewed
from protocol.roll.points import class_name


@dataclass(frozen=True, kw_only=True)
class Outlined(Reviewed):
    """Leather, or a whole piece, whose one flaw is its class. Its names are spelt by `class_name`."""

    # Which of `flaws` each pixel is part of, from 1. All 0 for a whole piece.
    flaw_numbers: Image


def by_class(flaw_numbers: Image, names: Sequence[str], classes: Sequence[str]) -> Image:
    """0 for sound leather, else 1 + the index of the flaw's class."""
    spelt = [class_name(name) for name in classes]
    return np.array([0, *(1 + spelt.index(name) for name in names)], np.uint8)[flaw_numbers]
