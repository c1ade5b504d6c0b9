"""Follows one roll's flaws, or one lot's pieces, and says when its recipe's stop rules are met."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from protocol.geometry import UM_PER_M
from protocol.records import SEAM, Piece, RollStarted, Segment, Sighting
from protocol.roll.joining import Defect, same_flaw
from protocol.roll.points import class_name
from protocol.roll.repeats import find_repeats

# These bound the work for a frame, however many flaws there are.
MOST_FOLLOWED = 64
LAST_SIGHTINGS = 8
LAST_FLAWS = 200


def flaws_in(stretch: Segment, roll: RollStarted | None) -> list[Sighting]:
    """Those that the buyer counts. A seam is no flaw."""
    ignored = {SEAM, *(class_name(name) for name in roll.recipe.profile.ignored_classes)} if roll else {SEAM}
    return [each for each in stretch.sightings if each.counts and class_name(each.flaw_class) not in ignored]


@dataclass(eq=False)
class _Trail:
    """One flaw, as far as it has been seen."""

    last: deque[Sighting]
    # Where it began, or where it last stopped the line.
    runs_from_um: int
    has_stopped_by_class: bool = False


class StopJudge:
    """A flaw stops the line once. One that runs or repeats does so again after as much again."""

    def __init__(self, roll: RollStarted) -> None:
        self.roll = roll
        self._rules = roll.recipe.stops
        self._classes = {class_name(name) for name in self._rules.classes}
        self._trails = deque[_Trail](maxlen=MOST_FOLLOWED)
        self._flaws = deque[Defect](maxlen=LAST_FLAWS)
        self._has_new_flaws = False
        self._edges_um: tuple[int, int] | None = None
        self._bad_in_a_row = 0

    def reasons_for(self, piece: Piece) -> Iterator[str]:
        """A piece that was not judged neither adds to a run of bad ones nor ends it."""
        where = f"piece {piece.number} of lot {self.roll.number}"
        hide, label = piece.judgement.hide, piece.judgement.label
        names = [
            *([label.name] if label else []),
            *(flaw.flaw_class for flaw in (hide.flaws if hide else ())),
        ]
        if named := self._classes.intersection(map(class_name, names)):
            yield f"{min(named)} in {where}"
        if piece.verdict == "good":
            self._bad_in_a_row = 0
        elif piece.verdict == "bad":
            self._bad_in_a_row += 1
            if self._rules.any_flaw:
                yield f"bad {where}"
            if self._bad_in_a_row == self._rules.repeats:
                self._bad_in_a_row = 0
                yield f"{self._rules.repeats} bad pieces in a row, up to {where}"

    def reasons_in(self, stretch: Segment) -> Iterator[str]:
        if stretch.left_um is not None and stretch.right_um is not None:
            left_um, right_um = self._edges_um or (stretch.left_um, stretch.right_um)
            self._edges_um = min(left_um, stretch.left_um), max(right_um, stretch.right_um)
        flaws = set(flaws_in(stretch, self.roll))
        for sighting in stretch.sightings:
            is_flaw, is_named = sighting in flaws, class_name(sighting.flaw_class) in self._classes
            if not (is_flaw or (is_named and sighting.counts)):
                continue
            trail, place = self._trail_of(sighting), sighting.place
            if (is_named or self._rules.any_flaw) and not trail.has_stopped_by_class:
                trail.has_stopped_by_class = True
                yield f"{class_name(sighting.flaw_class)} {self._where(place.along_um, stretch.epoch)}"
            run_um = place.along_um + place.length_um - trail.runs_from_um
            if self._rules.running_m and run_um >= self._rules.running_m * UM_PER_M:
                where = self._where(trail.runs_from_um, stretch.epoch)
                trail.runs_from_um += run_um
                length = self.roll.recipe.profile.scale.along(run_um)
                yield f"{class_name(sighting.flaw_class)} running for {length} {where}"

    def repeat(self) -> str | None:
        """This takes milliseconds, so ask when no frame is waiting."""
        if not (self._rules.repeats and self._has_new_flaws and len(self._flaws) >= self._rules.repeats):
            return None
        self._has_new_flaws, flaws = False, list(self._flaws)
        left_um, right_um = self._edges_um or (0, 0)
        for repeat in find_repeats(flaws, right_um - left_um):
            if len(repeat.members) >= self._rules.repeats:
                self._forget(flaws, repeat.members)
                across = self.roll.recipe.profile.scale.across
                how = f"every {across(repeat.pitch_um)}" if repeat.pitch_um else "in one lane"
                return f"{class_name(repeat.flaw_class)} repeating {how}, {len(repeat.members)} times"
        return None

    def _forget(self, flaws: Sequence[Defect], members: Sequence[int]) -> None:
        self._flaws.clear()
        self._flaws.extend(flaw for index, flaw in enumerate(flaws) if index not in members)

    def _trail_of(self, sighting: Sighting) -> _Trail:
        for trail in reversed(self._trails):
            if any(same_flaw(earlier, sighting) for earlier in trail.last):
                self._trails.remove(trail)
                break
        else:
            trail = _Trail(deque(maxlen=LAST_SIGHTINGS), sighting.place.along_um)
            self._flaws.append(Defect(sighting.flaw_class, sighting.place))
            self._has_new_flaws = True
        trail.last.append(sighting)
        self._trails.append(trail)
        return trail

    def _where(self, along_um: int, epoch: int) -> str:
        roll = self.roll
        if epoch != roll.epoch:
            return f"in roll {roll.number}"
        return f"at {roll.recipe.profile.scale.along(max(0, along_um - roll.at_um))} of roll {roll.number}"
