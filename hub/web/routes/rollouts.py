"""Roll-outs: starting one, following it machine by machine, and cancelling it."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select

from hub.rollout import cancel_rollout, start_rollout
from hub.store.paging import page_of
from hub.store.tables.articles import ArticleRow
from hub.store.tables.files import EngineRow
from hub.store.tables.rollouts import RolloutNoteRow, RolloutRow, RolloutStepRow
from hub.web.access import Admin, QualityManager, Viewer
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.shapes import Body, moment

router = APIRouter(tags=["Roll-outs"])

ENGINES_OFFERED = 100


class NewRollout(Body):
    article: str
    engine_id: str = Field(description="Of an engine that the hub keeps.")


class Rollout(BaseModel):
    id: int
    article: str
    engine_id: str
    who: str
    started_at: datetime
    state: str = Field(description="`running`, `done`, or `failed` or `cancelled`, which are rolled back.")
    share: float = Field(description="How far it has come, from 0 to 1.")
    cause: str | None = Field(description="Why it was rolled back.")

    @classmethod
    def of(cls, row: RolloutRow) -> "Rollout":
        return cls.model_validate(row, from_attributes=True)


class RolloutStep(BaseModel):
    machine: str
    turn: str
    state: str = Field(description="`waiting`, `proven`, `switched`, `off`, `refused` or `rolled back`.")
    detail: str


class RolloutNote(BaseModel):
    at: datetime
    text: str


class RolloutInFull(Rollout):
    steps: list[RolloutStep]
    notes: list[RolloutNote]


@router.get("/api/rollouts")
def list_rollouts(_: Viewer, session: Reading, paging: Paging) -> Paged[Rollout]:
    """Roll-outs, newest first."""
    rows = page_of(session, select(RolloutRow), [RolloutRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=list(map(Rollout.of, rows.items)), next=rows.next)


@router.get("/api/rollouts/{rollout_id}")
def read_rollout(_: Viewer, session: Reading, rollout_id: RowId) -> RolloutInFull:
    """A roll-out, with each machine's part in it and its log."""
    rollout = Rollout.of(found(session, RolloutRow, rollout_id, "roll-out"))
    steps = select(RolloutStepRow).filter_by(rollout_id=rollout_id).order_by(RolloutStepRow.id)
    notes = select(RolloutNoteRow).filter_by(rollout_id=rollout_id).order_by(RolloutNoteRow.id)
    return RolloutInFull(
        **dict(rollout),
        steps=[RolloutStep.model_validate(row, from_attributes=True) for row in session.scalars(steps)],
        notes=[RolloutNote(at=moment(row.at), text=row.text) for row in session.scalars(notes)],
    )


@router.post("/api/rollouts", status_code=202)
def begin_rollout(admin: Admin, office: TheOffice, new: NewRollout) -> Rollout:
    """Starts one. It passes over the comparison that a retrained engine goes through, so it is an admin's."""
    rollout_id = start_rollout(office, admin, new.article, new.engine_id)
    with office.database.reading() as session:
        return Rollout.of(session.get_one(RolloutRow, rollout_id))


@router.post("/api/rollouts/{rollout_id}/cancel", status_code=204)
def call_rollout_off(user: QualityManager, office: TheOffice, rollout_id: RowId) -> None:
    """Stops it within seconds, and takes every line back to its earlier engine."""
    with office.database.writing() as session:
        cancel_rollout(session, user, found(session, RolloutRow, rollout_id, "roll-out").id)


@router.get("/rollouts")
def rollouts_page(request: Request, user: Viewer, session: Reading, paging: Paging) -> Response:
    engines = session.scalars(select(EngineRow).order_by(EngineRow.id.desc()).limit(ENGINES_OFFERED))
    return page(
        request,
        "rollouts.html",
        rollouts=list_rollouts(user, session, paging),
        articles=session.scalars(select(ArticleRow.name).order_by(ArticleRow.key)).all(),
        engines=[(row.engine_id, f"{row.name} ({row.engine_id[:12]})") for row in engines],
    )


@router.get("/rollouts/{rollout_id}")
def rollout_page(request: Request, user: Viewer, session: Reading, rollout_id: RowId) -> Response:
    return page(request, "rollout.html", rollout=read_rollout(user, session, rollout_id))


@router.post("/rollouts")
def begin_rollout_by_form(admin: Admin, office: TheOffice, new: Annotated[NewRollout, Form()]) -> Response:
    return see(f"/rollouts/{begin_rollout(admin, office, new).id}")


@router.post("/rollouts/{rollout_id}/cancel")
def call_rollout_off_by_form(user: QualityManager, office: TheOffice, rollout_id: RowId) -> Response:
    call_rollout_off(user, office, rollout_id)
    return see(f"/rollouts/{rollout_id}")
