"""Starts the next roll at a sewn seam."""

import math
import re
import uuid

from node.conductor import Conductor
from node.line.verdict import Verdict
from protocol.commands import Command, NextRoll
from protocol.geometry import UM_PER_M
from protocol.records import SEAM
from protocol.roll.seams import LONGEST_SEAM_UM

# A seam nearer than this to a roll's start is the one that started it.
SHORTEST_PIECE_UM = UM_PER_M // 2


def next_number(number: str) -> str:
    """`R7`, `R7 part 2`, `R7 part 3`. Counting on the mill's own digits could name another roll."""
    if later := re.fullmatch(r"(.* part )([0-9]{1,9})", number, re.DOTALL):
        return f"{later[1]}{int(later[2]) + 1}"
    return f"{number} part 2"


class SeamCutter:
    """Listens to verdicts. Every camera must have seen the stitches, and the seam ends the earlier roll."""

    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor
        self._seam_ends_um: dict[str, int] = {}

    def __call__(self, verdict: Verdict) -> None:
        places = [each.place for each in verdict.stretch.sightings if each.flaw_class == SEAM and each.counts]
        roll, setup = verdict.roll, self._conductor.running.setup
        if not places or roll is None or roll.unnumbered or setup is None:
            return
        self._seam_ends_um[verdict.stretch.camera] = max(place.along_um + place.length_um for place in places)
        ends_um = [self._seam_ends_um.get(camera, roll.at_um) for camera in roll.cameras]
        if min(ends_um) > roll.at_um + SHORTEST_PIECE_UM and max(ends_um) - min(ends_um) <= LONGEST_SEAM_UM:
            following = NextRoll(next_number(roll.number), roll.ticket)
            self._conductor.obey(
                Command(str(uuid.uuid4()), math.inf, roll.roll_id, following), setup, max(ends_um)
            )
