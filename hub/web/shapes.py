"""Rolls, grades and flaws as the REST API gives them: metres along the roll, and millimetres otherwise."""

from datetime import datetime, timezone
from typing import Annotated, Any

from msgspec.structs import asdict
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from hub.review.inspections import grading_inspections
from hub.review.view import RollView, details_of
from hub.store.tables.base import FAR
from hub.store.tables.rolls import RollRow
from protocol.geometry import UM_PER_M, UM_PER_MM, WebBox
from protocol.records import LengthFrom
from protocol.roll import grading, review
from protocol.roll.points import Award
from protocol.roll.units import IMPERIAL, METRIC

Id = Annotated[int, Field(ge=0, lt=FAR)]
Measure = Annotated[float, Field(ge=-1e6, le=1e6)]


class Body(BaseModel):
    """What a client sends. An unknown field is a misspelt one."""

    model_config = ConfigDict(extra="forbid")


class Undoing(Body):
    review_id: Id | None = Field(None, description="Left out, your own latest.")


def moment(unix_s: float) -> datetime:
    return datetime.fromtimestamp(unix_s, timezone.utc)


class Box(Body):
    along_m: Measure = Field(description="Where it starts, from the roll's start.")
    across_mm: Measure = Field(description="Where it starts, from the machine's datum.")
    length_mm: Measure = Field(description="Along the roll.")
    width_mm: Measure

    @classmethod
    def of(cls, place: WebBox) -> "Box":
        return cls.model_construct(
            along_m=place.along_um / UM_PER_M,
            across_mm=place.across_um / UM_PER_MM,
            length_mm=place.length_um / UM_PER_MM,
            width_mm=place.width_um / UM_PER_MM,
        )

    def in_um(self) -> WebBox:
        short = (round(mm * UM_PER_MM) for mm in (self.across_mm, self.length_mm, self.width_mm))
        return WebBox(round(self.along_m * UM_PER_M), *short)


class Grade(BaseModel):
    verdict: grading.Verdict
    points: int
    per_100_yd2: float | None = Field(description="Null where no area was inspected.")
    per_100_m2: float | None
    reasons: list[str] = Field(description="Why it did not pass.")

    @classmethod
    def of(cls, grade: grading.Grade) -> "Grade":
        return cls(**grading.grade_json(grade), reasons=list(grade.reasons))


class Flaw(BaseModel):
    id: str = Field(description="Stays the same while the flaw grows, and across reviews.")
    flaw_class: str
    box: Box
    status: review.Status
    origin: review.Origin = Field(description="`rejected` is a region that the machine did not count.")
    stands: bool = Field(description="Whether it is one of the roll's defects.")
    points: int
    note: str = Field(description="Why its points are not simply what its size scores.")
    machine_class: str | None
    score: float | None
    photo: str | None = Field(description="The path of a JPEG on this hub.")

    @classmethod
    def of(cls, flaw: review.Flaw, view: RollView) -> "Flaw":
        award = view.awards.get(flaw.id, Award(0))
        return cls(
            id=flaw.id,
            flaw_class=flaw.flaw_class,
            box=Box.of(flaw.place),
            status=flaw.status,
            origin=flaw.origin,
            stands=flaw.stands,
            points=award.points,
            note=award.note,
            machine_class=flaw.first_class,
            score=flaw.score if flaw.sightings else None,
            photo=flaw.photo_sha256 and photo_path(flaw.photo_sha256),
        )


def photo_path(sha256: str) -> str | None:
    return f"/photos/{sha256}" if sha256.isalnum() else None


class RollDetails(BaseModel):
    id: int
    number: str = Field(description="Inspections with one number and article are of one roll.")
    article: str
    colourway: str
    order: str
    lot: str
    loom: str
    stage: str
    line: str
    started_at: datetime
    simulated: bool
    length_from: LengthFrom = Field(description="What its length was measured by.")
    engine_id: str = Field(description="Of the engine that judged it. Empty if the line had none.")
    provisional: bool = Field(description="True until someone signs the grade off.")
    signed_by: str | None
    signed_at: datetime | None
    graded_by: int = Field(description="The id of the inspection that grades this roll: the latest signed.")
    profile_id: int | None = Field(description="Null for the recipe's own rules.")

    @staticmethod
    def fields_of(roll: RollRow, grading_ids: dict[int, int]) -> dict[str, Any]:
        return asdict(details_of(roll)) | {
            "id": roll.id,
            "line": roll.line.name,
            "started_at": moment(roll.started_at or 0),
            "simulated": bool(roll.started and roll.started.simulated),
            "length_from": roll.started.length_from if roll.started else "frames",
            "engine_id": roll.started.recipe.engine_id if roll.started else "",
            "provisional": roll.signed_at is None,
            "signed_by": roll.signed_by,
            "signed_at": roll.signed_at and moment(roll.signed_at),
            "graded_by": grading_ids[roll.id],
            "profile_id": roll.profile_id,
        }


class ListedRoll(RollDetails):
    verdict: grading.Verdict = Field(description="`incomplete` while new results or rules await grading.")
    points: int
    per_100_yd2: float | None
    per_100_m2: float | None
    length_m: float
    uninspected_m: float
    defects: int
    unreviewed: int
    at_stake: bool = Field(description="Reviewing it could change its verdict.")

    @classmethod
    def of(cls, roll: RollRow, grading_ids: dict[int, int]) -> "ListedRoll":
        is_behind = roll.signed_at is None and roll.stale_since is not None
        figures = {
            "verdict": "incomplete" if is_behind else roll.verdict,
            "points": roll.points,
            "per_100_yd2": roll.per_100(IMPERIAL),
            "per_100_m2": roll.per_100(METRIC),
            "length_m": roll.length_um / UM_PER_M,
            "uninspected_m": roll.uninspected_um / UM_PER_M,
            "defects": roll.defect_count,
            "unreviewed": roll.unreviewed_count,
            "at_stake": roll.at_stake,
        }
        return cls.model_validate(cls.fields_of(roll, grading_ids) | figures)


class Roll(RollDetails):
    grade: Grade
    machine_grade: Grade = Field(description="Before any review, by the recipe's rules.")
    length_m: float
    width_mm: float | None = Field(description="That it was graded on.")
    uninspected_m: float
    defects: int
    lags: bool = Field(description="Results have come that these figures do not include yet.")
    overtaken: bool = Field(description="Results have come since the sign-off, which it leaves out.")
    version: str = Field(description="Give it when signing off, to sign only what you have seen.")

    @classmethod
    def of(cls, session: Session, roll: RollRow, view: RollView) -> "Roll":
        return cls(
            **cls.fields_of(roll, grading_inspections(session, [roll])),
            grade=Grade.of(view.grade),
            machine_grade=Grade.of(view.machine_grade),
            length_m=view.summary.length_um / UM_PER_M,
            width_mm=view.grade.width_um and view.grade.width_um / UM_PER_MM,
            uninspected_m=view.summary.uninspected_um / UM_PER_M,
            defects=len(view.defects),
            lags=view.lags,
            overtaken=bool(view.sign_off and view.sign_off.is_overtaken),
            version=view.version,
        )
