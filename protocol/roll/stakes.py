"""Which unreviewed flaws could change a roll's verdict, so that people look at those first."""

from collections.abc import Sequence
from heapq import nlargest

from protocol.records import UNCLASSIFIED
from protocol.roll.grading import grade_roll
from protocol.roll.points import is_running, points_by_size
from protocol.roll.profile import length_um
from protocol.roll.review import Flaw
from protocol.roll.summary import RollSummary

# Nearly all rejected regions are clean cloth. If each counted as a doubt, every roll would be in doubt.
MOST_MISSED = 3


def decisive_flaws(flaws: Sequence[Flaw], summary: RollSummary) -> list[Flaw]:
    """The weightiest first. The summary's defects must be those of the flaws that stand."""
    spare_points = summary.profile.roll_limit_per_um2 * summary.grade.area_um2 // 1 - summary.grade.points
    if summary.grade.verdict == "fail":
        return _could_save(flaws, summary, -spare_points)
    return _could_fail(flaws, summary, spare_points) if summary.grade.area_um2 else []


def _could_save(flaws: Sequence[Flaw], summary: RollSummary, excess_points: int) -> list[Flaw]:
    """The fewest whose dismissal would end the failure. Among equals, those that are least sure."""
    standing = [flaw for flaw in flaws if flaw.stands]
    settled = [flaw for flaw in standing if flaw.status != "unreviewed"]
    profile = summary.profile
    if grade_roll(settled, summary.cloth, profile).verdict == "fail":
        return []
    longest_um = length_um(profile.failing_running_length)
    doubted = [
        (0 < longest_um < flaw.place.length_um and is_running(flaw, profile), award.points, flaw)
        for flaw, award in zip(standing, summary.grade.awards, strict=True)
        if flaw.status == "unreviewed" and award.counts
    ]
    decisive = []
    for fails_outright, points, flaw in sorted(doubted, key=lambda row: (-row[0], -row[1], row[2].score)):
        if not fails_outright and excess_points <= 0:
            break
        decisive.append(flaw)
        excess_points -= points
    return decisive


def _could_fail(flaws: Sequence[Flaw], summary: RollSummary, spare_points: int) -> list[Flaw]:
    """Rejected regions that may be flaws and unnamed flaws that may be holes, if they would be enough."""

    def most_gain(flaw: Flaw) -> int:
        now = points_by_size(flaw.extent_um, summary.profile, is_hole=False) if flaw.stands else 0
        return max(0, points_by_size(flaw.extent_um, summary.profile, is_hole=True) - now)

    unreviewed = [flaw for flaw in flaws if flaw.status == "unreviewed"]
    rejected = nlargest(MOST_MISSED, (flaw for flaw in unreviewed if not flaw.stands), key=lambda f: f.score)
    unnamed = [flaw for flaw in unreviewed if flaw.stands and flaw.flaw_class == UNCLASSIFIED]
    gains = [(most_gain(flaw), flaw) for flaw in (*unnamed, *rejected)]
    if sum(gain for gain, _ in gains) <= spare_points:
        return []
    return [flaw for gain, flaw in sorted(gains, key=lambda row: (-row[0], -row[1].score)) if gain]
