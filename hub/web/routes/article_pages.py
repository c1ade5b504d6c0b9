"""The pages of articles. Their forms call the REST API's own functions."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import Field, field_validator
from sqlalchemy import select

from hub.articles import rehearsal
from hub.articles.catalogue import article_named
from hub.recipes import find_engine, lines_running
from hub.review.codes import all_codes
from hub.review.profiles import all_profiles
from hub.roles import Role
from hub.store.tables.articles import ArticleRow, ColourwayRow
from hub.store.tables.files import EngineRow
from hub.store.tables.lines import LineRow
from hub.web.access import Admin, QualityManager, needs
from hub.web.pages import Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.routes import articles, lessons
from hub.web.routes.articles import FalseAlarms, NewArticle, NewArticles, RecipeChange, SmallestFlaw
from hub.web.routes.engines import AN_ENGINE_FITS
from hub.web.shapes import Body
from protocol.recipe import Material
from protocol.records import SEAM, UNCLASSIFIED
from protocol.roll.points import class_name
from protocol.roll.profile import Profile

router = APIRouter(dependencies=[needs(Role.VIEWER)])

ENGINES_OFFERED = 100
VERSIONS_SHOWN = 10
LESSONS_SHOWN = 2


class ArticleForm(Body):
    name: str
    description: str = ""
    material: Material | None = None
    colourways: str = Field("", description="One on each line.")


class StopsForm(articles.Stops):
    @field_validator("running_m", "repeats", mode="before")
    @classmethod
    def _blank_is_none(cls, typed: object) -> object:
        return None if typed == "" else typed


@router.get("/articles")
def articles_page(
    request: Request, session: Reading, paging: Paging, q: Annotated[str, Query(max_length=200)] = ""
) -> Response:
    lines_of: dict[str, list[str]] = {}
    for line in session.scalars(select(LineRow).order_by(LineRow.name)):
        if line.wanted:
            lines_of.setdefault(line.wanted.article, []).append(line.name)
    return page(
        request, "articles.html", articles=articles.list_articles(session, paging, q), lines_of=lines_of
    )


@router.post("/articles")
def article_form(user: QualityManager, office: TheOffice, form: Annotated[ArticleForm, Form()]) -> Response:
    colourways = [line for line in form.colourways.splitlines() if line.strip()]
    new = NewArticle(**form.model_dump(exclude={"colourways"}), colourways=colourways)
    articles.save_articles(user, office, NewArticles(articles=[new]))
    with office.database.reading() as session:
        return see(f"/articles/{article_named(session, form.name).id}")


@router.post("/articles/import", dependencies=articles.A_SHEET_FITS)
def import_form(user: QualityManager, office: TheOffice, file: UploadFile) -> Response:
    done = articles.import_articles(user, office, file)
    return see(f"/articles?read={done.articles}&new={done.new_articles}&colourways={done.new_colourways}")


@router.get("/articles/{article_id}")
def article_page(request: Request, session: Reading, article_id: RowId, paging: Paging) -> Response:
    article = found(session, ArticleRow, article_id, "article")
    recipe, profiles = article.current.recipe, all_profiles(session)
    versions = articles.list_recipes(
        session, article_id, replace(paging, after=None, limit=VERSIONS_SHOWN)
    ).items
    own = select(EngineRow).where(
        EngineRow.engine_id.in_([recipe.engine_id, *(each.engine_id for each in versions)])
    )
    suitable = select(EngineRow).filter_by(material=recipe.material)
    newest = suitable.order_by(EngineRow.id.desc()).limit(ENGINES_OFFERED)
    engine = find_engine(session, recipe.engine_id)
    if recipe.material == "cloth":
        classes = [UNCLASSIFIED, SEAM, *(code.name for code in all_codes(session))]
    else:
        classes = [class_name(name) for name in engine.classes if name != engine.good_class] if engine else []
    return page(
        request,
        "article.html" if recipe.material == "cloth" else "piece_article.html",
        article=article,
        recipe=recipe,
        versions=versions,
        engines={row.engine_id: row.name for query in (own, newest) for row in session.scalars(query)},
        engine_classes=[class_name(name) for name in engine.classes] if engine else [],
        profiles=profiles,
        classes=classes,
        profile_id=0
        if recipe.profile == Profile()
        else next((row.id for row in profiles if row.rules == recipe.profile), ""),
        colourways=articles.list_colourways(session, article_id, paging),
        lessons=lessons.list_lessons(
            session, article_id, replace(paging, after=None, limit=LESSONS_SHOWN)
        ).items,
        running_on=lines_running(session, article),
        lines=session.scalars(select(LineRow).order_by(LineRow.name)).all(),
    )


@router.post("/articles/{article_id}/recipe")
def recipe_form(
    user: QualityManager, office: TheOffice, article_id: RowId, change: Annotated[RecipeChange, Form()]
) -> Response:
    articles.change_article_recipe(user, office, article_id, change)
    return see(f"/articles/{article_id}")


@router.post("/articles/{article_id}/stops")
def stops_form(
    user: QualityManager, office: TheOffice, article_id: RowId, stops: Annotated[StopsForm, Form()]
) -> Response:
    articles.set_stop_rules(user, office, article_id, stops)
    return see(f"/articles/{article_id}")


@router.post("/articles/{article_id}/hide-rules")
def hide_rules_form(
    user: QualityManager, office: TheOffice, article_id: RowId, rules: Annotated[articles.HideRules, Form()]
) -> Response:
    articles.set_hide_rules(user, office, article_id, rules)
    return see(f"/articles/{article_id}")


@router.post("/articles/{article_id}/engine", dependencies=AN_ENGINE_FITS)
def engine_form(admin: Admin, office: TheOffice, article_id: RowId, file: UploadFile) -> Response:
    articles.upload_article_engine(admin, office, article_id, file)
    return see(f"/articles/{article_id}")


@router.get("/articles/{article_id}/rehearsal")
def rehearsal_page(
    request: Request,
    office: TheOffice,
    session: Reading,
    article_id: RowId,
    false_alarms_per_100_m2: FalseAlarms,
    smallest_flaw_mm: SmallestFlaw = 0,
) -> Response:
    article = found(session, ArticleRow, article_id, "article")
    roll = rehearsal.last_roll_of(session, article)
    return page(
        request,
        "rehearsal.html",
        article=article,
        false_alarms=false_alarms_per_100_m2,
        smallest_mm=smallest_flaw_mm,
        done=rehearsal.rehearse(office, session, roll, false_alarms_per_100_m2, smallest_flaw_mm)
        if roll
        else None,
    )


@router.post("/colourways/{colourway_id}/reset")
def reset_form(user: QualityManager, office: TheOffice, session: Reading, colourway_id: RowId) -> Response:
    articles.reset_calibration(user, office, colourway_id)
    return see(f"/articles/{session.get_one(ColourwayRow, colourway_id).article_id}")


@router.post("/articles/{article_id}/learn-from-line")
def line_lesson_form(
    user: QualityManager, office: TheOffice, article_id: RowId, lesson: Annotated[lessons.LineLesson, Form()]
) -> Response:
    lessons.learn_from_line(user, office, article_id, lesson)
    return see(f"/articles/{article_id}")


@router.post("/articles/{article_id}/learn-from-images", dependencies=lessons.IMAGES_FIT)
def images_lesson_form(
    user: QualityManager,
    office: TheOffice,
    article_id: RowId,
    files: list[UploadFile],
    mm_per_px: lessons.MmPerPx,
) -> Response:
    lessons.learn_from_images(user, office, article_id, files, mm_per_px)
    return see(f"/articles/{article_id}")


@router.post("/articles/{article_id}/lessons/{lesson_id}/cancel")
def cancel_lesson_form(
    user: QualityManager, office: TheOffice, session: Reading, article_id: RowId, lesson_id: RowId
) -> Response:
    lessons.cancel_lesson(user, office, session, lesson_id)
    return see(f"/articles/{article_id}")
