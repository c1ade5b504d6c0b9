"""A roll as JSON, for the file that goes with it and for webhooks."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from hub.documents.particulars import Particulars
from hub.web.shapes import Grade
from protocol.geometry import UM_PER_M, UM_PER_MM


class StretchDocument(BaseModel):
    from_m: float
    to_m: float
    reason: str


class DefectDocument(BaseModel):
    flaw_class: str = Field(serialization_alias="class")
    along_m: float
    across_mm: float
    length_mm: float
    width_mm: float
    points: int
    note: str


class RollHeading(BaseModel):
    """A roll and its grade. Lengths are always metric."""

    id: int
    number: str
    details: dict[str, str] = Field(description="Those that are known, such as `article`, `lot` and `loom`.")
    started_at: datetime
    simulated: bool
    status: Literal["provisional", "signed"]
    superseded: bool = Field(description="Another inspection with this number and article grades the roll.")
    overtaken: bool = Field(description="Results have come since the sign-off, which it leaves out.")
    signed_by: str | None
    signed_at: datetime | None
    length_m: float
    width_mm: float | None
    grade: Grade
    uninspected: list[StretchDocument]


class RollDocument(RollHeading):
    defects: list[DefectDocument]


def roll_heading(roll: Particulars) -> RollHeading:
    summary, signature, grade = roll.summary, roll.signature, roll.summary.grade
    return RollHeading(
        id=roll.roll_id,
        number=roll.number,
        details={name.lower(): value for name, value in roll.details.items()},
        started_at=roll.started_at,
        simulated=summary.started.simulated,
        status="signed" if signature else "provisional",
        superseded=roll.is_superseded,
        overtaken=bool(signature and signature.is_overtaken),
        signed_by=signature.name if signature else None,
        signed_at=signature.at if signature else None,
        length_m=summary.length_um / UM_PER_M,
        width_mm=grade.width_um / UM_PER_MM if grade.width_um else None,
        grade=Grade.of(grade),
        uninspected=[
            StretchDocument(from_m=s.from_um / UM_PER_M, to_m=s.to_um / UM_PER_M, reason=s.description)
            for s in summary.uninspected
        ],
    )


def roll_document(roll: Particulars) -> RollDocument:
    defects = [
        DefectDocument(
            flaw_class=defect.flaw_class,
            along_m=defect.place.along_um / UM_PER_M,
            across_mm=defect.place.across_um / UM_PER_MM,
            length_mm=defect.place.length_um / UM_PER_MM,
            width_mm=defect.place.width_um / UM_PER_MM,
            points=award.points,
            note=award.note,
        )
        for defect, award in zip(roll.summary.defects, roll.summary.grade.awards, strict=True)
    ]
    return RollDocument(**dict(roll_heading(roll)), defects=defects)
