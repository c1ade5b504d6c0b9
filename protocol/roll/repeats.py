"""Flaws that come back at a fixed pitch, as from a roller, or at a fixed place across, as from a needle."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.roll.joining import Defect

# The chance that a roll of evenly scattered flaws may give a finding of each kind.
FALSE_FINDING_CHANCE = 0.001
FEWEST_FLAWS = 5
MOST_FINDINGS = 5
# Cloth wanders, and boxes are rough.
LANE_UM = 10 * UM_PER_MM
# Rollers from 16 mm to 1.6 m across.
SHORTEST_PITCH_UM = 50 * UM_PER_MM
LONGEST_PITCH_UM = 5 * UM_PER_M
# Two turns of a roller differ by slip and stretch, and by where each box happens to start.
PITCH_SLACK_SHARE = 0.005
PITCH_SLACK_UM = 3 * UM_PER_MM
# Each flaw is compared with this many after it, which keeps a flood of them cheap.
MOST_NEIGHBOURS = 200
# The middle of anything wider says little about its cause: every bar's is the middle of the cloth.
WIDEST_IN_A_LANE_UM = 50 * UM_PER_MM
BESIDE_A_LANE_UM = 70 * UM_PER_MM
# Among thousands of flaws a slight excess is certain, and still points to no needle.
LEAST_LANE_EXCESS = 2

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Repeat:
    # Indexes into the defects given, in order along the roll.
    members: tuple[int, ...]
    flaw_class: str
    # Their middles, from the cloth's left edge.
    across_um: int
    # None where they share only their place across.
    pitch_um: int | None


def roller_diameter_um(pitch_um: int) -> int:
    """To the millimetre, since cloth stretches and slips."""
    return round(pitch_um / math.pi / UM_PER_MM) * UM_PER_MM


def find_repeats(defects: Sequence[Defect], width_um: int) -> list[Repeat]:
    """Those with a pitch come first. A defect belongs to one repeat at most."""
    along = np.array([defect.place.along_um for defect in defects], np.int64)
    across = np.array([_from_left_edge_um(defect) for defect in defects], np.int64)
    narrow = np.array([defect.place.width_um <= WIDEST_IN_A_LANE_UM for defect in defects], bool)
    unexplained = np.argsort(along, kind="stable")
    repeats: list[Repeat] = []

    def note(members: Integers, pitch_um: int | None) -> Integers:
        [(commonest, _)] = Counter(defects[index].flaw_class for index in members).most_common(1)
        repeats.append(Repeat(tuple(members.tolist()), commonest, int(np.median(across[members])), pitch_um))
        return unexplained[~np.isin(unexplained, members)]

    while len(repeats) < MOST_FINDINGS and (pitch := _best_pitch(along[unexplained], across[unexplained])):
        unexplained = note(unexplained[pitch[0]], pitch[1])
    unexplained = unexplained[narrow[unexplained]]
    for _ in range(MOST_FINDINGS):
        lane = _best_lane(along[unexplained], across[unexplained], width_um)
        if lane is None:
            break
        unexplained = note(unexplained[lane], None)
    return repeats


def _from_left_edge_um(defect: Defect) -> int:
    return defect.place.across_um + defect.place.width_um // 2 - (defect.edges_um or (0, 0))[0]


def _count_between(ordered: Integers, low: NDArray[np.number], high: NDArray[np.number]) -> Integers:
    return np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low, "left")


def _chance_of(count: Integers, expected: NDArray[np.floating]) -> NDArray[np.float64]:
    """Of at least so many, by Poisson's law."""
    from scipy.special import pdtrc

    return np.where(count > 0, pdtrc(np.maximum(count - 1, 0), expected), 1.0)


def _best_lane(along: Integers, across: Integers, width_um: int) -> Integers | None:
    # A lane counts once in a metre, or one splash of oil would pass for a needle.
    _, apart = np.unique(along // UM_PER_M * (1 << 32) + across // (4 * LANE_UM), return_index=True)
    places = np.sort(across[apart])
    if len(places) < FEWEST_FLAWS:
        return None
    others = _count_between(places, places, places + LANE_UM) - 1
    # Flaws are often denser towards a selvedge, so a lane must stand out from its busier side too.
    beside = np.maximum(
        _count_between(places, places - BESIDE_A_LANE_UM, places - LANE_UM),
        _count_between(places, places + 2 * LANE_UM, places + BESIDE_A_LANE_UM + LANE_UM),
    )
    per_um = np.maximum(len(places) / max(width_um, LANE_UM), beside / (BESIDE_A_LANE_UM - LANE_UM))
    expected = per_um * LANE_UM
    is_crowded = others >= np.maximum(FEWEST_FLAWS - 1, LEAST_LANE_EXCESS * expected)
    chance = np.where(is_crowded, _chance_of(others, expected), 1.0)
    best = np.lexsort((-others, chance))[0]
    if chance[best] * len(places) > FALSE_FINDING_CHANCE:
        return None
    return np.flatnonzero(np.abs(across - places[best] - LANE_UM // 2) <= LANE_UM)


def _best_pitch(along: Integers, across: Integers) -> tuple[Integers, int] | None:
    """Looks for a distance along that is too common between flaws in line with each other."""
    pairs = np.concatenate([np.empty((0, 2), np.int64), *_pairs_in_line(along, across)])
    pairs = pairs[np.argsort(along[pairs[:, 1]] - along[pairs[:, 0]], kind="stable")]
    gaps = along[pairs[:, 1]] - along[pairs[:, 0]]
    pitches = np.geomspace(SHORTEST_PITCH_UM, LONGEST_PITCH_UM, 1_000)
    slack = np.maximum(pitches * PITCH_SLACK_SHARE, PITCH_SLACK_UM)
    counts = _count_between(gaps, pitches - slack, pitches + slack)
    # Flaws come in bursts, which makes all short gaps common. A pitch must stand out from those around it.
    around = (_count_between(gaps, 0.6 * pitches, 1.4 * pitches) - counts + 1) / (0.8 * pitches)
    chance = _chance_of(counts, 2 * slack * np.maximum(around, len(gaps) / LONGEST_PITCH_UM))
    is_clear = (chance * len(pitches) <= FALSE_FINDING_CHANCE) & (counts >= FEWEST_FLAWS - 1)

    # Every multiple of a pitch is common too, so the shortest is the true one.
    for first in np.flatnonzero(is_clear):
        best = first + np.argmax(counts[first : np.searchsorted(pitches, pitches[first] + 3 * slack[first])])
        matching = np.flatnonzero(np.abs(gaps - pitches[best]) <= slack[best])
        places = np.sort(across[pairs[matching, 0]])
        lane_um = places[np.argmax(_count_between(places, places - LANE_UM, places + LANE_UM))]
        matching = matching[np.abs(across[pairs[matching, 0]] - lane_um) <= LANE_UM]
        if len(np.unique(pairs[matching])) >= FEWEST_FLAWS:
            pitch_um = int(np.median(gaps[matching]))
            return _in_step(along, across, pairs, np.unique(pairs[matching]), pitch_um), pitch_um
    return None


def _in_step(
    along: Integers, across: Integers, pairs: Integers, members: Integers, pitch_um: int
) -> Integers:
    """The members, with the flaws a whole number of turns from one: a roller does not mark every turn."""
    gaps = along[pairs[:, 1]] - along[pairs[:, 0]]
    off_um = np.abs(gaps - np.round(gaps / pitch_um) * pitch_um)
    in_step = off_um <= np.maximum(gaps * PITCH_SLACK_SHARE, PITCH_SLACK_UM)
    in_lane = np.abs(across[pairs[:, 0]] - np.median(across[members])) <= LANE_UM
    return np.union1d(members, pairs[in_step & in_lane])


def _pairs_in_line(along: Integers, across: Integers) -> Iterator[Integers]:
    """Rows of two indexes, the earlier flaw first."""
    for step in range(1, MOST_NEIGHBOURS + 1):
        near = along[step:] - along[:-step] <= 1.4 * LONGEST_PITCH_UM
        if not near.any():
            return
        earlier = np.flatnonzero(near & (np.abs(across[step:] - across[:-step]) <= LANE_UM))
        yield np.column_stack([earlier, earlier + step])
