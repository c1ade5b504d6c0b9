"""Width, bow, skew and shade along a roll, from the frames that its cameras gauged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median_low

import numpy as np
from numpy.polynomial import polynomial

from protocol.colour import Lab, ciede2000, median_colour
from protocol.records import Band, Gauging, Segment
from protocol.roll.edges import Edges

MOST_STATIONS = 200
# A weft is known only from this many bands, which reach this near both edges. The middle is 0, an edge 1.
FEWEST_BANDS = 5
LEAST_REACH = 0.55
# A band whose slope is further than this from the others' curve has misread the weave.
MOST_MISFIT = 0.02
SIDE_BEYOND, CENTRE_WITHIN = 0.6, 0.35
_ACROSS = np.linspace(-1, 1, 21)

# Rows of along the roll, and the value there. Empty where it was not measured.
Series = tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class Measures:
    # From edge to edge.
    width_um: Series = ()
    # Of the width. Skew is positive where the right edge lies further along, and bow where the middle does.
    skew_percent: Series = ()
    bow_percent: Series = ()
    # These three are CIEDE2000 differences.
    from_standard: Series = ()
    side_to_centre: Series = ()
    from_start: Series = ()
    # The median of the cloth's middle.
    colour: Lab | None = None
    standard: Lab | None = None


@dataclass(frozen=True)
class _Station:
    """A place along the roll, with a frame from each camera."""

    along_um: int
    # Each with its place across, from -1 to 1.
    bands: list[tuple[float, Band]]


def measure(segments: Sequence[Segment], edges: Edges | None, roll_um: int) -> Measures:
    if edges is None:
        return Measures()
    step_um = roll_um // MOST_STATIONS + 1
    steps = groupby(
        _steadied((at_um, float(width_um)) for at_um, width_um in edges.widths_um()),
        key=lambda row: row[0] // step_um,
    )
    widths = tuple(min(own, key=lambda row: row[1]) for _, own in steps)
    gauged = [(each, each.gauging) for each in segments if each.gauging and not each.uninspected_reason]
    stations = _stations(gauged, edges, step_um)
    wefts = [(each.along_um, weft) for each in stations if (weft := _skew_and_bow(each))]
    # A weave that answers only now and then is not to be trusted when it does.
    wefts = wefts if 2 * len(wefts) >= len(stations) else []
    skews, bows = (_steadied((along_um, weft[index]) for along_um, weft in wefts) for index in (0, 1))
    shades = [(each.along_um, shade) for each in stations if (shade := _left_centre_right(each))]
    if not shades:
        return Measures(widths, skews, bows)

    def differences(first: object, second: object) -> Series:
        by_station = ciede2000(np.asarray(first), np.asarray(second)).reshape(len(shades), -1).max(axis=1)
        return _steadied(zip((along_um for along_um, _ in shades), by_station.round(2).tolist(), strict=True))

    colours = np.array([shade for _, shade in shades])
    centres = colours[:, 1:2]
    standard = next((gauging.standard for _, gauging in gauged if gauging.standard), None)
    return Measures(
        widths,
        skews,
        bows,
        from_standard=differences(centres, standard) if standard else (),
        side_to_centre=differences(colours, centres),
        from_start=differences(centres, median_colour(shade[1] for _, shade in shades[:3])),
        colour=median_colour(shade[1] for _, shade in shades),
        standard=standard,
    )


def _steadied(rows: Iterable[tuple[int, float]]) -> Series:
    """Each becomes the median of three, so that a seam or a stain in one frame fails no roll."""
    series = list(rows)
    values, last = [value for _, value in series], max(0, len(series) - 3)
    starts = (min(max(index - 1, 0), last) for index in range(len(series)))
    return tuple((row[0], median_low(values[at : at + 3])) for row, at in zip(series, starts, strict=True))


def _stations(gauged: Sequence[tuple[Segment, Gauging]], edges: Edges, step_um: int) -> list[_Station]:
    """Cameras gauge at their own moments, so a station closes once each has done so."""
    cameras = {segment.camera for segment, _ in gauged}
    stations: list[_Station] = []
    latest: dict[str, Gauging] = {}
    for segment, gauging in sorted(gauged, key=lambda row: row[0].from_um):
        latest[segment.camera] = gauging
        is_new_step = not stations or segment.from_um // step_um > stations[-1].along_um // step_um
        if len(latest) == len(cameras) and is_new_step:
            left_um, right_um = edges.at(segment.from_um)
            half_um = max(right_um - left_um, 1) / 2
            bands = (band for each in latest.values() for band in each.bands)
            placed = [((band.across_um - left_um) / half_um - 1, band) for band in bands]
            stations.append(_Station(segment.from_um, placed))
            latest.clear()
    return stations


def _skew_and_bow(station: _Station) -> tuple[float, float] | None:
    """The weft's offset from edge to edge, and the furthest that it strays from that straight line."""
    points = [(across, band.slope) for across, band in station.bands if band.slope is not None]
    for _ in range(1 + len(points) // 4):
        places = [across for across, _ in points]
        if len(set(places)) < FEWEST_BANDS or min(places) > -LEAST_REACH or max(places) < LEAST_REACH:
            return None
        powers, slopes = np.vander(places, 3, increasing=True), [slope for _, slope in points]
        fit = np.linalg.lstsq(powers, slopes)[0]
        misfits = np.abs(powers @ fit - slopes)
        if misfits.max() <= MOST_MISFIT:
            weft = 50 * polynomial.polyval(_ACROSS, polynomial.polyint(fit))
            sags = weft - np.linspace(weft[0], weft[-1], len(weft))
            return round(float(weft[-1] - weft[0]), 1), round(float(sags[np.abs(sags).argmax()]), 1)
        del points[misfits.argmax()]
    return None


def _left_centre_right(station: _Station) -> tuple[Lab, Lab, Lab] | None:
    coloured = sorted((across, band.colour) for across, band in station.bands if band.colour)
    centre = [colour for across, colour in coloured if abs(across) <= CENTRE_WITHIN]
    if not centre or coloured[0][0] > -SIDE_BEYOND or coloured[-1][0] < SIDE_BEYOND:
        return None
    return coloured[0][1], median_colour(centre), coloured[-1][1]
