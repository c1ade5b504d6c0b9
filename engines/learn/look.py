"""Measures what an article looks like, from frames of it."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from engines.arrays import Floats
from engines.manifest import Look, Tail, View
from engines.vision import weave
from engines.vision.camera_pattern import CameraPattern, note_pattern
from engines.vision.cloth import Cloth
from engines.vision.health import shares_of_glare_beyond, sharpness
from engines.vision.hue import LEAST_HUE_LIMIT, hue_of, median_hue
from engines.vision.light import GOOD_LEVEL
from engines.vision.scorer import GRAIN_LEEWAY, Scored, broad_departures, on_common_scale
from engines.vision.selvedge import USUAL_SELVEDGE_PX, WIDEST_SELVEDGE_PX
from engines.vision.tiles import CELL_PX

# Smaller changes than these, as log ratios, are within what lamps and folds do.
_LEAST_LIMITS = (0.06, 0.03)
_LIMIT_OVER_USUAL = 3.0
_PATCH_CELLS = 32
_LEAST_HANDICAP = 1.5
_PLAIN_FLAW_GRAINS = 12
# No drift of the lamps takes a background from under this to glaring.
_DIM_SHARE_OF_GLARE = 0.6
# Patches of one even weave lie about 0.4 from its signature.
_LEAST_WEAVE_LIMIT = 0.9
_WEAVE_LIMIT_OVER_USUAL = 1.6
# A frame this far towards the limit shows another part of the design, which gets a signature of its own.
_OTHER_PART_SHARE = 0.7
_MOST_WEAVES = 8


def _view(cloths: Sequence[Cloth]) -> View:
    frame_width_px = Counter(cloth.grey.shape[1] for cloth in cloths).most_common(1)[0][0]
    alike = [cloth for cloth in cloths if cloth.grey.shape[1] == frame_width_px]
    edges = [cloth.edges for cloth in alike]
    left, right = np.max([shares_of_glare_beyond(cloth.survey, cloth.edges) for cloth in alike], axis=0)
    return View(
        frame_width_px,
        int(np.quantile([each.inner.stop - each.inner.start for each in edges], 0.25, method="higher")),
        (any(each.left_is_seen for each in edges), any(each.right_is_seen for each in edges)),
        (bool(left < _DIM_SHARE_OF_GLARE), bool(right < _DIM_SHARE_OF_GLARE)),
    )


def usable_contrast(cloths: Sequence[Cloth], grain: float) -> float:
    """As many levels from black to good cloth as leave room for a plain flaw on its brightest threads."""
    brightest = np.median(
        [np.quantile(cloth.grey[::7, cloth.edges.inner], 0.995) / cloth.light.mean_level for cloth in cloths]
    )
    return GRAIN_LEEWAY[0] * GOOD_LEVEL / max(1, float(brightest) - 1 + _PLAIN_FLAW_GRAINS * grain)


def _weaves(spectra: Sequence[Sequence[Floats]]) -> tuple[tuple[weave.Signature, ...], float]:
    frames = [list(map(weave.signature, patches)) for patches in spectra if patches]
    if not frames:
        return (), 0.0
    known = [tuple(np.median(np.concatenate(frames), axis=0).round(3).tolist())]
    for patches in frames:
        nearest = min(weave.distance(patch, known) for patch in patches)
        if nearest > _OTHER_PART_SHARE * _LEAST_WEAVE_LIMIT and len(known) < _MOST_WEAVES:
            known.append(tuple(np.median(patches, axis=0).round(3).tolist()))
    nearest_by_frame = [min(weave.distance(patch, known) for patch in patches) for patches in frames]
    return tuple(known), max(
        _LEAST_WEAVE_LIMIT, _WEAVE_LIMIT_OVER_USUAL * float(np.quantile(nearest_by_frame, 0.9))
    )


def measure_look(cloths: Sequence[Cloth]) -> Look:
    softest = [np.quantile(sharpness(cloth.survey, cloth.edges.inner), 0.1, axis=1) for cloth in cloths]
    # From the sharper frames, so that blurred ones are told even where they are the most.
    along, across = np.quantile(softest, 0.75, axis=0)
    spectra = [list(weave.spectra(cloth.grey, cloth.edges.inner)) for cloth in cloths]
    least_regular = [min(map(weave.regularity, patches), default=0) for patches in spectra]
    grain = float(np.median([cloth.light.grain for cloth in cloths]))
    weaves, weave_limit = _weaves(spectra)
    return Look(
        level=float(np.median([cloth.light.mean_level for cloth in cloths])),
        grain=grain,
        levels_per_grain=grain * usable_contrast(cloths, grain),
        sharpness=(float(along), float(across)),
        regularity=float(np.median(least_regular)),
        view=_view(cloths),
        selvedge_px=USUAL_SELVEDGE_PX,
        weaves=weaves,
        weave_limit=weave_limit,
    )


def measure_selvedge_px(frames: Sequence[Scored]) -> int:
    """How far in from an edge the screener finds something all along, in a good share of the frames."""
    usual, high = np.quantile(np.concatenate([frame.scores.ravel() for frame in frames]), [0.5, 0.999])
    reaches = []
    for frame in frames:
        cloth, is_odd = frame.cloth, np.median(frame.scores, axis=0) > (usual + high) / 2
        odd_px = cloth.columns.start + CELL_PX * np.flatnonzero(is_odd) + CELL_PX // 2
        sides = (
            (cloth.edges.left_is_seen, odd_px - cloth.edges.left_px.mean()),
            (cloth.edges.right_is_seen, cloth.edges.right_px.mean() - odd_px),
        )
        reaches += [inward[inward < WIDEST_SELVEDGE_PX].max(initial=0) for seen, inward in sides if seen]
    reach_px = np.quantile(reaches, 0.8, method="lower") if reaches else 0
    return int(min(WIDEST_SELVEDGE_PX, max(USUAL_SELVEDGE_PX, reach_px + 3 * CELL_PX)))


def measure_selvedge_handicap(frames: Sequence[Scored], tails: Sequence[Tail], selvedge_px: int) -> float:
    """Enough to bring the selvedges of all but the worst frames, which may be flawed, down to plain cloth."""
    highest = [
        on_common_scale(frame.raw, tails)[:, frame.cloth.margin_cells(selvedge_px)].max(initial=-99)
        for frame in frames
    ]
    return max(_LEAST_HANDICAP, float(np.quantile(highest, 0.8, method="lower")) + _LEAST_HANDICAP)


def measure_limits(frames: Sequence[Scored], selvedge_px: int) -> list[float | None]:
    """The limits of shade and colour. They rest on the median patch, so no band or stain is learned."""
    highest: tuple[list[float], list[float]] = ([], [])
    for frame in frames:
        broad = broad_departures(frame.image, frame.cloth, selvedge_px)
        for found, (_, departures) in zip(highest, broad, strict=False):
            by_column = departures.max(0)
            found += np.maximum.reduceat(by_column, np.arange(0, len(by_column), _PATCH_CELLS)).tolist()
    return [
        max(least, _LIMIT_OVER_USUAL * float(np.median(found))) if found else None
        for found, least in zip(highest, _LEAST_LIMITS, strict=True)
    ]


def with_hue(look: Look, frames: Sequence[Scored]) -> Look:
    """An article that was learned in several colours gets a limit that holds them all."""
    hues = [hue_of(frame.image, frame.cloth.edges.inner) for frame in frames]
    if (usual := median_hue(hues)) is None:
        return look
    spread = np.quantile([math.dist(hue, usual) for hue in hues if hue], 0.9)
    return replace(look, hue=usual, hue_limit=max(LEAST_HUE_LIMIT, _LIMIT_OVER_USUAL * float(spread)))


def measure_pattern(cloths: Sequence[Cloth]) -> CameraPattern | None:
    """The fixed pattern of the camera that took most of these frames."""
    shape = Counter(cloth.grey.shape for cloth in cloths).most_common(1)[0][0]
    departures = []
    for cloth in (cloth for cloth in cloths if cloth.grey.shape == shape):
        body, whole = cloth.body(USUAL_SELVEDGE_PX), np.zeros(shape, np.float32)
        whole[:, cloth.columns] = cloth.evened(GOOD_LEVEL, 0) / np.float32(GOOD_LEVEL) - 1
        whole[:, : body.start] = whole[:, body.stop :] = 0
        departures.append(whole)
    return note_pattern(departures)
