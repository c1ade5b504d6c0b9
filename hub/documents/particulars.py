"""What every document says about a roll, in the words that they share."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy.orm import Session

from hub.reports.text import sentence
from hub.review.inspections import grading_inspections
from hub.review.view import RollView
from hub.store.tables.rolls import RollRow
from protocol.roll.summary import RollSummary
from protocol.roll.units import Scale


@dataclass(frozen=True)
class Signature:
    name: str
    at: datetime
    # Results have come since, which the signed grade leaves out.
    is_overtaken: bool = False


@dataclass(frozen=True)
class Particulars:
    roll_id: int
    number: str
    started_at: datetime
    summary: RollSummary
    # By their printed names, such as `Article` and `Loom`.
    details: Mapping[str, str]
    signature: Signature | None
    # The units to show. The roll is always graded in those of its profile.
    scale: Scale
    made_at: datetime
    # Another inspection of the same roll grades it.
    is_superseded: bool = False

    @property
    def standing(self) -> str:
        if self.signature is None:
            return "Provisional: not signed off, so this grade may change."
        return f"Signed off by {self.signature.name} on {time_text(self.signature.at)}."

    @property
    def cautions(self) -> list[str]:
        summary = self.summary
        cautions = [sentence(reason) for reason in summary.grade.reasons]
        if self.is_superseded:
            cautions.append("Superseded: another inspection of this roll gives its grade.")
        if summary.started.simulated:
            cautions.append("This roll is simulated. It did not run on a real machine.")
        if self.signature and self.signature.is_overtaken:
            cautions.append("More results came after it was signed off, and are not counted here.")
        if self.scale != summary.scale:
            cautions.append(f"Graded in {unit_word(summary.scale)}s, and shown in {unit_word(self.scale)}s.")
        return cautions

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


def particulars_of(session: Session, view: RollView, scale: Scale | None = None) -> Particulars:
    """In the units of the roll's profile, unless others are given."""
    known = {name.capitalize(): value for name, value in asdict(view.details).items() if name != "number"}
    known |= {"Line": view.line, "Profile": view.graded.profile_name}
    known["Measured"] = view.summary.length_from
    sign_off, number = view.sign_off, view.details.number
    return Particulars(
        roll_id=view.id,
        number=number,
        started_at=local_time(view.started_at),
        summary=view.summary,
        details={name: value for name, value in known.items() if value},
        signature=Signature(sign_off.who, local_time(sign_off.at), sign_off.is_overtaken)
        if sign_off
        else None,
        scale=scale or view.summary.scale,
        made_at=local_time(time.time()),
        is_superseded=grading_inspections(session, [session.get_one(RollRow, view.id)])[view.id] != view.id,
    )


def local_time(unix_s: float) -> datetime:
    return datetime.fromtimestamp(int(unix_s)).astimezone()


def unit_word(scale: Scale) -> str:
    return "yard" if scale.long_unit == "yd" else "metre"


def time_text(at: datetime) -> str:
    return f"{at:%d %b %Y, %H:%M %Z}".rstrip()
