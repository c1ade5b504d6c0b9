"""From a roll's points to its verdict, and from rolls to a shipment's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from protocol.roll.coverage import Stretch
from protocol.roll.joining import Defect
from protocol.roll.measures import Measures
from protocol.roll.points import Award, award_points, is_running
from protocol.roll.profile import Profile, length_um
from protocol.roll.spans import Spans
from protocol.roll.tolerances import checks_of
from protocol.roll.units import IMPERIAL, METRIC, Scale

Verdict = Literal["pass", "fail", "incomplete"]


@dataclass(frozen=True)
class Cloth:
    """What is known of a roll, apart from its defects."""

    length_um: int
    # As measured. The profile may declare another.
    width_um: int | None
    uninspected: Sequence[Stretch] = ()
    has_ended: bool = True
    # Cameras whose results stop short of the roll's end.
    awaited_cameras: Sequence[str] = ()
    measures: Measures = field(default_factory=Measures)

    @property
    def lost_count(self) -> bool:
        """A stretch of no length marks where the odometer lost count."""
        return any(stretch.from_um == stretch.to_um for stretch in self.uninspected)


@dataclass(frozen=True)
class Grade:
    points: int
    inspected_um: int
    width_um: int | None
    verdict: Verdict
    # Why it did not pass.
    reasons: tuple[str, ...] = ()
    # One for each defect, in the defects' order.
    awards: tuple[Award, ...] = ()

    @property
    def area_um2(self) -> int:
        return self.inspected_um * (self.width_um or 0)

    def per_100(self, scale: Scale) -> float | None:
        """Points per 100 square metres or yards; None where no area was inspected."""
        return scale.per_100(Fraction(self.points, self.area_um2)) if self.area_um2 else None


def grade_roll(defects: Sequence[Defect], cloth: Cloth, profile: Profile) -> Grade:
    awards = award_points(defects, cloth.length_um, profile)
    points = sum(award.points for award in awards)
    width_um = length_um(profile.declared_width) or cloth.width_um
    missed_um = [end - start for start, end in Spans((s.from_um, s.to_um) for s in cloth.uninspected)]
    inspected_um = cloth.length_um - sum(missed_um)
    if not inspected_um:
        return Grade(points, 0, width_um, "incomplete", ("nothing was inspected",), awards)

    doubts = list(_doubts(cloth, missed_um, width_um, profile))
    counting = [defect for defect, award in zip(defects, awards, strict=True) if award.counts]
    faults = list(_outright_faults(counting, cloth, profile))
    # An incomplete roll fails on points only if it would even with all that was missed taken as clean.
    judged_um = cloth.length_um if doubts else inspected_um
    length_known = cloth.has_ended and not cloth.lost_count
    if width_um and length_known and points > profile.roll_limit_per_um2 * judged_um * width_um:
        limit = f"{profile.roll_limit_text} points per 100 {profile.scale.long_unit}²"
        faults.insert(0, f"it is over the limit of {limit}")

    verdict: Verdict = "fail" if faults else "incomplete" if doubts else "pass"
    return Grade(points, inspected_um, width_um, verdict, (*faults, *doubts), awards)


def grade_shipment(rolls: Sequence[Grade], profile: Profile) -> tuple[Verdict, float | None]:
    """A shipment's verdict and its average, by area, in points per 100 square units of the profile."""
    rate = shipment_rate(rolls)
    if rate is None:
        return "incomplete", None
    limit = profile.shipment_limit_per_um2
    verdicts = {roll.verdict for roll in rolls}
    verdict: Verdict = "pass" if limit is None or rate <= limit else "fail"
    if verdicts != {"pass"}:
        verdict = "fail" if "fail" in verdicts else "incomplete"
    return verdict, profile.scale.per_100(rate)


def shipment_rate(rolls: Sequence[Grade]) -> Fraction | None:
    """Points per square micrometre; None where no area was inspected."""
    area_um2 = sum(roll.area_um2 for roll in rolls)
    return Fraction(sum(roll.points for roll in rolls), area_um2) if area_um2 else None


def grade_json(grade: Grade) -> dict[str, Any]:
    return {
        "points": grade.points,
        "per_100_yd2": grade.per_100(IMPERIAL),
        "per_100_m2": grade.per_100(METRIC),
        "verdict": grade.verdict,
    }


def _doubts(cloth: Cloth, missed_um: Sequence[int], width_um: int | None, profile: Profile) -> Iterator[str]:
    along = profile.scale.along
    if not cloth.has_ended:
        yield "it has not ended, so these figures may change"
    if cloth.lost_count:
        yield "its length is unknown, since the odometer lost count"
    if cloth.awaited_cameras:
        yield f"results from camera {', '.join(cloth.awaited_cameras)} do not reach its end"
    if not width_um:
        yield "its width is neither declared nor measured"
    elif profile.least_usable_width and not cloth.width_um:
        yield "its usable width was not measured"
    for check in checks_of(cloth.measures, profile):
        if check.verdict == "incomplete" and not check.is_least:
            yield f"its {check.name} was not measured"

    most_percent = profile.most_uninspected_percent
    most_um = length_um(profile.most_uninspected_stretch)
    if 100 * sum(missed_um) > Fraction(str(most_percent)) * cloth.length_um:
        yield f"{along(sum(missed_um))} is uninspected, over the {most_percent:g}% allowed"
    elif max(missed_um, default=0) > most_um:
        yield f"{along(max(missed_um))} is uninspected in one stretch, over the {along(most_um)} allowed"


def _outright_faults(defects: Sequence[Defect], cloth: Cloth, profile: Profile) -> Iterator[str]:
    scale = profile.scale
    longest_um = max((d.place.length_um for d in defects if is_running(d, profile)), default=0)
    most, least = profile.failing_running_length, profile.least_usable_width
    if most and longest_um > length_um(most):
        yield f"a defect runs for {scale.along(longest_um)}, over the {most} allowed"
    usable_um = (cloth.width_um or 0) - 2 * length_um(profile.selvedge_margin)
    if is_narrow := bool(least and cloth.width_um and usable_um < length_um(least)):
        yield f"its usable width is {scale.across(usable_um)}, under the {least} required"
    for check in checks_of(cloth.measures, profile):
        if check.verdict == "fail" and check.worst and not (check.is_least and is_narrow):
            where = scale.along(check.worst[0])
            yield f"its {check.name} is {check.text} at {where}, and must be {check.limit_text}"
