"""What every paper says about a roll, in the words that they share."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from hub.reports.text import sentence
from protocol.roll.summary import RollSummary
from protocol.roll.units import Scale


@dataclass(frozen=True)
class Signature:
    name: str
    at: datetime


@dataclass(frozen=True)
class Paper:
    summary: RollSummary
    # By their printed names, such as `Article` and `Loom`.
    details: Mapping[str, str]
    signature: Signature | None
    # The units to show. The roll is always graded in those of its profile.
    scale: Scale
    made_at: datetime

    @property
    def number(self) -> str:
        return self.summary.started.number

    @property
    def standing(self) -> str:
        if self.signature is None:
            return "Provisional: not signed off, so this grade may change."
        return f"Signed off by {self.signature.name} on {time_text(self.signature.at)}."

    @property
    def cautions(self) -> list[str]:
        summary = self.summary
        simulated = ["This roll is simulated. It did not run on a real machine."] * summary.started.simulated
        units = [f"Graded by the {summary.scale.long_unit}, and shown in {self.scale.long_unit}."]
        return [*simulated, *map(sentence, summary.grade.reasons), *units * (self.scale != summary.scale)]

    @property
    def figures(self) -> dict[str, str]:
        summary, scale, grade = self.summary, self.scale, self.summary.grade
        rate = grade.per_100(scale)
        return {
            f"Points per 100 {scale.long_unit}²": "none" if rate is None else f"{rate:.2f}",
            "Limit": scale.limit(summary.profile.roll_limit_per_um2),
            "Points": f"{grade.points}",
            "Defects": f"{len(summary.defects)}",
            "Length": scale.along(summary.length_um),
            "Width": scale.across(grade.width_um) if grade.width_um else "unknown",
            "Uninspected": "unknown" if summary.cloth.lost_count else scale.along(summary.uninspected_um),
        }


def time_text(at: datetime) -> str:
    return f"{at:%d %b %Y, %H:%M %Z}".rstrip()
