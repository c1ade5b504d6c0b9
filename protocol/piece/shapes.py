"""A hide's outlines as shapes: in millimetres, with y running down as in its picture."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from protocol.geometry import UM_PER_MM, Pixels
from protocol.piece.areas import counts
from protocol.piece.judgement import Hide, Ring
from protocol.roll.profile import Profile, length_um

# A lens bends a straight side, so one that is longer than this is corrected in parts.
_STRAIGHT_PX = 100


def in_mm(ring: Ring, hide: Hide) -> Pixels:
    """(corners, 2)."""
    if hide.lens is None:
        return np.array(ring) * hide.mm_per_px
    x, y = shapely.get_coordinates(shapely.LinearRing(ring).segmentize(_STRAIGHT_PX))[:-1].T
    return np.column_stack(hide.lens.corrected(x, y)) * hide.mm_per_px


def shape_of(ring: Ring, hide: Hide) -> BaseGeometry:
    # An outline touches itself wherever its pixels meet only at a corner.
    return shapely.make_valid(shapely.Polygon(in_mm(ring, hide)))


def cuttable(hide: Hide, profile: Profile) -> BaseGeometry:
    """The leather that is further than the profile's margin from every flaw that counts."""
    margin_mm = length_um(profile.flaw_margin) / UM_PER_MM
    spoilt = [
        shape_of(flaw.outline, hide).buffer(margin_mm)
        for flaw in hide.flaws
        if counts(flaw.flaw_class, profile)
    ]
    return shape_of(hide.outline, hide).buffer(0).difference(shapely.union_all(spoilt))
