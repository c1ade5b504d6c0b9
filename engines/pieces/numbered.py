"""Masks that number a picture's flaws from 1, so that flaws keep their names whatever the classes are."""

from collections.abc import Sequence

import numpy as np

from engines.arrays import Image
from protocol.roll.points import class_name


def by_class(flaw_numbers: Image, names: Sequence[str], classes: Sequence[str]) -> Image:
    """0 for sound leather, else 1 + the index of the flaw's class."""
    spelt = [class_name(name) for name in classes]
    return np.array([0, *(1 + spelt.index(name) for name in names)], np.uint8)[flaw_numbers]
