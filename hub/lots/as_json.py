"""Lots and pieces as the REST API and webhooks give them."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from hub.lots.lot import Lot, State
from hub.lots.piece import ReviewedFlaw, Status
from hub.store.tables.pieces import PieceRow
from hub.web.shapes import moment, photo_path
from protocol.piece.grading import Letter, Verdict
from protocol.piece.judgement import Hide
from protocol.recipe import Material
from protocol.roll.points import class_name


class _OfStruct(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Rate(_OfStruct):
    value: float | None = Field(description="From 0 to 1. Null out of no pieces.")
    low: float = Field(description="With `high`, the 95% Clopper-Pearson interval.")
    high: float


class LotJson(BaseModel):
    model_config = ConfigDict(title="Lot")

    id: int
    number: str
    article: str
    material: Material | None = Field(description="Null for pieces that passed with no recipe.")
    colourway: str
    order: str
    line: str
    started_at: datetime
    simulated: bool
    engine_id: str
    state: State = Field(description="`complete`: every piece was judged, good or bad.")
    doubts: list[str] = Field(description="Why it is not complete.")
    pieces: int
    good: int
    bad: int
    uninspected: int = Field(description="Those that could not be judged, and the missing.")
    missing: int = Field(description="Those that have not reached the hub.")
    reject_rate: Rate = Field(description="The bad and the uninspected, of all.")
    bad_rate: Rate = Field(description="The bad, of those that were judged.")
    grades: dict[str, int] = Field(description="How many hides have each.")
    classes: dict[str, int] = Field(description="How many pieces have each.")
    to_review: int

    @classmethod
    def of(cls, lot: Lot) -> "LotJson":
        details, tally = lot.details, lot.tally
        return cls(
            id=lot.row.id,
            number=details.number,
            article=details.article,
            material=lot.material,
            colourway=details.colourway,
            order=details.order,
            line=lot.row.line.name,
            started_at=moment(lot.row.started_at or 0),
            simulated=lot.started.simulated,
            engine_id=lot.recipe.engine_id,
            state=lot.state,
            doubts=lot.doubts,
            pieces=lot.count,
            good=tally.good,
            bad=tally.bad,
            uninspected=lot.uninspected,
            missing=lot.missing,
            reject_rate=Rate.model_validate(lot.summary.reject_rate),
            bad_rate=Rate.model_validate(lot.summary.bad_rate),
            grades=tally.grades,
            classes=tally.classes,
            to_review=tally.to_review,
        )


class Area(_OfStruct):
    px: int
    percent: float = Field(description="Of the leather.")
    mm2: float | None


class HideGrade(_OfStruct):
    letter: Letter
    cuttable_percent: float
    leather: Area
    flawed: Area = Field(description="Of the classes that count.")
    by_class: dict[str, Area]


class ListedPiece(BaseModel):
    number: int
    at: datetime
    verdict: Verdict = Field(description="After reviews.")
    reason: str = Field(description="Why it is not good.")
    line_verdict: Verdict = Field(description="What the line decided, before any review.")
    rejected: bool | None = Field(description="Whether the gate rejected it. Null where none is wired.")
    classes: list[str]
    grade: HideGrade | None
    label: str | None
    machine_label: str | None
    score: float | None = Field(description="The classifier's chance that it is not good.")
    awaits_review: bool
    photo: str | None = Field(description="The path of a JPEG on this hub.")
    heat: str | None = Field(description="The same with Grad-CAM laid over it.")

    @classmethod
    def of(cls, row: PieceRow) -> "ListedPiece":
        piece, label = row.piece, row.piece.judgement.label
        return cls(
            number=row.number,
            at=moment(row.written_at),
            verdict=row.verdict or "uninspected",
            reason=row.reason,
            line_verdict=piece.verdict,
            rejected=piece.rejected,
            classes=row.class_names,
            grade=HideGrade.model_validate(row.grade) if row.grade else None,
            label=row.label,
            machine_label=class_name(label.name) if label else None,
            score=label.score if label else None,
            awaits_review=row.awaits_review,
            photo=piece.photo_sha256 and photo_path(piece.photo_sha256),
            heat=piece.heat_sha256 and photo_path(piece.heat_sha256),
        )


class HideFlaw(BaseModel):
    number: int = Field(description="From 1, the largest first. It never changes.")
    flaw_class: str
    machine_class: str
    status: Status
    score: float
    area_mm2: float
    outline: list[tuple[int, int]] = Field(description="Corners (x, y), in the pixels of the hide's picture.")
    photo: str | None

    @classmethod
    def of(cls, reviewed: ReviewedFlaw, hide: Hide) -> "HideFlaw":
        flaw = reviewed.flaw
        return cls(
            number=reviewed.number,
            flaw_class=flaw.flaw_class,
            machine_class=reviewed.machine_class,
            status=reviewed.status,
            score=flaw.score,
            area_mm2=flaw.area_px * hide.mm_per_px**2,
            outline=list(flaw.outline),
            photo=flaw.photo_sha256 and photo_path(flaw.photo_sha256),
        )
