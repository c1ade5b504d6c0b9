"""Retraining an article: its policy, its registry of engines, the runners, and drift."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select

from hub.articles.catalogue import article_named
from hub.changes import record_change
from hub.jobs import drift, orders
from hub.jobs.exchange import FORMS_OF
from hub.jobs.runners import runners_of
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.articles import ArticleRow
from hub.store.tables.jobs import JobRow, RegisteredRow, RollSignsRow
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.routes.data_sets import (
    ArticleQuery,
    FormText,
    OfArticle,
    article_address,
    list_data_sets,
    name_of,
)
from hub.web.routes.jobs import Comparison, Job, list_jobs
from hub.web.shapes import moment

router = APIRouter(tags=["Retraining"], dependencies=[needs(Role.VIEWER)])

SHOWN_OF_EACH = 20


class Retraining(BaseModel):
    train: Job
    evaluate: Job
    roll_out: Job


class Policy(OfArticle):
    after_reviews: int | None = Field(None, ge=1, le=1_000_000, description="Null: only when asked.")
    is_automatic: bool = Field(False, description="A candidate that passes the gate needs no approval.")
    naming_minutes: float = Field(
        orders.USUAL_NAMING_MINUTES,
        ge=0,
        le=600,
        description="For pieces, the minutes that all of training takes.",
    )


class RegisteredEngine(BaseModel):
    id: str
    created_at: datetime
    is_current: bool
    parent_id: str | None
    job_id: int
    data_set_id: int
    data_set_version: int
    comparison: Comparison | None


class Runners(BaseModel):
    is_private: bool = Field(description="The hub runs its own Redis and runner whenever it has a job.")
    names: list[str]
    trouble: str | None


class Signs(BaseModel):
    score: float
    forwarded_percent: float
    brightness: float = Field(description="The cloth's grey level, 0 to 255.")
    focus: float = Field(description="1 is as sharp as when the article was learned.")


class CameraDrift(BaseModel):
    id: int
    line: str
    camera: str
    article: str
    now: Signs
    usual: Signs | None = Field(description="Null until the engine has run an earlier roll there.")
    cure: drift.Cure | None
    cause: str


@router.post("/api/retrainings", status_code=202)
def retrain_article(user: QualityManager, office: TheOffice, body: OfArticle) -> Retraining:
    """Queues training, the gate and a roll-out. Until those end, asking again gives the same jobs."""
    train, evaluate, roll_out = map(
        Job.of, orders.order_retraining(office, user, name_of(office, body.article))
    )
    return Retraining(train=train, evaluate=evaluate, roll_out=roll_out)


@router.get("/api/retraining-policy")
def get_retraining_policy(session: Reading, article: ArticleQuery) -> Policy:
    """When the article is retrained, and whether a person approves."""
    return Policy.model_validate(
        orders.policy_of(session, article_named(session, article).name), from_attributes=True
    )


@router.put("/api/retraining-policy")
def set_retraining_policy(user: QualityManager, office: TheOffice, body: Policy) -> Policy:
    """Replaces it."""
    with office.database.writing() as session:
        session.add(row := orders.policy_of(session, article_named(session, body.article).name))
        row.after_reviews, row.is_automatic = body.after_reviews, body.is_automatic
        row.naming_minutes = body.naming_minutes
        when = f"after {row.after_reviews} reviews" if row.after_reviews else "when asked"
        detail = f"{when}, {'automatic' if row.is_automatic else 'with approval'}"
        record_change(session, user, "set the retraining of", f"article {row.article}", detail)
        return Policy.model_validate(row, from_attributes=True)


@router.get("/api/registry")
def list_registry(session: Reading, paging: Paging, article: ArticleQuery) -> Paged[RegisteredEngine]:
    """The engines that jobs made for an article, newest first."""
    known = article_named(session, article)
    engines = select(RegisteredRow).filter_by(article=known.name)
    rows = page_of(session, engines, [RegisteredRow.id], paging.after, paging.limit, descending=True)
    items = [
        RegisteredEngine(
            id=row.engine_id,
            created_at=moment(row.job.ended_at),
            is_current=row.engine_id == known.current.recipe.engine_id,
            parent_id=row.parent_engine_id,
            job_id=row.job_id,
            data_set_id=row.job.data_set_id,
            data_set_version=row.job.data_set.version,
            comparison=Comparison.model_validate(row.comparison) if row.comparison else None,
        )
        for row in rows.items
    ]
    return Paged(items=items, next=rows.next)


@router.get("/api/runners")
def get_runners(office: TheOffice) -> Runners:
    """Who would run a job, or why nobody can."""
    names, trouble = runners_of(office.settings)
    return Runners(is_private=office.settings.redis_url is None, names=names, trouble=trouble)


@router.get("/api/drift")
def list_drift(session: Reading) -> list[CameraDrift]:
    """Each camera's latest roll beside its usual ones. Those that need something come first."""
    return [
        CameraDrift(
            id=each.signs_id,
            line=each.line,
            camera=each.camera,
            article=each.article,
            now=Signs(**each.now._asdict()),
            usual=Signs(**each.usual._asdict()) if each.usual else None,
            cure=each.cure,
            cause=each.cause,
        )
        for each in drift.drifts(session)
    ]


@router.post("/api/drift/{drift_id}/accept", status_code=204)
def accept_drift(user: QualityManager, office: TheOffice, drift_id: RowId) -> None:
    """Takes that roll as how the camera's picture now should be, as after new lamps."""
    with office.database.writing() as session:
        drift.accept_as_usual(session, user, found(session, RollSignsRow, drift_id, "reading"))


@router.get("/retraining")
def retraining_page(request: Request, office: TheOffice, session: Reading, paging: Paging) -> Response:
    lately = orders.lately_reviewed(session)
    names = session.scalars(select(ArticleRow.name).order_by(ArticleRow.key))
    most_reviewed = sorted(names, key=lambda name: -lately[name])[:SHOWN_OF_EACH]
    counts = Counter({name: orders.new_reviews(session, name) for name in most_reviewed})
    waiting = session.scalars(select(JobRow).filter_by(kind="roll-out", state="waiting"))
    return page(
        request,
        "retraining/overview.html",
        runners=get_runners(office),
        drifts=list_drift(session),
        articles=counts.most_common(),
        to_approve=[job for job in waiting if job.awaits_approval],
        jobs=list_jobs(session, paging),
    )


@router.get("/retraining/article")
def article_retraining_page(
    request: Request, office: TheOffice, session: Reading, paging: Paging, name: ArticleQuery
) -> Response:
    article, newest = article_named(session, name), replace(paging, after=None, limit=SHOWN_OF_EACH)
    policy = orders.policy_of(session, article.name)
    return page(
        request,
        "retraining/article.html",
        article=article,
        forms=FORMS_OF[article.current.recipe.material],
        runners=get_runners(office),
        policy=policy,
        new_reviews=orders.new_reviews(session, article.name),
        to_approve=[job for job in orders.unfinished_jobs(session, article.name) if job.awaits_approval],
        engines=list_registry(session, newest, name).items,
        data_sets=list_data_sets(session, newest, name).items,
        jobs=list_jobs(session, paging, article.name),
    )


@router.post("/retraining/start")
def retrain_article_by_form(user: QualityManager, office: TheOffice, article: FormText) -> Response:
    return see(f"/jobs/{retrain_article(user, office, OfArticle(article=article)).train.id}")


@router.post("/retraining/policy")
def set_retraining_policy_by_form(
    user: QualityManager, office: TheOffice, policy: Annotated[Policy, Form()]
) -> Response:
    return see(article_address(set_retraining_policy(user, office, policy).article))


@router.post("/retraining/drift/{drift_id}/accept")
def accept_drift_by_form(user: QualityManager, office: TheOffice, drift_id: RowId) -> Response:
    accept_drift(user, office, drift_id)
    return see("/retraining")
